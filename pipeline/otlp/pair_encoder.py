"""Encodes attribute sets that never repeat, although their keys do."""

import struct
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from pipeline.data.attributes import Value
from pipeline.otlp.encode_values import encode_pairs
from pipeline.protobuf import wire

_MAX_CACHED_BYTES = 1 << 20
_BYTES_PER_ENTRY = 250
_pack_double = struct.Struct("<d").pack


class PairEncoder:
    """Gives the same bytes as `encode_pairs`.

    A pair ends with its value's content. What comes before that depends only on the key, and on the content's type and
    size, so it is cached. The event loop and a worker thread may call it at once.
    """

    def __init__(self, field: int) -> None:
        self._field = field
        # By key, and then by a string's size, an int's size negated, or the type of a float or a bool.
        self._heads: dict[str, dict[object, str]] = {}
        self._size = 0

    def encode_each(self, maps: Iterable[Mapping[str, Any]]) -> list[bytes]:
        """Works on text with a character for each byte, so that ASCII values need no encoding of their own."""
        encoded, heads = [], self._heads
        form: object
        for values in maps:
            parts = []
            for key, value in values.items():
                if type(value) is str:
                    content = value if value.isascii() else value.encode("utf-8", "replace").decode("latin-1")
                    form = len(content)
                elif type(value) is int:
                    content = _varint(value)
                    form = -len(content)
                elif type(value) is float:
                    content, form = _pack_double(value).decode("latin-1"), float
                elif type(value) is bool:
                    content, form = _varint(value), bool
                else:
                    parts.append(self._pair(key, value))
                    continue
                try:
                    parts.append(heads[key][form])
                except KeyError:
                    parts.append(self._new_head(key, form, self._pair(key, value).removesuffix(content)))
                parts.append(content)
            encoded.append("".join(parts).encode("latin-1"))
        return encoded

    def _pair(self, key: str, value: Value) -> str:
        return encode_pairs(self._field, {key: value}).decode("latin-1")

    def _new_head(self, key: str, form: object, head: str) -> str:
        self._heads.setdefault(key, {})[form] = head
        self._size += 2 * len(head) + _BYTES_PER_ENTRY
        if self._size > _MAX_CACHED_BYTES:
            self._heads.clear()
            self._size = 0
        return head


@lru_cache(maxsize=1024)
def _varint(number: int) -> str:
    return wire.varint(number).decode("latin-1")
