# Alerts for NVIDIA GPUs, from dcgm-exporter's default metrics. This is an ordinary Prometheus rule file.
# The host's label is Hostname up to dcgm-exporter 4.8.2, and hostname after it.
groups:
  - name: gpu
    interval: 30s  # The exporter refreshes its values no more often, by default.
    rules:
      # The gauge holds the code of the last error, and keeps it until the exporter restarts.
      # Applications cause the six codes below, and NVIDIA's device plugin ignores them too.
      # Here and below, a value of 1e9 or more is DCGM's way to say that there is no reading.
      - alert: GpuXidError
        expr: |
          count_values by (job, instance, Hostname, hostname, gpu, UUID, err_msg) (
            "xid", DCGM_FI_DEV_XID_ERRORS > 0 < 1e9 != 13 != 31 != 43 != 45 != 68 != 109
          )
        keep_firing_for: 1h  # A later code, such as the 45 of the clean-up, often replaces the one that matters.
        labels: {severity: critical}
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} on {{ or $labels.Hostname $labels.hostname $labels.instance }}
            reported XID {{ $labels.xid }}{{ with $labels.err_msg }}: {{ . }}{{ end }}
          description: >-
            Look the code up in NVIDIA's list of XID errors, and read the node's kernel log.
            Once the GPU is well again, restart dcgm-exporter to clear the code.

      # A MIG instance has no GPU_UTIL. A GPU is allocated if it has a pod or a Slurm job that `up` does not have:
      # behind a ServiceMonitor, `pod` is the exporter's own pod, and the workload's is in `exported_pod`.
      - alert: GpuAllocatedButIdle
        expr: |
          max by (
            job, instance, Hostname, hostname, gpu, UUID, GPU_I_ID,
            namespace, pod, exported_namespace, exported_pod, hpc_job
          ) (
            max_over_time(DCGM_FI_DEV_GPU_UTIL[2m])
            or 100 * max_over_time(DCGM_FI_PROF_GR_ENGINE_ACTIVE{GPU_I_ID!=""}[2m])
          ) < 1
          and on (job, instance) up
          unless on (job, instance, pod, exported_pod, hpc_job) up
        for: 30m
        labels:
          severity: warning
          namespace: "{{ or $labels.exported_namespace $labels.namespace }}"
          pod: "{{ or $labels.exported_pod $labels.pod }}"
        annotations:
          summary: >-
            {{ with $labels.hpc_job }}Job {{ . }}{{ else }}Pod {{ or $labels.exported_pod $labels.pod }}{{ end }}
            has not used {{ with $labels.GPU_I_ID }}instance {{ . }} of {{ end }}GPU {{ $labels.gpu }}
            on {{ or $labels.Hostname $labels.hostname $labels.instance }} for 30 minutes

      # FB_RESERVED is left out, because no program can have it. vLLM takes about 90% at its start, which is no fault.
      # On a shared GPU each pod has a row beside the card's, and `max` picks the card's.
      - alert: GpuMemoryNearlyFull
        expr: |
          max by (job, instance, Hostname, hostname, gpu, UUID, GPU_I_ID) (DCGM_FI_DEV_FB_USED < 1e9)
          / (
            max by (job, instance, Hostname, hostname, gpu, UUID, GPU_I_ID) (DCGM_FI_DEV_FB_USED < 1e9)
            + max by (job, instance, Hostname, hostname, gpu, UUID, GPU_I_ID) (DCGM_FI_DEV_FB_FREE < 1e9)
          ) > 0.98
        for: 10m
        keep_firing_for: 5m  # One failed scrape does not resolve it.
        labels: {severity: warning}
        annotations:
          summary: >-
            The memory of {{ with $labels.GPU_I_ID }}instance {{ . }} of {{ end }}GPU {{ $labels.gpu }}
            on {{ or $labels.Hostname $labels.hostname $labels.instance }} is {{ $value | humanizePercentage }} full

      # Change the pattern if your job's name has no "dcgm" in it.
      - alert: GpuExporterDown
        expr: up{job=~"(?i).*dcgm.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: dcgm-exporter at {{ $labels.instance }} has not answered for 5 minutes
          description: No other alert can fire for this node's GPUs until it answers again.
