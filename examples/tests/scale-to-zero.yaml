config: ../kubernetes/scale-to-zero.yaml
env: {POD_NAME: gateway-5d8f7c9b6-h4j2m}

tests:
  - name: a request counts while it waits for the first pod, and while it runs
    targets:
      - pages:
          - text: |
              gateway_requests_waiting{model="llama"} 0
              gateway_requests_running{model="llama"} 0
          - at: 2m
            text: |
              gateway_requests_waiting{model="llama"} 1
              gateway_requests_running{model="llama"} 0
          - at: 4m
            text: |
              gateway_requests_waiting{model="llama"} 0
              gateway_requests_running{model="llama"} 1
    expect:
      - at: 119s
        query: &open sum(gateway_requests_waiting{model=llama}) + sum(gateway_requests_running{model=llama})
        value: 0
      - {at: 2m, query: *open, value: 1}
      - {at: 4m, query: *open, value: 1}

  - name: a gateway that fails is unknown, not idle
    targets:
      - pages:
          - text: |
              gateway_requests_waiting{model="llama"} 2
              gateway_requests_running{model="llama"} 9
          - {at: 1m, state: down}
    expect:
      - {at: 59s, query: *open, value: 11}
      - {at: 20m, query: *open, value: UNAVAILABLE}
      - {metric: up, value: 0}
