config: ../gke.yaml
env: {GKE_CLUSTER: inference}

tests:
  - name: a GPU's duty cycle leaves when the batch is due
    targets:
      - pages:
          - text: |
              # TYPE DCGM_FI_DEV_GPU_UTIL gauge
              DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-0",modelName="NVIDIA L4",namespace="inference",pod="llama-0",container="server"} 93
    expect:
      - {at: 4s, metric: accelerator/duty_cycle, count: 0}
      - {at: 5s, metric: accelerator/duty_cycle, resource: {cluster: inference}, value: 93}
      - {metric: accelerator/duty_cycle, resource: {namespace: inference}, attributes: {namespace: null, pod: llama-0}}
      - {metric: DCGM_FI_DEV_GPU_UTIL, count: 0}
