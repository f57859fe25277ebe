config: collector.yaml
tests:
  - name: each card is divided by its own limit
    targets:
      - pages:
          - text: |
              volcano_vgpu_device_allocated_memory{devID="a"} 10
              volcano_vgpu_device_allocated_memory{devID="b"} 20
              volcano_vgpu_device_memory_limit{devID="a"} 20
              volcano_vgpu_device_memory_limit{devID="b"} 80
          - {at: 1m, state: down}
    expect:
      - {at: 10s, metric: &ratio volcano_vgpu_device_allocated_memory_ratio, attributes: {devID: a}, value: 0.5}
      - {at: 10s, metric: *ratio, attributes: {devID: b}, value: 0.25}
      - {at: 1m, metric: *ratio, count: 0}
