"""The kinds of Content-Encoding that the Collector speaks."""

import re
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import cramjam
from isal import igzip, isal_zlib

from pipeline.errors import PipelineError

Compression: TypeAlias = Literal["gzip", "zlib", "deflate", "snappy", "x-snappy-framed", "zstd", "lz4", "none", ""]

_codecs: Any = cramjam  # Its stubs lack the submodules.
_SNAPPY_FRAMES = b"\xff\x06\x00\x00sNaPpY"
# cramjam has one class of error for too little room and for bad data.
_NO_ROOM = re.compile("failed to write whole buffer|is smaller than required")
_FIRST_GUESS = 1 << 18
_COMPRESSORS: dict[str, Callable[[bytes], Any]] = {
    "gzip": lambda data: igzip.compress(data, 1),
    "zlib": lambda data: isal_zlib.compress(data, 1),
    "deflate": lambda data: isal_zlib.compress(data, 1),
    "snappy": _codecs.snappy.compress_raw,
    "x-snappy-framed": _codecs.snappy.compress,
    "zstd": _codecs.zstd.compress,
    "lz4": _codecs.lz4.compress,
}
_DECOMPRESSORS: dict[str, Callable[[bytes, bytearray], int]] = {
    "gzip": _codecs.gzip.decompress_into,
    "zlib": _codecs.zlib.decompress_into,
    "deflate": _codecs.zlib.decompress_into,
    "snappy": _codecs.snappy.decompress_raw_into,
    "x-snappy-framed": _codecs.snappy.decompress_into,
    "zstd": _codecs.zstd.decompress_into,
    "lz4": _codecs.lz4.decompress_into,
}


class CompressionError(PipelineError):
    pass


class InflatedSizeError(CompressionError):
    pass


def is_compressed(kind: str) -> bool:
    return kind in _COMPRESSORS


def compress(kind: str, data: bytes) -> bytes:
    return bytes(_COMPRESSORS[kind](data)) if is_compressed(kind) else data


def decompress(kind: str, data: bytes, limit: int) -> bytes:
    """Takes no more memory than limit, whatever data claims."""
    if kind in {"", "identity"}:
        return data
    if kind not in _DECOMPRESSORS:
        raise CompressionError(f"unsupported Content-Encoding: {kind}")
    inflate = _DECOMPRESSORS["x-snappy-framed" if kind == "snappy" and data.startswith(_SNAPPY_FRAMES) else kind]
    size = max(_FIRST_GUESS, 16 * len(data))
    while True:
        room = bytearray(min(size, limit))
        try:
            return bytes(memoryview(room)[: inflate(data, room)])
        except _codecs.DecompressionError as error:
            if size >= limit:
                if _NO_ROOM.search(str(error)):
                    raise InflatedSizeError(f"the body is too large: it inflates to over {limit} bytes") from None
                raise CompressionError(f"the body is not valid {kind}: {error}") from None
        size *= 16
