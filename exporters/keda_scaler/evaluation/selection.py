"""Groups a selector's matches by state, and keeps what must survive from one poll to the next."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain
from typing import NamedTuple, TypeAlias

from pipeline.promql.ast import Aggregation
from pipeline.promql.labels import Labels
from pipeline.promql.matcher import Matcher
from pipeline.runtime.cache import BoundedCache
from pipeline.store.gpus import gpu_of, workload_of
from pipeline.store.limits import NEVER, Limits, missed_after, with_jitter
from pipeline.store.selector import Selector
from pipeline.store.series import Series, StoredMetric
from pipeline.store.source import Health, SampleSource
from pipeline.store.state import CURRENT, State, state_of
from pipeline.store.store import Store

_MAX_MEMOIZED_VALUES = 50_000
_MAX_LAST_SOURCES = 100
_MAX_TOTALS = 100  # For one selector.

GroupTotals: TypeAlias = dict[Labels, float]


@dataclass(slots=True)
class Matches:
    live: list[Series] = field(default_factory=list)
    overdue: list[Series] = field(default_factory=list)
    held: dict[Series, State] = field(default_factory=dict)
    ended: list[Series] = field(default_factory=list)  # Includes held series whose hold has expired.
    # For a GPU or a target that arrives by several routes: the series that counts, mapped to those that do not.
    redundant: dict[Series, list[Series]] = field(default_factory=dict)
    returned: set[Series] = field(default_factory=set)  # Held again after their hold expired, as the source now fails.
    known_from: int = NEVER  # A mean starts no earlier, because a target had never been read until then.
    # Down since startup, with labels that may match.
    never_read_any_job: list[SampleSource] = field(default_factory=list)
    never_read: list[SampleSource] = field(default_factory=list)  # Those of them whose job is known to have the metric.
    expired_at: dict[Series, int] = field(default_factory=dict)  # For those in `ended` whose hold has expired.

    @property
    def current(self) -> list[Series]:
        return self.live + self.overdue

    def all(self) -> Iterator[Series]:
        return chain(self.live, self.overdue, self.held, self.ended)

    @staticmethod
    def merged(parts: "Sequence[Matches]") -> "Matches":
        if len(parts) == 1:
            return parts[0]
        whole = Matches(known_from=max((part.known_from for part in parts), default=NEVER))
        for part in parts:
            whole.live += part.live
            whole.overdue += part.overdue
            whole.held |= part.held
            whole.ended += part.ended
            whole.redundant |= part.redundant
            whole.returned |= part.returned
            whole.never_read += part.never_read
            whole.expired_at |= part.expired_at
        return whole

    def mapped(self, parts_of: Callable[[Series], Sequence[Series]]) -> "Matches":
        """Replace each series by its parts, such as a histogram by its buckets."""
        parts = {series: parts_of(series) for series in self.all()}
        live, overdue, ended, returned = (
            [part for series in some for part in parts[series]]
            for some in (self.live, self.overdue, self.ended, self.returned)
        )
        held = {part: state for series, state in self.held.items() for part in parts[series]}
        redundant = {
            part: others
            for series, reports in self.redundant.items()
            for part, *others in zip(parts[series], *map(parts_of, reports), strict=False)
        }
        expired_at = {part: at for series, at in self.expired_at.items() for part in parts[series]}
        whole = Matches(live, overdue, held, ended, redundant, set(returned), self.known_from)
        return replace(whole, never_read=self.never_read, expired_at=expired_at)


@dataclass(slots=True)
class LastTotals:
    """The value of a total before each ongoing outage."""

    before: dict[int, GroupTotals | None] = field(default_factory=dict)  # By the outage's start. None is no cap.
    over: tuple[tuple[int, int, GroupTotals | None], ...] = ()  # The same for past outages, with when each ended.
    held: dict[Series, tuple[int, int]] = field(default_factory=dict)  # When each last arrived, and was first missed.


class _Expiry(NamedTuple):
    seen_at: int  # The last arrival of the series.
    at: int


class SeriesSelection:
    def __init__(self, selector: Selector) -> None:
        self.selector = selector
        self.polled_at = NEVER
        self.has_matched = False
        self.known_from: int | None = None  # For `Matches`. None until its first answer.
        self.awaits_first_read = False
        self.last_sources: set[SampleSource] = set()  # The sources of its newest matches, which may have expired since.
        self.held: dict[Series, State] = {}
        self.totals: dict[Hashable, tuple[Aggregation, LastTotals]] = {}  # Those that start with it, by last use.
        self.diagnosis: tuple[object, str, str] = None, "", ""  # The cache of `no_match.diagnose`.
        self.newly_expired: set[SampleSource] = set()  # Sources whose hold has expired, until that is logged.
        self._expired: dict[Series, _Expiry] = {}
        self._found: list[Series] = []
        self._found_in: tuple[StoredMetric, int] | None = None
        self._admitted = BoundedCache[tuple[int, str], bool](_MAX_MEMOIZED_VALUES)

    def last_totals(self, key: Hashable, total: Aggregation) -> LastTotals:
        known = self.totals.pop(key, None) or (total, LastTotals())
        if len(self.totals) >= _MAX_TOTALS:
            del self.totals[next(iter(self.totals))]
        self.totals[key] = known
        return known[1]

    def matches(self, store: Store, now: int) -> Matches:
        matches, expired = Matches(), self._expired
        states = {series: state_of(series, now, store) for series in self._select(store)}
        metric = store.metrics.get(self.selector.key)
        has_gpus = metric and not (metric.has_never_had("UUID") and metric.has_never_had("uuid"))
        if len(states) > 1 and (has_gpus or store.has_duplicate_targets):
            for series, counted in _redundant_series(states, now).items():
                matches.redundant.setdefault(counted, []).append(series)
                del states[series]
        for series, own in states.items():
            if own is State.ENDED or (expired and self._has_expired(series, own, store)):
                matches.ended.append(series)
            elif own is State.LIVE:
                matches.live.append(series)
            elif own is State.OVERDUE:
                matches.overdue.append(series)
            else:
                matches.held[series] = own
        if matches.held:
            self._expire_holds(matches, store, now)
            again = (series for series, own in matches.held.items() if own is not State.UNCONFIRMED)
            matches.returned = {series for series in again if self._expiry(series)}
        matches.expired_at = {one: expiry.at for one in matches.ended if expired and (expiry := self._expiry(one))}
        self.held = matches.held
        matches.never_read_any_job = [source for source in store.never_read if source.might_match(self.selector)]
        matches.never_read = [one for one in matches.never_read_any_job if self.selector.key in one.job.metrics]
        if states:
            self.has_matched = self.has_matched or any(series.times for series in states)
            if newest := matches.current or list(matches.held) or (not self.last_sources and matches.ended):
                self.last_sources = {series.source for series in newest[:_MAX_LAST_SOURCES]}
        return matches

    def _select(self, store: Store) -> list[Series]:
        metric = store.metrics.get(self.selector.key)
        if (found_in := (metric, metric.generation) if metric else None) != self._found_in:
            self._found, self._found_in = store.select(self.selector, self._admits), found_in
            self._expired = {series: expiry for series, expiry in self._expired.items() if not series.is_removed}
        return self._found

    def _admits(self, matcher: Matcher, value: str) -> bool:
        if matcher.regex is None:
            return matcher.admits(value)
        key = id(matcher), value
        if (is_admitted := self._admitted.get(key)) is None:
            is_admitted = self._admitted.put(key, matcher.admits(value))
        return is_admitted

    def _has_expired(self, series: Series, state: State, store: Store) -> bool:
        is_missing = state is State.UNCONFIRMED and not series.source.is_gone  # Its source is back without it.
        may_leave = state is State.SILENT or is_missing or (state not in CURRENT and store.limits.max_hold is not None)
        return may_leave and self._expiry(series) is not None

    def _expiry(self, series: Series) -> _Expiry | None:
        """Return None unless its hold has expired, and it has not arrived since."""
        expiry = self._expired.get(series)
        return expiry if expiry and expiry.seen_at == series.seen_at else None

    def _expire_holds(self, matches: Matches, store: Store, now: int) -> None:
        """Drop series that were held too long. After a full outage, wait for sources to return one by one."""
        limits = store.limits
        # A delta series is live while it sends nothing, so use the last arrival of its source.
        live = {one.source: one.source.seen_at if one.family.is_delta else one.seen_at for one in matches.current}
        if not any(_is_on_time(source, now - at, limits) for source, at in live.items()):
            live = {}  # They may all be going silent.
        last_steady = max((at for source, at in live.items() if _is_steady(source, now, limits)), default=NEVER)
        # A source that returned before another's last request did not share its outage.
        resumed = sorted((source.resumed_at, at) for source, at in live.items())
        seen_by_then = [NEVER, *accumulate((at for _, at in resumed), max)]
        ended = [one.seen_at for one in matches.ended if one.times and _is_steady(one.source, one.seen_at, limits)]
        last_ended = max(ended, default=NEVER)
        for series, state in list(matches.held.items()):
            source = series.source
            if state is State.SILENT:
                since, limit = _silent_since(series), source.max_silence(limits)
            elif state is not State.UNCONFIRMED and limits.max_hold is not None:
                since, limit = series.seen_at, limits.max_hold
            else:
                continue
            last_live = max(last_steady, seen_by_then[bisect_left(resumed, (max(since, source.seen_at) + 1,))])
            # A live match that has not arrived since this one was missed may be in the same outage.
            if last_ended - since > limit or (now - since > limit and last_live - since > source.cadence):
                self._expired[series] = _Expiry(series.seen_at, now)
                del matches.held[series]
                matches.ended.append(series)
                self.newly_expired.add(source)


def _silent_since(series: Series) -> int:
    source, read = series.source, max(series.sampled_at, series.blank_at)
    if source.up_labels is not None:
        return max(series.last_point_at, source.seen_at)
    # A marker that arrives after a missed round adds no information.
    last = read if series.stale_at - read > missed_after(source.cadence) > 0 else series.last_point_at
    return max(last, source.up_at)


def _is_on_time(source: SampleSource, age: int, limits: Limits) -> bool:
    """A source with no known cadence may be slower than the rest of its job."""
    is_slower = not source.timeline.cadence and age <= limits.stale_after
    return is_slower or not source.cadence or age <= with_jitter(source.cadence)


def _is_steady(source: SampleSource, at: int, limits: Limits) -> bool:
    """Whether other sources in the same outage have had time to return, allowing for backoff and one round."""
    if not source.outage or at < source.resumed_at:
        return True
    return at >= source.resumed_at + max(limits.backoff_after(source.outage), with_jitter(source.job.longest_cadence))


def _redundant_series(states: dict[Series, State], now: int) -> dict[Series, Series]:
    """Map each redundant series to the one that counts.

    A GPU counts once for a workload, and a target's series counts once, however many routes deliver them.
    """
    by_subject: dict[Hashable, list[Series]] = {}
    for series in states:
        if gpu := gpu_of(series):
            by_subject.setdefault(gpu[1:], []).append(series)
        elif instance := series.source.group.instance:
            by_subject.setdefault((instance, series.labels), []).append(series)

    def preference(series: Series, reports: list[Series]) -> tuple[int, bool, int]:
        rank = {State.LIVE: 0, State.SILENT: 2, State.ENDED: 4}.get(states[series], 1)
        rank = rank if series.times else max(rank, 3)
        others = (one for one in reports if one.source is not series.source and one.times)
        peers = (one for one in others if workload_of(one) == workload_of(series))
        is_outdated = any(_supersedes(one, series, states, now) for one in peers)
        return 5 if is_outdated and states[series] is not State.ENDED else rank, not series.times, -series.seen_at

    redundant = {}
    for reports in by_subject.values():
        counted: dict[Hashable, Series] = {}
        for series in sorted(reports, key=partial(preference, reports=reports)) if len(reports) > 1 else ():
            if (first := counted.setdefault(workload_of(series), series)).source is not series.source:
                redundant[series] = first
                first.began_at = min(first.began_at, series.began_at)  # The pod had the GPU all along.
    return redundant


def _supersedes(other: Series, series: Series, states: dict[Series, State], now: int) -> bool:
    """Whether another exporter saw the pod release the GPU, or has read the GPU while this one is late."""
    if states[other] is State.ENDED:
        is_up = other.source.up_time > max(other.source.gone_time, other.source.down_time)
        return is_up and max(other.seen_at, other.stale_at) >= series.seen_at
    if states[other] is State.SILENT and states[series] in (State.FAILING, State.UNREADABLE):
        return other.seen_at > series.seen_at + series.source.cadence  # Or the GPU would expire with the silent one.
    return other.seen_at > series.seen_at and now - series.seen_at > series.source.cadence * 21 // 20


def is_down(source: SampleSource, store: Store, now: int) -> bool:
    health = source.health(now, store.limits)
    return health is not Health.GONE and (health is not Health.REPORTING or source.down_time > source.up_time)
