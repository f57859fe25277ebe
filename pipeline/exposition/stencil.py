"""Reads only the numbers of a stretch of a text page, if all else in it is as on the page before."""

import math
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import cycle

from xxhash import xxh3_128_digest

from pipeline.golang import parse_float

_NUMERIC = b"0123456789.eE+-NaInf\n"


class Stencil:
    __slots__ = ("_digest", "_gaps", "_is_last")

    def __init__(self, stream: BytesIO, gaps: Sequence[int], *, is_last: bool) -> None:
        """Each number runs to the end of its line. gaps has the length of the text before each.

        The stretch ends with the line of its last number, or if it is the last, with the page.
        """
        shared: dict[int, int] = {}
        self._gaps = tuple(map(shared.setdefault, gaps, gaps))
        self._is_last = is_last
        self._digest = self._cut(stream)[0]

    def numbers(self, stream: BytesIO) -> list[float] | None:
        digest, texts = self._cut(stream)
        if digest != self._digest or len(texts) != len(self._gaps) or not (self._is_last or texts[-1].endswith(b"\n")):
            return None
        # Python's float also takes padding, underscores, "+NaN" and 1e999.
        if b"".join(texts).translate(None, _NUMERIC):
            return None
        try:
            values = list(map(float, texts))
        except ValueError:
            return None
        if not math.isfinite(sum(values)):
            odd = {text for text, value in zip(texts, values, strict=True) if not math.isfinite(value)}
            return None if any(parse_float(text.decode().rstrip()) is None for text in odd) else values
        return values

    def _cut(self, stream: BytesIO) -> tuple[bytes, list[bytes]]:
        """The digest of the text around the numbers, and the numbers. A gap is copied, but never searched."""
        in_turn: list[Iterator[bytes]] = [map(stream.read, self._gaps), stream]  # A gap, then the rest of its line.
        parts = list(map(next, cycle(in_turn)))
        if self._is_last:
            parts.append(stream.read())
        return xxh3_128_digest(b"".join(parts[0::2])), parts[1::2]
