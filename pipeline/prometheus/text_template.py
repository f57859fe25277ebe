"""Reads only the numbers of a section of a text page, when the rest of it is the same as on the previous page.

A gap is the fixed text before a value. A tail is the remainder of that line: the value, and perhaps a timestamp and an
exemplar, which may come and go.
"""

import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import count, cycle
from operator import ne, or_
from typing import Any, NamedTuple

from xxhash import xxh3_128_digest

from pipeline.data.batch import Rows
from pipeline.prometheus.lines import MAX_LINE_BYTES, TextFormat
from pipeline.prometheus.page import ParsedPage
from pipeline.prometheus.tails import read_tails, read_values
from pipeline.runtime.cache import BoundedCache

_TO_THE_END = -1
_MIN_CONSTANT_SHARE = 0.2  # Of constant values, for skipping them to pay off.
# A few values that stayed the same among ones that changed did so by chance. Taking them as constant would soon fail.
_FEW_UNCHANGED = re.compile(rb"(?<!\0)\0{1,3}(?!\0)")
# Replicas often have equal ones. The limits are in samples.
_shared_gaps = BoundedCache[tuple[int, ...], tuple[int, ...]](1 << 15)
_shared_orders = BoundedCache[tuple[int, ...], Rows](1 << 13)


class TextTemplate:
    """Many series never change their value. Once it knows which, it treats their lines as fixed text."""

    __slots__ = ("_backoff", "_extractor", "_format", "_has_changed", "_last", "_max_tail", "_reads", "_varying")

    def __init__(self, stream: BytesIO, gaps: Sequence[int], page_format: TextFormat, *, is_last: bool) -> None:
        """gaps has the length of each gap. A section ends after its last value, or with the page if is_last."""
        self._extractor, self._format = _Extractor(gaps, _TO_THE_END if is_last else 0), page_format
        self._max_tail = MAX_LINE_BYTES - max(gaps, default=0)
        tails = self._extractor.fit(stream)
        self._last, self._has_changed = b"".join(tails), bytes(len(tails))
        if b" " in self._last:  # Timestamps and exemplars are not worth keeping, as they change.
            self._last = b"\n" * len(tails)
        self._varying: _VaryingValues | None = None
        self._reads, self._backoff = 0, 1

    def read(self, stream: BytesIO, page: ParsedPage[Any]) -> bool:
        """Appends the samples to page. Returns False, and changes nothing, if the text does not match."""
        start = stream.tell()
        if self._varying:
            tails = self._varying.extractor.extract(stream)
            if tails is not None and (numbers := read_values(tails)) is not None:
                page.values += self._varying.order.pick(self._varying.constants + numbers)
                return True
            self._varying = None
            stream.seek(start)
        if (tails := self._extractor.extract(stream)) is None:
            return False
        if (numbers := read_values(tails)) is None:
            is_too_long = stream.tell() - start > self._max_tail and max(map(len, tails)) > self._max_tail
            if read := None if is_too_long else read_tails(self._format, tails):
                read.add_to(page)
            return bool(read)
        page.values += numbers
        self._reads += 1
        if self._reads >= self._backoff:  # Back off, so that values which change now and then cost little.
            self._reads, self._backoff = 0, self._backoff * 2
            self._skip_constants(stream, start, tails, numbers)
        return True

    def _skip_constants(self, stream: BytesIO, start: int, tails: list[bytes], numbers: list[float]) -> None:
        changed = bytes(map(or_, self._has_changed, map(ne, tails, self._last.splitlines(keepends=True))))
        self._has_changed = _FEW_UNCHANGED.sub(lambda few: b"\1" * len(few[0]), changed) if 1 in changed else changed
        self._last = b"".join(tails)
        if self._has_changed.count(0) < len(tails) * _MIN_CONSTANT_SHARE:
            return
        gaps, pending, indices, constants = [], 0, [], dict[bytes, tuple[int, float]]()
        for gap, tail, number, has_changed in zip(self._extractor.gaps, tails, numbers, self._has_changed, strict=True):
            if has_changed:
                gaps.append(pending + gap)
                pending = 0
            else:
                pending += gap + len(tail)
                indices.append(constants.setdefault(tail, (len(constants), number))[0])
        extractor = _Extractor(gaps, self._extractor.trailer or pending)
        stream.seek(start)
        extractor.fit(stream)
        sources = iter(indices), count(len(constants))
        rows = tuple([next(sources[has_changed]) for has_changed in self._has_changed])
        order = _shared_orders.get(rows) or _shared_orders.put(rows, Rows(rows), len(rows) + 1)
        self._varying = _VaryingValues(extractor, [number for _, number in constants.values()], order)


class _Extractor:
    """Extracts the tail after each gap. It copies and hashes the gaps, but never searches them."""

    __slots__ = ("_digest", "_ends_line", "gaps", "trailer")

    def __init__(self, gaps: Sequence[int], trailer: int) -> None:
        if (known := _shared_gaps.get(tuple(gaps))) is None:
            ints: dict[int, int] = {}
            known = tuple(map(ints.setdefault, gaps, gaps))
            _shared_gaps.put(known, known, len(known) + 1)
        self.gaps, self.trailer = known, trailer

    def fit(self, stream: BytesIO) -> list[bytes]:
        self._digest, tails = self._split(stream)
        self._ends_line = _ends_line(tails)
        return tails

    def extract(self, stream: BytesIO) -> list[bytes] | None:
        """Returns the tails, or None if anything else differs from the text that `fit` saw."""
        digest, tails = self._split(stream)
        fits = digest == self._digest and len(tails) == len(self.gaps) and _ends_line(tails) == self._ends_line
        return tails if fits else None

    def _split(self, stream: BytesIO) -> tuple[bytes, list[bytes]]:
        in_turn: list[Iterator[bytes]] = [map(stream.read, self.gaps), stream]  # A gap, then the rest of its line.
        parts = list(map(next, cycle(in_turn)))
        parts.append(stream.read(self.trailer))
        return xxh3_128_digest(b"".join(parts[0::2])), parts[1::2]


class _VaryingValues(NamedTuple):
    extractor: _Extractor  # For the values that have been seen to change.
    constants: list[float]
    order: Rows  # Of the constants, followed by those values.


def _ends_line(tails: list[bytes]) -> bool:
    return not tails or tails[-1].endswith(b"\n")
