"""The responses of simulated targets, and a reader for responses that were saved to a file."""

import codecs
import re
from typing import NamedTuple

from pipeline.errors import SettingError

TEXT = "text/plain; version=0.0.4"
OPENMETRICS = "application/openmetrics-text; version=1.0.0"
PROTOBUF = "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited"
JSON = "application/json"

# A MetricFamily's length, then its first field, the name.
_PROTOBUF_START = re.compile(rb"[\x80-\xff]{0,4}[\x01-\x7f]\n([\x01-\x7f])([\w:.]+)[\x12\x18\x22]")
_JSON_START = re.compile(rb'\s*\{\s*("[^"]*"\s*:|\}\s*$)')


class ScrapeResponse(NamedTuple):
    body: bytes
    content_type: str = TEXT


class SavedPage(NamedTuple):
    page: ScrapeResponse  # The content type is inferred from the body. JSON means OTLP.
    undone: list[str]  # The changes by an editor or a shell that were undone, such as "UTF-16".


def read_saved(data: bytes) -> SavedPage:
    """Raises SettingError."""
    if (start := _PROTOBUF_START.match(data)) and start[1][0] == len(start[2]):
        return SavedPage(ScrapeResponse(data, PROTOBUF), [])
    undone = []
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            data = data.decode("utf-16").encode()
        except UnicodeError:
            raise SettingError("it has a UTF-16 byte order mark but is not UTF-16; save it as UTF-8") from None
        undone.append("UTF-16")
    elif data.startswith(codecs.BOM_UTF8):
        data = data.removeprefix(codecs.BOM_UTF8)
        undone.append("a byte order mark")
    elif b"\0" in data[:2]:
        raise SettingError("this is not UTF-8 text; save the file as UTF-8")
    if b"\r\n" in data:
        data = re.sub(rb"\r+\n", b"\n", data)
        undone.append("CRLF line ends")
    elif b"\r" in data and b"\n" not in data:
        data = data.replace(b"\r", b"\n")
        undone.append("CR line ends")
    if _JSON_START.match(data):
        return SavedPage(ScrapeResponse(data, JSON), undone)
    if data.rstrip().rpartition(b"\n")[2] == b"# EOF":
        return SavedPage(ScrapeResponse(data.rstrip() + b"\n", OPENMETRICS), undone)
    if data and not data.endswith(b"\n"):
        data += b"\n"
    return SavedPage(ScrapeResponse(data), undone)
