"""Compresses and decompresses each Content-Encoding that the Collector supports."""

import re
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import cramjam
from isal import igzip, isal_zlib

from pipeline.errors import PipelineError

Compression: TypeAlias = Literal["gzip", "zlib", "deflate", "snappy", "x-snappy-framed", "zstd", "lz4", "none", ""]

_cramjam: Any = cramjam  # Its stubs lack the submodules.
_FRAMED_SNAPPY_MAGIC = b"\xff\x06\x00\x00sNaPpY"
# cramjam raises the same exception type for a full output buffer and for corrupt data.
_BUFFER_FULL = re.compile("failed to write whole buffer|is smaller than required")
_MIN_BUFFER_SIZE = 1 << 18
_CODECS: dict[str, tuple[Callable[[bytes], Any], Callable[[bytes, bytearray], int]]] = {  # Compress, decompress.
    "gzip": (lambda data: igzip.compress(data, 1), _cramjam.gzip.decompress_into),
    "zlib": (lambda data: isal_zlib.compress(data, 1), _cramjam.zlib.decompress_into),
    "deflate": (lambda data: isal_zlib.compress(data, 1), _cramjam.zlib.decompress_into),
    "snappy": (_cramjam.snappy.compress_raw, _cramjam.snappy.decompress_raw_into),
    "x-snappy-framed": (_cramjam.snappy.compress, _cramjam.snappy.decompress_into),
    "zstd": (_cramjam.zstd.compress, _cramjam.zstd.decompress_into),
    "lz4": (_cramjam.lz4.compress, _cramjam.lz4.decompress_into),
}


class CompressionError(PipelineError):
    pass


class InflatedSizeError(CompressionError):
    pass


def is_compressed(kind: str) -> bool:
    return kind in _CODECS


def compress(kind: str, data: bytes) -> bytes:
    return bytes(_CODECS[kind][0](data)) if is_compressed(kind) else data


def decompress(kind: str, data: bytes, limit: int) -> bytes:
    """Allocates at most `limit` bytes of output, whatever size the data declares."""
    if kind in {"", "identity"}:
        return data
    if kind not in _CODECS:
        raise CompressionError(f"unsupported Content-Encoding: {kind}")
    _, inflate = _CODECS["x-snappy-framed" if kind == "snappy" and data.startswith(_FRAMED_SNAPPY_MAGIC) else kind]
    size = max(_MIN_BUFFER_SIZE, 16 * len(data))
    while True:
        buffer = bytearray(min(size, limit))
        try:
            return bytes(memoryview(buffer)[: inflate(data, buffer)])
        except _cramjam.DecompressionError as error:
            if size >= limit:
                if _BUFFER_FULL.search(str(error)):
                    raise InflatedSizeError(f"the body is too large: it inflates to over {limit} bytes") from None
                raise CompressionError(f"the body is not valid {kind}: {error}") from None
        size *= 16
