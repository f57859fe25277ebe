# One scaler for many collectors, on kedify's ports. Each replica must be sent every sample.
# In a pod, listen on 0.0.0.0 in place of localhost.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_ENDPOINT:-localhost:4317}

exporters:
  keda_scaler:
    endpoint: ${env:SCALER_ENDPOINT:-localhost:4318}
    http_endpoint: ${env:SCALER_HTTP_ENDPOINT:-localhost:9090}

service:
  pipelines:
    metrics:
      receivers: [otlp]
      exporters: [keda_scaler]
