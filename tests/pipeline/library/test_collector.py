import asyncio
import json
import logging
import signal
import socket
import threading

import psutil
import pytest

from pipeline import Collector, ConfigError, StartError
from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.rig import logged, receiving
from tests.support.rig import pipeline as config_of


@pytest.fixture
async def relay(tmp_path):
    """The config of a collector that holds what it is sent until it stops."""
    async with Sink() as sink:
        port, path = free_port(), tmp_path / "collector.yaml"
        path.write_text(json.dumps(config_of(receiving(port), sink, {"batch": {"timeout": "1h"}})))
        yield path, port, sink


def listening_ports():
    return {one.laddr.port for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN}


async def test_async_with_runs_on_the_callers_loop_and_drains(relay):
    path, port, sink = relay
    collector = Collector.from_file(path)

    for value in (1.0, 2.0):
        async with collector:
            assert await send_otlp(port, gauges(load=value)) == "OK"

    assert sink.values("load") == [1, 2]


async def test_with_runs_on_a_thread_that_is_gone_afterwards(relay):
    path, port, sink = relay

    def program():
        with Collector.from_file(str(path)):
            assert asyncio.run(send_otlp(port, gauges(load=3.0))) == "OK"

    await asyncio.to_thread(program)

    assert sink.values("load") == [3]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("pipeline")]


async def test_the_host_program_is_left_alone(relay):
    path, port, _ = relay

    def state():
        return signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT), list(logging.root.handlers)

    before, ports_before = state(), listening_ports()
    async with Collector.from_file(path):
        assert state() == before
        assert listening_ports() - ports_before == {port}


async def test_an_exit_that_is_cancelled_still_runs_to_its_end(relay, caplog):
    path, port, sink = relay

    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as limit, Collector.from_file(path):
            await send_otlp(port, gauges(load=4.0))
            limit.reschedule(0)
    await eventually(lambda: logged(caplog, "Shutdown complete"))

    assert sink.values("load") == [4]


def test_a_mistake_is_raised_before_anything_starts(tmp_path):
    (tmp_path / "c.yaml").write_text("recievers: {}\n")

    with pytest.raises(ConfigError, match=r'c\.yaml:1: recievers: unknown setting; did you mean "receivers"'):
        Collector.from_file(tmp_path / "c.yaml")


async def test_a_failed_start_is_raised_from_with(relay):
    path, port, _ = relay

    with (
        socket.create_server(("127.0.0.1", port)),
        pytest.raises(StartError, match=f"cannot listen on 127.0.0.1:{port}"),
    ):
        await asyncio.to_thread(Collector.from_file(path).__enter__)
