config: ../kubernetes/operator-statefulset.yaml
env: {POD_NAME: gpu-collector-0}

tests:
  - name: a target of a ServiceMonitor gives the load of each Deployment
    targets:
      # The allocator's job is not in the config, so these are the labels that its rules would leave.
      - job: serviceMonitor/gpu-operator/nvidia-dcgm-exporter/0
        labels: {job: nvidia-dcgm-exporter, namespace: gpu-operator, pod: nvidia-dcgm-exporter-x7k2p}
        scrape_interval: 5s
        pages:
          - file: ../dcgm-page.prom
          - {at: 1m, state: gone}
    expect:
      - {at: 30s, query: "sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama})", value: 72}
      - {at: 30s, metric: up, value: 1}
      - {metric: DCGM_FI_DEV_MEM_COPY_UTIL, count: 0}
