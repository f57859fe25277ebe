"""Reports held sources and unsafe setups in the log, our own metrics and the status page."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from exporters.keda_scaler.evaluation.selection_cache import SelectionCache
from pipeline.component import Context
from pipeline.store.limits import NEVER, SECOND, microseconds
from pipeline.store.source import Health, SampleSource, SourceKind
from pipeline.store.store import Store
from pipeline.telemetry.meters import Meter

_SOURCES = Meter("scaler_sources", "gauge", "Scrape targets and OTLP senders that the scaler knows, by state.")
_HELD_SINCE = Meter("scaler_source_held_since", "gauge", "When a held source was last read, in seconds since 1970.")

_MAX_NAMED = 100  # In own metrics and on the status page.
_MAX_LINES = 20  # In the log, at one time.
_MAX_JOBS_WARNED_OF = 1_000
_ROUNDS_WITHOUT_UP = 3

_NO_UP = (
    "The job {} comes without `up`, so a target that fails cannot be distinguished from one that is gone, "
    "and leaves each total after stale_after. Check that the collector's filter keeps `up`."
)
_SAME_IDENTITY = (
    "Senders of {} at several addresses have the same resource and labels, and count as one. "
    "Give each an attribute of its own, such as k8s.pod.name."
)


class _Held(NamedTuple):
    job: str
    instance: str
    reason: str
    since: float  # In seconds since 1970.

    @property
    def labels(self) -> dict[str, str]:
        return {"job": self.job, "instance": self.instance, "reason": self.reason}

    @property
    def since_text(self) -> str:
        return datetime.fromtimestamp(self.since, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class SourceReport:
    """Callers hold the store's lock."""

    def __init__(self, store: Store, selections: SelectionCache, context: Context) -> None:
        self._selections = selections
        self._store, self._context, self._log = store, context, context.log.unsampled().log_only()
        self.unreadable: Mapping[SampleSource, int] = {}  # From the last sweep: each source, and since when.
        self.refreshed_at = NEVER
        self._held: dict[SampleSource, _Held] = {}
        self._named: list[_Held] = []
        self._setup_warnings: list[str] = []
        self._logged: set[str] = set()
        self._counts = Counter[Health]()
        for health in Health:
            self._observe(health)

    def refresh(self) -> None:
        store, clock = self._store, self._context.clock
        now = self.refreshed_at = microseconds(clock.monotonic())
        epoch, needing = clock.time_ns() / 1e9 - now / SECOND, {series.source for series in self._selections.held()}
        healths = {source: source.health(now, store.limits) for source in store.sources}
        self._counts, held = Counter(healths.values()), {}
        for source, health in healths.items():
            is_up = health is Health.REPORTING and source.down_time <= source.up_time and source not in self.unreadable
            if not is_up and (found := self._why_held(source, health, source in needing, now)):
                known = self._held.get(source)
                since = known.since if known else epoch + found[1] / SECOND
                held[source] = _Held(source.job.name, source.instance, found[0], since)
        self._log_changes(held, healths)
        for selector, source in list(self._selections.take_expired_sources())[:_MAX_LINES]:
            fields = {"job": source.job.name, "instance": source.instance, "metric": selector.name}
            self._context.log.unsampled().warning(
                "A query no longer counts a held source's last values, as other sources are live", **fields
            )
        self._held = held
        self._publish(sorted(held.values(), key=lambda one: one.since)[:_MAX_NAMED])

    def check_setup(self) -> None:
        now = microseconds(self._context.clock.monotonic())
        remote = (source for source in self._store.sources if source.group.kind is not SourceKind.OWN_TARGET)
        found = (self._setup_warning(source, now) for source in remote)
        self._setup_warnings = list(dict.fromkeys(filter(None, found)))[:_MAX_NAMED]
        for text in self._setup_warnings:
            if text not in self._logged and len(self._logged) < _MAX_JOBS_WARNED_OF:
                self._logged.add(text)
                self._log.warning(text)

    def warnings(self) -> Iterator[str]:
        yield from self._setup_warnings
        for one in self._named:
            yield f"{one.job}/{one.instance} is {one.reason}, and held since {one.since_text}"
        if (more := len(self._held) - len(self._named)) > 0:
            yield f"{more:,} more sources are held"

    def close(self) -> None:
        self._publish([])

    def _observe(self, health: Health) -> None:
        context = self._context
        context.meters.observe(_SOURCES, lambda: self._counts[health], exporter=context.id, state=health.value)

    def _why_held(self, source: SampleSource, health: Health, is_needed: bool, now: int) -> tuple[str, int] | None:
        if health is Health.GONE or not source.families:
            return None
        if source.up_time == NEVER:
            return (health.value, source.first_seen_at) if source in self._store.never_read else None
        if health is Health.FAILING:
            return health.value, source.up_at
        if health is Health.REPORTING and source.down_time <= source.up_time:
            return "unreadable", self.unreadable[source]
        # A pod that ended without markers stays silent forever, and soon affects no query.
        is_recent = now - source.seen_at <= self._store.limits.retention + source.max_silence(self._store.limits)
        return (Health.SILENT.value, source.up_at) if is_needed or is_recent else None

    def _setup_warning(self, source: SampleSource, now: int) -> str:
        kind, cadence = source.group.kind, source.timeline.cadence
        if not cadence or now - source.seen_at > 2 * cadence:
            return ""
        if now - source.collided_at <= 2 * cadence:
            return _SAME_IDENTITY.format(source.job.name or "one service")
        is_settled = source.seen_at - source.first_seen_at >= _ROUNDS_WITHOUT_UP * cadence
        lacks_up = kind is not SourceKind.SDK and source.up_labels is None
        return _NO_UP.format(source.job.name) if lacks_up and is_settled else ""

    def _log_changes(self, held: dict[SampleSource, _Held], healths: dict[SampleSource, Health]) -> None:
        new = [one for source, one in held.items() if self._held.get(source) != one]
        for one in new[:_MAX_LINES]:
            self._log.warning("A source's series are held at their last values", **one.labels, since=one.since_text)
        if len(new) > _MAX_LINES:
            self._log.warning("More sources are held; the status page lists them", sources=len(new) - _MAX_LINES)
        over = [(source, one) for source, one in self._held.items() if source not in held]
        for source, one in over[:_MAX_LINES]:
            state = healths.get(source, Health.GONE).value
            self._log.info("A source is no longer held", job=one.job, instance=one.instance, state=state)

    def _publish(self, named: list[_Held]) -> None:
        meters, exporter = self._context.meters, self._context.id
        for one in set(self._named) - set(named):
            meters.forget(_HELD_SINCE, exporter=exporter, **one.labels)
        for one in named:
            meters.observe(_HELD_SINCE, one.since.__float__, exporter=exporter, **one.labels)
        self._named = named
