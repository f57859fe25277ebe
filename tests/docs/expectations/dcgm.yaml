config: collector.yaml
tests:
  - name: two GPUs give 164, and an exporter that is down gives no 0
    targets: [{pages: [{file: examples/dcgm-page.prom}, {at: 2m, state: down}]}]
    expect:
      - {at: 1m, query: &load "sum(DCGM_FI_DEV_GPU_UTIL{namespace=inference,svc=llama})", operationOverTime: avg, value: 164}
      - {at: 3m, query: *load, operationOverTime: avg, value: UNAVAILABLE}
