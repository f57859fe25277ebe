# Beside each vLLM server: send its queue length, KV cache use and latency to central-scaler.yaml.
# docs/guides/vllm.md has the queries.

receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: ${env:SERVICE:-vllm}
          scrape_interval: ${env:SCRAPE_INTERVAL:-5s}
          static_configs:
            - targets: ["${env:VLLM:-localhost:8000}"]
              labels:
                # Every pod's target is localhost:8000, so without this they would all be one series.
                instance: ${env:POD_NAME:-${env:HOSTNAME:-vllm}}

processors:
  transform/older_vllm:
    metric_statements:
      - set(metric.name, "vllm:kv_cache_usage_perc") where metric.name == "vllm:gpu_cache_usage_perc"
  filter/load:
    metrics:
      include:
        match_type: strict
        metric_names:
          - vllm:num_requests_waiting
          - vllm:num_requests_running
          - vllm:kv_cache_usage_perc
          - vllm:time_to_first_token_seconds
          - vllm:e2e_request_latency_seconds
          - up  # It tells the scaler a failing target from one that is gone.

exporters:
  otlp_grpc/scaler:
    endpoint: ${env:OTLP_ENDPOINT:-localhost:4317}
    tls:
      insecure: true
    retry_on_failure: {initial_interval: 1s, max_interval: 5s}  # So a restarted scaler soon hears from us.

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      processors: [transform/older_vllm, filter/load]
      exporters: [otlp_grpc/scaler]
