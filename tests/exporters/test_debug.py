from pipeline.runtime.clock import Clock
from tests.support.otlp import gauges
from tests.support.peers import free_port, send_otlp
from tests.support.rig import receiving, running


class StoppedClock(Clock):
    def monotonic(self):
        return 1.0


async def shown(capfd, debug, *more):
    port = free_port()
    config = {"receivers": receiving(port), "exporters::debug": {"verbosity": "normal", **debug}}
    pipelines = {"service::pipelines::metrics": {"receivers": ["otlp"], "exporters": ["debug"]}}
    async with running(config, pipelines, *more, clock=StoppedClock()):
        for value in range(1, 8):
            await send_otlp(port, gauges(a=value))
    return [line.removeprefix("a{row=0} ") for line in capfd.readouterr().err.splitlines() if line.startswith("a{")]


async def test_within_a_second_the_first_batches_are_shown_and_then_one_in_so_many(capfd):
    assert await shown(capfd, {"sampling_initial": 1, "sampling_thereafter": 3}) == ["1", "4", "7"]


async def test_a_log_level_above_info_silences_it(capfd):
    assert await shown(capfd, {}, {"service::telemetry::logs::level": "warn"}) == []
