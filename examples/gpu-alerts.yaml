# Alerts on XID errors, idle GPUs, full memory and a silent exporter, with no Prometheus.
# Run it from the repository's root. In the image, set GPU_RULES=/etc/otel-pipeline/rules/gpu.yaml.
receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: dcgm
          scrape_interval: 30s
          static_configs: [{targets: ["localhost:9400"]}]

connectors:
  rules:
    rule_files: ["${env:GPU_RULES:-examples/rules/gpu.yaml}"]
    alerting:
      alertmanagers:
        - static_configs: [{targets: ["localhost:9093"]}]

service:
  pipelines:
    metrics: {receivers: [prometheus], exporters: [rules]}
