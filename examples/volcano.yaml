# The share of each card's memory that Volcano has allocated, served for Prometheus. See docs/guides/volcano.md.
#
#   VOLCANO_SCHEDULER=host:8080 python -m pipeline --config examples/volcano.yaml

receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: volcano
          scrape_interval: 15s
          static_configs:
            - targets: ["${env:VOLCANO_SCHEDULER:-localhost:8080}"]
          metric_relabel_configs:
            - action: keep
              source_labels: [__name__]
              regex: volcano_vgpu_device_(shared_number|allocated_memory|allocated_cores|memory_limit)

processors:
  # Only the Go Collector needs this and the two transforms. It divides by the first limit in a resource, so each card
  # gets a resource of its own.
  groupbyattrs:
    keys: [devID, NodeName]
  # There a staleness marker reads as 0, and dividing by 0 gives no point. With NaN, the share gets its marker too.
  transform/ended_cards:
    metric_statements:
      - context: datapoint
        conditions: ['metric.name == "volcano_vgpu_device_memory_limit"']
        statements:
          - set(datapoint.value_double, Double("NaN")) where datapoint.flags == FLAG_NO_RECORDED_VALUE
  metricsgeneration:
    rules:
      - name: volcano_vgpu_device_allocated_memory_ratio
        unit: "1"
        type: calculate
        operation: divide
        metric1: volcano_vgpu_device_allocated_memory
        metric2: volcano_vgpu_device_memory_limit
  transform/ungroup:
    metric_statements:
      - context: datapoint
        statements:
          - set(datapoint.attributes["devID"], resource.attributes["devID"]) where resource.attributes["devID"] != nil
          - set(datapoint.attributes["NodeName"], resource.attributes["NodeName"]) where resource.attributes["NodeName"] != nil
      - context: resource
        statements:
          - delete_matching_keys(resource.attributes, "^(devID|NodeName)$")

exporters:
  prometheus:
    endpoint: ${env:PROMETHEUS_ENDPOINT:-localhost:8889}
    metric_expiration: 1m  # How long a share stays once its card's limit has become 0.
    without_scope_info: true

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      processors: [groupbyattrs, transform/ended_cards, metricsgeneration, transform/ungroup]
      exporters: [prometheus]
