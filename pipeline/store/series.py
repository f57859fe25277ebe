"""Series, by metric and by source."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, MutableSequence, Sequence
from typing import Any, NamedTuple

from pipeline.store.labels import LabelNames, Labels
from pipeline.store.limits import NEVER, missed_after, slightly_over
from pipeline.store.selector import MetricKey
from pipeline.store.source import Source
from pipeline.store.timeline import Clock

_MAX_SAMPLES = 2_000
_MAX_LABEL_NAMES = 1_000
_FEWEST_WITH_CLOCKS = 4


class Metric:
    """It outlives its series, so that an idle service is told from a name that never was."""

    def __init__(self, key: MetricKey, now: int) -> None:
        self.key, self.first_heard = key, now
        self.families: dict[Family, None] = {}
        self.size = 0
        self.edition = 0  # Rises when a series comes, leaves or changes its labels.
        self.label_names: set[str] = set()  # All that a series has ever had.
        self._last_names: tuple[LabelNames, LabelNames] | None = None

    def series(self) -> Iterator["Series"]:
        return (series for family in self.families for series in family.series.values())

    def note_labels(self, labels: Labels, resource: Labels) -> None:
        self.edition += 1
        if (names := (labels.names, resource.names)) != self._last_names and len(self.label_names) < _MAX_LABEL_NAMES:
            self._last_names = names
            self.label_names.update(labels.names.positions, resource.names.positions)

    def has_never_had(self, label: str) -> bool:
        return label not in self.label_names and len(self.label_names) < _MAX_LABEL_NAMES


class Family:
    """One source's series of one metric."""

    __slots__ = ("heard", "is_delta", "is_report", "metric", "round", "series", "source")

    def __init__(self, metric: Metric, source: Source) -> None:
        self.metric, self.source = metric, source
        self.series: dict[Hashable, Series] = {}
        self.is_delta = self.is_report = False
        self.round = self.heard = NEVER  # The time of the newest round that had a sample of it, and when that came.

    def shift_born(self, step: int) -> None:
        """Moves back when its series began, once the requests that brought them turn out to be from a backlog."""
        moved: dict[int, int] = {}  # So that the series of one round share one int.
        for series in self.series.values():
            if series.times:
                series.born = moved.setdefault(series.born, series.born - step)

    def correct(self) -> None:
        """Undoes what the start of a second sender's backlog did. It looks like fresh samples by a slow clock."""
        for series in self.series.values():
            series.correct()
        self.round, self.heard = max((series.round, series.heard) for series in self.series.values())


class Window(NamedTuple):
    """Some of a series' samples, oldest first."""

    times: Sequence[int]
    values: Sequence[Any]


class Series:
    """It keeps the samples of one retention and half a round, and at least two."""

    __slots__ = (
        "absences", "blanked", "born", "clocks", "counts_from", "ended_at", "family", "heard", "held_at", "is_removed",
        "labels", "marked", "marker", "resets", "resource", "round", "start", "times", "values",
    )  # fmt: skip

    def __init__(self, family: Family, labels: Labels, resource: Labels, now: int) -> None:
        self.family, self.labels, self.resource = family, labels, resource
        self.times = array("q")
        self.values: MutableSequence[Any] = [] if family.metric.key.holds_buckets else array("d")
        self.clocks: Clock | list[Clock] = family.source.timeline.clock  # Of each sample, or one for all.
        self.born = self.heard = now
        self.round = NEVER  # The time of the newest round that had it. A sample may bring an older time of its own.
        self.marker = self.marked = NEVER  # Its staleness marker's time and arrival, while that is its newest point.
        self.blanked = NEVER  # When it last came with no usable value.
        self.start = 0  # The start time of its newest sample, as it was sent.
        self.counts_from = NEVER  # While its first sample is there, and holds all that was counted since this time.
        self.resets: tuple[int, ...] = ()  # The times of samples that, by their start time, count from zero.
        self.absences: tuple[int, ...] = ()  # The times of samples after which it ended, and then came back.
        self.ended_at = NEVER  # When it was found to have ended.
        self.held_at = NEVER  # When it was last found to be held for a fault.
        self.is_removed = False

    @property
    def source(self) -> Source:
        return self.family.source

    @property
    def has_ended(self) -> bool:
        return self.ended_at != NEVER

    @property
    def sampled_at(self) -> int:
        """When its newest sample was taken, by our clock. That is when it was heard, unless it waited in a queue."""
        return self.source.timeline.taken_at(self.round, self.heard) if self.times else self.heard

    @property
    def first_sampled_at(self) -> int:
        """Of the oldest sample that it still has."""
        return self.sampled_at - (self.times[-1] - self.times[0])

    @property
    def was_held(self) -> bool:
        """Since its last sample."""
        return self.held_at > self.heard

    @property
    def last_seen(self) -> int:
        return max(self.heard, self.marked, self.blanked)

    @property
    def frozen_for(self) -> int:
        """For how long its page has given the same timestamp."""
        if not (repeats := self.family.source.repeated_times):
            return 0
        time, since = repeats.get(self, (NEVER, 0))
        return self.round - since if self.times and time == self.times[-1] else 0

    @property
    def own_interval(self) -> int:
        """The shorter of its last two gaps, as the other may be an outage. 0 while it is unknown."""
        times = self.times
        if len(times) < 3:
            return times[-1] - times[0] if times else 0
        return min(times[-1] - times[-2], times[-2] - times[-3])

    @property
    def interval(self) -> int:
        """Between its samples. Its source's, unless its page's timestamps move on less often."""
        source = self.source
        return (
            max(source.interval, self.own_interval)
            if source.repeated_times and self in source.repeated_times
            else source.interval
        )

    def label(self, name: str) -> str:
        return self.labels.get(name) or self.resource.get(name)

    def append(self, time: int, value: Any, clock: Clock, retention: int) -> None:
        """time is newer than any that it holds."""
        if clock != self.clocks:
            self.insert(len(self.times), time, value, clock)
            self._trim_with_clocks(time - retention)
            return
        times = self.times
        if len(times) > 1:  # Before it grows, as an array that has grown never shrinks.
            step = time - times[-1]
            horizon = time - retention - step // 2
            oldest = int(self.family.is_delta)  # A delta keeps one more, which tells of the idle time after it.
            timeline = self.family.source.timeline
            fewest = 1 if timeline.senders < 2 else _FEWEST_WITH_CLOCKS - 1
            while len(times) > fewest and (times[oldest] <= horizon or len(times) >= _MAX_SAMPLES):
                is_gap = times[1] - times[0] > missed_after(timeline.interval or step)
                if is_gap and not oldest and times[1] > horizon and len(times) < _MAX_SAMPLES:
                    break  # The sample before a gap stands for it.
                del times[0], self.values[0]
                self.counts_from = NEVER
        times.append(time)
        self.values.append(value)

    def insert(self, at: int, time: int, value: Any, clock: Clock) -> None:
        if not self.times:
            self.clocks = clock
        elif clock != self.clocks:
            self.clocks = [self.clocks] * len(self.times) if isinstance(self.clocks, Clock) else self.clocks
            self.clocks.insert(at, clock)
        self.counts_from = self.counts_from if at or not self.times else NEVER
        self.times.insert(at, time)
        self.values.insert(at, value)

    def has_other_clock(self, clock: Clock) -> bool:
        clocks = self.clocks if isinstance(self.clocks, list) else [self.clocks]
        return bool(self.times) and any(one.number != clock.number for one in clocks)

    def correct(self) -> None:
        """The last sender's points have turned out to be older. They move back, or give way to another clock's."""
        timeline = self.source.timeline
        clock = timeline.clock
        if isinstance(clocks := self.clocks, list):
            own = [at for at, one in enumerate(clocks) if one.number == clock.number]
            for at in reversed(own) if len(own) < len(clocks) else ():
                del self.times[at], self.values[at], clocks[at]
                self.round = self.times[-1]
                self.heard = timeline.taken_at(self.round, self.heard)
        elif self.times and clocks.number == clock.number:
            step = clock.shift - clocks.shift
            self.times = array("q", [time + step for time in self.times])
            self.clocks, self.round = clock, self.round + step
            self.marker += step if self.marked != NEVER else 0
        if self.has_other_clock(clock) and self.times[-1] >= timeline.reference_round:
            self.marker = self.marked = self.ended_at = NEVER

    def _trim_with_clocks(self, horizon: int) -> None:
        """A rate needs two samples by one clock, and two collectors may take turns."""
        times, clocks = self.times, self.clocks
        if isinstance(clocks, list):
            while len(times) > _FEWEST_WITH_CLOCKS and (times[1] <= horizon or len(times) > _MAX_SAMPLES):
                del times[0], self.values[0], clocks[0]
                self.counts_from = NEVER
            self.clocks = clocks if len(set(clocks)) > 1 else clocks[0]

    def position_for(self, time: int, retention: int) -> int | None:
        """Where a sample that is not the newest belongs. None if it is a repeat, or too old to count."""
        at = bisect_left(self.times, time)
        is_useless = self.times[at] == time or time <= self.times[-1] - retention or len(self.times) >= _MAX_SAMPLES
        return None if is_useless else at

    def count_until(self, at: int) -> int:
        """How many of its samples had been taken by then, on our clock."""
        return bisect_right(self.times, self.times[-1] - (self.sampled_at - at)) if self.times else 0

    def has_gap_at(self, at: int) -> bool:
        """Whether it had missed a round by then, and has come again since."""
        count = self.count_until(at)
        if self.family.is_delta or not 0 < count < len(self.times):
            return False
        return at - (self.sampled_at - self.times[-1] + self.times[count - 1]) > slightly_over(self.source.cadence) > 0

    def window(self, length: int, stop: int | None = None) -> Window:
        """The samples that are less than `length` older than the newest, or than the one before position `stop`."""
        stop = len(self.times) if stop is None else stop
        start = bisect_right(self.times, self.times[stop - 1] - max(length, 1), 0, stop) if stop else 0
        return Window(self.times[start:stop], self.values[start:stop])

    def between(self, start: int, end: int) -> Window:
        """The samples after start and up to end. Their times are on our clock, like the two bounds."""
        rows = slice(self.count_until(start), self.count_until(end))
        offset = self.sampled_at - self.times[-1] if self.times else 0
        return Window([time + offset for time in self.times[rows]], self.values[rows])
