"""Encodes attribute sets that never repeat, although their keys do."""

import struct
from collections.abc import Mapping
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
        self._heads: dict[str, dict[Any, bytes]] = {}  # By key, and then by a string's size, or as `encode` shows.
        self._size = 0

    def encode(self, values: Mapping[str, Any]) -> bytes:
        parts: list[bytes] = []
        heads = self._heads
        for key, value in values.items():
            kind: Any = type(value)
            if kind is str:
                content = value.encode("utf-8", "replace")
                kind = len(content)
            elif kind is int:
                content = wire.varint(value)
                kind = -len(content)
            elif kind is float:
                content = _pack_double(value)
            elif kind is bool:
                content = wire.varint(value)
            else:
                parts.append(encode_pairs(self._field, {key: value}))
                continue
            try:
                parts.append(heads[key][kind])
            except KeyError:
                parts.append(self._new_head(key, value, kind, len(content)))
            parts.append(content)
        return b"".join(parts)

    def _new_head(self, key: str, value: Value, kind: Any, content_size: int) -> bytes:
        pair = encode_pairs(self._field, {key: value})
        head = pair[: len(pair) - content_size]
        self._size += 2 * len(head) + _BYTES_PER_ENTRY
        self._heads.setdefault(key, {})[kind] = head
        if self._size > _MAX_CACHED_BYTES:
            self._heads, self._size = {}, 0
        return head
