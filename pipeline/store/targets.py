"""Reports target health from this process's prometheus receivers to the store, even if a filter drops `up`."""

import enum
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from pipeline.store.limits import NEVER, microseconds


class TargetEvent(enum.Enum):
    UP = enum.auto()
    DOWN = enum.auto()
    DROPPED = enum.auto()  # Discovery or a reload removed it, and its replacement may not have been scraped yet.
    GONE = enum.auto()


class TargetReport(NamedTuple):
    target: int  # As in `Resource.target`.
    outcome: TargetEvent
    # Only for UP and DOWN:
    labels: Mapping[str, str] = {}
    interval: float = 0
    time_ms: int = 0
    # Only for DROPPED and GONE. The receiver sends no staleness markers for such a target.
    by_reload: bool = False


_ReportListener = Callable[[str, TargetReport], None]  # The first argument is the receiver's id.


class _PendingDrop(NamedTuple):
    dropped: set[int]
    awaited: set[int]  # Possible replacements that have not been scraped yet.
    by_reload: bool


class ScrapeTargets:
    """One for each collector. Receivers write to it on the main loop; another thread may read its attributes."""

    def __init__(self) -> None:
        self.listeners: list[_ReportListener] = []
        self.started: set[str] = set()  # Receivers that have registered all the jobs of their config.
        self.jobs: set[JobTargets] = set()
        # During a reload: the targets that were being scraped, and the jobs that had finished their first round.
        self.paused_targets: set[int] = set()
        self.paused_jobs: set[tuple[str, str]] = set()
        self._pending_drops: list[_PendingDrop] = []

    @classmethod
    def shared(cls, shared: dict[type, Any]) -> "ScrapeTargets":
        targets: ScrapeTargets = shared.get(cls) or shared.setdefault(cls, cls())
        return targets

    async def close(self) -> None:
        self.listeners.clear()

    def of(self, receivers: Collection[str]) -> "list[JobTargets]":
        return [job for job in list(self.jobs) if job.receiver in receivers]

    def end_reload(self) -> None:
        """Drop the targets that no job resumed. A new target of any job may replace them."""
        dropped, self.paused_targets = self.paused_targets, set()
        self.drop(dropped, {target for job in self.jobs for target in job.unscraped}, by_reload=True)

    def drop(self, dropped: Collection[int], awaited: Collection[int], *, by_reload: bool = False) -> None:
        """Report dropped targets as gone only after their possible replacements, `awaited`, have been scraped."""
        outcome = TargetEvent.DROPPED if awaited else TargetEvent.GONE
        for target in dropped:
            self.notify("", TargetReport(target, outcome, by_reload=by_reload))
        if dropped and awaited:
            self._pending_drops.append(_PendingDrop(set(dropped), set(awaited), by_reload))

    def keep(self, target: int) -> None:
        self.paused_targets.discard(target)
        for pending in self._pending_drops:
            pending.dropped.discard(target)

    def stop_awaiting(self, target: int) -> None:
        for pending in list(self._pending_drops):
            pending.awaited.discard(target)
            if not pending.awaited:
                self._pending_drops.remove(pending)
                self.drop(pending.dropped, (), by_reload=pending.by_reload)

    def notify(self, receiver: str, report: TargetReport) -> None:
        for listener in self.listeners:
            listener(receiver, report)


class JobTargets:
    def __init__(self, targets: ScrapeTargets, receiver: str, name: str) -> None:
        self._targets, self.receiver, self.name = targets, receiver, name
        self.is_discovering = False  # Whether discovery has yet to deliver its first targets.
        self.unscraped: set[int] = set()
        self.first_targets: set[int] = set()  # The targets that the job started with.
        self.first_round: set[int] = set()  # Those of them that have not been scraped yet.
        self.first_round_ended_at = NEVER
        self._is_resumed = self._has_scraped = (receiver, name) in targets.paused_jobs
        targets.paused_jobs.discard((receiver, name))
        targets.jobs.add(self)

    @property
    def is_watched(self) -> bool:
        return bool(self._targets.listeners)

    def is_in_first_round(self, at: int) -> bool:
        return bool(self.first_round) or at < self.first_round_ended_at

    def add(self, target: int) -> None:
        self._targets.keep(target)
        self.unscraped.add(target)
        if not self._is_resumed and (self.is_discovering or not self._has_scraped):
            self.first_targets.add(target)
            self.first_round.add(target)

    def remove(self, targets: Collection[int], now: float) -> None:
        """Call this after `add`, so that the new targets count as possible replacements."""
        for target in targets:
            self._settle(target, now)
        self._targets.drop(targets, self.unscraped)

    def scraped(self, target: int, report: TargetReport | None, now: float) -> None:
        self._has_scraped = True
        if report:
            self._targets.notify(self.receiver, report)
        if self.unscraped or self.first_round:
            self._settle(target, now)

    def end(self, target: int) -> None:
        """Report a dropped target as gone once its markers are sent, without waiting for a replacement."""
        self._targets.notify("", TargetReport(target, TargetEvent.GONE))

    def close(self, remaining: Collection[int] = ()) -> None:
        """`remaining` holds the job's current targets, which a reload may resume."""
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
