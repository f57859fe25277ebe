config: collector.yaml
tests:
  - name: one metric is left
    targets: [{pages: [{text: "otelcol_process_memory_rss 5\notelcol_process_uptime 1\n"}]}]
    expect:
      - {metric: otelcol_process_memory_rss, value: 5}
      - {metric: otelcol_process_uptime, count: 0}
