# The central scaler with two replicas, in place of scaler.yaml. They share nothing, so each collector sends every
# sample to both, with one exporter for each: docs/guides/kubernetes.md has the change.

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
kind: StatefulSet
metadata: {name: keda-otel-scaler, namespace: keda}
spec:
  replicas: 2
  podManagementPolicy: Parallel  # Both warm up at once. A rollout still waits for each to be ready.
  serviceName: keda-otel-scaler
  selector:
    matchLabels: {app: keda-otel-scaler}
  template:
    metadata:
      labels: {app: keda-otel-scaler}
    spec:
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor  # A drained or tainted node does not count as a place for a replica.
          labelSelector:
            matchLabels: {app: keda-otel-scaler}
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
          # Ready once it has warmed up.
          readinessProbe:
            grpc: {port: 4318, service: externalscaler.ExternalScaler}
            periodSeconds: 2
            timeoutSeconds: 5
          # It answers until the Service has dropped it. Kubernetes 1.30 or later.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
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
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: keda-otel-scaler, namespace: keda}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # A replica that gets no samples is never ready, and must not block a drain.
  selector:
    matchLabels: {app: keda-otel-scaler}
---
# For KEDA: the replicas that have warmed up. It has no OTLP port, since each replica would get a part of the samples.
apiVersion: v1
kind: Service
metadata: {name: keda-otel-scaler, namespace: keda}
spec:
  selector: {app: keda-otel-scaler}
  ports:
    - {name: keda, port: 4318, targetPort: keda, appProtocol: grpc}
    - {name: http, port: 9090, targetPort: http, appProtocol: http}
---
# For collectors: one Service for each replica, ready or not, since it needs samples to warm up.
apiVersion: v1
kind: Service
metadata: {name: keda-otel-scaler-0, namespace: keda}
spec:
  selector: {statefulset.kubernetes.io/pod-name: keda-otel-scaler-0}
  publishNotReadyAddresses: true
  ports:
    - {name: otlp, port: 4317, targetPort: otlp, appProtocol: grpc}
---
apiVersion: v1
kind: Service
metadata: {name: keda-otel-scaler-1, namespace: keda}
spec:
  selector: {statefulset.kubernetes.io/pod-name: keda-otel-scaler-1}
  publishNotReadyAddresses: true
  ports:
    - {name: otlp, port: 4317, targetPort: otlp, appProtocol: grpc}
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
