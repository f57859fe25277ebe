config: ../vllm-sidecar.yaml
env: {POD_NAME: llama-0, SERVICE: llama}

tests:
  - name: an older vLLM's cache gauge gets the new name
    targets:
      - pages:
          - text: vllm:gpu_cache_usage_perc{model_name="llama"} 0.6
    expect:
      - metric: vllm:kv_cache_usage_perc
        resource: {service.instance.id: llama-0}
        value: 0.6
      - {metric: "vllm:gpu_cache_usage_perc", count: 0}
      - {metric: up, value: 1}

  - name: the queue is averaged over time
    targets:
      - pages:
          - text: vllm:num_requests_waiting 2
          - {at: 10s, text: "vllm:num_requests_waiting 8"}
    expect:
      - {at: 15s, query: "vllm:num_requests_waiting{job=llama}", operationOverTime: avg, value: 5}
