# Takes llama to zero replicas, and wakes it. With no pod there is no metric of a pod, so the load comes from a gateway
# that queues requests until a server is ready. Put your gateway's port and metrics in place of those here.
#
# The OpenTelemetry Operator puts this collector into each pod of the gateway. It sends to scaler.yaml.
# Ask for it in the annotations of the gateway's pod template:
#
#   sidecar.opentelemetry.io/inject: gateway

apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: gateway, namespace: inference}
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
            - job_name: gateway
              scrape_interval: 5s
              static_configs:
                - targets: ["localhost:9090"]
                  labels:
                    # Every pod's target is localhost:9090, so without this they would all be one series.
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
            metric_names: [gateway_requests_waiting, gateway_requests_running, up]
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
  minReplicaCount: 0
  maxReplicaCount: 4
  pollingInterval: 5  # How long the first request may wait before KEDA sees it.
  cooldownPeriod: 120  # How long the answer must be 0 before the last pod goes.
  triggers:
    - type: external
      metadata:
        scalerAddress: keda-otel-scaler.keda.svc:4318
        # The queue alone is empty whenever the servers keep up, so running requests count too.
        metricQuery: sum(gateway_requests_waiting{model=llama}) + sum(gateway_requests_running{model=llama})
        operationOverTime: avg
        targetValue: "10"
  # No fallback: any fallback would wake an idle llama whenever the load is unknown.
