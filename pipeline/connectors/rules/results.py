"""Keeps the series that rules write, for other rules to read.

They stay out of the store, which would take them for a source, and would skip NaN.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping

from pipeline.promql.ast import METRIC_NAME, VectorSelector
from pipeline.promql.engine import LOOKBACK
from pipeline.promql.labels import Labels
from pipeline.promql.values import Sample, SampledSeries, Vector


def selects_name(selector: VectorSelector, name: str) -> bool:
    on_name = (matcher for matcher in selector.matchers if matcher.key == METRIC_NAME)
    return selector.name in ("", name) and all(matcher.admits(name) for matcher in on_name)


class _History:
    __slots__ = ("stale_times", "times", "values")

    def __init__(self) -> None:
        self.times: list[int] = []
        self.values: list[Sample] = []
        self.stale_times: list[int] = []

    def drop_from(self, time: int) -> None:
        """A later write replaces one of the same time, and all that a clock wrote before it was set back."""
        while self.times and self.times[-1] >= time:
            del self.times[-1], self.values[-1]
        while self.stale_times and self.stale_times[-1] >= time:
            del self.stale_times[-1]


class Results:
    def __init__(self) -> None:
        self._metrics: dict[str, dict[Labels, _History]] = {}
        self._dropped_until: dict[str, int] = {}
        self.limited: set[str] = set()  # The metrics that have less history than rules read, for lack of room.

    @property
    def size(self) -> int:
        return sum(map(len, list(self._metrics.values())))

    def dropped_until(self, name: str) -> int:
        """Return the time of the metric's newest sample that is no longer kept, or 0."""
        return self._dropped_until.get(name, 0)

    def count_new(self, name: str, vector: Vector) -> int:
        return len(vector.keys() - self._metrics.get(name, {}).keys())

    def write(self, name: str, vector: Vector, ended: Iterable[Labels], time: int) -> None:
        metric = self._metrics.setdefault(name, {})
        for labels, value in vector.items():
            series = metric.get(labels) or metric.setdefault(labels, _History())
            series.drop_from(time)
            series.times.append(time)
            series.values.append(value)
        for known in filter(None, map(metric.get, ended)):
            known.drop_from(time)
            known.stale_times.append(time)

    def expire(self, now: int, history: Mapping[str, int], max_samples: int) -> None:
        """`history` says how far back rules read each metric. The smallest get their share of `max_samples` first."""
        recent, left = now - LOOKBACK, max_samples
        sizes = {
            name: sum(bisect_right(one.times, recent) for one in some.values()) for name, some in self._metrics.items()
        }
        for name in sorted(sizes, key=sizes.__getitem__):
            metric, kept = self._metrics[name], history.get(name, 0)
            if kept and sizes[name] > left:
                held = recent - min(series.times[0] for series in metric.values() if series.times)
                kept = min(kept, held * left // sizes[name])
            if kept < history.get(name, 0):
                self.limited.add(name)
            elif self.dropped_until(name) <= now - kept:
                self.limited.discard(name)
            cutoff, left = recent - kept, max(0, left - sizes[name] * bool(kept))
            for labels, series in list(metric.items()):
                if expired := bisect_right(series.times, cutoff):
                    self._dropped_until[name] = max(self.dropped_until(name), series.times[expired - 1])
                    del series.times[:expired], series.values[:expired]
                    del series.stale_times[: bisect_right(series.stale_times, cutoff)]
                if not series.times:
                    del metric[labels]
            if not metric:
                del self._metrics[name]

    def select(self, selector: VectorSelector, start: int, end: int) -> Iterator[SampledSeries]:
        for name in [selector.name] if selector.name else self._metrics:
            for labels, series in self._metrics.get(name, {}).items():
                if all(matcher.admits(labels.get(matcher.key, "")) for matcher in selector.matchers):
                    first, last = bisect_right(series.times, start), bisect_right(series.times, end)
                    if first < last:
                        stale = [time for time in series.stale_times if start < time <= end]
                        yield SampledSeries(labels, series.times[first:last], series.values[first:last], stale)
