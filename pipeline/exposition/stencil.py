"""Reads only the numbers of a stretch of a text page, if all else in it is as on the page before."""

import math
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from itertools import accumulate, cycle

from xxhash import xxh3_128_digest

from pipeline.data.batch import Rows
from pipeline.exposition.lines import PageError
from pipeline.golang import parse_float

# Python's float also takes padding and underscores.
_NUMERIC = b"0123456789.eE+-NaInf"
_NO_SEPARATORS = bytes(range(256)).translate(None, b" \n")


class Stencil:
    __slots__ = ("_digest", "_gaps", "_is_last", "_read_time", "_separators", "_timed")

    def __init__(
        self, stream: BytesIO, gaps: Sequence[int], read_time: Callable[[bytes], int], *, is_last: bool
    ) -> None:
        """gaps has the length of the text before each value. The rest of its line is that, and perhaps a timestamp.

        The stretch ends with the line of its last value, or if it is the last, with the page.
        """
        shared: dict[int, int] = {}
        self._gaps = tuple(map(shared.setdefault, gaps, gaps))
        self._is_last, self._read_time = is_last, read_time
        self._digest, rests = self._cut(stream)
        # Any other letter, as in "inf", is left out here, and so keeps each page that has it from fitting.
        self._separators = b"".join(rests).translate(None, _NO_SEPARATORS)
        self._timed = _Timed(rests) if b" " in self._separators else None

    def read(self, stream: BytesIO, values: list[float], times_ms: dict[int, int]) -> bool:
        """Adds to values and times_ms, or else changes neither."""
        digest, rests = self._cut(stream)
        joined = b"".join(rests)
        if digest != self._digest or len(rests) != len(self._gaps):
            return False
        if joined.translate(None, _NUMERIC) != self._separators:
            return False
        try:
            if self._timed is None:
                values += _floats(rests)
                return True
            words = joined.split()
            if len(words) != len(rests) + len(self._timed.samples):
                return False
            numbers, written = _floats(self._timed.values.pick(words)), self._timed.times.pick(words)
            times = {text: self._read_time(text) for text in set(written)}
        except (ValueError, PageError):
            return False
        times_ms.update(
            zip(map(len(values).__add__, self._timed.samples), map(times.__getitem__, written), strict=True)
        )
        values += numbers
        return True

    def _cut(self, stream: BytesIO) -> tuple[bytes, list[bytes]]:
        """The digest of the gaps, and what stands between them. A gap is copied, but never searched."""
        in_turn: list[Iterator[bytes]] = [map(stream.read, self._gaps), stream]  # A gap, then the rest of its line.
        parts = list(map(next, cycle(in_turn)))
        if self._is_last:
            parts.append(stream.read())
        return xxh3_128_digest(b"".join(parts[0::2])), parts[1::2]


class _Timed:
    """Which samples have a timestamp, and where the values and the timestamps stand among all the words."""

    __slots__ = ("samples", "times", "values")

    def __init__(self, rests: list[bytes]) -> None:
        self.samples = [sample for sample, rest in enumerate(rests) if b" " in rest]
        starts = list(accumulate((1 + (b" " in rest) for rest in rests[:-1]), initial=0))
        self.values, self.times = Rows(starts), Rows([starts[sample] + 1 for sample in self.samples])


def _floats(texts: Sequence[bytes]) -> list[float]:
    """Raises ValueError, also for "+NaN" and 1e999, which Python's float takes."""
    values = list(map(float, texts))
    if not math.isfinite(sum(values)):
        odd = {text for text, value in zip(texts, values, strict=True) if not math.isfinite(value)}
        if any(parse_float(text.decode().rstrip()) is None for text in odd):
            raise ValueError("Go takes no such number")
    return values
