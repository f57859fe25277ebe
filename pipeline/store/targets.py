"""What the prometheus receivers of this process know of their targets, whatever a filter does to `up`."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from pipeline.store.limits import NEVER, microseconds


class Report(NamedTuple):
    """On one scrape, or on a target that is gone."""

    target: int  # As in `Resource.target`.
    labels: Mapping[str, str]
    interval: float
    time_ms: int
    is_up: bool | None  # None once discovery has dropped it.


Listener = Callable[[str, Report], None]  # It is told the receiver's id too.


class ScrapeTargets:
    """One for each collector."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.started: set[str] = set()  # Receivers that have registered all the jobs of their config.
        self.jobs: set[JobTargets] = set()
        self.before_reload: set[tuple[str, str]] = set()  # Receivers' jobs whose first rounds are behind them.

    @classmethod
    def among(cls, shared: dict[type, Any]) -> "ScrapeTargets":
        targets: ScrapeTargets = shared.get(cls) or shared.setdefault(cls, cls())
        return targets

    async def close(self) -> None:
        self.listeners.clear()

    def of(self, receivers: Collection[str]) -> "list[JobTargets]":
        return [job for job in list(self.jobs) if job.receiver in receivers]


class JobTargets:
    """Its receiver writes to it, on the main loop. Another thread may read its attributes."""

    def __init__(self, targets: ScrapeTargets, receiver: str, name: str) -> None:
        self._targets, self.receiver, self.name = targets, receiver, name
        self.is_discovering = False  # Whether a first list of targets is yet to come.
        self.first_targets: set[int] = set()  # Those that it began with,
        self.first_round: set[int] = set()  # and which of them are yet to be scraped.
        self.first_round_ended_at = NEVER
        self._is_resumed = self._has_scraped = (receiver, name) in targets.before_reload
        targets.before_reload.discard((receiver, name))
        self._unscraped: set[int] = set()
        self._departed: dict[int, Report] = {}  # Dropped by discovery, but not yet announced.
        self._awaited: set[int] = set()  # The targets whose first scrapes they wait for.
        targets.jobs.add(self)

    def is_in_first_round(self, at: int) -> bool:
        return bool(self.first_round) or at < self.first_round_ended_at

    def add(self, target: int) -> None:
        self._departed.pop(target, None)
        self._unscraped.add(target)
        if not self._is_resumed and (self.is_discovering or not self._has_scraped):
            self.first_targets.add(target)
            self.first_round.add(target)

    def remove(self, targets: Collection[int], time_ms: int, now: float) -> None:
        """Call it after `add`. A target is gone only once those that may have replaced it have been scraped."""
        for target in targets:
            self._settle(target, now)
        if targets and not self._departed:
            self._awaited = set(self._unscraped)
        self._departed |= {target: Report(target, {}, 0, time_ms, None) for target in targets}
        self._announce_departures()

    def scraped(self, target: int, report: Report | None, now: float) -> None:
        self._has_scraped = True
        if report:
            self._tell(report)
        if target in self._unscraped:
            self._settle(target, now)
            self._announce_departures()

    def close(self, *, may_resume: bool = False) -> None:
        self._targets.jobs.discard(self)
        if may_resume and self._has_scraped and not self.first_round:
            self._targets.before_reload.add((self.receiver, self.name))
        self._awaited.clear()
        self._announce_departures()

    def _settle(self, target: int, now: float) -> None:
        self._unscraped.discard(target)
        self._awaited.discard(target)
        if target in self.first_round:
            self.first_round_ended_at = microseconds(now)
            self.first_round.remove(target)

    def _announce_departures(self) -> None:
        while self._departed and not self._awaited:
            self._tell(self._departed.popitem()[1])

    def _tell(self, report: Report) -> None:
        for listener in self._targets.listeners:
            listener(self.receiver, report)
