"""A store that has just started has heard only some of its sources, and a sum over those would be too low."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice

from pipeline.store.gpus import gpu_of
from pipeline.store.limits import LONGEST_ROUND, NEVER, SECOND, Limits, missed_after, slightly_over
from pipeline.store.selector import MetricKey
from pipeline.store.series import Series
from pipeline.store.source import Job, Kind, Source
from pipeline.store.targets import ScrapeTargets

# Before "nothing matches" is believed: a round at the default interval of Prometheus and the SDKs.
_USUAL_ROUND = 65 * SECOND


@dataclass(slots=True)
class _FirstRound:
    """Of a job that comes by OTLP. Its length is known only when its sources have been heard twice."""

    began: int
    ends: int
    lacks_interval: bool = True
    heard_once: dict[Source, None] = field(default_factory=dict)  # In the order in which they came.

    @property
    def last_newcomer(self) -> int:
        return next(reversed(self.heard_once)).first_heard if self.heard_once else NEVER


class WarmUp:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.ended_at: int | None = None
        self._started: int | None = None
        self._targets, self._scrapers = ScrapeTargets(), frozenset[str]()
        self._takes_pushes = True
        self.delay = 0  # From a scrape in this process until its points have passed the processors.
        self._first_heard: int | None = None
        self._backlog = 0
        self._rounds: dict[Job, _FirstRound] = {}
        self._last_by_sender: dict[str, Source] = {}
        self._was_ready = False

    def begin(self, now: int, targets: ScrapeTargets, scrapers: Collection[str], *, takes_pushes: bool) -> None:
        """scrapers are the ids of the prometheus receivers that feed the store. Called again after a reload."""
        self._started = now if self._started is None else self._started
        self._targets, self._scrapers, self._takes_pushes = targets, frozenset(scrapers), takes_pushes

    def skip(self) -> None:
        """Behave as a store that has run for long."""
        self.ended_at = self._first_heard = NEVER
        self._rounds.clear()

    def note(self, source: Source, now: int) -> None:
        """After each of a source's requests."""
        self._first_heard = now if self._first_heard is None else self._first_heard
        longest = self.limits.scaled(LONGEST_ROUND)
        if not self._takes_pushes or source.group.kind is Kind.OWN_TARGET or self.limits.warm_up is not None:
            return
        if self.ended_at is None:
            self._backlog = max(self._backlog, source.timeline.backlog)
        job, first = source.job, self._rounds.get(source.job)
        if first is None:
            if now - self._first_heard > longest:
                return
            first = self._rounds[job] = _FirstRound(now, now)
        if source.timeline.cadence and first.lacks_interval:
            first.heard_once = {one: None for one in first.heard_once if not one.is_gone}
            first.lacks_interval = False
        first.ends = max(first.ends, min(now, first.last_newcomer + longest))
        if now > max(first.began, self._pushes_end()) and not self._is_open(first, now):
            return
        if cadence := source.timeline.cadence:
            first.ends = max(first.ends, first.began + min(slightly_over(cadence), longest))
        # One that is gone is never heard again. But if nothing else tells the interval, it may be a long one.
        if not cadence and (not source.is_gone or first.lacks_interval):
            if now <= max(first.began, self._pushes_end()):
                first.heard_once[source] = None
        elif source in first.heard_once:
            del first.heard_once[source]
            first.ends = max(first.ends, now)

    def replace(self, source: Source, successor: Source) -> None:
        if (first := self._rounds.get(source.job)) and source in first.heard_once:
            del first.heard_once[source]
            if not successor.timeline.cadence:
                first.heard_once[successor] = None

    def forget(self, job: Job) -> None:
        self._rounds.pop(job, None)

    def cause(self, now: int) -> str:
        """Why no query has an answer yet; empty once that is over."""
        if self.ended_at is not None:
            return ""
        if self._started is None:
            return "it is not running"
        jobs = self._targets.of(self._scrapers)
        if not self._scrapers <= self._targets.started:
            return "its receivers are starting"
        for job in jobs:
            if job.is_discovering and now - self._started <= LONGEST_ROUND:
                return f"the targets of {job.name} are yet to be discovered"
            if job.first_round:
                return f"some targets of {job.name} are yet to be scraped"
        ends = max([job.first_round_ended_at + self.delay for job in jobs], default=NEVER)
        if self._takes_pushes and self.limits.warm_up != 0:
            if self._first_heard is None:
                return "no data has arrived"
            ends = max(ends, self._pushes_end())
        if now < ends:
            return "it waits for sources that it has not heard yet"
        if self._first_heard is not None:
            self.ended_at = ends
        return ""

    def cause_for(self, key: MetricKey, sources: Iterable[Source], now: int) -> str:
        """The same for a selector whose matches come from these sources, as each job has a first round of its own."""
        pushed = [job for job, first in self._rounds.items() if self._is_open(first, now)]
        scraped = [job for job in self._targets.of(self._scrapers) if job.is_in_first_round(now - self.delay)]
        matched = set(sources if pushed or scraped else islice(sources, 1))
        for job in pushed:
            is_early = self._rounds[job].began <= self._pushes_end()
            has_metric = key in job.metrics
            if (
                not job.sources.isdisjoint(matched)
                or (is_early and has_metric)
                or (not matched and (is_early or has_metric))
            ):
                return f"it has yet to hear a full round of {job.name or 'its senders'}"
        for own in scraped:
            if not matched or any(source.group.target in own.first_targets for source in matched):
                return f"some targets of {own.name} are yet to be scraped"
        if not matched and self._takes_pushes and self.limits.warm_up is None and self._first_heard is not None:
            return "" if now - self._first_heard >= self.limits.scaled(_USUAL_ROUND) else "nothing has matched yet"
        return ""

    def ended_for(self, source: Source) -> int:
        """A series of the source that came by then may be older than the store."""
        first = self._rounds.get(source.job)
        ended = max(NEVER if self.ended_at is None else self.ended_at, first.ends if first else NEVER)
        # A slow source may be heard only after that, and then turn out to have kept its first turn.
        is_slow = first and source.first_heard - (self._first_heard or 0) <= max(
            source.timeline.cadence, source.interval
        )
        return max(ended, source.first_heard) if is_slow else ended

    def may_predate(self, series: Series) -> bool:
        """Whether it may be older than the store. It is not if its source, or its collector, had a turn without it."""
        source = series.source
        if series.born > self.ended_for(source) or (self._was_discovered_later(source) and not gpu_of(series)):
            return False
        cadence = source.timeline.cadence
        return not cadence or max(series.born - source.first_heard, source.sender_age) <= missed_after(cadence)

    def note_sender(self, source: Source, address: str, now: int) -> None:
        """Before a scraped target's request."""
        if self._first_heard is not None and now - self._first_heard > LONGEST_ROUND:
            self._last_by_sender.clear()
            return
        if source.first_time == NEVER and (other := self._last_by_sender.get(address)):
            source.sender_age = other.timeline.newest - other.timeline.unbroken_from
        if address:
            self._last_by_sender[address] = source

    def may_be_slow(self, sources: Iterable[Source]) -> bool:
        """Whether each has been heard once, and one so soon after the start that this may have been its first turn."""
        waits = []
        for source in sources:
            if source.timeline.cadence or source.job not in self._rounds:
                return False
            waits.append(source.first_heard - (self._first_heard or 0))
        return min(waits, default=0) <= self.limits.scaled(_USUAL_ROUND)

    def includes(self, source: Source) -> bool:
        """Whether the source may be older than the store, and so have had series that the store never saw."""
        if self._was_discovered_later(source):
            return False
        is_early = source.first_heard - (self._first_heard or 0) <= self.limits.scaled(LONGEST_ROUND)
        may_be_slow = is_early and source.job in self._rounds and not source.timeline.cadence
        return self.ended_at is None or may_be_slow or source.first_heard <= self.ended_for(source)

    def is_ready(self, now: int) -> bool:
        """Once true, it stays so."""
        early = (first for first in self._rounds.values() if first.began <= self._pushes_end())
        # With no source at all it has no answers either, but that must not hold up a rollout.
        waited = now - (now if self._started is None else self._started)
        self._was_ready |= self._first_heard is None and waited > self.limits.scaled(LONGEST_ROUND)
        self._was_ready = self._was_ready or not (self.cause(now) or any(self._is_open(one, now) for one in early))
        return self._was_ready

    def _was_discovered_later(self, source: Source) -> bool:
        target = source.group.target
        return bool(target) and not any(target in job.first_targets for job in self._targets.of(self._scrapers))

    def _is_open(self, first: _FirstRound, now: int) -> bool:
        longest = self.limits.scaled(LONGEST_ROUND)
        return now < first.ends or now - first.last_newcomer < longest

    def _pushes_end(self) -> int:
        """Senders that had to queue are backing off, and may come back far apart."""
        limits = self.limits
        length = max(limits.stale_after, limits.backoff_after(self._backlog))
        return (self._first_heard or 0) + (length if limits.warm_up is None else limits.warm_up)
