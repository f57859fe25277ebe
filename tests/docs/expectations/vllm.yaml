config: collector.yaml
env: {POD_NAME: llama-0}
tests:
  - name: the queue is sent under the service's and the pod's name
    targets: [{pages: [{text: "vllm:num_requests_waiting 7\nvllm:prompt_tokens_total 9\n"}]}]
    expect:
      - {query: "sum(vllm:num_requests_waiting{job=llama})", operationOverTime: avg, value: 7}
      - {metric: up, resource: {service.instance.id: llama-0}, value: 1}
      - {metric: "vllm:prompt_tokens_total", count: 0}
