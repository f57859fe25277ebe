config: ../dcgm.yaml

tests:
  - name: a whole GPU counts once, and a MIG instance in percent
    targets:
      - pages:
          - text: |
              DCGM_FI_DEV_GPU_UTIL{gpu="0",namespace="inference",pod="llama-6c9f7d8b4-k2x7p"} 80
              DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="0",namespace="inference",pod="llama-6c9f7d8b4-k2x7p"} 0.8
              DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="1",GPU_I_ID="3",namespace="inference",pod="llama-6c9f7d8b4-w8m3q"} 0.25
    expect:
      - {metric: dcgm_gpu_load, attributes: {gpu: "0"}, count: 1, value: 80}
      - {metric: dcgm_gpu_load, attributes: {GPU_I_ID: "3"}, value: 25}
      - {query: "sum(dcgm_gpu_load{namespace=inference,svc=llama})", value: 105}

  - name: up keeps its name and its value
    targets:
      - pages:
          - text: DCGM_FI_DEV_GPU_UTIL{gpu="0",namespace="inference",pod="llama-6c9f7d8b4-k2x7p"} 80
    expect:
      - {metric: up, value: 1}
      - {metric: dcgm_gpu_load, count: 1}

  - name: the labels of the old-namespace mode work too
    targets:
      - pages:
          - text: DCGM_FI_DEV_GPU_UTIL{gpu="0",pod_namespace="inference",pod_name="llama-6c9f7d8b4-k2x7p"} 80
    expect:
      - {query: "sum(dcgm_gpu_load{namespace=inference,svc=llama})", value: 80}
