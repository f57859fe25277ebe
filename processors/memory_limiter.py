"""Refuses data while the process uses too much memory, so that senders try again later."""

from pipeline.component import Context, meter_for
from pipeline.config.settings import Duration, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.delivery.overflow import may_overflow
from pipeline.errors import ConsumeError
from pipeline.processing.processor import Processor
from pipeline.runtime import memory
from pipeline.telemetry.meters import Meter

_MIB = 1 << 20
_ACCEPTED = Meter("processor_memory_limiter_accepted_metric_points", "counter", "Metric points that were let through.")
_REFUSED = Meter(
    "processor_memory_limiter_refused_metric_points",
    "counter",
    "Metric points refused for lack of memory.",
    loss="refused",
)


class MemoryLimiterSettings(Settings):
    WITHOUT_EFFECT = ("garbage_collector",)

    check_interval: Duration
    limit_mib: Size = 0
    spike_limit_mib: Size = 0
    limit_percentage: Size = 0
    spike_limit_percentage: Size = 0
    min_gc_interval_when_soft_limited: Duration = 10.0
    min_gc_interval_when_hard_limited: Duration = 0.0
    max_gc_interval_when_soft_limited: Duration = 30.0
    max_gc_interval_when_hard_limited: Duration = 30.0

    def __post_init__(self) -> None:
        require(self.check_interval, "must be greater than zero", "check_interval")
        require(self.limit_mib or self.limit_percentage, "limit_mib or limit_percentage must be greater than zero")
        for key in ("limit_percentage", "spike_limit_percentage"):
            require(getattr(self, key) <= 100, "must be at most 100", key)
        for key in ("limit_mib", "limit_percentage"):
            limit = getattr(self, key)
            require(not limit or getattr(self, f"spike_{key}") < limit, f"must be less than {key}", f"spike_{key}")
        require(
            self.min_gc_interval_when_hard_limited <= self.min_gc_interval_when_soft_limited,
            "must not be longer than min_gc_interval_when_soft_limited",
            "min_gc_interval_when_hard_limited",
        )
        for kind in ("soft", "hard"):
            low, high = (f"{end}_gc_interval_when_{kind}_limited" for end in ("min", "max"))
            require(not 0 < getattr(self, high) < getattr(self, low), f"must be 0, or at least {low}", high)

    def limits(self) -> tuple[int, int]:
        """The soft and the hard limit, in bytes."""
        if self.limit_mib:
            hard, spike = self.limit_mib * _MIB, self.spike_limit_mib * _MIB
        else:
            total = memory.limit()
            hard, spike = total * self.limit_percentage // 100, total * self.spike_limit_percentage // 100
        return hard - (spike or hard // 5), hard


class MemoryLimiterProcessor(Processor):
    Settings = MemoryLimiterSettings
    SIGNALS = ALL_SIGNALS
    READS_DATA = False
    STARTS_IN_SIMULATION = False  # The memory of a simulation says nothing about production.
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: MemoryLimiterSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._soft = self._hard = 0
        self._refusing = False
        self._last_collection = 0.0
        self._backoff = 0.0  # Grows while garbage collection frees too little, as each run blocks the event loop.
        self._accepted = context.meters.count(meter_for(context.signal, _ACCEPTED), processor=context.id)
        self._refused = context.meters.count(meter_for(context.signal, _REFUSED), processor=context.id)

    async def start(self) -> None:
        self._soft, self._hard = self._settings.limits()
        self._last_collection = self.context.clock.monotonic()
        self.context.log.info(
            "Memory limiter configured", limit_mib=self._hard // _MIB, spike_limit_mib=(self._hard - self._soft) // _MIB
        )
        self.tasks.spawn(self._monitor(), "memory limiter")

    async def process(self, batch: Batch) -> Batch:
        if self._refusing and not may_overflow(self._is_refusing):
            self._refused.value += batch.size
            raise ConsumeError("data refused due to high memory usage")
        self._accepted.value += batch.size
        return batch

    def _is_refusing(self) -> bool:
        return self._refusing

    async def _monitor(self) -> None:
        while True:
            await self.context.clock.sleep(self._settings.check_interval)
            self._check()

    def _check(self) -> None:
        used = memory.resident()
        if used >= self._soft:
            used = memory.in_use()
        if used >= self._soft:
            used = self._collect_if_due(used)
        refusing, log = used >= self._soft, self.context.log
        if refusing and not self._refusing:
            log.warning("Memory usage is above soft limit. Refusing data.", cur_mem_mib=used // _MIB)
        elif self._refusing and not refusing:
            memory.release()
            log.info("Memory usage back within limits. Resuming normal operation.", cur_mem_mib=used // _MIB)
        self._refusing = refusing
        if not refusing:
            self._backoff = 0.0

    def _collect_if_due(self, used: int) -> int:
        settings, now = self._settings, self.context.clock.monotonic()
        if used >= self._hard:
            low, high = settings.min_gc_interval_when_hard_limited, settings.max_gc_interval_when_hard_limited
        else:
            low, high = settings.min_gc_interval_when_soft_limited, settings.max_gc_interval_when_soft_limited
        pause = max(low, min(self._backoff, high))
        if now - self._last_collection < pause:
            return used
        memory.release()
        self._last_collection, self._backoff = now, 2 * max(pause, settings.check_interval)
        return memory.in_use()
