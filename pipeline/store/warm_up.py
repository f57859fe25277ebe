"""Withholds answers after startup. Until every source has reported once, a sum would be too low."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice

from pipeline.store.gpus import gpu_of
from pipeline.store.limits import MAX_ROUND, NEVER, SECOND, Limits, missed_after, with_jitter
from pipeline.store.selector import MetricKey
from pipeline.store.series import Series
from pipeline.store.source import SampleSource, SourceJob, SourceKind
from pipeline.store.targets import ScrapeTargets

# The wait before an empty match is trusted: one round at the default interval of Prometheus and the SDKs.
_DEFAULT_ROUND = 65 * SECOND


@dataclass(slots=True)
class _FirstRound:
    """The first round of a job that arrives by OTLP. Its length is known only once a source has reported twice."""

    began: int
    ends: int
    lacks_interval: bool = True
    seen_once: dict[SampleSource, None] = field(default_factory=dict)  # In order of arrival.

    @property
    def last_joined_at(self) -> int:
        return next(reversed(self.seen_once)).first_seen_at if self.seen_once else NEVER


class WarmUp:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.ended_at: int | None = None
        self._started: int | None = None
        self._targets, self._scrapers = ScrapeTargets(), frozenset[str]()
        self.receives_otlp = True
        self.delay = 0  # How long the processors may delay the points of a scrape in this process.
        self._first_seen_at: int | None = None
        self._backlog = 0
        self._rounds: dict[SourceJob, _FirstRound] = {}
        self._last_by_sender: dict[str, SampleSource] = {}
        self._was_ready = False

    def begin(self, now: int, targets: ScrapeTargets, scrapers: Collection[str], *, receives_otlp: bool) -> None:
        """`scrapers` holds the ids of the prometheus receivers that feed the store. Call this again after a reload."""
        self._started = now if self._started is None else self._started
        self._targets, self._scrapers, self.receives_otlp = targets, frozenset(scrapers), receives_otlp

    def skip(self) -> None:
        """End the warm-up at once, for simulations."""
        self.ended_at = self._first_seen_at = NEVER
        self._rounds.clear()

    def record(self, source: SampleSource, now: int) -> None:
        """Call this after each request of a source."""
        self._first_seen_at = now if self._first_seen_at is None else self._first_seen_at
        if not self.receives_otlp or source.group.kind is SourceKind.OWN_TARGET or self.limits.warm_up is not None:
            return
        if self.ended_at is None:
            self._backlog = max(self._backlog, source.timeline.backlog)
        first, longest = self._rounds.get(source.job), self.limits.longest_round()
        if first is None:
            if now - self._first_seen_at > longest:
                return
            first = self._rounds[source.job] = _FirstRound(now, now)
        if source.timeline.cadence and first.lacks_interval:
            first.seen_once = {one: None for one in first.seen_once if not one.is_gone}
            first.lacks_interval = False
        first.ends = max(first.ends, min(now, first.last_joined_at + longest))
        if now > max(first.began, self._otlp_warm_up_end()) and not self._is_open(first, now):
            return
        if cadence := source.timeline.cadence:
            first.ends = max(first.ends, first.began + min(with_jitter(cadence), longest))
        # A gone source never reports again. Wait for it only if nothing else has shown the interval.
        if not cadence and (not source.is_gone or first.lacks_interval):
            if now <= max(first.began, self._otlp_warm_up_end()):
                first.seen_once[source] = None
        elif source in first.seen_once:
            del first.seen_once[source]
            first.ends = max(first.ends, now)

    def replace(self, source: SampleSource, successor: SampleSource) -> None:
        if (first := self._rounds.get(source.job)) and source in first.seen_once:
            del first.seen_once[source]
            if not successor.timeline.cadence:
                first.seen_once[successor] = None

    def forget(self, job: SourceJob) -> None:
        self._rounds.pop(job, None)

    def cause(self, now: int) -> str:
        """Return why no query has an answer yet, or "" once the warm-up is over."""
        if self.ended_at is not None:
            return ""
        if self._started is None:
            return "it is not running"
        jobs = self._targets.of(self._scrapers)
        if not self._scrapers <= self._targets.started:
            return "its receivers are starting"
        for job in jobs:
            if job.is_discovering and now - self._started <= MAX_ROUND:
                return f"the targets of {job.name} are yet to be discovered"
            if job.first_round:
                return f"some targets of {job.name} are yet to be scraped"
        ends = max([job.first_round_ended_at + self.delay for job in jobs], default=NEVER)
        if self.receives_otlp and self.limits.warm_up != 0:
            if self._first_seen_at is None:
                return "no data has arrived"
            ends = max(ends, self._otlp_warm_up_end())
        if now < ends:
            return "some sources may not have reported yet"
        if self._first_seen_at is not None:
            self.ended_at = ends
        return ""

    def cause_for(self, key: MetricKey, sources: Iterable[SampleSource], now: int) -> str:
        """Like `cause`, for a selector whose matches come from these sources. Each job has its own first round."""
        pushed = [job for job, first in self._rounds.items() if self._is_open(first, now)]
        scraped = [job for job in self._targets.of(self._scrapers) if job.is_in_first_round(now - self.delay)]
        matched = set(sources if pushed or scraped else islice(sources, 1))
        for job in pushed:
            is_early = self._rounds[job].began <= self._otlp_warm_up_end()
            has_metric = key in job.metrics
            may_add_matches = (is_early and has_metric) if matched else (is_early or has_metric)
            if may_add_matches or not job.sources.isdisjoint(matched):
                return f"it has not yet received a full round from {job.name or 'its senders'}"
        for own in scraped:
            if not matched or any(source.group.target in own.first_targets for source in matched):
                return f"some targets of {own.name} are yet to be scraped"
        if not matched and self.receives_otlp and self.limits.warm_up is None and self._first_seen_at is not None:
            return "" if now - self._first_seen_at >= self.limits.scaled(_DEFAULT_ROUND) else "nothing has matched yet"
        return ""

    def ended_for(self, source: SampleSource) -> int:
        """Return when the warm-up ended for this source. A series that arrived by then may be older than the store."""
        first = self._rounds.get(source.job)
        ended = max(NEVER if self.ended_at is None else self.ended_at, first.ends if first else NEVER)
        # A slow source may first report after that, and still be within its first interval.
        waited = source.first_seen_at - (self._first_seen_at or 0)
        is_slow = first and waited <= max(source.timeline.cadence, source.interval)
        return max(ended, source.first_seen_at) if is_slow else ended

    def may_predate(self, series: Series) -> bool:
        """Whether the series may predate the store. It is new if its source or collector had a round without it."""
        source = series.source
        if series.began_at > self.ended_for(source) or (self._was_discovered_later(source) and not gpu_of(series)):
            return False
        cadence = source.timeline.cadence
        return not cadence or max(series.began_at - source.first_seen_at, source.sender_age) <= missed_after(cadence)

    def record_sender(self, source: SampleSource, address: str, now: int) -> None:
        """Call this before each request of a remote collector's target."""
        if self._first_seen_at is not None and now - self._first_seen_at > MAX_ROUND:
            self._last_by_sender.clear()
            return
        if source.first_time == NEVER and (other := self._last_by_sender.get(address)):
            source.sender_age = other.timeline.newest - other.timeline.gapless_from
        if address:
            self._last_by_sender[address] = source

    def may_be_slow(self, sources: Iterable[SampleSource]) -> bool:
        """Whether each source has reported only once, and one so early that it may just have a long interval."""
        waits = []
        for source in sources:
            if source.timeline.cadence or source.job not in self._rounds:
                return False
            waits.append(source.first_seen_at - (self._first_seen_at or 0))
        return min(waits, default=0) <= self.limits.scaled(_DEFAULT_ROUND)

    def includes(self, source: SampleSource) -> bool:
        """Whether the source may be older than the store, and so have had series that the store never saw."""
        if self._was_discovered_later(source):
            return False
        is_early = source.first_seen_at - (self._first_seen_at or 0) <= self.limits.longest_round()
        may_be_slow = is_early and source.job in self._rounds and not source.timeline.cadence
        return self.ended_at is None or may_be_slow or source.first_seen_at <= self.ended_for(source)

    def is_ready(self, now: int) -> bool:
        """The readiness probe. Once true, it stays true."""
        early = (first for first in self._rounds.values() if first.began <= self._otlp_warm_up_end())
        # With no source at all there are no answers, but that must not block a rollout.
        waited = now - (now if self._started is None else self._started)
        self._was_ready |= self._first_seen_at is None and waited > self.limits.longest_round()
        self._was_ready = self._was_ready or not (self.cause(now) or any(self._is_open(one, now) for one in early))
        return self._was_ready

    def _was_discovered_later(self, source: SampleSource) -> bool:
        target = source.group.target
        return bool(target) and not any(target in job.first_targets for job in self._targets.of(self._scrapers))

    def _is_open(self, first: _FirstRound, now: int) -> bool:
        return now < first.ends or now - first.last_joined_at < self.limits.longest_round()

    def _otlp_warm_up_end(self) -> int:
        """Wait longer after a backlog, because other senders may be backing off and reconnect much later."""
        limits = self.limits
        length = max(limits.stale_after, limits.backoff_after(self._backlog))
        return (self._first_seen_at or 0) + (length if limits.warm_up is None else limits.warm_up)
