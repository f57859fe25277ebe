"""Decides whether the store holds enough for a rule. It starts empty, and a sum over half the pods is wrong."""

from collections.abc import Container, Hashable, Iterator
from functools import partial
from typing import NamedTuple

from pipeline.connectors.rules.inputs import InputFilter, name_condition
from pipeline.connectors.rules.results import Results
from pipeline.connectors.rules.rule import RecordingRule, Rule
from pipeline.promql.ast import Node, VectorSelector
from pipeline.promql.reach import reaches
from pipeline.store.limits import LOOKBACK, with_jitter
from pipeline.store.naming import selectors_for
from pipeline.store.store import Store

_DEFAULT_ROUND = 65_000  # A sender's interval is unknown if all its metrics were dropped. Most use 60 s.
_MIN_CLOCK_STEP = 10_000


class _Start(NamedTuple):
    """The times from which the store has all samples of a metric, and a sample of each of its series."""

    samples_from: int
    all_series_from: int


class Readiness:
    """Times are Unix milliseconds, but `now` is on the store's clock."""

    def __init__(self, store: Store, results: Results) -> None:
        self._store, self._results = store, results
        self._first: _Start | None = None  # Set while the warm-up is over.
        self._added: dict[Hashable, _Start] = {}  # The metrics that reloads added.
        self._clock_offset: int | None = None  # Of Unix time from the store's clock.

    def warm_up(self, time: int, now: int) -> str:
        """Return why no rule can be evaluated, or ""."""
        with self._store.lock:
            warm_up = self._store.warm_up
            cause, is_ready = warm_up.cause(now), warm_up.is_ready(now)
            if is_ready and not self._store.sources:  # Nothing has come for minutes, which absent() must report.
                cause = ""
        cause = cause or ("" if is_ready else "some senders have not had a full round")
        if cause:
            self._first = None
        elif self._first is None:  # Each source has a sample by now, so it lacks none since an interval ago.
            self._first = _Start(time - min(self._intervals(), default=0) // 1000, time)
        return cause

    def clock_step(self, time: int, now: int) -> int:
        """Return by how much the clock was set since the last call. The old samples are then at the wrong times."""
        before, self._clock_offset = self._clock_offset, time - now // 1000
        if before is None or abs(step := self._clock_offset - before) < _MIN_CLOCK_STEP:
            return 0
        if self._first:
            # After a step back, old and new samples are mixed until the old ones expire.
            mixed_for = min(max(0, -step), self._store.limits.floor // 1000)
            self._first = _Start(time + mixed_for, time + min(self._round(), _DEFAULT_ROUND))
        self._added.clear()
        with self._store.lock:
            history = self._store.history
            self._store.overlap, history.started_time = (0, 0), min(history.started_time, time * 1000)
        return step

    def select(self, old: InputFilter, new: InputFilter, time: int) -> None:
        """Call this on reload. A metric that no rule selected before is complete only after a round of each source."""
        added = _Start(time, time + self._round())
        known = {key: one for key, one in self._added.items() if key in new.selectors}
        self._added = known | {key: added for key, selector in new.selectors.items() if not old.keeps(selector)}

    def obstacle(self, rule: Rule, time: int, now: int) -> str:
        """Return why the rule cannot be evaluated at this time, or ""."""
        if self._first and time < self._first.all_series_from:
            is_offset = self._first.all_series_from <= time + rule.group.query_offset
            return "its query_offset reaches back into the warm-up" if is_offset else "the clock has just been set"
        if self._store.overlap[0] // 1000 <= time <= self._store.overlap[1] // 1000:
            return "a reload has removed targets, and those that may replace them are yet to be scraped"
        for writer in (writer for writers in rule.inputs.values() for writer in writers):
            if writer.evaluated_at is None and isinstance(writer, RecordingRule):
                return f"it reads {writer.name}, which has not been evaluated yet"
        for selector in self._stored(rule):
            if (added := self._added.get(name_condition(selector))) and time < added.all_series_from:
                return f"{selector.name or 'a metric'} is new to the rules, and some sources have not sent it since"
            with self._store.lock:
                for key in (one.key for one in selectors_for(self._store, selector)):
                    metric = self._store.metrics.get(key)
                    sources = (family.source for family in (metric.families if metric else ()))
                    if cause := self._store.warm_up.cause_for(key, sources, now):
                        return cause
        return ""

    def incomplete_input(self, rule: Rule, tree: Node) -> Rule | None:
        selectors = (node for node in tree.walk() if isinstance(node, VectorSelector))
        writers = (writer for selector in selectors for writer in rule.inputs.get(selector, ()))
        return next((writer for writer in writers if writer.complete_since is None), None)

    def missing_history(self, rule: Rule, tree: Node, time: int) -> int:
        """Return the wait until this part of the rule reads only complete data. The querier knows what was dropped."""
        begins = [0]
        for selector, start, _, is_range in reaches(tree, time, time):
            for writer in rule.inputs.get(selector, ()):
                first = time if writer.complete_since is None else writer.complete_since
                if is_range:  # A range excludes its start, so it needs no sample there.
                    first = max(first - writer.group.interval, self._results.dropped_until(writer.metric))
                if start < time or is_range:
                    begins.append(first - start)
            for known in filter(None, (self._first, self._added.get(name_condition(selector)))):
                if selector not in rule.inputs and (start < time or is_range):
                    begins.append((known.samples_from if is_range else known.all_series_from) - start)
        return max(begins)

    def lacks_series(self, rule: Rule, arrived: Container[str], now: int, *, in_window: bool) -> bool:
        """Whether max_series keeps out a series that the rule might select."""
        if any(writer.lacks_series for writers in rule.inputs.values() for writer in writers):
            return True
        store = self._store
        with store.lock:
            for selector in self._stored(rule) if store.rejections else ():
                # A metric that is kept out altogether has no entry by which to find its series.
                if not selector.name or (selector.name in arrived and not store.catalog.metrics_for(selector.name)):
                    return True
                might_match = partial(store.rejections.might_match, last_live=now - LOOKBACK, in_window=in_window)
                if any(might_match(one, now, store.limits) for one in selectors_for(store, selector)):
                    return True
        return False

    def _round(self) -> int:
        """Return how long it takes until each source has sent again."""
        with self._store.lock:
            cadences = [source.timeline.cadence for source in self._store.sources]
        wait = (with_jitter(max([0, *cadences, *self._intervals()])) + self._store.warm_up.delay) // 1000
        return max(wait, _DEFAULT_ROUND * self._store.warm_up.receives_otlp)

    def _intervals(self) -> list[int]:
        with self._store.lock:
            return [source.timeline.interval for source in self._store.sources]

    def _stored(self, rule: Rule) -> Iterator[VectorSelector]:
        return (selector for selector in rule.selectors if not (selector.name and selector in rule.inputs))
