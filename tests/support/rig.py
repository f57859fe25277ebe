"""Configs and readings for tests that run our collector in their own process."""

from pipeline.testing import FastClock as FastClock
from pipeline.testing import location as location
from pipeline.testing import own_metrics as own_metrics
from pipeline.testing import running as running


def pipeline(receivers, sink, processors=None, **exporter):
    exporters = {"otlp_grpc": {"endpoint": sink.endpoint, "tls": {"insecure": True}, **exporter}}
    sections = {"receivers": receivers, "processors": processors or {}, "exporters": exporters}
    return {**sections, "service": {"pipelines": {"metrics": {name: list(ids) for name, ids in sections.items()}}}}


def scraping(*ports, **job):
    targets = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
    job = {"job_name": "test", "scrape_interval": "5s", "static_configs": targets, **job}
    return {"prometheus": {"config": {"scrape_configs": [job]}}}


def receiving(port):
    return {"otlp": {"protocols": {"grpc": {"endpoint": f"127.0.0.1:{port}"}}}}


def logged(caplog, message):
    """The fields of each log line with this message."""
    return [record.fields for record in caplog.records if record.getMessage().startswith(message)]
