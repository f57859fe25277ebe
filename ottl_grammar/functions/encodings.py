"""Converters for base64, character sets, hashes and ids."""

import base64
import codecs
import hashlib
import os
import re
import struct
import time
import uuid
from collections.abc import Callable
from typing import Annotated, Any

import mmh3
import xxhash

from ottl_grammar.functions.declare import ParameterKind, function
from ottl_grammar.runtime.values import EvaluationError, Id, expect
from pipeline.gocompat import from_bytes, to_bytes, wrap_signed
from pipeline.processing.step import Part

_BASE64 = {"base64": b"+/", "base64-raw": b"+/", "base64-url": b"-_", "base64-raw-url": b"-_"}
# Python also has codecs that are not character sets.
_CHARACTER_SETS = ("utf-8", "utf-16", "ascii", "iso8859", "cp", "koi8", "shift_jis", "euc_", "gb", "big5", "mac-roman")


@function("Base64Encode", {'Base64Encode("gpu0")': "Z3B1MA==", 'Base64Encode("gpu0", "base64-raw")': "Z3B1MA"})
def base64_encode(target: str, variant: str = "base64") -> str:
    """In `base64`, `base64-raw` (no padding), `base64-url` or `base64-raw-url`."""
    if variant not in _BASE64:
        raise EvaluationError(f"variant must be one of {', '.join(_BASE64)}")
    text = base64.b64encode(to_bytes(target), _BASE64[variant]).decode()
    return text.rstrip("=") if "raw" in variant else text


def _as_encoding(value: Any) -> str:
    if expect(str, value) in _BASE64:
        return str(value)
    try:
        name = codecs.lookup(value).name if value.isascii() else ""  # Python would skip other letters.
    except (LookupError, ValueError):
        name = ""
    if not name.startswith(_CHARACTER_SETS):
        raise EvaluationError(f'the encoding "{value}" is not supported')
    return {"utf-16": "utf-16-le", "ascii": "utf-8"}.get(name, name)


def _as_data(value: Any) -> bytes:
    return value if isinstance(value, bytes) else to_bytes(expect(str, value))


@function("Decode", {'Decode("Z3B1MA==", "base64")': "gpu0", 'Decode(0xe9, "ISO-8859-1")': "é"})
def decode(target: Any, encoding: Annotated[str, ParameterKind(_as_encoding)]) -> str:
    """A string from a variant of base64, or from bytes in a character set."""
    data = _as_data(target)
    if encoding not in _BASE64:
        return data.decode(encoding, errors="replace")
    data = data.translate(None, b"\r\n")
    digits = data.rstrip(b"=")
    padded = digits + b"=" * (-len(digits) % 4)
    is_in_alphabet = re.fullmatch(b"[A-Za-z0-9%s]*" % re.escape(_BASE64[encoding]), digits)
    if not is_in_alphabet or len(digits) % 4 == 1 or data != (digits if "raw" in encoding else padded):
        raise EvaluationError(f"the string is not valid {encoding}")
    return from_bytes(base64.b64decode(padded, _BASE64[encoding]))


@function("FNV", {'FNV("abc")': -1792535898324117685})
def fnv(target: str) -> int:
    """The 64-bit FNV-1a hash, as an int."""
    state = 0xCBF29CE484222325
    for byte in to_bytes(target):
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return wrap_signed(state)


def _declare_hash(name: str, title: str, digest: Callable[[bytes], bytes], start_for_abc: str) -> None:
    def hashed(target: str) -> str:
        return digest(to_bytes(target)).hex()

    hashed.__doc__ = f"The {title} hash, in hex."
    function(name, {f'Substring({name}("abc"), 0, 8)': start_for_abc})(hashed)


_declare_hash("MD5", "MD5", lambda data: hashlib.md5(data, usedforsecurity=False).digest(), "90015098")
_declare_hash("SHA1", "SHA-1", lambda data: hashlib.sha1(data, usedforsecurity=False).digest(), "a9993e36")
_declare_hash("SHA256", "SHA-256", lambda data: hashlib.sha256(data).digest(), "ba7816bf")
_declare_hash("SHA512", "SHA-512", lambda data: hashlib.sha512(data).digest(), "ddaf35a1")
_declare_hash("Murmur3Hash", "32-bit Murmur3", mmh3.mmh3_32_digest, "fa93ddb3")
_declare_hash("Murmur3Hash128", "128-bit Murmur3", mmh3.mmh3_x64_128_digest, "6778ad3f")
_declare_hash("XXH3", "64-bit XXH3", xxhash.xxh3_64_digest, "78af5f94")
_declare_hash("XXH128", "128-bit XXH3", xxhash.xxh3_128_digest, "06b05ab6")


def _declare_id(name: str, size: int) -> None:
    def coerce(value: Any) -> Id:
        is_number = type(value) in (int, float)  # A number is read as its eight bytes.
        data = struct.pack(">q" if isinstance(value, int) else ">d", value) if is_number else _as_data(value)
        if len(data) == 2 * size and re.fullmatch(b"[0-9a-fA-F]*", data):
            data = bytes.fromhex(data.decode())
        if len(data) != size:
            raise EvaluationError(f"{name} needs {size} bytes, or {2 * size} hex digits")
        return Id(name, data)

    def as_id(target: Annotated[Id, ParameterKind(coerce)]) -> Id:
        return target

    as_id.__doc__ = f"An id from {size} bytes or their hex. It can be compared, but no attribute can hold it."
    function(name, {f'IsEmpty({name}("{"01" * size}"))': False})(as_id)


_declare_id("SpanID", 8)
_declare_id("TraceID", 16)
_declare_id("ProfileID", 16)


@function("UUID", {"Len(UUID())": 36}, reads=Part.EXTERNAL)
def random_uuid() -> str:
    """A new random UUID."""
    return str(uuid.uuid4())


@function("UUIDv7", {"Substring(UUIDv7(), 14, 1)": "7"}, reads=Part.EXTERNAL)
def timed_uuid() -> str:
    """A new UUID that starts with the time."""
    data = bytearray((time.time_ns() // 10**6).to_bytes(6) + os.urandom(10))
    data[6], data[8] = 0x70 | data[6] & 0x0F, 0x80 | data[8] & 0x3F  # The version and the variant.
    return str(uuid.UUID(bytes=bytes(data)))
