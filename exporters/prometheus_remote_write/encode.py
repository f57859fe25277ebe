"""Encodes a batch as the TimeSeries messages of write requests."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import accumulate

from exporters.prometheus_remote_write import messages
from exporters.prometheus_remote_write.history import WriteHistory
from exporters.prometheus_remote_write.labels import CompoundRow, EncodedLayout, NumberRows
from pipeline.data.batch import Chunk
from pipeline.data.points import NO_RECORDED_VALUE, Exemplar, Histogram, Summary
from pipeline.gocompat.floats import plain_float_text
from pipeline.prometheus.names import UntranslatableError
from pipeline.protobuf import wire

_series_opening = lru_cache(maxsize=4096)(partial(wire.header, 1))


class TimeSeriesBuilder:
    """Collects samples in three columns: the encoded labels (head), the sample and exemplars (body), and the time."""

    def __init__(self, history: WriteHistory) -> None:
        self._history = history
        self._heads: list[bytes] = []
        self._bodies: list[bytes] = []
        self._times: list[int] = []
        self._markers: set[int] = set()  # The indices of the staleness markers.
        self.problems: list[str] = []  # One for each point that is left out.
        self.identical: list[str] = []  # The metric name of each sample that collides with another series.

    def add(self, layout: EncodedLayout, chunk: Chunk) -> None:
        first = len(self._times)
        self.problems += layout.problems
        self.identical += map(messages.name_in, self._history.collisions(layout))
        for run in layout.numbers:
            self._numbers(run, chunk)
        for compound in layout.compounds:
            self._compound(compound, chunk)
        if layout.target_info:
            self._target_info(layout, chunk, first)

    def series(self) -> list[bytes]:
        """Return each series once, with its samples in order, so that splitting into requests cannot reorder them."""
        heads, bodies = self._heads, self._bodies
        if len(set(heads)) < len(heads):
            grouped = self._grouped()
            heads, bodies = list(grouped), list(map(b"".join, grouped.values()))
        return [_series_opening(len(head) + len(body)) + head + body for head, body in zip(heads, bodies, strict=True)]

    def _grouped(self) -> dict[bytes, list[bytes]]:
        """Two values at one timestamp would get the request rejected. Keep the first that is not a marker."""
        grouped: dict[bytes, list[bytes]] = {}
        latest: dict[bytes, int] = {}
        places = [*(at for at in range(len(self._times)) if at not in self._markers), *sorted(self._markers)]
        for at in sorted(places, key=self._times.__getitem__):
            head, body, time = self._heads[at], self._bodies[at], self._times[at]
            if latest.get(head) != time or grouped[head][-1] == body:
                latest[head] = time
                grouped.setdefault(head, []).append(body)
            elif at not in self._markers:
                self.identical.append(messages.name_in(head))
        return grouped

    def _target_info(self, layout: EncodedLayout, chunk: Chunk, first: int) -> None:
        """Write target_info at the newest sample's time. It goes stale only when `up` does."""
        times = self._times[first:]
        if chunk.flags:
            times = [time for at, time in enumerate(times, first) if at not in self._markers]
            for row in layout.up:
                _, time, _, flags, _ = next(chunk.rows(row, row + 1))
                if flags & NO_RECORDED_VALUE:
                    self._append_marker(layout.target_info[0], time // 10**6)
        if latest := max(times, default=0):
            self._append(layout.target_info[0], messages.sample(1, latest), latest)

    def _append_marker(self, head: bytes, milliseconds: int, body: bytes = b"") -> None:
        self._markers.add(len(self._times))
        self._append(head, body or messages.sample(0, milliseconds, stale=True), milliseconds)

    def _append(self, head: bytes, body: bytes, milliseconds: int) -> None:
        self._heads.append(head)
        self._bodies.append(body)
        self._times.append(milliseconds)

    def _numbers(self, run: NumberRows, chunk: Chunk) -> None:
        start, stop = run.start, run.start + len(run.heads)
        values = chunk.values[start:stop]
        if isinstance(chunk.times, int) and not chunk.flags and not chunk.exemplars and None not in values:
            before, after = messages.around_sample(chunk.times // 10**6)
            self._heads += run.heads
            self._bodies += [before + packed + after for packed in map(messages.pack_double, values)]
            self._times += [chunk.times // 10**6] * len(values)
            return
        for head, (value, time, _, flags, exemplars) in zip(run.heads, chunk.rows(start, stop), strict=True):
            if flags & NO_RECORDED_VALUE:
                self._append_marker(head, time // 10**6)
            elif value is None:
                self.problems.append(f"{messages.name_in(head)}: a point has no value")
            else:
                body = messages.sample(value, time // 10**6)
                self._append(head, body + _exemplars(exemplars) if exemplars else body, time // 10**6)

    def _compound(self, compound: CompoundRow, chunk: Chunk) -> None:
        point, time, _, flags, exemplars = next(chunk.rows(compound.row, compound.row + 1))
        milliseconds, stale = time // 10**6, flags & NO_RECORDED_VALUE
        if isinstance(point, Histogram | Summary):
            heads = _heads(compound, point)
            made = heads[1:] if point.sum is None else heads
            if stale:
                for head in dict.fromkeys([*made, *(self._history.parts.get(heads[1]) or heads[:1])]):
                    self._append_marker(head, milliseconds)
                return
            self._history.parts.current[heads[1]] = made
            parts = _summary(heads, point) if isinstance(point, Summary) else _histogram(heads, point, exemplars)
            for head, value, extra in parts:
                self._append(head, messages.sample(value, milliseconds) + extra, milliseconds)
            return
        try:
            body = messages.native_histogram(point, milliseconds, stale)
        except UntranslatableError as error:
            self.problems.append(f"{compound.name}: {error}")
            return
        if stale:
            self._append_marker(compound.labels.head(compound.name), milliseconds, body)
        else:
            self._append(compound.labels.head(compound.name), body + _exemplars(exemplars), milliseconds)


def _histogram(
    all_heads: list[bytes], point: Histogram, exemplars: tuple[Exemplar, ...]
) -> Iterator[tuple[bytes, float, bytes]]:
    bounds = point.bounds[: len(point.counts)]
    sum_head, count_head, *heads = all_heads
    if point.sum is not None:
        yield sum_head, point.sum, b""
    yield count_head, point.total, b""
    extras = [b""] * len(heads)
    for exemplar in exemplars:
        extras[bisect_left(bounds, exemplar.value or 0)] += messages.exemplar(exemplar)
    yield from zip(heads, [*accumulate(point.counts[: len(bounds)]), point.total], extras, strict=True)


def _summary(heads: list[bytes], point: Summary) -> Iterator[tuple[bytes, float, bytes]]:
    for head, value in zip(heads, [point.sum, point.total, *(value for _, value in point.quantiles)], strict=True):
        yield head, value, b""


def _heads(compound: CompoundRow, point: Histogram | Summary) -> list[bytes]:
    """Return the encoded labels of the sum, the count, and then each bucket or quantile."""
    if isinstance(point, Summary):
        name, bounds = compound.name, tuple(quantile for quantile, _ in point.quantiles)
    else:
        name, bounds = f"{compound.name}_bucket", (*point.bounds[: len(point.counts)], math.inf)
    if (heads := compound.heads.get(bounds)) is None:
        head = compound.labels.head
        heads = [head(f"{compound.name}_sum"), head(f"{compound.name}_count")]
        heads += [head(name, plain_float_text(bound)) for bound in bounds]
        compound.heads.clear()
        compound.heads[bounds] = heads
    return heads


def _exemplars(exemplars: tuple[Exemplar, ...]) -> bytes:
    return b"".join(map(messages.exemplar, exemplars))


def split_by_size(limit: int, parts: list[bytes]) -> Iterator[list[bytes]]:
    """Split parts into runs of at most `limit` bytes. A larger part gets its own run."""
    ends, start = [0, *accumulate(map(len, parts))], 0
    while start < len(parts):
        stop = max(start + 1, bisect_left(ends, ends[start] + limit + 1) - 1)
        yield parts[start:stop]
        start = stop
