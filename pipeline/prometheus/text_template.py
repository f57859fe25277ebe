"""Reads only the numbers of a stretch of a text page, if all else in it is as on the page before."""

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

# Python's float also takes padding and underscores.
_NUMERIC = b"0123456789.eE+-NaInf"
_NO_SEPARATORS = bytes(range(256)).translate(None, b" \n")
_TO_THE_END = -1
_WORTHWHILE_SHARE = 0.2  # Of constant values.


class Stencil:
    """Many series never change their value. Once it is known which, their lines count as text, and are not read."""

    __slots__ = ("_cutter", "_has_moved", "_last", "_moving", "_patience", "_read_time", "_reads", "_timed")

    def __init__(
        self, stream: BytesIO, gaps: Sequence[int], read_time: Callable[[bytes], int], *, is_last: bool
    ) -> None:
        """gaps has the length of the text before each value. The rest of its line is that, and perhaps a timestamp.

        The stretch ends with the line of its last value, or if it is the last, with the page.
        """
        self._cutter, self._read_time = _Cutter(gaps, _TO_THE_END if is_last else 0), read_time
        rests = self._cutter.learn(stream)
        self._last, self._has_moved = b"".join(rests), bytes(len(rests))
        self._timed = _Timed(rests) if b" " in self._last else None
        self._moving: _Moving | None = None
        self._reads, self._patience = 0, 1

    def read(self, stream: BytesIO, values: list[float], times_ms: dict[int, int]) -> bool:
        """Adds to values and times_ms, or else changes neither."""
        start = stream.tell()
        try:
            if self._moving:
                if (rests := self._moving.cutter.cut(stream)) is not None:
                    values += self._moving.order.pick(self._moving.constants + _floats(rests))
                    return True
                self._moving = None
                stream.seek(start)
            if (rests := self._cutter.cut(stream)) is None:
                return False
            if self._timed:
                return self._timed.read(rests, self._read_time, values, times_ms)
            numbers = _floats(rests)
        except (ValueError, PageError):
            return False
        values += numbers
        self._reads += 1
        if self._reads >= self._patience:  # It doubles, so that values which change now and then cost little.
            self._reads, self._patience = 0, self._patience * 2
            self._narrow(stream, start, rests, numbers)
        return True

    def _narrow(self, stream: BytesIO, start: int, rests: list[bytes], numbers: list[float]) -> None:
        self._has_moved = bytes(map(or_, self._has_moved, map(ne, rests, self._last.splitlines(keepends=True))))
        self._last = b"".join(rests)
        if self._has_moved.count(0) < len(rests) * _WORTHWHILE_SHARE:
            return
        gaps, pending, places, constants = [], 0, [], dict[bytes, tuple[int, float]]()
        for gap, rest, number, has_moved in zip(self._cutter.gaps, rests, numbers, self._has_moved, strict=True):
            if has_moved:
                gaps.append(pending + gap)
                pending = 0
            else:
                pending += gap + len(rest)
                places.append(constants.setdefault(rest, (len(constants), number))[0])
        cutter = _Cutter(gaps, self._cutter.tail or pending)
        stream.seek(start)
        cutter.learn(stream)
        sources = iter(places), count(len(constants))
        order = Rows([next(sources[has_moved]) for has_moved in self._has_moved])
        self._moving = _Moving(cutter, [number for _, number in constants.values()], order)


class _Cutter:
    """Cuts out what follows each gap on its line. A gap is copied and hashed, but never searched."""

    __slots__ = ("_digest", "_separators", "gaps", "tail")

    def __init__(self, gaps: Sequence[int], tail: int) -> None:
        shared: dict[int, int] = {}
        self.gaps, self.tail = tuple(map(shared.setdefault, gaps, gaps)), tail

    def learn(self, stream: BytesIO) -> list[bytes]:
        self._digest, rests = self._parted(stream)
        # Any other letter, as in "inf", is left out here, and so keeps each page that has it from fitting.
        self._separators = b"".join(rests).translate(None, _NO_SEPARATORS)
        return rests

    def cut(self, stream: BytesIO) -> list[bytes] | None:
        """None unless the text is as it was learnt, but for the characters of numbers in what is cut out."""
        digest, rests = self._parted(stream)
        fits = digest == self._digest and len(rests) == len(self.gaps)
        return rests if fits and b"".join(rests).translate(None, _NUMERIC) == self._separators else None

    def _parted(self, stream: BytesIO) -> tuple[bytes, list[bytes]]:
        in_turn: list[Iterator[bytes]] = [map(stream.read, self.gaps), stream]  # A gap, then the rest of its line.
        parts = list(map(next, cycle(in_turn)))
        parts.append(stream.read(self.tail))
        return xxh3_128_digest(b"".join(parts[0::2])), parts[1::2]


class _Moving(NamedTuple):
    cutter: _Cutter  # For the values that have been seen to change.
    constants: list[float]
    order: Rows  # Of the constants, followed by those values.


class _Timed:
    """Which samples have a timestamp, and where the values and the timestamps stand among all the words."""

    __slots__ = ("_samples", "_times", "_values")

    def __init__(self, rests: list[bytes]) -> None:
        self._samples = [sample for sample, rest in enumerate(rests) if b" " in rest]
        starts = list(accumulate((1 + (b" " in rest) for rest in rests[:-1]), initial=0))
        self._values, self._times = Rows(starts), Rows([starts[sample] + 1 for sample in self._samples])

    def read(
        self, rests: list[bytes], read_time: Callable[[bytes], int], values: list[float], times_ms: dict[int, int]
    ) -> bool:
        words = b"".join(rests).split()
        if len(words) != len(rests) + len(self._samples):
            return False
        numbers, written = _floats(self._values.pick(words)), self._times.pick(words)
        times = {text: read_time(text) for text in set(written)}
        times_ms.update(zip(map(len(values).__add__, self._samples), map(times.__getitem__, written), strict=True))
        values += numbers
        return True


def _floats(texts: Sequence[bytes]) -> list[float]:
    """Raises ValueError, also for "+NaN" and 1e999, which Python's float takes."""
    values = list(map(float, texts))
    if not math.isfinite(sum(values)):
        odd = {text for text, value in zip(texts, values, strict=True) if not math.isfinite(value)}
        if any(parse_float(text.decode().rstrip()) is None for text in odd):
            raise ValueError("Go takes no such number")
    return values
