# A collector that the OpenTelemetry Operator puts into each pod of a vLLM server. It sends to scaler.yaml.
# It needs no rights. Ask for it in the annotations of the Deployment's pod template:
#
#   sidecar.opentelemetry.io/inject: llama

apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: llama, namespace: inference}
spec:
  mode: sidecar
  image: registry.example.com/otel-pipeline:0.1.0
  upgradeStrategy: none
  # The operator makes the probes, since the config has a health_check.
  livenessProbe: {timeoutSeconds: 5}
  readinessProbe: {timeoutSeconds: 5}
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {cpu: 500m, memory: 160Mi}
  securityContext:
    runAsNonRoot: true
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  config:
    extensions:
      health_check:
        endpoint: 0.0.0.0:13133
    receivers:
      prometheus:
        config:
          scrape_configs:
            - job_name: llama
              scrape_interval: 5s
              static_configs:
                - targets: ["localhost:8000"]
                  labels:
                    # Every pod's target is localhost:8000, so without this they would all be one series.
                    instance: ${env:POD_NAME}
    processors:
      memory_limiter:
        check_interval: 1s
        limit_mib: 130
        spike_limit_mib: 20
      filter/load:
        metrics:
          include:
            match_type: strict
            # `up` tells the scaler a failing target from one that is gone.
            metric_names: ["vllm:num_requests_waiting", "vllm:num_requests_running", up]
    exporters:
      otlp_grpc/scaler:
        endpoint: keda-otel-scaler.keda.svc:4317
        tls:
          insecure: true
        retry_on_failure: {initial_interval: 1s, max_interval: 5s}  # So a restarted scaler soon hears from us.
    service:
      extensions: [health_check]
      pipelines:
        metrics:
          receivers: [prometheus]
          processors: [memory_limiter, filter/load]
          exporters: [otlp_grpc/scaler]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: llama, namespace: inference}
spec:
  scaleTargetRef: {name: llama}
  minReplicaCount: 1
  maxReplicaCount: 4
  triggers:
    - type: external
      metadata:
        scalerAddress: keda-otel-scaler.keda.svc:4318
        metricQuery: sum(vllm:num_requests_waiting{job=llama})
        operationOverTime: avg
        targetValue: "5"
  # No fallback: without one, KEDA holds the replicas while the load is unknown.
