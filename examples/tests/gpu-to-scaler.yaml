# The scaler is another process, so queries go to one with default settings behind the exporter.

config: ../gpu-to-scaler.yaml

tests:
  - name: a node that fails keeps its last load for as long as it fails
    targets:
      - address: node-a:9400
        labels: {pod: dcgm-exporter-a}
        pages:
          - text: DCGM_FI_DEV_GPU_UTIL{gpu="0",pod="llama-6c9f7d8b4-k2x7p"} 90
      - address: node-b:9400
        labels: {pod: dcgm-exporter-b}
        pages:
          - text: DCGM_FI_DEV_GPU_UTIL{gpu="0",pod="llama-6c9f7d8b4-w8m3q"} 70
          - {at: 1m, state: down}
    expect:
      - {at: 70s, query: &llama "sum(DCGM_FI_DEV_GPU_UTIL{svc=llama})", value: 160}
      - {at: 20m, query: *llama, value: 160}
