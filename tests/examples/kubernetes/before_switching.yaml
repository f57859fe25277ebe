# Where docs/guides/switching.md starts from.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: llama}
spec:
  scaleTargetRef: {name: llama}
  triggers:
    - type: external
      metadata:
        scalerAddress: "keda-otel-scaler.keda.svc:4318"
        metricQuery: "sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama})"
        operationOverTime: "avg"
        targetValue: "40"
  fallback:
    failureThreshold: 10
    replicas: 1
---
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: collector-with-ta-prometheus-cr, namespace: gpu-operator}
spec:
  resources:
    limits: {cpu: 500m, memory: 300Mi}
  mode: statefulset
  targetAllocator:
    enabled: true
    prometheusCR: {enabled: true, serviceMonitorSelector: {matchLabels: {smName: dcgm}}}
  config:
    receivers:
      prometheus:
        config:
          scrape_configs:
            - job_name: otel-collector
              scrape_interval: 10s
              static_configs: [{targets: ["0.0.0.0:8888"]}]
              metric_relabel_configs: [{action: labelmap, regex: label_(.+), replacement: $$1}]
    processors:
      transform:
        metric_statements:
          - context: datapoint
            statements:
              - set(datapoint.attributes["svc"], datapoint.attributes["exported_pod"])
              - replace_pattern(datapoint.attributes["svc"], "(.*)-[^-]+-[^-]+", "$1")
      filter/metrics:
        metrics:
          include: {match_type: strict, metric_names: [DCGM_FI_DEV_MEM_COPY_UTIL, DCGM_FI_DEV_GPU_UTIL]}
    exporters:
      otlp/keda: {endpoint: "keda-otel-scaler.keda.svc:4317", compression: none, tls: {insecure: true}}
      debug: {verbosity: detailed}
    service:
      pipelines:
        metrics:
          receivers: [prometheus]
          processors: [filter/metrics, transform]
          exporters: [debug, otlp/keda]
