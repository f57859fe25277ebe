"""Converts a scrape's exemplars a column at a time, and gives each to the point that its sample is part of."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, repeat
from typing import Any, NamedTuple, TypeAlias

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes
from pipeline.data.layout import MetricType
from pipeline.data.points import Exemplar
from pipeline.prometheus.scraped_exemplars import ScrapedExemplars
from pipeline.protobuf.wire import UINT64
from receivers.prometheus.convert.points import CompoundPoint

_ID_SIZES = {"trace_id": 16, "span_id": 8}  # In bytes.
_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.

_Texts: TypeAlias = tuple[str, ...]
_LabelColumns: TypeAlias = Iterable[Iterable[Any]]  # The attributes, the trace ids and the span ids.


class ConvertedExemplars(NamedTuple):
    samples: Sequence[int]  # Ascending.
    exemplars: tuple[Exemplar, ...]


def convert_exemplars(scraped: ScrapedExemplars, now: int, times: Mapping[int, int]) -> ConvertedExemplars:
    """An exemplar without a timestamp gets its sample's."""
    own_times = [
        times.get(sample, now) if time_ms is None else time_ms * 1_000_000 & UINT64
        for sample, time_ms in zip(scraped.samples, scraped.times_ms, strict=True)
    ]
    rows = zip(scraped.values, own_times, *_convert_labels(scraped.label_names, scraped.label_values), strict=False)
    return ConvertedExemplars(scraped.samples, tuple(map(_new_tuple, repeat(Exemplar), rows)))


class ExemplarColumn:
    """Knows the runs of adjacent samples that make up each row. The exemplars of a run are adjacent too."""

    def __init__(self, first_samples: Sequence[int], compounds: Mapping[int, CompoundPoint]) -> None:
        self._rows, self._starts, self._stops = array("I"), array("I"), array("I")
        self._has_split_rows = False
        for row, first in enumerate(first_samples):
            compound = compounds.get(row)
            if compound and compound.kind == MetricType.SUMMARY:
                continue
            own = compound.samples if compound else range(first, first + 1)
            self._has_split_rows |= not isinstance(own, range)
            for run in [own] if isinstance(own, range) else [range(sample, sample + 1) for sample in own]:
                self._rows.append(row)
                self._starts.append(run.start)
                self._stops.append(run.stop)
        self._samples: Sequence[int] = ()  # Those that had an exemplar last time. Usually they are the same again.
        self._found_rows: list[int] = []
        self._found: list[slice] = []

    def column(self, converted: ConvertedExemplars) -> dict[int, tuple[Exemplar, ...]]:
        samples, exemplars = converted
        if samples != self._samples:
            starts, stops = (list(map(bisect_left, repeat(samples), ends)) for ends in (self._starts, self._stops))
            has_any = list(map(int.__lt__, starts, stops))
            self._samples, self._found_rows = samples, list(compress(self._rows, has_any))
            self._found = list(map(slice, compress(starts, has_any), compress(stops, has_any)))
        pieces = zip(self._found_rows, map(exemplars.__getitem__, self._found), strict=True)
        if not self._has_split_rows:
            return dict(pieces)
        joined: dict[int, list[Exemplar]] = defaultdict(list)
        for row, piece in pieces:
            joined[row] += piece
        return dict(zip(joined, map(tuple, joined.values()), strict=True))


def _convert_labels(names: list[_Texts], texts: list[_Texts]) -> _LabelColumns:
    if names.count(names[0]) == len(names):
        return _convert_alike(names[0], texts)
    groups: dict[_Texts, list[int]] = defaultdict(list)
    for at, own_names in enumerate(names):
        groups[own_names].append(at)
    rows: dict[int, tuple[Any, ...]] = {}
    for own_names, group in groups.items():
        rows.update(
            zip(group, zip(*_convert_alike(own_names, [texts[at] for at in group]), strict=False), strict=False)
        )
    return zip(*map(rows.__getitem__, range(len(names))), strict=True)


def _convert_alike(names: _Texts, texts: list[_Texts]) -> _LabelColumns:
    """The fast path of `_convert_one`, for exemplars with the same label names, if all their ids are valid."""
    columns = dict(zip(names, zip(*texts, strict=True), strict=True))
    if len(set(map(str.lower, names))) == len(names):
        ids = {name.lower(): _read_ids(name, columns.pop(name)) for name in names if name.lower() in _ID_SIZES}
        if all(ids.values()):
            others = tuple(sorted(columns))
            rows = zip(*map(columns.__getitem__, others), strict=True)
            attributes = Attributes.of_texts(others, rows) if others else repeat(NO_ATTRIBUTES)
            return attributes, ids.get("trace_id", repeat(b"")), ids.get("span_id", repeat(b""))
    return zip(*map(_convert_one, repeat(names), texts), strict=True)


def _convert_one(names: _Texts, texts: _Texts) -> tuple[Attributes, bytes, bytes]:
    """An id that is not valid becomes an attribute, unless it is empty."""
    ids, others = {}, {}
    for name, text in sorted(zip(names, texts, strict=True)):
        is_id = name.lower() in _ID_SIZES
        if is_id and (read := _read_ids(name, [text])):
            ids[name.lower()] = read[0]
        elif text or not is_id:
            others[name] = text
    return Attributes(others), ids.get("trace_id", b""), ids.get("span_id", b"")


def _read_ids(name: str, texts: Sequence[str]) -> list[bytes]:
    """Return no ids unless each text is hex digits of the right number, and not all zeros."""
    size = _ID_SIZES[name.lower()]
    if len("".join(texts)) != 2 * size * len(texts):  # fromhex would skip spaces.
        return []
    try:
        ids = list(map(bytes.fromhex, texts))
    except ValueError:
        return []
    return ids if set(map(len, ids)) == {size} and bytes(size) not in ids else []
