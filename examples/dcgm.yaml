# One load figure for whole, shared and MIG GPUs, from dcgm-exporter 2.0 or later, scraped directly:
#
#   sum(dcgm_gpu_load{namespace=inference,svc=llama})
#
# docs/guides/dcgm.md says what it means on each kind.

receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: dcgm
          scrape_interval: ${env:SCRAPE_INTERVAL:-5s}
          static_configs:
            - targets: ["${env:DCGM_EXPORTER:-localhost:9400}"]
          metric_relabel_configs:
            # The labels of dcgm-exporter's old-namespace mode.
            - {action: labelmap, regex: pod_(namespace)}
            - {action: labelmap, regex: (pod)_name}

processors:
  filter/load:
    metric_conditions:
      # `up` tells the scaler a failing target from one that is gone.
      - not IsMatch(metric.name, "^(DCGM_FI_DEV_GPU_UTIL|DCGM_FI_PROF_GR_ENGINE_ACTIVE|up)$")
      # A MIG instance has no GPU_UTIL. A whole GPU may have both, and must count once.
      - metric.name == "DCGM_FI_PROF_GR_ENGINE_ACTIVE" and datapoint.attributes["GPU_I_ID"] == nil
  transform/load:
    metric_statements:
      - context: datapoint
        conditions: [metric.name == "DCGM_FI_PROF_GR_ENGINE_ACTIVE"]
        statements:
          # Only up to 1, so that a blank reading stays one.
          - set(value_double, value_double * 100) where value_double <= 1.0
      - context: metric
        statements:
          - set(name, "dcgm_gpu_load") where name != "up"  # By the prefix, the scaler knows to look for blanks.
  transform/svc:
    metric_statements:
      - set(datapoint.attributes["svc"], datapoint.attributes["pod"])
      - replace_pattern(datapoint.attributes["svc"], "(.*)-[^-]+-[^-]+", "$1")

exporters:
  keda_scaler:
    endpoint: ${env:SCALER_ENDPOINT:-localhost:4318}

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      processors: [filter/load, transform/load, transform/svc]
      exporters: [keda_scaler]
