"""A collector between a sender of numbered points and a sink that can be taken away."""

import contextlib
import itertools

import grpc

from tests.support.otlp import gauges, whole_gauges
from tests.support.peers import Sink, free_port, send_otlp
from tests.support.rig import own_metrics, pipeline, receiving, running

FOR_EVER = {"max_elapsed_time": 0}


class Backend(Sink):
    def __init__(self, *, is_up=True, **options):
        super().__init__(answer=self._check, **options)
        self.is_up, self.refusals = is_up, 0

    async def _check(self, _, call):
        if not self.is_up:
            self.refusals += 1
            await call.abort(grpc.StatusCode.UNAVAILABLE, "away")

    @property
    def numbers(self):
        return [int(value) for value in self.values("n")]


class Relay:
    def __init__(self, service, port, exporter="otlp_grpc"):
        self.service, self.port, self._exporter = service, port, exporter
        self._forms = itertools.cycle([whole_gauges, gauges])  # One is passed through, and the other is decoded.

    async def send(self, *numbers):
        return await send_otlp(self.port, next(self._forms)(n=[*map(float, numbers)]))

    @property
    def account(self):
        """What is not zero. It has to add up whenever it is read."""
        counts = {key: count for key, count in own_metrics(self.service).items() if key[1:2] == (self._exporter,)}
        account = {name: counts[f"exporter_{name}_points", self._exporter] for name in ("delivered", "queued")}
        account |= {key[2]: count for key, count in counts.items() if key[0] == "exporter_dropped_points"}
        assert sum(account.values()) == counts["exporter_accepted_points", self._exporter]
        return {name: count for name, count in account.items() if count}


def storing(folder, **settings):
    return {"extensions::file_storage": {"directory": str(folder), **settings}, "service::extensions": ["file_storage"]}


@contextlib.asynccontextmanager
async def relay(sink, *more, processors=None, clock=None, retry=FOR_EVER, **queue):
    port = free_port()
    config = pipeline(receiving(port), sink, processors, sending_queue=queue, retry_on_failure=retry)
    async with running(config, *more, clock=clock) as service:
        yield Relay(service, port)
