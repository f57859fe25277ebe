# The central scaler, under the name and the ports of kedify's. Every other manifest here sends to it.
# It asks nothing of Kubernetes, so it has no token and no rights. scaler-ha.yaml has two replicas.

apiVersion: v1
kind: ConfigMap
metadata: {name: keda-otel-scaler, namespace: keda}
data:
  collector.yaml: |
    extensions:
      health_check:
        endpoint: 0.0.0.0:13133
    receivers:
      otlp:
        protocols:
          grpc:
            endpoint: 0.0.0.0:4317
    processors:
      memory_limiter:
        check_interval: 1s
        limit_mib: 440
        spike_limit_mib: 60
    exporters:
      keda_scaler:
        endpoint: 0.0.0.0:4318
        http_endpoint: 0.0.0.0:9090  # For KEDA's prometheus trigger, promtool and Grafana.
    service:
      extensions: [health_check]
      telemetry:
        metrics:
          readers:
            - pull: {exporter: {prometheus: {host: 0.0.0.0, port: 8888}}}
      pipelines:
        metrics:
          receivers: [otlp]
          processors: [memory_limiter]
          exporters: [keda_scaler]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: keda-otel-scaler, namespace: keda}
spec:
  # Two pods would each see a part of the series, and KEDA would get a part of the sum.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: keda-otel-scaler}
  template:
    metadata:
      labels: {app: keda-otel-scaler}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: collector
          image: registry.example.com/otel-pipeline:0.1.0
          args: [--config=/conf/collector.yaml]
          ports:
            - {name: otlp, containerPort: 4317}
            - {name: keda, containerPort: 4318}
            - {name: metrics, containerPort: 8888}
            - {name: http, containerPort: 9090}
            - {name: health, containerPort: 13133}
          startupProbe: {httpGet: {port: health}, periodSeconds: 1, failureThreshold: 60}
          livenessProbe: {httpGet: {port: health}, timeoutSeconds: 5}
          # Ready while it warms up, as its samples come through the same Service as KEDA's questions.
          readinessProbe: {httpGet: {port: health}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: 1, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /conf, readOnly: true}
      volumes:
        - {name: config, configMap: {name: keda-otel-scaler}}
---
apiVersion: v1
kind: Service
metadata: {name: keda-otel-scaler, namespace: keda}
spec:
  selector: {app: keda-otel-scaler}
  ports:
    - {name: otlp, port: 4317, targetPort: otlp, appProtocol: grpc}
    - {name: keda, port: 4318, targetPort: keda, appProtocol: grpc}
    - {name: http, port: 9090, targetPort: http, appProtocol: http}
---
# Port 9090 shows every series and has no authentication, so only KEDA's namespace may reach it. Add Grafana's below.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: keda-otel-scaler, namespace: keda}
spec:
  podSelector:
    matchLabels: {app: keda-otel-scaler}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9090}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: keda}
    # From anywhere. Narrow 4317 to your collectors, and 4318 to KEDA.
    - ports: [{port: 4317}, {port: 4318}, {port: 8888}, {port: 13133}]
