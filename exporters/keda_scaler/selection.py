"""A selector's matches by state, and what has to be remembered of them from one poll to the next."""

from bisect import bisect_left
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from pipeline.runtime.cache import BoundedCache
from pipeline.store.gpus import gpu_of, workload_of
from pipeline.store.limits import NEVER, Limits, missed_after, slightly_over
from pipeline.store.selector import Matcher, Selector
from pipeline.store.series import Metric, Series
from pipeline.store.source import Health, Source
from pipeline.store.state import CURRENT, State
from pipeline.store.store import Store

_MAX_MEMOIZED_VALUES = 50_000
_MAX_SOURCES_REMEMBERED = 100


@dataclass(slots=True)
class Matches:
    live: list[Series] = field(default_factory=list)
    overdue: list[Series] = field(default_factory=list)
    held: dict[Series, State] = field(default_factory=dict)
    ended: list[Series] = field(default_factory=list)  # And those that have left.
    # For a GPU or a target that has come by several ways: by the series that counts, the others.
    other_reports: dict[Series, list[Series]] = field(default_factory=dict)
    returned: set[Series] = field(default_factory=set)  # Held again after they had left, as their source fails now.
    known_from: int = NEVER  # A mean begins no earlier, since a target was unread until then.
    unread: list[Source] = field(default_factory=list)  # Failing since the start, and they might have matches.

    @property
    def current(self) -> list[Series]:
        return self.live + self.overdue

    def all(self) -> Iterator[Series]:
        for some in (self.live, self.overdue, self.held, self.ended):
            yield from some


@dataclass(slots=True)
class LastTotals:
    """What a total was before each outage that still lasts."""

    before: dict[int, float] = field(default_factory=dict)  # By when the outage began.
    held: dict[Series, tuple[int, int]] = field(default_factory=dict)  # Each with when it was last heard, and missed.


class Selection:
    def __init__(self, selector: Selector) -> None:
        self.selector = selector
        self.asked_at = NEVER
        self.has_matched = False
        self.known_from: int | None = None  # For `Matches`. None until its first answer.
        self.waits_for_unread = False
        self.last_sources: set[Source] = set()  # Of its newest matches, which may have expired since.
        self.held: dict[Series, State] = {}
        self.totals: dict[tuple[str, str], LastTotals] = {}  # By aggregation and operationOverTime.
        self.diagnosis: tuple[object, str, str] = None, "", ""  # Memoized by `absence`.
        self.just_left: set[Source] = set()  # Until the log has said so.
        self._left: dict[Series, int] = {}  # Each with when it was last heard.
        self._found: list[Series] = []
        self._found_in: tuple[Metric, int] | None = None
        self._admitted = BoundedCache[tuple[int, str], bool](_MAX_MEMOIZED_VALUES)

    def matches(self, store: Store, now: int) -> Matches:
        matches, state, left = Matches(), store.state, self._left
        states = {series: state(series, now) for series in self._select(store)}
        metric = store.metrics.get(self.selector.key)
        if metric and len(states) > 1 and (store.has_twins or not all(map(metric.has_never_had, ("UUID", "uuid")))):
            for series, counted in _second_reports(states, now).items():
                matches.other_reports.setdefault(counted, []).append(series)
                del states[series]
        for series, own in states.items():
            if own is State.ENDED or (left and self._has_left(series, own, store)):
                matches.ended.append(series)
            elif own is State.LIVE:
                matches.live.append(series)
            elif own is State.OVERDUE:
                matches.overdue.append(series)
            else:
                matches.held[series] = own
        if matches.held:
            self._let_leave(matches, store, now)
            again = (series for series, own in matches.held.items() if own is not State.UNCONFIRMED)
            matches.returned = {series for series in again if left.get(series) == series.heard}
        self.held = matches.held
        unread = (source for source in store.never_read if self.selector.key in source.job.metrics)
        matches.unread = [source for source in unread if source.might_match(self.selector)]
        if states:
            self.has_matched = self.has_matched or any(series.times for series in states)
            if newest := matches.current or list(matches.held) or (not self.last_sources and matches.ended):
                self.last_sources = {series.source for series in newest[:_MAX_SOURCES_REMEMBERED]}
        return matches

    def _select(self, store: Store) -> list[Series]:
        metric = store.metrics.get(self.selector.key)
        if (found_in := (metric, metric.edition) if metric else None) != self._found_in:
            self._found, self._found_in = store.select(self.selector, self._admits), found_in
            self._left = {series: heard for series, heard in self._left.items() if not series.is_removed}
        return self._found

    def _admits(self, matcher: Matcher, value: str) -> bool:
        if matcher.regex is None:
            return matcher.admits(value)
        key = id(matcher), value
        if (is_admitted := self._admitted.get(key)) is None:
            is_admitted = self._admitted.put(key, matcher.admits(value))
        return is_admitted

    def _has_left(self, series: Series, state: State, store: Store) -> bool:
        is_missing = state is State.UNCONFIRMED and not series.source.is_gone  # Its source is back without it.
        may_leave = state is State.SILENT or is_missing or (state not in CURRENT and store.limits.max_hold is not None)
        return may_leave and self._left.get(series) == series.heard

    def _let_leave(self, matches: Matches, store: Store, now: int) -> None:
        """After an outage of all, sources come back one by one. So the first that does is no reason to leave."""
        limits = store.limits
        # For a delta, which is live while it sends nothing, its source has to be heard.
        live = {one.source: one.source.heard if one.family.is_delta else one.heard for one in matches.current}
        if not any(_is_on_time(source, now - at, limits) for source, at in live.items()):
            live = {}  # They may all be falling silent.
        last_steady = max((at for source, at in live.items() if _is_steady(source, now, limits)), default=NEVER)
        # One that came back before a source was last heard was not away with it.
        resumed = sorted((source.resumed_at, at) for source, at in live.items())
        heard_by_then = [NEVER, *accumulate((at for _, at in resumed), max)]
        ended = [one.heard for one in matches.ended if one.times and _is_steady(one.source, one.heard, limits)]
        last_ended = max(ended, default=NEVER)
        for series, state in list(matches.held.items()):
            source = series.source
            if state is State.SILENT:
                since = _silent_since(series)
                limit = source.leaves_after(limits)
            elif state is not State.UNCONFIRMED and limits.max_hold is not None:
                since, limit = series.heard, limits.max_hold
            else:
                continue
            last_live = max(last_steady, heard_by_then[bisect_left(resumed, (max(since, source.heard) + 1,))])
            # A match that has not been heard since this one missed its turn may be in the same outage.
            if last_ended - since > limit or (now - since > limit and last_live - since > source.cadence):
                self._left[series] = series.heard
                del matches.held[series]
                matches.ended.append(series)
                self.just_left.add(source)


def _silent_since(series: Series) -> int:
    source, read = series.source, max(series.sampled_at, series.blanked)
    if source.up_labels is not None:
        return max(series.last_seen, source.heard)
    # A marker that comes when it has already missed a round tells nothing new.
    last = read if series.marked - read > missed_after(source.cadence) > 0 else series.last_seen
    return max(last, source.healthy_at)


def _is_on_time(source: Source, age: int, limits: Limits) -> bool:
    """Heard only once, it may be slower than the others of its job."""
    is_slower = not source.timeline.cadence and age <= limits.stale_after
    return is_slower or not source.cadence or age <= slightly_over(source.cadence)


def _is_steady(source: Source, at: int, limits: Limits) -> bool:
    """Whether the others that were away with it have had time to come back: to back off, and for their next round."""
    if not source.outage or at < source.resumed_at:
        return True
    return at >= source.resumed_at + max(limits.backoff_after(source.outage), slightly_over(source.job.longest_cadence))


def _second_reports(states: dict[Series, State], now: int) -> dict[Series, Series]:
    """A GPU counts once for one workload, and so does a target's series however it came.

    Gives the series that do not count, each with the one that does.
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
        is_outdated = any(_outdates(one, series, states, now) for one in peers)
        return 5 if is_outdated and states[series] is not State.ENDED else rank, not series.times, -series.heard

    successors = {}
    for reports in by_subject.values():
        counted: dict[Hashable, Series] = {}
        for series in sorted(reports, key=partial(preference, reports=reports)) if len(reports) > 1 else ():
            if (first := counted.setdefault(workload_of(series), series)).source is not series.source:
                successors[series] = first
                first.born = min(first.born, series.born)  # The pod had the GPU all along.
    return successors


def _outdates(other: Series, series: Series, states: dict[Series, State], now: int) -> bool:
    """Whether another exporter has seen the pod release the GPU; or has read it since this one, which is late."""
    if states[other] is State.ENDED:
        is_well = other.source.healthy > max(other.source.gone, other.source.failed)
        return is_well and max(other.heard, other.marked) >= series.heard
    if states[other] is State.SILENT and states[series] in (State.FAILING, State.UNREADABLE):
        return other.heard > series.heard + series.source.cadence  # Else the GPU would leave with the silent one.
    return other.heard > series.heard and now - series.heard > series.source.cadence * 21 // 20


def is_unwell(source: Source, store: Store, now: int) -> bool:
    health = source.health(now, store.limits)
    return health is not Health.GONE and (health is not Health.REPORTING or source.failed > source.healthy)
