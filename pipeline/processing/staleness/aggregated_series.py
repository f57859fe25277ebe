"""Which series go into each merged one, so that a marker that comes apart from the readings does not end it early."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from pipeline.data.view import MetricView, PointView
from pipeline.metricmath.identity import identity
from pipeline.metricmath.staleness import MAX_SILENCE, has_reading, is_marker
from pipeline.processing.step import Cursor

_MAX_SILENCE_NS = int(MAX_SILENCE * 1e9)


@dataclass(slots=True)
class _Members:
    times: dict[Hashable, tuple[int, int]] = field(default_factory=dict)  # Of each one's last two readings.
    prune_at: int = 64

    def read(self, member: Hashable, time: int) -> None:
        last, _ = self.times.get(member, (-1, -1))
        if time > last:
            self.times[member] = time, last
        if len(self.times) >= self.prune_at:  # Not every series ends with a marker.
            self.times = {one: own for one, own in self.times.items() if own[0] > time - _MAX_SILENCE_NS}
            self.prune_at = 2 * len(self.times) + 64

    def go_on_after(self, markers: list[tuple[Hashable, int]]) -> bool:
        """Whether another member has been read within an interval of the last readings of those that end."""
        since = max(time for _, time in markers) - _MAX_SILENCE_NS
        for member, time in markers:
            if member in self.times and self.times[member][0] <= time:
                since = max(since, self.times.pop(member)[1])
        return any(last > since for last, _ in self.times.values())


def live_series(
    at: Cursor, metric: MetricView, labels: Mapping[PointView, Hashable], members: Mapping[PointView, Hashable]
) -> set[Hashable]:
    """Notes the points, each with the labels that it is merged under and the series that it was of.

    Returns the labels that have a marker here, but also a member that goes on.
    """
    if (states := at.step.states) is None:
        return set()
    turn = at.merges[metric] = at.merges.get(metric, 0) + 1  # One step may merge a metric several times.
    family = at.step, turn, identity(at.resource.frozen_attributes()), at.scope.name, metric.name
    found: dict[Hashable, _Members] = {}
    markers: dict[Hashable, list[tuple[Hashable, int]]] = {}
    with states.lock:
        for point, series in labels.items():
            if (own := found.get(series)) is None:
                own = found[series] = states.get((family, series)) or _Members()
                states.put((family, series), own)
            if has_reading(point):
                own.read(members[point], point.time)
            elif is_marker(point):
                markers.setdefault(series, []).append((members[point], point.time))
        live = {series for series, ending in markers.items() if found[series].go_on_after(ending)}
        for series in markers.keys() - live:
            states.forget((family, series))
    return live
