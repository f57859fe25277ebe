# Scrape every vLLM pod of a cluster, and send only the sums for each model. docs/guides/rules.md explains it.

receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: vllm
          scrape_interval: 15s
          kubernetes_sd_configs:
            - role: pod
          relabel_configs:
            - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_number]
              regex: vllm;8000
              action: keep
            - source_labels: [__meta_kubernetes_namespace]
              target_label: namespace

connectors:
  rules:
    evaluation_interval: 15s
    groups:
      - name: vllm
        rules:
          - record: model:vllm_requests_running:sum
            expr: sum by (namespace, model_name) (vllm:num_requests_running)
          - record: model:vllm_requests_waiting:sum
            expr: sum by (namespace, model_name) (vllm:num_requests_waiting)
          - record: model:vllm_kv_cache_usage:max
            expr: max by (namespace, model_name) (vllm:kv_cache_usage_perc)
          # The rate comes before the sum. A sum of counters would fall whenever a pod ends.
          - record: model:vllm_prompt_tokens:rate1m
            expr: sum by (namespace, model_name) (rate(vllm:prompt_tokens_total[1m]))
          - record: model:vllm_generation_tokens:rate1m
            expr: sum by (namespace, model_name) (rate(vllm:generation_tokens_total[1m]))
          - record: model:vllm_requests:rate1m
            expr: sum by (namespace, model_name, finished_reason) (rate(vllm:request_success_total[1m]))
          # With the buckets, the backend can still work out any quantile.
          - record: model_le:vllm_time_to_first_token_seconds_bucket:rate1m
            expr: sum by (namespace, model_name, le) (rate(vllm:time_to_first_token_seconds_bucket[1m]))
          - record: model_le:vllm_e2e_request_latency_seconds_bucket:rate1m
            expr: sum by (namespace, model_name, le) (rate(vllm:e2e_request_latency_seconds_bucket[1m]))
          # A pod that fails leaves the sums, so say how many do.
          - record: namespace:vllm_pods_down:sum
            expr: sum by (namespace) (1 - up{job="vllm"})

exporters:
  prometheus_remote_write:
    endpoint: ${env:REMOTE_WRITE_URL:-http://localhost:9090/api/v1/write}

service:
  pipelines:
    metrics/pods:
      receivers: [prometheus]
      exporters: [rules]
    metrics/sums:
      receivers: [rules]
      exporters: [prometheus_remote_write]
