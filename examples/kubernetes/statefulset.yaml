# Collectors that find the dcgm-exporters themselves, with no operator, and share them by hashmod. Kubernetes tells
# them which workload owns the pod on each GPU. They send to scaler.yaml. To scale out, raise `replicas` and SHARDS.

apiVersion: v1
kind: ConfigMap
metadata: {name: gpu-shards, namespace: gpu-operator}
data:
  collector.yaml: |
    extensions:
      health_check:
        endpoint: 0.0.0.0:13133
    receivers:
      prometheus:
        config:
          scrape_configs:
            - job_name: dcgm
              scrape_interval: 5s
              kubernetes_sd_configs:
                - role: pod
                  namespaces: {names: [gpu-operator]}
                  selectors:
                    - {role: pod, label: app=nvidia-dcgm-exporter, field: status.phase=Running}
              relabel_configs:
                - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_number], regex: "9400"}
                - {action: hashmod, source_labels: [__address__], modulus: "${env:SHARDS}", target_label: __tmp_shard}
                - {action: keep, source_labels: [__tmp_shard], regex: "${env:SHARD}"}
                # As under a ServiceMonitor, the workload's labels give way and become exported_pod and exported_namespace.
                - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
                - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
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
      k8s_attributes:
        # Else a restarted collector would at first send GPUs that belong to nobody.
        wait_for_metadata: true
        wait_for_metadata_timeout: 25s
        extract:
          metadata: [k8s.deployment.name, k8s.statefulset.name]
        pod_association:
          - sources:
              - {from: datapoint_attribute, name: exported_pod}
              - {from: datapoint_attribute, name: exported_namespace}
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
          processors: [memory_limiter, filter/load, k8s_attributes]
          exporters: [otlp_grpc/scaler]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: gpu-shards, namespace: gpu-operator}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  serviceName: gpu-shards
  selector:
    matchLabels: {app: gpu-shards}
  template:
    metadata:
      labels: {app: gpu-shards}
    spec:
      serviceAccountName: gpu-shards
      containers:
        - name: collector
          image: registry.example.com/otel-pipeline:0.1.0
          args: [--config=/conf/collector.yaml]
          env:
            - {name: SHARDS, value: "2"}  # The same as `replicas`.
            - name: SHARD  # Kubernetes 1.28 or later.
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
          ports:
            - {name: metrics, containerPort: 8888}
            - {name: health, containerPort: 13133}
          startupProbe: {httpGet: {port: health}, periodSeconds: 1, failureThreshold: 60}
          livenessProbe: {httpGet: {port: health}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {port: health}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 100m, memory: 200Mi}
            limits: {cpu: 500m, memory: 300Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /conf, readOnly: true}
      volumes:
        - {name: config, configMap: {name: gpu-shards}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-shards, namespace: gpu-operator}
---
# In all namespaces, since a pod in any of them may have a GPU.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpu-shards}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpu-shards}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-shards}
subjects:
  - {kind: ServiceAccount, name: gpu-shards, namespace: gpu-operator}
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
        metricQuery: sum(DCGM_FI_DEV_MEM_COPY_UTIL{k8s.deployment.name=llama, exported_namespace=inference})
        operationOverTime: avg
        targetValue: "40"
  # No fallback: without one, KEDA holds the replicas while the load is unknown.
