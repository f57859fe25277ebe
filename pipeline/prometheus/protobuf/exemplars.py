"""The fast path for a protobuf page's exemplars. It takes the messages of a TextFamily, and makes columns."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from math import trunc
from operator import attrgetter
from typing import Any

from pipeline.prometheus.protobuf.outline import ExemplarOutline, Outline
from pipeline.prometheus.protobuf.samples import exemplar_time_ms
from pipeline.prometheus.scraped_exemplars import ScrapedExemplars

_NAME, _VALUE = attrgetter("name"), attrgetter("value")


def counter_exemplars(counters: list[Any], first: int) -> ScrapedExemplars:
    samples = [sample for sample, counter in enumerate(counters, first) if counter.HasField("exemplar")]
    messages = [counters[sample - first].exemplar for sample in samples]
    labels = [message.label[:] for message in messages]
    names, texts = ([tuple(map(part, pairs)) for pairs in labels] for part in (_NAME, _VALUE))
    return ScrapedExemplars(samples, names, texts, list(map(_VALUE, messages)), list(map(exemplar_time_ms, messages)))


class HistogramExemplars:
    """Reads all the exemplars of a family. They are then given to its samples, in the order of those."""

    def __init__(self, outline: Outline, columns: Any, histograms: list[Any]) -> None:
        def of_buckets() -> list[Any]:
            return [one.exemplar for each in histograms for one in each.bucket[:] if one.HasField("exemplar")]

        self._outline, self._all = outline, ScrapedExemplars()
        self._samples: list[int] = []
        self._rows: list[int] = []
        if outline.classic:
            self._read(outline.classic.exemplars, columns.bucket.exemplar, of_buckets)
        self._first_own = len(self._all.values)
        if outline.exemplars:
            self._read(
                outline.exemplars, columns.exemplars, lambda: [one for each in histograms for one in each.exemplars[:]]
            )
        self._all_have_times = None not in self._all.times_ms

    def _read(self, outline: ExemplarOutline, columns: Any, find_messages: Callable[[], list[Any]]) -> None:
        """If a message lacks a field, that column is short, and the field is read from each message instead."""
        found, size, messages = self._all, len(outline.names), cache(find_messages)
        texts, values = columns.label.value[:], columns.value[:]
        seconds, nanos = columns.timestamp.seconds[:], columns.timestamp.nanos[:]
        if len(texts) != outline.label_count:
            texts = [pair.value for message in messages() for pair in message.label[:]]
        found.label_names += outline.names
        found.label_values += _grouped(texts, outline)
        found.values += values if len(values) == size else map(_VALUE, messages())
        if len(seconds) == len(nanos) == size:
            found.times_ms += [whole * 1000 + trunc(part / 1e6) for whole, part in zip(seconds, nanos, strict=True)]
        else:
            found.times_ms += map(exemplar_time_ms, messages())

    def add_classic(self, index: int, first_bucket: int) -> None:
        if classic := self._outline.classic:
            self._samples += map(first_bucket.__add__, classic.with_exemplars[index])
            self._rows += classic.exemplars.rows[index]

    def add_native(self, index: int, sample: int) -> None:
        """Takes those that `SampleReader` does, in its order."""
        own, classic = self._outline.exemplars, self._outline.classic
        times_ms: list[Any] = self._all.times_ms
        rows: Iterable[int] = ()
        if own and (found := own.rows[index]):
            rows = range(self._first_own + found.start, self._first_own + found.stop)
        elif classic:
            rows = classic.exemplars.rows[index]
        if not self._all_have_times:
            rows = [row for row in rows if times_ms[row] is not None]
        self._rows += sorted(rows, key=times_ms.__getitem__)
        self._samples += [sample] * (len(self._rows) - len(self._samples))

    def given(self) -> ScrapedExemplars:
        found, rows = self._all, self._rows
        columns: Any = found.label_names, found.label_values, found.values, found.times_ms
        return ScrapedExemplars(self._samples, *([column[row] for row in rows] for column in columns))


def _grouped(texts: list[str], outline: ExemplarOutline) -> Iterable[tuple[str, ...]]:
    left = iter(texts)
    if outline.is_even and texts:
        return zip(*[left] * len(outline.names[0]), strict=True)
    return [tuple(islice(left, len(names))) for names in outline.names]
