"""Recognizes a message that differs from an earlier one only in its numbers, so that it need not be parsed again.

The numbers must have a fixed width, like doubles and timestamps, so that the bytes around them never move.
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import sub
from typing import Any

from xxhash import xxh3_128_digest

from pipeline.protobuf.fields import Extent


def fixed_codes(edges: Sequence[int]) -> str:
    """Returns `struct` codes that read from the first offset to the second, skip to the third, and so on."""
    return ("%ds%dx" * (len(edges) // 2 - 1) + "%ds") % tuple(map(sub, edges[1:], edges))


class Template:
    """Holds a digest of a message's bytes, apart from its variable fields."""

    __slots__ = ("_digest", "_fixed")

    def __init__(self, message: bytes, variable: Iterable[Extent]) -> None:
        self._learn(message, fixed_codes([0, *chain.from_iterable(variable), len(message)]))

    @staticmethod
    def of_codes(message: bytes, codes: str) -> "Template":
        """codes is a `struct` format that reads the fixed parts of the whole message."""
        template = Template.__new__(Template)
        template._learn(message, codes)
        return template

    def _learn(self, message: bytes, codes: str) -> None:
        self._fixed = struct.Struct(codes)
        self._digest = xxh3_128_digest(b"".join(self._fixed.unpack(message)))

    def matches(self, message: bytes) -> bool:
        fixed = self._fixed
        return len(message) == fixed.size and xxh3_128_digest(b"".join(fixed.unpack(message))) == self._digest


class NumberTemplate(Template):
    """Also reads the variable fields, which are 8-byte numbers."""

    __slots__ = ("_numbers",)

    def __init__(self, message: bytes, numbers: Sequence[tuple[int, str]]) -> None:
        """numbers has the offset and the `struct` code of each, in order."""
        super().__init__(message, [(at, at + 8) for at, _ in numbers])
        codes, done = ["<"], 0
        for at, code in numbers:
            codes.append(f"{at - done}x{code}")
            done = at + 8
        self._numbers = struct.Struct("".join(codes))

    def read(self, message: bytes) -> tuple[Any, ...] | None:
        """Returns None if anything but the numbers has changed."""
        return self._numbers.unpack_from(message) if self.matches(message) else None
