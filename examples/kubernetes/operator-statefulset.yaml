# Collectors among which the OpenTelemetry Operator's target allocator shares the dcgm-exporters of a ServiceMonitor
# with the label smName: dcgm. They send to scaler.yaml. To scale out, raise `replicas`.

apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: gpu, namespace: gpu-operator}
spec:
  mode: statefulset
  replicas: 2
  image: registry.example.com/otel-pipeline:0.1.0
  upgradeStrategy: none
  serviceAccount: gpu-collector
  # The operator makes the probes, since the config has a health_check.
  livenessProbe: {timeoutSeconds: 5}
  readinessProbe: {timeoutSeconds: 5}
  resources:
    requests: {cpu: 100m, memory: 200Mi}
    limits: {cpu: 500m, memory: 300Mi}
  securityContext:
    runAsNonRoot: true
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  targetAllocator:
    enabled: true
    serviceAccount: gpu-allocator
    prometheusCR:
      enabled: true
      serviceMonitorSelector:
        matchLabels: {smName: dcgm}
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {cpu: 500m, memory: 256Mi}
    securityContext:
      runAsNonRoot: true
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
      runAsUser: 65532
  config:
    extensions:
      health_check:
        endpoint: 0.0.0.0:13133
    receivers:
      prometheus:
        config:
          scrape_configs: []
        target_allocator:  # As the operator writes it. With it and POD_NAME, `validate` can check this file.
          endpoint: http://gpu-targetallocator:80
          interval: 30s
          collector_id: ${POD_NAME}
    processors:
      memory_limiter:
        check_interval: 1s
        limit_mib: 250
        spike_limit_mib: 40
      filter/load:
        metrics:
          include:
            match_type: strict
            # `up` tells the scaler a failing target from one that is gone.
            metric_names: [DCGM_FI_DEV_GPU_UTIL, DCGM_FI_DEV_MEM_COPY_UTIL, up]
      transform/svc:
        metric_statements:
          - set(datapoint.attributes["svc"], datapoint.attributes["exported_pod"])
          # A Deployment's pods are named <deployment>-<hash>-<suffix>. statefulset.yaml asks Kubernetes instead.
          - replace_pattern(datapoint.attributes["svc"], "(.*)-[^-]+-[^-]+", "$1")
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
          processors: [memory_limiter, filter/load, transform/svc]
          exporters: [otlp_grpc/scaler]
---
# The collectors learn their targets from the allocator, so they have no token and no rights.
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-collector, namespace: gpu-operator}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-allocator, namespace: gpu-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpu-allocator}
rules:
  - apiGroups: [""]
    resources: [namespaces, pods, services, endpoints]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors, podmonitors, probes, scrapeconfigs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpu-allocator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-allocator}
subjects:
  - {kind: ServiceAccount, name: gpu-allocator, namespace: gpu-operator}
---
# The allocator watches its own namespace for the credentials that a monitor may name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpu-allocator, namespace: gpu-operator}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpu-allocator, namespace: gpu-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-allocator}
subjects:
  - {kind: ServiceAccount, name: gpu-allocator, namespace: gpu-operator}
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
        metricQuery: sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama, exported_namespace=inference})
        operationOverTime: avg
        targetValue: "40"
  # No fallback: without one, KEDA holds the replicas while the load is unknown.
