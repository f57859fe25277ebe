"""Converts a scrape's exemplars, and gives each to the point that its sample is part of."""

import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes
from pipeline.data.layout import MetricType
from pipeline.data.points import Exemplar
from pipeline.prometheus.lines import RawExemplar
from pipeline.protobuf.wire import UINT64
from receivers.prometheus.convert.points import CompoundPoint

_IS_ID = {
    "trace_id": re.compile(r"(?!0+$)[0-9a-fA-F]{32}").fullmatch,
    "span_id": re.compile(r"(?!0+$)[0-9a-fA-F]{16}").fullmatch,
}
_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.


class ExemplarColumn:
    """Lists each row's samples once, so that a scrape costs little for the samples that have no exemplar."""

    def __init__(self, first_samples: Sequence[int], compounds: Mapping[int, CompoundPoint]) -> None:
        self._first_samples, self._samples, self._rows = array("I", first_samples), array("I"), array("I")
        for row, first in enumerate(first_samples):
            compound = compounds.get(row)
            if not compound or compound.kind != MetricType.SUMMARY:
                own = compound.samples if compound else [first]
                self._samples.extend(own)
                self._rows.extend([row] * len(own))

    def column(
        self, scraped: Mapping[int, Sequence[RawExemplar]], now: int, times: Mapping[int, int]
    ) -> dict[int, tuple[Exemplar, ...]]:
        """A sample whose timestamp differs from its point's is skipped, and so are its exemplars."""
        present = list(map(scraped.get, self._samples))
        by_row: dict[int, list[RawExemplar]] = {}
        for row, sample, some in compress(zip(self._rows, self._samples, present, strict=True), present):
            if not times or times.get(sample, now) == times.get(self._first_samples[row], now):
                by_row.setdefault(row, []).extend(some or ())
        return {row: _convert(some, times.get(self._first_samples[row], now)) for row, some in by_row.items()}


def _convert(scraped: Iterable[RawExemplar], sample_time: int) -> tuple[Exemplar, ...]:
    converted = []
    for labels, value, time_ms in scraped:
        trace_id, span_id, others = b"", b"", {}
        for name, text in labels:
            is_id = _IS_ID.get(lower := name.lower())
            if not (is_id and is_id(text)):
                if text or not is_id:
                    others[name] = text
            elif lower == "trace_id":
                trace_id = bytes.fromhex(text)
            else:
                span_id = bytes.fromhex(text)
        time = sample_time if time_ms is None else time_ms * 1_000_000 & UINT64
        attributes = Attributes(others) if others else NO_ATTRIBUTES
        converted.append(_new_tuple(Exemplar, (value, time, attributes, trace_id, span_id)))
    return tuple(converted)
