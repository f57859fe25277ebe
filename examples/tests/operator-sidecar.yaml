config: ../kubernetes/operator-sidecar.yaml
env: {POD_NAME: llama-6c9f7d8b4-k2x7p}

tests:
  - name: the queue is sent under the name of its pod
    targets:
      - pages:
          - text: |
              vllm:num_requests_waiting 3
              vllm:prompt_tokens_total 1200
    expect:
      - {query: "vllm:num_requests_waiting{instance=llama-6c9f7d8b4-k2x7p}", value: 3}
      - {metric: up, value: 1}
      - {metric: "vllm:prompt_tokens_total", count: 0}
