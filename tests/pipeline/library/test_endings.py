"""Blocks that end badly, or not at all, and calls that would wait for themselves."""

import asyncio
import math
import subprocess
import sys
import threading
from importlib import import_module

import pytest

from pipeline import Collector, ConsumeError, Filter, PipelineError, from_records, parse_page
from tests.pipeline.library.support import gauge, looped, values
from tests.support.peers import free_port
from tests.support.process import ROOT
from tests.support.rig import logged

HOLDING = {"batch": {"timeout": "1h"}}
PREAMBLE = """
import os, sys, threading, warnings
from pipeline import Collector, from_records
from tests.pipeline.library.support import gauge, looped
warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # Python's, since 3.12.
"""


def program(text):
    done = subprocess.run([sys.executable, "-c", PREAMBLE + text], cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done


def run_to_its_end(main):
    """On a thread, so that a deadlock fails the test."""
    thread = threading.Thread(target=lambda: asyncio.run(main()), daemon=True)
    thread.start()
    thread.join(30)
    assert not thread.is_alive()


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_exception_in_the_block_loses_nothing(error):
    with pytest.raises(error), Collector.from_dict(looped(HOLDING)) as collector:
        collector.send(gauge(1))
        raise error

    assert values(collector.batches()) == [1]


@pytest.mark.parametrize("has_a_callback", [False, True])
def test_a_block_in_a_background_task_drains_when_asyncio_run_ends(has_a_callback):
    collector, seen, tasks = Collector.from_dict(looped(HOLDING)), [], []
    if has_a_callback:
        collector.on_batch(seen.append)

    async def serve(entered):
        async with collector:
            await collector.asend(gauge(0))
            entered.set()
            await asyncio.Event().wait()

    async def main():
        tasks.append(asyncio.create_task(serve(entered := asyncio.Event())))
        await entered.wait()
        asyncio.get_running_loop().call_soon(collector.send, gauge(1))  # In the loop's last turn.

    run_to_its_end(main)

    assert values(seen if has_a_callback else collector.batches()) == [0, 1]


@pytest.mark.parametrize("queue", [{"num_consumers": 1}, {"batch": {"min_size": 100, "flush_timeout": "1h"}}])
def test_a_sending_queue_drains_when_asyncio_run_ends(queue):
    tasks = []

    async def serve(config, entered):
        async with Collector.from_dict(config) as collector:
            for value in range(4):
                await collector.asend(gauge(value))
            entered.set()
            await asyncio.Event().wait()

    async def main():
        config = looped() | {"exporters": {"otlp_http": {"endpoint": f"http://{address}", "sending_queue": queue}}}
        config["service"]["pipelines"]["metrics"]["exporters"] = ["otlp_http"]
        tasks.append(asyncio.create_task(serve(config, entered := asyncio.Event())))
        await entered.wait()

    address = f"127.0.0.1:{free_port()}"
    backend = looped() | {"receivers": {"otlp": {"protocols": {"http": {"endpoint": address}}}}}
    backend["service"]["pipelines"]["metrics"]["receivers"] = ["otlp"]
    with Collector.from_dict(backend) as peer:
        run_to_its_end(main)

    assert set(values(peer.batches())) == {0, 1, 2, 3}  # A request that was cut short may come twice.


STALLING = """
import asyncio

reached = asyncio.Event()

class it(Source):
    class Settings(Settings): ...
    def __init__(self, settings, context): super().__init__(context)
    async def consume(self, batch):
        reached.set()
        await asyncio.Event().wait()
"""


def test_a_loop_that_ends_while_the_block_is_left_logs_the_loss(caplog, install):
    install("processors", "stalling", STALLING)
    tasks = []

    async def leave():
        async with Collector.from_dict(looped({"stalling": {}})) as collector:
            collector.send(gauge(1))
            collector.send(gauge(2))

    async def main():
        tasks.append(asyncio.create_task(leave()))
        await import_module("acme").reached.wait()

    run_to_its_end(main)

    assert len(logged(caplog, "The collector did not finish, so data may be lost")) == 1
    assert len(logged(caplog, "The pipeline refused a batch")) == 2


def test_a_python_processor_may_send():
    def echo(batch):
        if values([batch]) == [1]:
            collector.send(gauge(2), timeout=10)

    with Collector.from_dict(looped({"python": {"function": echo}})) as collector:
        collector.send(gauge(1))

    assert values(collector.batches()) == [1, 2]


FAULTY = """
class it(Source):
    class Settings(Settings): ...
    def __init__(self, settings, context): super().__init__(context)
    async def consume(self, batch): raise KeyError("key")
"""


def test_a_fault_in_a_component_reaches_the_sender_as_a_refusal(install):
    install("processors", "faulty", FAULTY)
    config = looped({"faulty": {}})
    with Collector.from_dict(config) as collector, pytest.raises(ConsumeError, match="KeyError") as raised:
        collector.send(gauge(1))

    assert raised.value.permanent
    assert isinstance(raised.value.__cause__, KeyError)


def test_a_forked_child_neither_waits_for_its_parents_spans_nor_logs_them():
    done = program("""
from pipeline.sdk import SpanExporter
from opentelemetry.sdk.trace import TracerProvider, export

released, provider = threading.Event(), TracerProvider()
def hold(batch):
    released.wait()

with Collector.from_dict(looped({"python": {"function": hold}}, ["traces"])) as collector:
    provider.add_span_processor(export.SimpleSpanProcessor(exporter := SpanExporter(collector)))
    provider.get_tracer("shop").start_span("pay").end()
    if not (child := os.fork()):
        print(exporter.force_flush(3_600_000))
        sys.exit()
    os.waitpid(child, 0)
    released.set()
print(len(list(collector.batches())))
""")

    assert (done.stdout.split(), done.stderr) == (["False", "1"], "")


def test_an_endless_timeout_is_none():
    with Collector.from_dict(looped()) as collector:
        collector.send(gauge(1), timeout=math.inf)

    assert values(collector.batches(timeout=math.inf)) == [1]


def test_arguments_of_the_wrong_type_raise_our_errors_and_send_nothing():
    with Collector.from_dict(looped()) as collector:
        for misuse, message in [
            (lambda: collector.send(gauge(1), timeout="5s"), "number of seconds"),
            (lambda: collector.batches(timeout=math.nan), "number of seconds"),
            (lambda: collector.batches(exporter=["app"]), "must be text"),
            (lambda: Collector.from_file(None), "expected a path"),
            (lambda: parse_page("", content_type=b"text/plain"), "content_type"),
            (lambda: from_records([], signal=["logs"]), "must be one of"),
            (lambda: Filter("true", context=b"log"), "context: expected text"),
        ]:
            with pytest.raises(PipelineError, match=message):
                misuse()

    assert values(collector.batches()) == []
