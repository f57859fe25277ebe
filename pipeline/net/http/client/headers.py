"""Parses response headers as leniently as Go's client does. httptools rejects some that real servers send."""

import re
from functools import lru_cache
from typing import NamedTuple

_FOLD = re.compile(rb"\n[ \t]")
# A name may contain or end in spaces. It then counts as a different name, which we ignore.
_FIELDS = re.compile(rb"(?>(?:[-!#$%&'*+.^_`|~0-9a-zA-Z ]++:[^\n]*+\n)*)\r?\n")
_USED_FIELD = re.compile(
    rb"\n(content-(?:type|encoding|length)|transfer-encoding|connection|location|retry-after):([^\n]*)", re.IGNORECASE
)
_FRAMING = (b"content-length", b"transfer-encoding", b"connection")
_SIMPLE_HEAD = re.compile(rb"HTTP/1\.1 200 OK\r\ncontent-length: ([0-9]{1,9})\r\n(?:connection: keep-alive\r\n)?\r\n")
_MAX_CACHED_HEAD = 1024


class Head(NamedTuple):
    headers: dict[bytes, bytes]  # Those that we use, by lower-case name. Do not change them.
    framing: bytes  # A head for httptools, with only the framing headers.
    content_type: str
    simple_size: int | None  # The body's size, if this is a 200 OK with a length and no encoding, and keeps alive.


def read_head(head: bytes) -> Head:
    """`head` ends with its blank line. Raises ValueError."""
    return _cached_head(head) if len(head) <= _MAX_CACHED_HEAD else _parse_head(head)


def _parse_head(head: bytes) -> Head:
    first_field = head.index(b"\n") + 1
    status_line, fields = head[:first_field], head[first_field:]
    if _FOLD.search(fields):
        fields = _FOLD.sub(b" ", fields.replace(b"\r\n", b"\n"))
    if not _FIELDS.fullmatch(fields):
        raise ValueError("a header has no valid name")
    headers: dict[bytes, bytes] = {}
    is_http_1_0 = status_line.startswith(b"HTTP/1.0")
    for raw_name, raw_value in _USED_FIELD.findall(b"\n" + fields):
        name, value = raw_name.lower(), raw_value.strip()
        if name == b"transfer-encoding":
            if is_http_1_0:  # HTTP/1.0 has no chunked encoding.
                continue
            if name in headers or value.lower() != b"chunked":
                raise ValueError("its Transfer-Encoding is not just chunked")
        elif name == b"content-length":
            if not value.isdigit() or headers.get(name, value) != value:
                raise ValueError("its Content-Length is not one number")
        elif name == b"connection" and name in headers:
            headers[name] += b"," + value
        headers.setdefault(name, value)
    if b"transfer-encoding" in headers:
        headers.pop(b"content-length", None)
    lines = [b"%b: %b\r\n" % (name, headers[name]) for name in _FRAMING if name in headers]
    framing = b"".join([status_line, *lines, b"\r\n"])
    simple = None if b"content-encoding" in headers else _SIMPLE_HEAD.fullmatch(framing)
    content_type = headers.get(b"content-type", b"").decode(errors="replace")
    return Head(headers, framing, content_type, int(simple[1]) if simple else None)


_cached_head = lru_cache(maxsize=512)(_parse_head)  # Targets of one kind send the same few heads, date included.
