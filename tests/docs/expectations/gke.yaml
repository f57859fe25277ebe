config: collector.yaml
tests:
  - name: only the accelerator metrics leave, with the namespace on the resource
    targets: [{pages: [{text: 'DCGM_FI_DEV_GPU_UTIL{UUID="GPU-1",namespace="inference",pod="llama-0"} 93'}]}]
    expect:
      - metric: accelerator/duty_cycle
        attributes: {accelerator_id: GPU-1, namespace: null}
        resource: {namespace: inference, location: us-central1}
        value: 93
      - {metric: DCGM_FI_DEV_GPU_UTIL, count: 0}
