"""One series: its recent samples, and whether it still counts."""

import enum
from array import array
from bisect import bisect_left
from collections.abc import MutableSequence
from typing import Any, TypeAlias

from exporters.keda_scaler.labels import Labels

Origin: TypeAlias = tuple[str, str]  # service.name and service.instance.id.

_MOST_SAMPLES = 2_000
_NEVER = -1
_MISSED_INTERVALS = 2


class State(enum.StrEnum):
    LIVE = "live"
    HELD = "held"  # Lost, but so lately that its last value still counts beside live ones.
    LOST = "lost"
    ENDED = "ended"
    EXPIRED = "expired"


class Limits:
    def __init__(self, retention: float, stale_after: float, *, follows_intervals: bool) -> None:
        self.retention, self.stale_after = retention, stale_after
        self.window = max(1, round(retention * 1e9))
        self.follows_intervals = follows_intervals  # Whether a series that is sent seldom gets longer than stale_after.


class Target:
    """Where series come from. Times are the sender's, in nanoseconds; `heard` is by our own monotonic clock."""

    __slots__ = ("families", "heard", "key", "reported", "standing")

    def __init__(self, key: Origin) -> None:
        self.key = key
        self.families: dict[Any, Family] = {}
        self.reported = _NEVER  # The time of its newest sign of health.
        self.standing = 0  # How many samples of that very time no staleness marker has taken back.
        self.heard = 0.0

    def note_health(self, time: int, now: float) -> None:
        if time > self.reported:
            self.reported, self.standing, self.heard = time, 1, now
        elif time == self.reported:
            self.standing += 1

    def has_reported_since(self, time: int) -> bool:
        return self.reported > time or (self.reported == time and self.standing > 0)


class Family:
    """One target's series of one metric."""

    __slots__ = ("newest", "series", "target")

    def __init__(self, target: Target) -> None:
        self.target = target
        self.series: dict[Labels, Series] = {}
        self.newest = _NEVER


class Series:
    __slots__ = (
        "blank", "blanked", "clashes", "family", "heard", "is_delta", "labels", "marked", "marker", "resource", "times",
        "values",
    )  # fmt: skip

    def __init__(self, family: Family, labels: Labels, resource: Labels, *, holds_numbers: bool) -> None:
        self.family, self.labels, self.resource = family, labels, resource
        self.times = array("Q")
        self.values: MutableSequence[Any] = array("d") if holds_numbers else []
        self.is_delta = False
        self.clashes = 0  # Rises with samples from another resource, and falls with those from its own.
        self.heard = float("-inf")  # When its newest sample arrived.
        self.marker = _NEVER  # The time of its newest staleness marker,
        self.marked = float("-inf")  # and when that arrived.
        self.blank, self.blanked = _NEVER, float("-inf")  # Likewise for a sample that had no usable value.

    def label(self, key: str) -> str:
        return self.labels.values.get(key) or self.resource.values.get(key, "")

    def append(self, time: int, value: Any, window: int) -> None:
        """time is newer than any that it holds."""
        times = self.times
        times.append(time)
        self.values.append(value)
        while times[0] <= time - window or len(times) > _MOST_SAMPLES:
            del times[0], self.values[0]

    def insert(self, time: int, value: Any, window: int) -> bool:
        """For a sample that is not the newest. False if it is a repeat, or too old to count."""
        at = bisect_left(self.times, time)
        if self.times[at] == time or time <= self.times[-1] - window or len(self.times) >= _MOST_SAMPLES:
            return False
        self.times.insert(at, time)
        self.values.insert(at, value)
        return True

    def note_blank(self, time: int, now: float) -> None:
        if time > self.blank:
            self.blank, self.blanked = time, now

    def forget_samples(self) -> None:
        del self.times[:], self.values[:]
        self.marker = _NEVER

    def interval(self) -> float:
        """The shorter of its last two gaps, as the other may be an outage. 0 while it is unknown."""
        times = self.times
        if len(times) < 3:
            return (times[-1] - times[0]) / 1e9 if times else 0.0
        return min(times[-1] - times[-2], times[-2] - times[-3]) / 1e9

    def state(self, now: float, limits: Limits, usual_interval: float) -> State:
        newest = self.times[-1] if self.times else _NEVER
        is_marked = newest <= self.marker >= self.blank
        # Far behind its neighbours, a sample that has just arrived is a late retry, and its pod may be long gone.
        silence, lag = now - self.heard, (self.family.newest - newest) / 1e9
        if silence <= limits.stale_after >= lag and not is_marked:
            return State.LIVE
        if now - max(self.heard, self.marked, self.blanked) > limits.retention:
            return State.EXPIRED
        target, patience = self.family.target, limits.stale_after
        if limits.follows_intervals:
            patience = max(patience, _MISSED_INTERVALS * (self.interval() or usual_interval))
        if is_marked:
            if not self.times or target.has_reported_since(self.marker):
                return State.ENDED
            # A marker that comes after a long silence does not bring it back.
            is_held = now - self.marked <= limits.stale_after and self.marked - self.heard <= patience
            return State.HELD if is_held else State.LOST
        if silence <= patience >= lag:
            return State.LIVE
        if self.blank > newest:  # It is still there, and only its value is unknown.
            return State.ENDED if target.heard - self.blanked > patience else State.LOST
        # Half, so that a dead target whose last scrape came in several requests does not seem to outlive it.
        return State.ENDED if lag > patience or target.heard - self.heard > patience / 2 else State.LOST
