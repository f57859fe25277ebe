"""The exporters for opentelemetry-sdk."""

import contextlib
import logging
import logging.handlers
import queue

import pytest
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import Counter, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult

from pipeline import Collector, UsageError, to_records
from pipeline.sdk import LogRecordExporter, MetricExporter, SpanExporter
from tests.pipeline.library.bridge import check_what_arrives_at
from tests.pipeline.library.support import SdkHandler, looped
from tests.support.process import OURS
from tests.support.rig import logged

# It logs a warning for each record that it sees.
COMPLAINING = {"transform": {"log_statements": ['set(log.attributes["parsed"], ParseJSON("{"))']}}


@contextlib.contextmanager
def logging_into(collector, *, through_a_queue=False):
    provider, exporter = LoggerProvider(shutdown_on_exit=False), LogRecordExporter(collector)
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    handler, lines = SdkHandler(provider), queue.Queue()
    listener = logging.handlers.QueueListener(lines, handler)
    listener.start()
    logging.root.addHandler(handler := logging.handlers.QueueHandler(lines) if through_a_queue else handler)

    def flush():
        for _ in range(3):  # Time for what comes back to go round.
            lines.join()
            assert exporter.force_flush()

    try:
        yield flush
    finally:
        logging.root.removeHandler(handler)
        listener.stop()


async def test_an_apps_three_signals_arrive_redacted_and_with_their_ids():
    await check_what_arrives_at(OURS)


@pytest.mark.parametrize("through_a_queue", [False, True])
def test_the_collectors_own_lines_do_not_come_back(through_a_queue, caplog):
    with Collector.from_dict(looped(COMPLAINING, ["logs"])) as collector:
        with logging_into(collector, through_a_queue=through_a_queue) as flush:
            logging.getLogger("pipeline").warning("an app may have a logger of this name")
            flush()

    assert [one.body for batch in collector.batches() for one in batch.logs()] == [
        "an app may have a logger of this name"
    ]
    assert len(logged(caplog, "failed to execute statement")) == 1


def test_what_a_callback_logs_about_logs_does_not_come_back():
    seen, collector = [], Collector.from_dict(looped(signals=["logs"]))

    @collector.on_batch
    def report(batch):
        seen.extend(one.body for one in batch.logs())
        logging.getLogger("shop").warning("a batch")

    with logging_into(collector), collector:
        logging.getLogger("shop").warning("first")

    assert seen == ["first"]


def test_what_a_python_processor_logs_does_not_come_back():
    seen = []

    def report(batch):
        seen.extend(one.body for one in batch.logs())
        if len(seen) < 5:
            logging.getLogger("shop").warning("a batch")

    with Collector.from_dict(looped({"python": {"function": report}}, ["logs"])) as collector:
        with logging_into(collector) as flush:
            logging.getLogger("shop").warning("first")
            flush()

    assert seen == ["first"]


async def test_the_sdk_may_export_flush_and_shut_down_on_the_collectors_loop():
    async with Collector.from_dict(looped(signals=["metrics", "traces"])) as collector:
        deltas = MetricExporter(collector, preferred_temporality={Counter: AggregationTemporality.DELTA})
        meters, tracers = MeterProvider([PeriodicExportingMetricReader(deltas)]), TracerProvider()
        tracers.add_span_processor(SimpleSpanProcessor(SpanExporter(collector)))
        orders = meters.get_meter("shop").create_counter("orders")

        tracers.get_tracer("shop").start_span("pay").end()
        orders.add(1)
        meters.force_flush()
        orders.add(2)
        meters.shutdown()
        tracers.shutdown()

    records = [record for batch in collector.batches() for record in to_records(batch)]
    assert [(one["name"], one.get("value")) for one in records] == [("pay", None), ("orders", 1), ("orders", 2)]


def test_an_export_after_the_block_fails_and_says_why(caplog):
    with Collector.from_dict(looped(signals=["traces"])) as collector:
        exporter = SpanExporter(collector)
    span = TracerProvider(shutdown_on_exit=False).get_tracer("shop").start_span("pay")
    span.end()

    assert exporter.export([span]) is SpanExportResult.FAILURE
    assert "not running" in logged(caplog, "The SDK's traces were not taken")[0]["error"]


def test_an_exporter_needs_a_pipeline_of_its_signal():
    with pytest.raises(UsageError, match='no traces pipeline has an "app" receiver'):
        SpanExporter(Collector.from_dict(looped()))
