"""Reads only the numbers of a section of a text page, when the rest of it is the same as on the previous page.

A gap is the fixed text before a value. A tail is the remainder of that line: the value, and perhaps a timestamp.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from itertools import accumulate, count, cycle
from operator import ne, or_
from typing import NamedTuple

from xxhash import xxh3_128_digest

from pipeline.data.batch import Rows
from pipeline.gocompat import parse_float
from pipeline.prometheus.lines import PageError

# The only characters allowed in a value. Python's float would also accept padding and underscores.
_NUMERIC = b"0123456789.eE+-NaInf"
_NON_SEPARATORS = bytes(range(256)).translate(None, b" \n")
_TO_THE_END = -1
_MIN_CONSTANT_SHARE = 0.2  # Of constant values, for skipping them to pay off.


class TextTemplate:
    """Many series never change their value. Once it knows which, it treats their lines as fixed text."""

    __slots__ = ("_backoff", "_extractor", "_has_changed", "_last", "_read_time", "_reads", "_timestamps", "_varying")

    def __init__(
        self, stream: BytesIO, gaps: Sequence[int], read_time: Callable[[bytes], int], *, is_last: bool
    ) -> None:
        """gaps has the length of each gap. A section ends after its last value, or with the page if is_last."""
        self._extractor, self._read_time = _Extractor(gaps, _TO_THE_END if is_last else 0), read_time
        tails = self._extractor.fit(stream)
        self._last, self._has_changed = b"".join(tails), bytes(len(tails))
        self._timestamps = _TimestampReader(tails) if b" " in self._last else None
        self._varying: _VaryingValues | None = None
        self._reads, self._backoff = 0, 1

    def read(self, stream: BytesIO, values: list[float], times_ms: dict[int, int]) -> bool:
        """Appends to values and times_ms. Returns False, and changes neither, if the text does not match."""
        start = stream.tell()
        try:
            if self._varying:
                if (tails := self._varying.extractor.extract(stream)) is not None:
                    values += self._varying.order.pick(self._varying.constants + _floats(tails))
                    return True
                self._varying = None
                stream.seek(start)
            if (tails := self._extractor.extract(stream)) is None:
                return False
            if self._timestamps:
                return self._timestamps.read(tails, self._read_time, values, times_ms)
            numbers = _floats(tails)
        except (ValueError, PageError):
            return False
        values += numbers
        self._reads += 1
        if self._reads >= self._backoff:  # Back off, so that values which change now and then cost little.
            self._reads, self._backoff = 0, self._backoff * 2
            self._skip_constants(stream, start, tails, numbers)
        return True

    def _skip_constants(self, stream: BytesIO, start: int, tails: list[bytes], numbers: list[float]) -> None:
        self._has_changed = bytes(map(or_, self._has_changed, map(ne, tails, self._last.splitlines(keepends=True))))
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
        order = Rows([next(sources[has_changed]) for has_changed in self._has_changed])
        self._varying = _VaryingValues(extractor, [number for _, number in constants.values()], order)


class _Extractor:
    """Extracts the tail after each gap. It copies and hashes the gaps, but never searches them."""

    __slots__ = ("_digest", "_separators", "gaps", "trailer")

    def __init__(self, gaps: Sequence[int], trailer: int) -> None:
        shared: dict[int, int] = {}
        self.gaps, self.trailer = tuple(map(shared.setdefault, gaps, gaps)), trailer

    def fit(self, stream: BytesIO) -> list[bytes]:
        self._digest, tails = self._split(stream)
        # This drops letters that `extract` keeps, such as the i of "inf", so a page with one never matches.
        self._separators = b"".join(tails).translate(None, _NON_SEPARATORS)
        return tails

    def extract(self, stream: BytesIO) -> list[bytes] | None:
        """Returns the tails, or None if anything but their numbers differs from the text that `fit` saw."""
        digest, tails = self._split(stream)
        fits = digest == self._digest and len(tails) == len(self.gaps)
        return tails if fits and b"".join(tails).translate(None, _NUMERIC) == self._separators else None

    def _split(self, stream: BytesIO) -> tuple[bytes, list[bytes]]:
        in_turn: list[Iterator[bytes]] = [map(stream.read, self.gaps), stream]  # A gap, then the rest of its line.
        parts = list(map(next, cycle(in_turn)))
        parts.append(stream.read(self.trailer))
        return xxh3_128_digest(b"".join(parts[0::2])), parts[1::2]


class _VaryingValues(NamedTuple):
    extractor: _Extractor  # For the values that have been seen to change.
    constants: list[float]
    order: Rows  # Of the constants, followed by those values.


class _TimestampReader:
    """Reads a section in which some samples have timestamps. It knows which words are values, and which timestamps."""

    __slots__ = ("_samples", "_times", "_values")

    def __init__(self, tails: list[bytes]) -> None:
        self._samples = [sample for sample, tail in enumerate(tails) if b" " in tail]
        starts = list(accumulate((1 + (b" " in tail) for tail in tails[:-1]), initial=0))
        self._values, self._times = Rows(starts), Rows([starts[sample] + 1 for sample in self._samples])

    def read(
        self, tails: list[bytes], read_time: Callable[[bytes], int], values: list[float], times_ms: dict[int, int]
    ) -> bool:
        words = b"".join(tails).split()
        if len(words) != len(tails) + len(self._samples):
            return False
        numbers, time_texts = _floats(self._values.pick(words)), self._times.pick(words)
        times = {text: read_time(text) for text in set(time_texts)}
        times_ms.update(zip(map(len(values).__add__, self._samples), map(times.__getitem__, time_texts), strict=True))
        values += numbers
        return True


def _floats(texts: Sequence[bytes]) -> list[float]:
    """Raises ValueError, including for "+NaN" and 1e999, which Python's float accepts and Go's does not."""
    values = list(map(float, texts))
    if not math.isfinite(sum(values)):
        non_finite = {text for text, value in zip(texts, values, strict=True) if not math.isfinite(value)}
        if any(parse_float(text.decode().rstrip()) is None for text in non_finite):
            raise ValueError("not a valid float in Go")
    return values
