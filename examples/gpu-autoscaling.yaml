# GPU load by service, for KEDA: scrape dcgm-exporter, keep two of its metrics, derive `svc`, answer queries such as
#
#   sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama})
#
# `make demo` runs this file against simulated GPUs.

receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: dcgm
          scrape_interval: ${env:SCRAPE_INTERVAL:-5s}
          static_configs:
            - targets: ["${env:DCGM_EXPORTER:-localhost:9400}"]
              # A ServiceMonitor attaches the exporter's own pod like this. The workload's `pod`,
              # which is on the page, then gives way and becomes `exported_pod`.
              labels:
                pod: dcgm-exporter

processors:
  filter/load:
    metrics:
      include:
        match_type: strict
        # `up` tells the scaler a failing target from one that is gone.
        metric_names: [DCGM_FI_DEV_GPU_UTIL, DCGM_FI_DEV_MEM_COPY_UTIL, up]
  transform/svc:
    metric_statements:
      - set(datapoint.attributes["svc"], datapoint.attributes["exported_pod"])
      # A Deployment's pods are named <deployment>-<hash>-<suffix>.
      - replace_pattern(datapoint.attributes["svc"], "(.*)-[^-]+-[^-]+", "$1")

exporters:
  keda_scaler:
    endpoint: ${env:SCALER_ENDPOINT:-localhost:4318}  # In a pod: 0.0.0.0:4318

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      processors: [filter/load, transform/svc]
      exporters: [keda_scaler]
