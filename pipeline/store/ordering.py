"""Gives a series' samples their senders' timestamps again. Those can be out of order if two clocks differ."""

from array import array
from typing import TYPE_CHECKING, Any

from pipeline.store.limits import MAX_AHEAD, NEVER

if TYPE_CHECKING:
    from pipeline.store.series import Series


def is_overtaken(series: "Series", time: int, latest: int) -> bool:
    """Whether to leave out a sample that follows one from `latest`. Sorted before that, it would look like a reset.

    Prometheus refuses such a sample too, unless it has refused the other for being too far ahead.
    """
    return 0 < latest - time <= MAX_AHEAD and series.naming.type != "gauge" and not series.family.is_delta


def sent_samples(series: "Series") -> tuple["array[int]", Any]:
    """Return copies of the times and values in the arrays, without the overtaken ones."""
    times, values, archive = series.times[:], series.values[:], series.archive
    has_clocks = isinstance(series.clocks, list)
    if times and (has_clocks or series.shift_at(0)):
        times = array("q", [time - series.shift_at(at) for at, time in enumerate(times)])
    latest = archive.times[-1] if archive and archive.times else NEVER
    if has_clocks or (times and times[0] < latest):
        overtaken = []
        for at, time in enumerate(times):
            if is_overtaken(series, time, latest):
                overtaken.append(at)
            latest = max(latest, time)
        for at in reversed(overtaken):
            del times[at], values[at]
    return times, values
