import asyncio
import platform

import psutil
import pytest

from pipeline.runtime.memory import in_use, limit, release
from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.process import collector_process
from tests.support.rig import location, own_metrics, pipeline, receiving, running

MIB = 1 << 20
needs_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="elsewhere only the resident size is seen")


def bulky(number):
    """Some megabytes of strings that are small enough to live in Python's own arenas."""
    request = gauges(bulk=[1.0] * 1000)
    for row, point in enumerate(request.resource_metrics[0].scope_metrics[0].metrics[0].gauge.data_points):
        for key in range(8):
            point.attributes.add(key=f"k{key}").value.string_value = f"{number}/{row}/{key}".ljust(400, "x")
    return request


@needs_glibc
def test_the_figure_falls_although_a_few_survivors_keep_every_arena_resident():
    strings = [str(number).ljust(400) for number in range(100_000)]
    full = in_use()

    strings[:] = strings[::200]
    release()

    assert full - in_use() > 30 * MIB


@needs_glibc
async def test_a_process_refuses_while_its_queue_fills_memory_and_recovers_when_it_drains():
    port, backend_is_up = free_port(), asyncio.Event()

    async def stall(*_):
        await backend_is_up.wait()

    limiter = {"memory_limiter": {"check_interval": "20ms", "limit_mib": 90, "spike_limit_mib": 10}}
    async with Sink(answer=stall) as sink:
        config = pipeline(receiving(port), sink, limiter, timeout="5m", sending_queue={"num_consumers": 1})
        config["service"]["telemetry"] = {"metrics": {"level": "none"}}
        async with collector_process(f"--config={location(config)}") as process:
            accepted = 0
            while (status := await send_otlp(port, bulky(accepted))) == "OK" and accepted < 100:
                accepted += 1
            backend_is_up.set()
            assert status == "UNAVAILABLE"
            assert accepted > 0

            await eventually(lambda: len(sink.requests) == accepted, "the queue to drain")
            await eventually(lambda: process.output.count("Resuming") == process.output.count("Refusing") > 0)
            assert await send_otlp(port, gauges(after=1.0)) == "OK"
            await eventually(lambda: sink.values("after"))


async def test_refused_points_are_counted_and_go_no_further(caplog):
    port, limiter = free_port(), {"memory_limiter": {"check_interval": "1s", "limit_mib": 1}}

    async with Sink() as sink, running(pipeline(receiving(port), sink, limiter)) as service:
        await eventually(lambda: "Refusing data" in caplog.text)
        assert await send_otlp(port, gauges(a=[1.0, 2.0])) == "UNAVAILABLE"

    assert own_metrics(service)["processor_memory_limiter_refused_metric_points", "memory_limiter"] == 2
    assert own_metrics(service)["processor_memory_limiter_accepted_metric_points", "memory_limiter"] == 0
    assert not sink.requests


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"memory.max": 64 * MIB}, 64 * MIB),
        ("0::/pod/app", {"pod/app/memory.max": "max", "pod/memory.max": 32 * MIB}, 32 * MIB),
        ("5:cpu:/\n4:memory:/docker/1\n0::/", {"memory/memory.limit_in_bytes": 16 * MIB}, 16 * MIB),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 9223372036854771712}, None),
        ("0::/", {"memory.max": "max"}, None),
    ],
    ids=["v2", "v2 parent", "v1 container", "v1 unlimited", "v2 unlimited"],
)
def test_percentages_are_of_the_cgroups_limit_or_else_of_the_machine(tmp_path, groups, files, expected):
    for name, content in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")

    assert limit(tmp_path) == (expected or psutil.virtual_memory().total)
