config: collector.yaml
tests:
  - name: the ScaledObject's query is the load of one service
    targets: [{pages: [{file: examples/dcgm-page.prom}]}]
    expect:
      - {at: 1m, query: "sum(DCGM_FI_DEV_GPU_UTIL{svc=llama})", operationOverTime: avg, value: 164}
      - {warning: "", count: 0}
