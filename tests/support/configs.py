"""A small sound config, as text, for tests to spoil or to add to."""

import textwrap

VALID = """\
receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: dcgm
          scrape_interval: 5s
processors:
  batch:
    timeout: 1s
  transform:
    metric_statements:
      - context: datapoint
        statements:
          - set(attributes["a"], 1)
          - set(attributes["svc"], attributes["pod"])
exporters:
  debug:
    verbosity: basic
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    metrics:
      receivers: [prometheus]
      processors: [transform, batch]
      exporters: [debug]
"""


def changed(old, new):
    assert VALID.count(old) == 1
    return VALID.replace(old, new)


def in_manifest(spec=""):
    return (
        "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: llama}\n---\n"
        "apiVersion: opentelemetry.io/v1beta1\nkind: OpenTelemetryCollector\nmetadata: {name: gpus}\n"
        f"spec:\n{spec}  config:\n{textwrap.indent(VALID, '    ')}"
    )
