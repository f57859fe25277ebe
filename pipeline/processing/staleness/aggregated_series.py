"""Tracks the inputs of each aggregated series, so that one input's staleness marker does not end the aggregate."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from pipeline.data.view import MetricView, PointView
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import MARKER_TIMEOUT, has_value, is_marker
from pipeline.processing.step import Cursor

_Identities: TypeAlias = Mapping[Hashable, list[Hashable]]  # Of the inputs' attributes, by output series.

_MARKER_TIMEOUT_NS = int(MARKER_TIMEOUT * 1e9)


@dataclass(slots=True)
class _InputSeries:
    times: dict[Hashable, tuple[int, int]] = field(default_factory=dict)  # Each input's last two timestamps.
    prune_at: int = 64

    def record(self, series_id: Hashable, time: int) -> None:
        last, _ = self.times.get(series_id, (-1, -1))
        if time > last:
            self.times[series_id] = time, last
        if len(self.times) >= self.prune_at:  # Not every series ends with a marker.
            self.times = {key: entry for key, entry in self.times.items() if entry[0] > time - _MARKER_TIMEOUT_NS}
            self.prune_at = 2 * len(self.times) + 64

    def any_live_after(self, markers: list[tuple[Hashable, int]]) -> bool:
        """Remove the ended inputs. Returns whether another input reported within their last scrape interval."""
        since = max(time for _, time in markers) - _MARKER_TIMEOUT_NS
        for series_id, time in markers:
            if series_id in self.times and self.times[series_id][0] <= time:
                since = max(since, self.times.pop(series_id)[1])
        return any(last > since for last, _ in self.times.values())


def track_inputs(
    cursor: Cursor, metric: MetricView, labels: Mapping[PointView, Hashable], inputs: Mapping[PointView, Hashable]
) -> set[Hashable]:
    """Record the points. `labels` maps each to its output series, and `inputs` to its input series.

    Returns the output series that have a staleness marker here but still have a live input.
    """
    if (states := cursor.step.states) is None:
        return set()
    family = _next_family(cursor, metric)
    tracked: dict[Hashable, _InputSeries] = {}
    markers: dict[Hashable, list[tuple[Hashable, int]]] = {}
    with states.lock:
        for point, series in labels.items():
            if (entry := tracked.get(series)) is None:
                entry = tracked[series] = states.get((family, series)) or _InputSeries()
                states.put((family, series), entry)
            if has_value(point):
                entry.record(inputs[point], point.time)
            elif is_marker(point):
                markers.setdefault(series, []).append((inputs[point], point.time))
        live = {series for series, ended in markers.items() if tracked[series].any_live_after(ended)}
        for series in markers.keys() - live:
            states.delete((family, series))
    return live


def track_one_scrape(cursor: Cursor, metric: MetricView, live: _Identities, ended: _Identities, time: int) -> None:
    """Like `track_inputs`, for points of one time, if each output series has a live input."""
    if (states := cursor.step.states) is None:
        return
    family, name = _next_family(cursor, metric), metric.name
    with states.lock:
        for series, identities in live.items():
            if (entry := states.get((family, series))) is None:
                states.put((family, series), entry := _InputSeries())
            for labels in identities:
                entry.record((name, labels), time)
            if series in ended and not entry.any_live_after([((name, labels), time) for labels in ended[series]]):
                states.delete((family, series))


def _next_family(cursor: Cursor, metric: MetricView) -> Hashable:
    # One step may aggregate a metric several times.
    occurrence = cursor.merges[metric] = cursor.merges.get(metric, 0) + 1
    return cursor.step, occurrence, identity(cursor.resource.frozen_attributes()), cursor.scope.name, metric.name
