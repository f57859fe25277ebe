"""What the library shows to a program, and what it leaves behind there."""

import inspect
import json
import subprocess
import sys

import pipeline
import pipeline.sdk
from tests.support.process import ROOT

HOST = """
import asyncio, gc, logging, os, signal, sys, threading, warnings
import psutil
from opentelemetry import context, logs, metrics, trace

def state():
    own = logging.getLogger("pipeline")
    return {
        "signals": [signal.getsignal(one) for one in signal.Signals],
        "logging": [(one.level, list(one.handlers), one.propagate) for one in (logging.root, own)],
        "policy": sys.version_info < (3, 14) and asyncio.get_event_loop_policy(),  # Deprecated since.
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "interpreter": (sys.getswitchinterval(), sys.getrecursionlimit(), sys.excepthook, threading.excepthook),
        "environment": dict(os.environ),
        "providers": (trace.get_tracer_provider(), metrics.get_meter_provider(), logs.get_logger_provider()),
        "context": dict(context.get_current()),
        "ports": [one for one in psutil.Process().net_connections() if one.status == "LISTEN"],
    }

def check(before):
    assert not (changed := {key: now for key, now in state().items() if now != before[key]}), changed

async def on_our_loop():
    before = state()  # asyncio.run has put in a handler of its own.
    async with Collector.from_dict(config) as collector:
        await collector.asend(gauge(1))
        check(before)

before = state()
from pipeline import *
from pipeline.sdk import *
from tests.pipeline.library.support import gauge, looped

config = looped({"batch": None, "memory_limiter": {"check_interval": "1s", "limit_mib": 4000}})
config["exporters"]["otlp"] = {"endpoint": "127.0.0.1:1"}  # No pipeline has it; it brings gRPC in.
with Collector.from_dict(config) as collector:
    collector.send(gauge(1))
    check(before)
asyncio.run(on_our_loop())
check(before)
"""


def python(*arguments):
    done = subprocess.run([sys.executable, "-W", "error", *arguments], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def public(kind):
    return [name for name in dir(kind) if not name.startswith("_")]


def test_the_public_names():
    assert public(pipeline) == [
        *("BatchView", "Collector", "ConfigError", "ConsumeError", "DataError", "ExponentialHistogram", "Filter"),
        *("Histogram", "LogRecord", "PipelineError", "Point", "Span", "SpanEvent", "StartError", "Summary"),
        *("Transform", "UsageError", "from_otlp", "from_records", "parse_page", "to_otlp", "to_records"),
    ]
    assert [getattr(pipeline, name).__name__ for name in public(pipeline)] == public(pipeline)
    assert pipeline.sdk.__all__ == ["LogRecordExporter", "MetricExporter", "SpanExporter"]
    assert public(pipeline.Collector) == ["asend", "batches", "from_dict", "from_file", "from_yaml", "on_batch", "send"]


def test_the_errors_share_one_base_class():
    errors = [one for _, one in inspect.getmembers(pipeline, inspect.isclass) if issubclass(one, BaseException)]

    assert len(errors) == 6
    assert all(issubclass(one, pipeline.PipelineError) for one in errors)


def test_importing_loads_next_to_nothing():
    loaded = python("-c", "import sys; old = set(sys.modules); import pipeline; print(*set(sys.modules) - old)").split()

    ours = sorted(name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names)
    assert ours == ["pipeline", "pipeline.errors", "pipeline.version"]
    assert "asyncio" not in loaded


def test_a_fresh_process_is_left_as_it_was():
    assert python("-c", HOST) == ""


def test_a_hundred_starts_and_stops_leave_nothing_behind():
    before, after = json.loads(python("-m", "tests.pipeline.library.cycles", "100"))

    assert after.pop("native threads") - before.pop("native threads") < 10  # gRPC's pool grows and shrinks.
    assert after == before
    assert (after["threads"], after["tasks"], after["collectors"]) == (["MainThread"], 1, 0)
