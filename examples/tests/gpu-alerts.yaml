config: ../gpu-alerts.yaml

tests:
  - name: an XID fires at once, and outlasts the clean-up code that replaces it
    targets:
      - pages:
          - text: DCGM_FI_DEV_XID_ERRORS{gpu="0",Hostname="node-a",pod="a",err_code="0",err_msg="No Error"} 0
          - at: 1m
            text: DCGM_FI_DEV_XID_ERRORS{gpu="0",Hostname="node-a",pod="a",err_code="79",err_msg="GPU has fallen off the bus"} 79
          - at: 2m
            text: DCGM_FI_DEV_XID_ERRORS{gpu="0",Hostname="node-a",err_code="45",err_msg="Preemptive cleanup"} 45
    expect:
      - {at: 45s, alert: GpuXidError, count: 0}
      - at: 1m15s
        alert: GpuXidError
        labels: {gpu: "0", xid: "79", severity: critical}
        annotations: {summary: "GPU 0 on node-a reported XID 79: GPU has fallen off the bus"}
      - {at: 1h, alert: GpuXidError, count: 1}
      - {at: 1h3m, alert: GpuXidError, count: 0}

  - name: an XID is one alert for a card, and an application's XID or a blank reading is none
    targets:
      - pages:
          - text: |
              DCGM_FI_DEV_XID_ERRORS{gpu="0",GPU_I_ID="1",hostname="node-a",pod="a"} 48
              DCGM_FI_DEV_XID_ERRORS{gpu="0",GPU_I_ID="2",hostname="node-a",pod="b"} 48
              DCGM_FI_DEV_XID_ERRORS{gpu="1",hostname="node-a"} 13
              DCGM_FI_DEV_XID_ERRORS{gpu="2",hostname="node-a"} 31
              DCGM_FI_DEV_XID_ERRORS{gpu="3",hostname="node-a"} 43
              DCGM_FI_DEV_XID_ERRORS{gpu="4",hostname="node-a"} 9223372036854775794
    expect:
      - {at: 1m, alert: GpuXidError, count: 1}
      - {at: 1m, alert: GpuXidError, annotations: {summary: GPU 0 on node-a reported XID 48}}

  - name: a whole GPU, a MIG instance and a Slurm job's GPU are idle after 30 minutes, and a free or unreadable one never
    targets:
      - pages:
          - text: |
              DCGM_FI_DEV_GPU_UTIL{gpu="0",Hostname="node-a",namespace="ml",pod="notebook-0"} 0
              DCGM_FI_DEV_GPU_UTIL{gpu="1",Hostname="node-a",namespace="ml",pod="busy"} 93
              DCGM_FI_DEV_GPU_UTIL{gpu="2",Hostname="node-a"} 0
              DCGM_FI_DEV_GPU_UTIL{gpu="3",Hostname="node-a",namespace="",pod=""} 0
              DCGM_FI_DEV_GPU_UTIL{gpu="4",Hostname="node-a",namespace="ml",pod="unreadable"} 9223372036854775794
              DCGM_FI_DEV_GPU_UTIL{gpu="5",Hostname="node-a",hpc_job="4711"} 0
              DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="1",Hostname="node-a",namespace="ml",pod="busy"} 0
              DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="6",GPU_I_ID="1",Hostname="node-a",namespace="ml",pod="small"} 0.0001
              DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="6",GPU_I_ID="2",Hostname="node-a",namespace="ml",pod="working"} 0.25
    expect:
      - {at: 29m, alert: GpuAllocatedButIdle, count: 0}
      - {at: 33m, alert: GpuAllocatedButIdle, count: 3}
      - {at: 33m, alert: GpuAllocatedButIdle, labels: {namespace: ml, pod: notebook-0}}
      - at: 33m
        alert: GpuAllocatedButIdle
        labels: {gpu: "5"}
        annotations: {summary: Job 4711 has not used GPU 5 on node-a for 30 minutes}
      - at: 33m
        alert: GpuAllocatedButIdle
        labels: {gpu: "6"}
        annotations: {summary: Pod small has not used instance 1 of GPU 6 on node-a for 30 minutes}

  - name: behind a ServiceMonitor, the exporter's own pod holds no GPU
    targets:
      - labels: {namespace: gpu-operator, pod: dcgm-exporter-x7k2p}
        pages:
          - text: |
              DCGM_FI_DEV_GPU_UTIL{gpu="0",namespace="ml",pod="notebook-0"} 0
              DCGM_FI_DEV_GPU_UTIL{gpu="1"} 0
    expect:
      - {at: 33m, alert: GpuAllocatedButIdle, count: 1}
      - {at: 33m, alert: GpuAllocatedButIdle, labels: {gpu: "0", namespace: ml, pod: notebook-0}}

  - name: a burst of work starts the 30 minutes again, and a failed scrape does not
    targets:
      - pages:
          - text: &idle DCGM_FI_DEV_GPU_UTIL{gpu="0",pod="a"} 0
          - {at: 10m, text: 'DCGM_FI_DEV_GPU_UTIL{gpu="0",pod="a"} 60'}
          - {at: 10m30s, text: *idle}
          - {at: 30m, state: down}
          - {at: 30m30s, text: *idle}
    expect:
      - {at: 40m, alert: GpuAllocatedButIdle, count: 0}
      - {at: 44m, alert: GpuAllocatedButIdle, count: 1}

  - name: memory is nearly full at 99% of what programs can have, but not at vLLM's usual share or with a blank reading
    targets:
      - pages:
          - text: |
              DCGM_FI_DEV_FB_USED{gpu="0",Hostname="node-a"} 79200
              DCGM_FI_DEV_FB_USED{gpu="0",Hostname="node-a",pod="sharing"} 30000
              DCGM_FI_DEV_FB_USED{gpu="1",Hostname="node-a",pod="vllm"} 75500
              DCGM_FI_DEV_FB_USED{gpu="2",Hostname="node-a"} 9223372036854775794
              DCGM_FI_DEV_FB_FREE{gpu="0",Hostname="node-a",pod="sharing"} 800
              DCGM_FI_DEV_FB_FREE{gpu="1",Hostname="node-a",pod="vllm"} 4500
              DCGM_FI_DEV_FB_FREE{gpu="2",Hostname="node-a"} 800
              DCGM_FI_DEV_FB_RESERVED{gpu="0",Hostname="node-a",pod="sharing"} 1559
    expect:
      - {at: 9m, alert: GpuMemoryNearlyFull, count: 0}
      - {at: 11m, alert: GpuMemoryNearlyFull, count: 1}
      - {at: 11m, alert: GpuMemoryNearlyFull, annotations: {summary: The memory of GPU 0 on node-a is 99% full}}

  - name: an exporter is down after 5 minutes, until it answers
    targets:
      - pages:
          - text: &busy DCGM_FI_DEV_GPU_UTIL{gpu="0",pod="a"} 93
          - {at: 1m, state: down}
          - {at: 8m, text: *busy}
    expect:
      - {at: 5m, alert: GpuExporterDown, count: 0}
      - {at: 7m, alert: GpuExporterDown, count: 1}
      - {at: 9m, alert: GpuExporterDown, count: 0}
