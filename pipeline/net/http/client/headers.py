"""Parses response headers as leniently as Go's client does. httptools rejects some that real servers send."""

import re

_FOLD = re.compile(rb"\n[ \t]")
# A name may contain or end in spaces. It then counts as a different name, which we ignore.
_FIELDS = re.compile(rb"(?>(?:[-!#$%&'*+.^_`|~0-9a-zA-Z ]++:[^\n]*+\n)*)\r?\n")
_USED_FIELD = re.compile(
    rb"\n(content-(?:type|encoding|length)|transfer-encoding|connection|location|retry-after):([^\n]*)", re.IGNORECASE
)
_FRAMING = (b"content-length", b"transfer-encoding", b"connection")


def read_head(head: bytes) -> tuple[dict[bytes, bytes], bytes]:
    """Return the headers that we use, by lower-case name, and a head for httptools with only the framing headers.

    `head` ends with its blank line. Raises ValueError.
    """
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
    framing = [b"%b: %b\r\n" % (name, headers[name]) for name in _FRAMING if name in headers]
    return headers, b"".join([status_line, *framing, b"\r\n"])
