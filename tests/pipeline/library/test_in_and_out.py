"""Data into an embedded collector, and batches out of it."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pipeline import Collector, ConfigError, ConsumeError, DataError, PipelineError, StartError, UsageError
from tests.pipeline.library.support import gauge, looped, values
from tests.support.otlp import gauges
from tests.support.rig import logged, running

HOLDING = {"batch": {"timeout": "1h"}}
FAILING = {"transform": {"error_mode": "propagate", "metric_statements": ['set(metric.name, ParseJSON("{"))']}}
TWO_STAGES = """
    receivers: {app/first: , app/second: }
    exporters: {app/first: {queue_size: 1}, app/second: }
    service:
      pipelines:
        metrics/first: {receivers: [app/first], exporters: [app/first]}
        metrics/second: {receivers: [app/second], exporters: [app/second]}
"""


def test_what_is_sent_comes_out_in_order():
    with Collector.from_dict(looped()) as collector:
        collector.send(gauge(1))
        collector.send(gauges(load=2.0))

        assert values([next(collector.batches()), next(collector.batches())]) == [1, 2]


def test_leaving_drains_and_the_rest_can_be_read_afterwards():
    with Collector.from_dict(looped(HOLDING)) as collector:
        collector.send(gauge(1))

    assert values(collector.batches()) == [1]
    assert values(collector.batches()) == []


def test_many_threads_send_through_a_small_queue_and_leaving_ends_the_readers():
    with ThreadPoolExecutor(6) as threads:
        with Collector.from_dict(looped(queue_size=2, timeout="30s")) as collector:
            readers = [threads.submit(values, collector.batches()) for _ in range(2)]
            list(threads.map(lambda value: collector.send(gauge(value)), range(300)))

    assert sorted(readers[0].result() + readers[1].result()) == list(range(300))


@pytest.mark.parametrize("has_its_own_thread", [False, True])
async def test_tasks_send_and_read(has_its_own_thread):
    collector = Collector.from_dict(looped(queue_size=1, timeout="30s"))

    async def read():
        return values([batch async for batch in collector.batches()])

    async def send():
        reader = asyncio.create_task(read())
        await asyncio.gather(*(collector.asend(gauge(value)) for value in range(1100)))
        return reader

    if has_its_own_thread:
        with collector:
            reader = await send()
    else:
        async with collector:
            reader = await send()

    assert sorted(await reader) == list(range(1100))


def test_a_queue_that_nobody_reads_refuses_and_then_recovers():
    with Collector.from_dict(looped(queue_size=1, timeout="10ms")) as collector:
        collector.send(gauge(1))
        with pytest.raises(ConsumeError, match='the exporter "app" is full'):
            collector.send(gauge(2))
        assert values([next(collector.batches())]) == [1]
        collector.send(gauge(3))

    assert values(collector.batches()) == [3]


def test_leaving_frees_a_sender_that_a_full_queue_holds_and_loses_nothing():
    with Collector.from_dict(looped(queue_size=1, timeout="1h")) as collector:
        collector.send(gauge(1))
        with pytest.raises(TimeoutError, match="did not take the batch"):
            collector.send(gauge(2), timeout=0.3)
        with pytest.raises(TimeoutError):
            collector.send(gauge(3), timeout=0.01)  # It has not entered, so it is withdrawn.

    assert values(collector.batches()) == [1, 2]


async def test_a_wait_that_ends_early_loses_no_batch():
    async with Collector.from_dict(looped()) as collector:
        batches = collector.batches(timeout=0.01)
        with pytest.raises(TimeoutError, match='no batch came to the exporter "app"') as raised:
            await anext(batches)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(collector.batches()), 0.01)
        await collector.asend(gauge(1))

        assert values([await anext(batches)]) == [1]
        assert isinstance(raised.value, PipelineError)


def test_a_refusal_reaches_the_sender():
    with Collector.from_dict(looped(FAILING)) as collector, pytest.raises(ConsumeError, match="ParseJSON"):
        collector.send(gauge(1))


@pytest.mark.parametrize("is_coroutine", [False, True])
def test_a_callback_may_send_even_while_the_block_is_left(is_coroutine):
    collector = Collector.from_yaml(TWO_STAGES)

    async def forward(batch):
        await collector.asend(batch, receiver="app/second")

    callback = forward if is_coroutine else lambda batch: collector.send(batch, receiver="app/second")
    collector.on_batch(callback, exporter="app/first")
    with collector:
        for value in range(50):
            collector.send(gauge(value), receiver="app/first")

    assert values(collector.batches(exporter="app/second")) == list(range(50))


def test_a_callback_may_send_into_its_own_full_queue():
    seen, done = [], threading.Event()
    with Collector.from_dict(looped(queue_size=1, timeout="1h")) as collector:

        @collector.on_batch
        def branch(batch):
            seen.extend(values([batch]))
            for _ in range(3 if seen[-1] else 0):
                collector.send(gauge(seen[-1] - 1))
            if len(seen) == 13:
                done.set()

        collector.send(gauge(2))
        assert done.wait(30)

    assert seen == [2] + [1] * 3 + [0] * 9


def test_a_callback_that_fails_is_logged_and_called_again(caplog):
    inverses = []
    with Collector.from_dict(looped()) as collector:
        collector.on_batch(lambda batch: inverses.append(1 / values([batch])[0]))
        for value in (0, 4):
            collector.send(gauge(value))

    assert inverses == [0.25]
    [failure] = logged(caplog, "The callback failed")
    assert "inverses.append" in failure["traceback"]


@pytest.mark.parametrize("error", [StopIteration, SystemExit, asyncio.CancelledError])
def test_no_exception_of_a_callback_ends_the_calls(error, caplog):
    def fail(_):
        raise error

    with Collector.from_dict(looped()) as collector:
        collector.on_batch(fail)
        collector.send(gauge(1))
        collector.send(gauge(2))

    assert len(logged(caplog, "The callback failed")) == 2


def test_a_callback_that_would_stop_its_collector_gets_an_error(caplog):
    with Collector.from_dict(looped()) as collector:
        collector.on_batch(lambda _: collector.__exit__())
        collector.send(gauge(1))

    assert "cannot stop its collector" in logged(caplog, "The callback failed")[0]["error"]


async def test_nothing_blocks_the_collectors_own_loop():
    async with Collector.from_dict(looped(queue_size=1, timeout="1h")) as collector:
        for value in range(1000):
            collector.send(gauge(value))
        with pytest.raises(ConsumeError, match="1000 batches already wait"):
            collector.send(gauge(-1))
        with pytest.raises(UsageError, match="use `async for`"):
            next(collector.batches())

    assert values(collector.batches()) == list(range(1000))


async def test_a_refusal_that_nobody_waits_for_is_logged(caplog):
    async with Collector.from_dict(looped(FAILING)) as collector:
        collector.send(gauge(1))

    assert logged(caplog, "The pipeline refused a batch")[0]["dropped_items"] == 1


def test_several_collectors_keep_apart():
    with Collector.from_dict(looped()) as last, Collector.from_dict(looped()) as first:
        first.on_batch(last.send)
        first.send(gauge(1))
        last.send(gauge(2))

    assert sorted(values(last.batches())) == [1, 2]
    assert values(last.batches()) == []


def test_misuse_says_what_to_do():
    collector = Collector.from_yaml(TWO_STAGES)
    for misuse, message in [
        (lambda: collector.send(gauge(1), receiver="app/first"), "not running: send inside"),
        (lambda: collector.send(gauge(1)), "say which with receiver=, as there are several: app/first, app/second"),
        (lambda: collector.batches(exporter="app/frist"), 'did you mean "app/first"'),
        (lambda: next(collector.batches(exporter="app/first")), "has not been started"),
        (lambda: Collector.from_dict(looped(signals=["logs"])).send(gauge(1)), 'no metrics pipeline has an "app"'),
        (lambda: Collector("collector.yaml"), "Collector.from_file"),
        (lambda: collector.on_batch([]), "must be callable"),
    ]:
        with pytest.raises(UsageError, match=message):
            misuse()
    with pytest.raises(DataError, match="not dict"):
        collector.send({"name": "load"})
    with collector:
        collector.on_batch(print, exporter="app/first")
        with pytest.raises(UsageError, match="a callback already reads"):
            collector.batches(exporter="app/first")
        with pytest.raises(UsageError, match="already running"):
            collector.__enter__()
    with pytest.raises(UsageError, match="not running"):
        collector.send(gauge(1), receiver="app/first")


def test_a_forked_child_gets_an_error_and_does_not_hang():
    with Collector.from_dict(looped()) as collector, pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(UsageError, match="start one after the fork"):
            collector.send(gauge(1))


async def test_app_needs_a_program():
    with pytest.raises(StartError, match="works only inside a Python program"):
        async with running(looped()):
            pass


def test_a_dict_takes_paths_tuples_and_references(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMAT", "json")
    config = looped() | {"exporters": {"file": {"path": tmp_path / "out.json", "format": "${env:FORMAT}"}}}
    config["service"]["pipelines"]["metrics"]["exporters"] = ("file",)

    with Collector.from_dict(config) as collector:
        collector.send(gauge(1))

    assert '"name":"load"' in (tmp_path / "out.json").read_text()


@pytest.mark.parametrize(
    ("make", "given", "message"),
    [
        (Collector.from_yaml, "\n  recievers: {}\n", "<yaml>:2: recievers: unknown setting"),
        (Collector.from_yaml, "collector.yaml", "a config must be a map"),
        (Collector.from_yaml, Path("collector.yaml"), "expected text, not PosixPath"),
        (Collector.from_dict, looped(queue_size=0), "<dict>: exporters::app::queue_size: must be at least 1"),
        (Collector.from_dict, looped(timeout={1}), "<dict>: exporters::app::timeout: expected .* not set"),
        (Collector.from_dict, {}, "the config is empty"),
    ],
)
def test_a_mistake_names_its_place(make, given, message):
    with pytest.raises(ConfigError, match=message):
        make(given)
