# As gpu-autoscaling.yaml, but the scaler is another process: central-scaler.yaml, or kedify's.
# The Go Collector runs this file too.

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
  otlp_grpc/keda:
    endpoint: ${env:OTLP_ENDPOINT:-localhost:4317}
    compression: none
    tls:
      insecure: true
    retry_on_failure: {initial_interval: 1s, max_interval: 5s}  # So a restarted scaler soon hears from us.

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      processors: [filter/load, transform/svc]
      exporters: [otlp_grpc/keda]
