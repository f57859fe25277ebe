# A collector in each pod of a vLLM server, with no operator. It sends to scaler.yaml.
# It asks nothing of Kubernetes, so it has no token and no rights.

apiVersion: v1
kind: ConfigMap
metadata: {name: llama-collector, namespace: inference}
data:
  collector.yaml: |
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
      telemetry:
        metrics:
          readers:
            - pull: {exporter: {prometheus: {host: 0.0.0.0, port: 8888}}}
      pipelines:
        metrics:
          receivers: [prometheus]
          processors: [memory_limiter, filter/load]
          exporters: [otlp_grpc/scaler]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: llama, namespace: inference}
spec:
  selector:
    matchLabels: {app: llama}
  template:
    metadata:
      labels: {app: llama}
    spec:
      automountServiceAccountToken: false
      initContainers:
        - name: collector
          restartPolicy: Always  # A sidecar: it starts before the server and stops after it. Kubernetes 1.29 or later.
          image: registry.example.com/otel-pipeline:0.1.0
          args: [--config=/conf/collector.yaml]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          ports:
            - {name: metrics, containerPort: 8888}
            - {name: health, containerPort: 13133}
          # No readiness probe: the collector's trouble should not take the server out of its Service.
          startupProbe: {httpGet: {port: health}, periodSeconds: 1, failureThreshold: 60}
          livenessProbe: {httpGet: {port: health}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 20m, memory: 96Mi}
            limits: {cpu: 500m, memory: 160Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /conf, readOnly: true}
      containers:
        - name: server  # Yours goes here.
          image: registry.example.com/llama:1
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits: {nvidia.com/gpu: 1}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: config, configMap: {name: llama-collector}}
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
