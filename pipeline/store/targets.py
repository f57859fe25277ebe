"""What the prometheus receivers of this process know of their targets, whatever a filter does to `up`."""

import enum
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from pipeline.store.limits import NEVER, microseconds


class TargetEvent(enum.Enum):
    UP = enum.auto()
    DOWN = enum.auto()
    DROPPED = enum.auto()  # By discovery or a reload. A target that replaces it may be yet to be scraped.
    GONE = enum.auto()


class TargetReport(NamedTuple):
    target: int  # As in `Resource.target`.
    outcome: TargetEvent
    # Of a scrape:
    labels: Mapping[str, str] = {}
    interval: float = 0
    time_ms: int = 0


_ReportListener = Callable[[str, TargetReport], None]  # It is told the receiver's id too.


class _Departure(NamedTuple):
    dropped: set[int]
    awaited: set[int]  # The targets whose first scrapes they wait for.


class ScrapeTargets:
    """One for each collector. Receivers write to it on the main loop; another thread may read its attributes."""

    def __init__(self) -> None:
        self.listeners: list[_ReportListener] = []
        self.started: set[str] = set()  # Receivers that have registered all the jobs of their config.
        self.jobs: set[JobTargets] = set()
        # While a reload lasts: the targets that were scraped, and the jobs whose first rounds were behind them.
        self.paused_targets: set[int] = set()
        self.paused_jobs: set[tuple[str, str]] = set()
        self._departures: list[_Departure] = []

    @classmethod
    def shared(cls, shared: dict[type, Any]) -> "ScrapeTargets":
        targets: ScrapeTargets = shared.get(cls) or shared.setdefault(cls, cls())
        return targets

    async def close(self) -> None:
        self.listeners.clear()

    def of(self, receivers: Collection[str]) -> "list[JobTargets]":
        return [job for job in list(self.jobs) if job.receiver in receivers]

    def end_reload(self) -> None:
        """The targets that no job has taken up again are dropped. Any job's may replace them."""
        dropped, self.paused_targets = self.paused_targets, set()
        self.drop(dropped, {target for job in self.jobs for target in job.unscraped})

    def drop(self, dropped: Collection[int], awaited: Collection[int]) -> None:
        """They are gone only once those that may have replaced them have been scraped."""
        for target in dropped:
            self.tell("", TargetReport(target, TargetEvent.DROPPED if awaited else TargetEvent.GONE))
        if dropped and awaited:
            self._departures.append(_Departure(set(dropped), set(awaited)))

    def keep(self, target: int) -> None:
        self.paused_targets.discard(target)
        for departure in self._departures:
            departure.dropped.discard(target)

    def stop_awaiting(self, target: int) -> None:
        for departure in list(self._departures):
            departure.awaited.discard(target)
            if not departure.awaited:
                self._departures.remove(departure)
                self.drop(departure.dropped, ())

    def tell(self, receiver: str, report: TargetReport) -> None:
        for listener in self.listeners:
            listener(receiver, report)


class JobTargets:
    def __init__(self, targets: ScrapeTargets, receiver: str, name: str) -> None:
        self._targets, self.receiver, self.name = targets, receiver, name
        self.is_discovering = False  # Whether a first list of targets is yet to come.
        self.unscraped: set[int] = set()
        self.first_targets: set[int] = set()  # Those that it began with,
        self.first_round: set[int] = set()  # and which of them are yet to be scraped.
        self.first_round_ended_at = NEVER
        self._is_resumed = self._has_scraped = (receiver, name) in targets.paused_jobs
        targets.paused_jobs.discard((receiver, name))
        targets.jobs.add(self)

    def is_in_first_round(self, at: int) -> bool:
        return bool(self.first_round) or at < self.first_round_ended_at

    def add(self, target: int) -> None:
        self._targets.keep(target)
        self.unscraped.add(target)
        if not self._is_resumed and (self.is_discovering or not self._has_scraped):
            self.first_targets.add(target)
            self.first_round.add(target)

    def remove(self, targets: Collection[int], now: float) -> None:
        """Call it after `add`."""
        for target in targets:
            self._settle(target, now)
        self._targets.drop(targets, self.unscraped)

    def scraped(self, target: int, report: TargetReport | None, now: float) -> None:
        self._has_scraped = True
        if report:
            self._targets.tell(self.receiver, report)
        self._settle(target, now)

    def end(self, target: int) -> None:
        """A dropped target is gone once its markers are sent, even if one that may replace it is yet to be scraped."""
        self._targets.tell("", TargetReport(target, TargetEvent.GONE))

    def close(self, remaining: Collection[int] = ()) -> None:
        """remaining are the targets that it still has, which a reload may take up again."""
        self._targets.jobs.discard(self)
        self._targets.paused_targets.update(remaining)
        if remaining and self._has_scraped and not self.first_round:
            self._targets.paused_jobs.add((self.receiver, self.name))
        for target in self.unscraped:
            self._targets.stop_awaiting(target)

    def _settle(self, target: int, now: float) -> None:
        if target in self.first_round:
            self.first_round_ended_at = microseconds(now)
            self.first_round.remove(target)
        if target in self.unscraped:
            self.unscraped.remove(target)
            self._targets.stop_awaiting(target)
