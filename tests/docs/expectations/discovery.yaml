config: collector.yaml
tests:
  - name: a pod's port 8000 is scraped under the pod's name
    targets:
      - address: 10.0.0.1:8000
        labels: {__meta_kubernetes_pod_name: llama-0, __meta_kubernetes_pod_container_port_number: "8000"}
        pages: [{text: load 3}]
    expect:
      - {metric: load, attributes: {pod: llama-0}, value: 3}
