config: ../central-scaler.yaml

tests:
  - name: the first answer comes after the warm-up, and a sender that falls silent is unknown, not idle
    otlp:
      - text: &request |
          {"resourceMetrics": [{"scopeMetrics": [{"metrics": [
            {"name": "queue_depth", "gauge": {"dataPoints": [{"asInt": "7"}]}}
          ]}]}]}
      - {at: 15s, text: *request}
      - {at: 30s, text: *request}
    expect:
      - {at: 20s, query: sum(queue_depth), value: UNAVAILABLE}
      - {at: 30s, query: sum(queue_depth), value: 7}
      - {at: 90s, query: sum(queue_depth), value: UNAVAILABLE}
