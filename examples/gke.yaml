# GKE's accelerator metrics, derived from dcgm-exporter and sent to Cloud Monitoring. See docs/guides/gke.md.
#
#   GCP_PROJECT=... GCP_LOCATION=... GKE_CLUSTER=... GCP_TOKEN_FILE=... python -m pipeline --config examples/gke.yaml

extensions:
  # An OAuth access token. Something else must rewrite the file before the token expires.
  bearertokenauth:
    filename: ${env:GCP_TOKEN_FILE:-/var/run/secrets/google/token}

receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: dcgm
          scrape_interval: 30s  # How often dcgm-exporter refreshes. Google refuses points under 5s apart.
          static_configs:
            - targets: ["${env:DCGM_EXPORTER:-localhost:9400}"]

processors:
  gpu:
    gke_metrics: true
  filter:
    metric_conditions:
      - not IsMatch(metric.name, "^accelerator/")
      - datapoint.flags == FLAG_NO_RECORDED_VALUE  # A staleness marker has no value to store.
  group_by_attrs:
    keys: [namespace]  # Google reserves this label for the resource, and refuses a point that has it.
  resource:
    attributes:
      - {action: upsert, key: gcp.project_id, value: "${env:GCP_PROJECT:-my-project}"}
      - {action: upsert, key: location, value: "${env:GCP_LOCATION:-us-central1}"}
      - {action: upsert, key: cluster, value: "${env:GKE_CLUSTER:-my-cluster}"}
  batch:
    send_batch_size: 200
    send_batch_max_size: 200  # The most that Google takes in a request.
    timeout: 5s  # Well under scrape_interval, so that no request has a series twice.

exporters:
  otlp_http:
    endpoint: ${env:GCP_OTLP_ENDPOINT:-https://telemetry.googleapis.com}
    auth:
      authenticator: bearertokenauth
    sending_queue:
      num_consumers: 1  # A series' points must arrive in order, even when a request is retried.

service:
  extensions: [bearertokenauth]
  pipelines:
    metrics:
      receivers: [prometheus]
      processors: [gpu, filter, group_by_attrs, resource, batch]
      exporters: [otlp_http]
