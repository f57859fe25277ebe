config: collector.yaml
tests:
  - name: an idle GPU is dropped, and a busy one is copied as a ratio
    targets: [{pages: [{text: "DCGM_FI_DEV_GPU_UTIL{gpu=\"0\"} 7\nDCGM_FI_DEV_GPU_UTIL{gpu=\"1\"} 50\n"}]}]
    expect:
      - {metric: DCGM_FI_DEV_GPU_UTIL, count: 1, value: 50}
      - {metric: gpu.utilization, count: 1, value: 0.5}
