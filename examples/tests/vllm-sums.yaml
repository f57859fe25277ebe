config: ../vllm-sums.yaml

tests:
  - name: only the sums leave, and they follow the pods
    targets:
      - address: 10.0.0.1:8000
        labels: &pod
          __meta_kubernetes_namespace: chat
          __meta_kubernetes_pod_label_app_kubernetes_io_name: vllm
          __meta_kubernetes_pod_container_port_number: "8000"
        pages:
          - text: vllm:num_requests_waiting{model_name="llama"} 3
          - {at: 2m, state: gone}
      - address: 10.0.0.2:8000
        labels: *pod
        pages:
          - {at: 5s, text: 'vllm:num_requests_waiting{model_name="llama"} 4'}
          - {at: 1m, state: down}
    expect:
      - {at: 4s, metric: "model:vllm_requests_waiting:sum", count: 0}  # One pod has not been scraped yet.
      - {at: 30s, metric: "model:vllm_requests_waiting:sum", attributes: {namespace: chat, model_name: llama}, value: 7}
      - {at: 30s, metric: "vllm:num_requests_waiting", count: 0}
      - {at: 90s, metric: "model:vllm_requests_waiting:sum", value: 3}
      - {at: 90s, metric: "namespace:vllm_pods_down:sum", value: 1}
      - {at: 3m, metric: "model:vllm_requests_waiting:sum", count: 0}

  - name: a rate is sent once its minute is whole
    targets:
      - labels: *pod
        pages:
          - text: vllm:generation_tokens_total{model_name="llama"} 0
          - {at: 15s, text: 'vllm:generation_tokens_total{model_name="llama"} 1500'}
          - {at: 30s, text: 'vllm:generation_tokens_total{model_name="llama"} 3000'}
          - {at: 45s, text: 'vllm:generation_tokens_total{model_name="llama"} 4500'}
          - {at: 60s, text: 'vllm:generation_tokens_total{model_name="llama"} 6000'}
    expect:
      - {at: 45s, metric: "model:vllm_generation_tokens:rate1m", count: 0}
      - {at: 60s, metric: "model:vllm_generation_tokens:rate1m", value: 100}
