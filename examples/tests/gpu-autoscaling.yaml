# python -m pipeline test examples/tests/gpu-autoscaling.yaml

config: ../gpu-autoscaling.yaml

tests:
  - name: each GPU counts for the Deployment of its pod
    targets:
      - pages: [{file: ../dcgm-page.prom}]
    expect:
      - metric: DCGM_FI_DEV_MEM_COPY_UTIL
        attributes: {gpu: "0", svc: llama}
        value: 42
      - {metric: DCGM_FI_DEV_GPU_TEMP, count: 0}
      - {metric: up, value: 1}
      - {query: "sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama})", value: 72}
      - {warning: "", count: 0}

  - name: a pod that is deleted is idle, and an exporter that is down is unknown
    targets:
      - pages:
          - text: DCGM_FI_DEV_MEM_COPY_UTIL{gpu="0",pod="llama-6c9f7d8b4-k2x7p"} 40
          - at: 1m
            text: DCGM_FI_DEV_MEM_COPY_UTIL{gpu="0",pod=""} 0
          - {at: 2m, state: down}
    expect:
      - {at: 59s, query: &llama "sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama})", value: 40}
      - {at: 1m, query: *llama, value: 0}
      - {at: 2m, query: *llama, value: UNAVAILABLE}
