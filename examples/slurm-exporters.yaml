# Several Slurm clusters that each run a Prometheus exporter. See docs/guides/slurm.md.

receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: slurm
          scrape_interval: ${env:SCRAPE_INTERVAL:-15s}
          # An exporter does not say which cluster it speaks for, so each target does.
          static_configs:
            - targets: ["${env:EAST_EXPORTER:-localhost:9092}"]
              labels:
                cluster: east
            - targets: ["${env:WEST_EXPORTER:-localhost:9093}"]
              labels:
                cluster: west
          metric_relabel_configs:
            # Leaves out the exporter's own runtime. `up` is not touched by these rules.
            - source_labels: [__name__]
              regex: slurm_.*
              action: keep

exporters:
  otlp_grpc:
    endpoint: ${env:OTLP_ENDPOINT:-localhost:4317}
    tls:
      insecure: true

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      exporters: [otlp_grpc]
