"""A series and its samples, and the grouping of series by metric and by source."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, MutableSequence, Sequence
from copy import copy
from typing import Any

from pipeline.store.archive import Archive
from pipeline.store.histograms import HistogramSamples
from pipeline.store.kinds import Naming
from pipeline.store.labels import LabelNames, Labels
from pipeline.store.limits import FLOOR_MARGIN, NEVER, with_jitter
from pipeline.store.ordering import is_overtaken, sent_samples
from pipeline.store.selector import MetricKey
from pipeline.store.source import SampleSource
from pipeline.store.timeline import SenderClock

MAX_SAMPLES = 2_000  # In a series' arrays, for each retention.

_MAX_LABEL_NAMES = 1_000
_MIN_SAMPLES_WITH_CLOCKS = 4


class StoredMetric:
    """All series with one name. It outlives them, so that an idle service differs from an unknown metric."""

    def __init__(self, key: MetricKey, now: int) -> None:
        self.key, self.first_seen_at = key, now
        self.families: dict[SeriesFamily, None] = {}
        self.size = 0
        self.generation = 0  # Incremented when a series is added, removed or relabelled.
        self.label_names: set[str] = set()  # Every label that one of its series has ever had.
        self._last_names: tuple[LabelNames, LabelNames] | None = None
        self.namings: dict[str, Naming] = {}  # By Prometheus's name.
        self.window = self.history = 0  # How long samples stay in the arrays, and in the store. `keep` sets them.
        self.is_extended = False  # Whether the history is longer than the retention.
        self.max_samples = MAX_SAMPLES
        self.archives_within = 0  # A sample that is older when it leaves the arrays is dropped at once.
        self.needs_trim = False
        self.retired: list[Series] = []  # Copies of removed series, oldest first. Only PromQL reads them.
        self.first_time = -NEVER  # Of its oldest sample ever.
        # The newest sample of a retired series that was forgotten, and until when one was visible.
        self.forgotten_time = self.forgotten_until = NEVER
        self.capped: Series | None = None  # The last series that reached `max_samples`.
        self.rejected_at = NEVER  # When max_series last kept out or evicted one of its series.
        self._trimmed_until = NEVER

    @property
    def is_capped(self) -> bool:
        return self.capped is not None and len(self.capped.times) >= self.max_samples and not self.capped.is_removed

    def keep(self, window: int, history: int, retention: int, now: int) -> None:
        if window != self.window and self.window:
            self._trimmed_until = self.trimmed_until(now)
        self.needs_trim |= self.is_extended
        self.window, self.history, self.is_extended = window, history, history > retention
        self.max_samples = MAX_SAMPLES * -(-window // retention)
        self.archives_within = -NEVER if self.is_extended else window + FLOOR_MARGIN

    def trimmed_until(self, now: int) -> int:
        """Return the time, on our clock, after which the arrays have lost no sample."""
        by_age = now - self.window if now - self.window > self.first_seen_at else NEVER
        by_count = self.capped.first_sampled_at if self.capped and self.is_capped else NEVER
        return max(self._trimmed_until, by_age, by_count)

    def series(self) -> Iterator["Series"]:
        return (series for family in self.families for series in family.series.values())

    def record_labels(self, labels: Labels, resource: Labels) -> None:
        self.generation += 1
        if (names := (labels.names, resource.names)) != self._last_names and len(self.label_names) < _MAX_LABEL_NAMES:
            self._last_names = names
            self.label_names.update(labels.names.spellings, resource.names.spellings)

    def has_never_had(self, label: str) -> bool:
        return label not in self.label_names and len(self.label_names) < _MAX_LABEL_NAMES


class SeriesFamily:
    """One source's series of one metric."""

    __slots__ = ("has_twins", "is_delta", "is_report", "metric", "round_time", "seen_at", "series", "source")

    def __init__(self, metric: StoredMetric, source: SampleSource) -> None:
        self.metric, self.source = metric, source
        self.series: dict[Hashable, Series] = {}
        self.is_delta = self.is_report = False
        self.has_twins = False  # Whether two of its series may have the same labels.
        self.round_time = self.seen_at = NEVER  # The timestamp and arrival of the newest round that had this metric.

    def backdate(self, step: int) -> None:
        """Move the series' start earlier, after their requests turn out to have come from a backlog."""
        moved: dict[int, int] = {}  # The series of one round share one int, to save memory.
        for series in self.series.values():
            if series.times:
                series.began_at = moved.setdefault(series.began_at, series.began_at - step)

    def correct(self) -> None:
        """Undo the start of a second sender's backlog, which at first looks like fresh samples from a slow clock."""
        for series in self.series.values():
            series.correct()
        self.round_time, self.seen_at = max((series.round_time, series.seen_at) for series in self.series.values())


class Series:
    """Keeps the samples of its metric's window plus half a round, and always at least two."""

    __slots__ = (
        "absences", "archive", "began_at", "blank_at", "clocks", "counts_from", "dropped_time", "ended_at", "family",
        "held_at", "is_removed", "labels", "naming", "number", "resets", "resource", "round_time", "seen_at",
        "stale_at", "stale_time", "start", "times", "values",
    )  # fmt: skip

    def __init__(self, family: SeriesFamily, naming: Naming, labels: Labels, resource: Labels, now: int) -> None:
        self.family, self.naming, self.labels, self.resource = family, naming, labels, resource
        self.number: int | None = None  # See `peers.number_of`.
        self.archive: Archive | None = None
        self.dropped_time = NEVER  # The unshifted timestamp of the newest sample that is no longer kept.
        self.times = array("q")
        self.values: MutableSequence[Any] = HistogramSamples() if family.metric.key.holds_buckets else array("d")
        self.clocks: SenderClock | list[SenderClock] = family.source.timeline.clock  # Per sample, or one for all.
        self.began_at = self.seen_at = now
        self.round_time = NEVER  # The newest round that included it. The sample's own timestamp may be older.
        self.stale_time = self.stale_at = NEVER  # Timestamp and arrival of its newest point, if that is a marker.
        self.blank_at = NEVER  # When it last arrived without a usable value.
        self.start = 0  # The unshifted start time of its newest sample.
        self.counts_from = NEVER  # If set, the first sample includes everything counted since this time.
        self.resets: tuple[int, ...] = ()  # Timestamps of samples whose start time shows a counter reset.
        self.absences: tuple[int, ...] = ()  # Timestamps of samples after which it ended and later returned.
        self.ended_at = NEVER  # When `state_of` found that it had ended.
        self.held_at = NEVER  # When `state_of` last found it held because of a fault.
        self.is_removed = False

    @property
    def source(self) -> SampleSource:
        return self.family.source

    @property
    def has_ended(self) -> bool:
        return self.ended_at != NEVER

    @property
    def sampled_at(self) -> int:
        """When the newest sample was taken, on our clock. This is its arrival, unless it waited in a queue."""
        return self.source.timeline.taken_at(self.round_time, self.seen_at) if self.times else self.seen_at

    @property
    def first_sampled_at(self) -> int:
        """When the oldest remaining sample was taken, on our clock."""
        return self.sampled_at - (self.times[-1] - self.times[0])

    @property
    def was_held(self) -> bool:
        """Whether it has been held since its last sample."""
        return self.held_at > self.seen_at

    @property
    def last_point_at(self) -> int:
        return max(self.seen_at, self.stale_at, self.blank_at)

    @property
    def frozen_for(self) -> int:
        """How long the page has repeated the same explicit timestamp."""
        if not (repeats := self.family.source.repeated_times):
            return 0
        time, since = repeats.get(self, (NEVER, 0))
        return self.round_time - since if self.times and time == self.times[-1] else 0

    @property
    def own_interval(self) -> int:
        """The shorter of the last two gaps between samples, because one may be an outage. 0 if unknown."""
        times = self.times
        if len(times) < 3:
            return times[-1] - times[0] if times else 0
        return min(times[-1] - times[-2], times[-2] - times[-3])

    @property
    def interval(self) -> int:
        """The time between samples: the source's interval, unless explicit timestamps advance less often."""
        repeated, interval = self.source.repeated_times, self.source.interval
        return max(interval, self.own_interval) if repeated and self in repeated else interval

    @property
    def last_time(self) -> int:
        """The unshifted timestamp of the newest sample in the arrays."""
        return self.times[-1] - self.shift_at(-1) if self.times else NEVER

    @property
    def final_time(self) -> int:
        """The unshifted timestamp of the newest sample or marker, even if that has been dropped."""
        return max(self.last_time, self.dropped_time, NEVER if self.archive is None else self.archive.last_time)

    def shift_at(self, at: int) -> int:
        return (self.clocks[at] if isinstance(self.clocks, list) else self.clocks).shift

    def archived(self) -> Archive:
        if self.archive is None:
            self.archive = Archive(holds_buckets=self.family.metric.key.holds_buckets)
            self.family.metric.needs_trim = True
        return self.archive

    def retire(self) -> None:
        """Leave a copy for PromQL, with all samples in its archive. The scaler may still read the original."""
        retired, metric = copy(self), self.family.metric
        retired.times, retired.values, retired.is_removed = array("q"), self.values[:0], True
        archive = retired.archived()
        archive.extend(*sent_samples(self))
        if archive.times or archive.skipped_times or archive.markers:
            metric.retired.append(retired)
            metric.needs_trim = True

    def label(self, name: str) -> str:
        return self.labels.get(name) or self.resource.get(name)

    def append(self, time: int, value: Any, clock: SenderClock, retention: int) -> None:
        """Add a sample that is newer than all others, and drop expired ones."""
        if clock != self.clocks:
            self.insert(len(self.times), time, value, clock)
            self._trim_with_clocks(time - retention)
            return
        times = self.times
        if len(times) > 1:  # Trim before appending, because an array never gives memory back.
            family, step = self.family, time - times[-1]
            horizon = time - retention - step // 2
            oldest = family.is_delta  # A delta series keeps one more, which shows the idle time after it.
            timeline, metric = family.source.timeline, family.metric
            fewest = 1 if timeline.senders < 2 else _MIN_SAMPLES_WITH_CLOCKS - 1
            while len(times) > fewest and (times[oldest] <= horizon or len(times) >= metric.max_samples):
                first = times[0]
                is_gap = times[1] - first > (timeline.interval or step) * 3 // 2  # `missed_after`, without a call.
                if is_gap and not oldest and times[1] > horizon and len(times) < metric.max_samples:
                    break  # Keep the sample before a gap, because its value fills the gap.
                if oldest or time - first < metric.archives_within:
                    self._archive_first(clock.shift)
                else:
                    if (first := first - clock.shift) > self.dropped_time:
                        self.dropped_time = first
                    del times[0], self.values[0]
                self.counts_from = NEVER
        times.append(time)
        self.values.append(value)

    def insert(self, at: int, time: int, value: Any, clock: SenderClock) -> None:
        if not self.times:
            self.clocks = clock
        elif clock != self.clocks:
            self.clocks = [self.clocks] * len(self.times) if isinstance(self.clocks, SenderClock) else self.clocks
            self.clocks.insert(at, clock)
        self.counts_from = self.counts_from if at or not self.times else NEVER
        self.times.insert(at, time)
        self.values.insert(at, value)

    def has_other_clock(self, clock: SenderClock) -> bool:
        clocks = self.clocks if isinstance(self.clocks, list) else [self.clocks]
        return bool(self.times) and any(one.number != clock.number for one in clocks)

    def correct(self) -> None:
        """The last sender's samples came from a backlog. Move them back, or drop them if another sender has samples."""
        timeline = self.source.timeline
        clock = timeline.clock
        if isinstance(clocks := self.clocks, list):
            own = [at for at, one in enumerate(clocks) if one.number == clock.number]
            for at in reversed(own) if len(own) < len(clocks) else ():
                del self.times[at], self.values[at], clocks[at]
                self.round_time = self.times[-1]
                self.seen_at = timeline.taken_at(self.round_time, self.seen_at)
        elif self.times and clocks.number == clock.number:
            step = clock.shift - clocks.shift
            self.times = array("q", [time + step for time in self.times])
            self.clocks, self.round_time = clock, self.round_time + step
            self.stale_time += step if self.stale_at != NEVER else 0
        if self.has_other_clock(clock) and self.times[-1] >= timeline.reference_round:
            self.stale_time = self.stale_at = self.ended_at = NEVER

    def _trim_with_clocks(self, horizon: int) -> None:
        """Keep extra samples, because a rate needs two from one clock and two collectors may alternate."""
        times, clocks, limit = self.times, self.clocks, self.family.metric.max_samples
        if isinstance(clocks, list):
            while len(times) > _MIN_SAMPLES_WITH_CLOCKS and (times[1] <= horizon or len(times) > limit):
                self._archive_first(clocks.pop(0).shift)
                self.counts_from = NEVER
            self.clocks = clocks if len(set(clocks)) > 1 else clocks[0]

    def _archive_first(self, shift: int) -> None:
        if len(self.times) >= self.family.metric.max_samples:
            self.family.metric.capped = self
        archive, time = self.archived(), self.times.pop(0) - shift
        if archive.times and time < archive.times[-1] and is_overtaken(self, time, archive.times[-1]):
            del self.values[0]
        else:
            archive.take_first(time, self.values)

    def position_for(self, time: int, retention: int) -> int | None:
        """Return the index for an out-of-order sample, or None if it is a repeat or too old."""
        at = bisect_left(self.times, time)
        is_full = len(self.times) >= self.family.metric.max_samples
        return None if is_full or self.times[at] == time or time <= self.times[-1] - retention else at

    def count_until(self, at: int) -> int:
        """Return how many samples had been taken by `at`, on our clock."""
        return bisect_right(self.times, self.times[-1] - (self.sampled_at - at)) if self.times else 0

    def has_gap_at(self, at: int) -> bool:
        """Whether the series had missed a round at that time, and has resumed since."""
        count = self.count_until(at)
        if self.family.is_delta or not 0 < count < len(self.times):
            return False
        return at - (self.sampled_at - self.times[-1] + self.times[count - 1]) > with_jitter(self.source.cadence) > 0

    def window(self, length: int, stop: int | None = None) -> tuple[Sequence[int], Sequence[Any]]:
        """Return the times and values within `length` of the last sample before index `stop`."""
        stop = len(self.times) if stop is None else stop
        start = bisect_right(self.times, self.times[stop - 1] - max(length, 1), 0, stop) if stop else 0
        return self.times[start:stop], self.values[start:stop]
