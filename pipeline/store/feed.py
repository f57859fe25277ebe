"""Feeds a store from a pipeline, and sweeps it. The scaler and the rules connector share this."""

import asyncio
import math
from collections.abc import Callable, Container, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from pipeline.component import Context
from pipeline.data.batch import Batch
from pipeline.runtime.tasks import Tasks
from pipeline.store.ingest import Arrival, Ingest
from pipeline.store.limits import SECOND, Limits, microseconds
from pipeline.store.series import Series
from pipeline.store.source import SampleSource
from pipeline.store.store import Store
from pipeline.store.successors import end_replaced
from pipeline.store.sweep import Sweep
from pipeline.store.targets import ScrapeTargets, TargetReport
from pipeline.store.trim import Trim
from pipeline.store.write import SKIP_REASONS
from pipeline.telemetry.meters import Meter

_SWEEPS_PER_RETENTION = 8
_MIN_SWEEP_INTERVAL = 0.1
_REPEAT_WARNING_AFTER = 600.0


class FeedTelemetry(NamedTuple):
    series: Meter  # A gauge.
    skipped: Meter  # A counter, which also gets the label `reason`.
    labels: Mapping[str, str]
    full_warning: str


class Feed:
    def __init__(self, context: Context, limits: Limits, telemetry: FeedTelemetry) -> None:
        self._context, self._limits, self._full_warning = context, limits, telemetry.full_warning
        self.store = Store(limits)  # `transfer_state` replaces it.
        self.is_remote = False  # For simulations: the store is in another process, so it gets no reports of targets.
        self._writing = asyncio.Lock()  # A batch is stored in steps. Only readers may run between them.
        self._scrapers: frozenset[str] = frozenset()
        self._sweeping = Tasks(context.log)
        self._next_warning = -math.inf
        meters, labels = context.meters, telemetry.labels
        self._skipped = {one: meters.count(telemetry.skipped, **labels, reason=one) for one in SKIP_REASONS}
        meters.observe(telemetry.series, lambda: self.store.size, **labels)

    def transfer_state(self, successor: "Feed") -> None:
        successor.store, successor._writing = self.store, self._writing

    def start(
        self, sweep: Callable[[int], Iterator[None]] | None = None, before_sweep: Callable[[], None] = lambda: None
    ) -> None:
        """`sweep` takes the time of the last sweep, and must include `expire`. Its steps run under the store's lock."""
        with self.store.lock:
            self.store.set_limits(self._limits, self.now())
            self.store.history.begin(*self.arrival())
        self.sync_receivers()
        ScrapeTargets.shared(self._context.shared).listeners.append(self._on_report)
        self._sweeping.spawn(self._sweep(sweep or (lambda _: self.expire()), before_sweep), "series expiry")

    async def stop(self) -> None:
        await self._sweeping.cancel()
        listeners = ScrapeTargets.shared(self._context.shared).listeners
        listeners[:] = [listener for listener in listeners if listener != self._on_report]

    async def add(self, batch: Batch) -> None:
        async with self._writing:
            steps = Ingest(self.store, self._count_skips).add(batch, self.arrival())
            for _ in iter(partial(self._step, steps), False):
                await asyncio.sleep(0)

    def expire(
        self,
        needed: Container[Series] = (),
        on_unreadable: Callable[[dict[SampleSource, int]], None] = lambda _: None,
    ) -> Iterator[None]:
        """`needed` holds the held series that a query depends on."""
        sweep = Sweep(self.store, needed, self.now())
        yield from sweep.steps()
        on_unreadable(sweep.unreadable)
        yield from end_replaced(self.store, self.now())
        yield from Trim(self.store, *self.arrival()).steps()

    def sync_receivers(self) -> None:
        """Find the receivers that feed us. This repeats, because a reload may change them and keep this component."""
        context = self._context
        topology = context.topology()
        receivers = topology.receivers_feeding(topology.exporting_to(context.id, "metrics"))
        self._scrapers = frozenset(name for name, receiver in receivers.items() if receiver.REPORTS_TARGETS)
        receives_otlp = receivers.keys() != self._scrapers and not self.is_remote
        with self.store.lock:
            warm_up, targets = self.store.warm_up, ScrapeTargets.shared(context.shared)
            warm_up.delay = microseconds(context.rules.registry.batching_delay())
            warm_up.begin(self.now(), targets, self._scrapers, receives_otlp=receives_otlp)

    def now(self) -> int:
        return microseconds(self._context.clock.monotonic())

    def arrival(self) -> Arrival:
        return Arrival(self.now(), self._context.clock.time_ns() // 1000)

    def _on_report(self, receiver: str, report: TargetReport) -> None:
        if not self.is_remote and (receiver in self._scrapers or report.target in self.store.own_targets):
            with self.store.lock:
                Ingest(self.store, self._count_skips).report(report, self.arrival())

    def _step(self, steps: Iterator[None]) -> bool:
        """Run one step under the store's lock. Return False when none is left."""
        with self.store.lock:
            return next(steps, False) is None

    async def _sweep(self, sweep: Callable[[int], Iterator[None]], before_sweep: Callable[[], None]) -> None:
        context, interval = self._context, self._limits.retention / SECOND / _SWEEPS_PER_RETENTION
        while True:
            last = self.now()
            await context.clock.sleep(max(interval, _MIN_SWEEP_INTERVAL))
            before_sweep()
            self.sync_receivers()
            if self._scrapers <= (targets := ScrapeTargets.shared(context.shared)).started:
                targets.end_reload()  # If a reload only removed a receiver, no receiver is left to do this.
            steps, has_more = sweep(last), True
            while has_more:
                async with self._writing:
                    has_more = self._step(steps)
                await asyncio.sleep(0)

    def _count_skips(self, reason: str, count: int) -> None:
        self._skipped[reason].value += count
        if count and reason == "max_series" and (now := self._context.clock.monotonic()) >= self._next_warning:
            self._next_warning = now + _REPEAT_WARNING_AFTER
            self._context.log.warning(self._full_warning)
