"""Compresses and decompresses each Content-Encoding that the Collector supports."""

import re
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import cramjam
from isal import igzip, isal_zlib

from pipeline.errors import PipelineError

Compression: TypeAlias = Literal["gzip", "zlib", "deflate", "snappy", "x-snappy-framed", "zstd", "lz4", "none", ""]

_codecs: Any = cramjam  # Its stubs lack the submodules.
_FRAMED_SNAPPY_MAGIC = b"\xff\x06\x00\x00sNaPpY"
# cramjam raises the same exception type for a full output buffer and for corrupt data.
_BUFFER_FULL = re.compile("failed to write whole buffer|is smaller than required")
_MIN_BUFFER_SIZE = 1 << 18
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
    """Allocates at most `limit` bytes of output, whatever size the data declares."""
    if kind in {"", "identity"}:
        return data
    if kind not in _DECOMPRESSORS:
        raise CompressionError(f"unsupported Content-Encoding: {kind}")
    inflate = _DECOMPRESSORS["x-snappy-framed" if kind == "snappy" and data.startswith(_FRAMED_SNAPPY_MAGIC) else kind]
    size = max(_MIN_BUFFER_SIZE, 16 * len(data))
    while True:
        buffer = bytearray(min(size, limit))
        try:
            return bytes(memoryview(buffer)[: inflate(data, buffer)])
        except _codecs.DecompressionError as error:
            if size >= limit:
                if _BUFFER_FULL.search(str(error)):
                    raise InflatedSizeError(f"the body is too large: it inflates to over {limit} bytes") from None
                raise CompressionError(f"the body is not valid {kind}: {error}") from None
        size *= 16
