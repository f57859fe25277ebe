"""An app on the real SDK, with a collector inside. It prints its ids.

python -m tests.pipeline.library.shop ENDPOINT
"""

import json
import logging
import sys

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from pipeline import Collector
from pipeline.sdk import LogRecordExporter, MetricExporter, SpanExporter
from tests.pipeline.library.support import SdkHandler

CARD = "4111-1111-1111-1111"
CONFIG = """
receivers: {app: }
processors:
  transform:
    error_mode: propagate
    metric_statements:
      - delete_key(datapoint.attributes, "card")
    trace_statements:
      - statements: ['replace_pattern(span.attributes["card"], "[0-9]{4}-", "*")']
      - statements: ['delete_key(spanevent.attributes, "card")']
    log_statements:
      - replace_pattern(log.body, "[0-9]{4}-", "*")
  batch: {timeout: 1h}
exporters:
  otlp: {endpoint: "ENDPOINT", tls: {insecure: true}}
service:
  pipelines:
    metrics: &route {receivers: [app], processors: [transform, batch], exporters: [otlp]}
    traces: *route
    logs: *route
"""


def main(endpoint):
    resource = Resource.create({"service.name": "shop"})
    with Collector.from_yaml(CONFIG.replace("ENDPOINT", endpoint)) as collector:
        meters = MeterProvider([PeriodicExportingMetricReader(MetricExporter(collector))], resource)
        tracers, loggers = TracerProvider(resource=resource), LoggerProvider(resource)
        tracers.add_span_processor(BatchSpanProcessor(SpanExporter(collector)))
        loggers.add_log_record_processor(BatchLogRecordProcessor(LogRecordExporter(collector)))
        logging.basicConfig(level=logging.INFO, handlers=[SdkHandler(loggers)])

        tracer = tracers.get_tracer("shop")
        with tracer.start_as_current_span("checkout") as parent:
            with tracer.start_as_current_span("pay", attributes={"card": CARD}) as child:
                child.add_event("charged", {"card": CARD, "cents": 250})
                logging.getLogger("shop").info("charged %s", CARD)
                meters.get_meter("shop").create_counter("orders").add(2, {"card": CARD, "country": "se"})

        for provider in (meters, tracers, loggers):
            provider.shutdown()
    outer, inner = parent.get_span_context(), child.get_span_context()
    ids = {"trace": f"{outer.trace_id:032x}", "checkout": f"{outer.span_id:016x}", "pay": f"{inner.span_id:016x}"}
    print(json.dumps(ids))


if __name__ == "__main__":
    main(sys.argv[1])
