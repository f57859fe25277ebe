"""The syntax of one line of the text formats. It follows Prometheus's parsers, which are laxer than the specifications.

The `plain_*` functions are fast paths for the usual spelling. They return None for a line that needs the full grammar.
"""

import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from pipeline.data.interning import interned
from pipeline.errors import PipelineError
from pipeline.gocompat import parse_float, to_int64
from pipeline.gocompat.floats import float_text

LabelPairs: TypeAlias = list[tuple[str, str]]

MAX_LINE_BYTES = 1 << 20  # Matching a line can take 50 times its size in memory.

# Atomic groups keep matching linear. Do not make them possessive groups: Debian 12's Python mismatches those.
_METRIC_NAME = rb"[a-zA-Z_:][a-zA-Z0-9_:]*+"
_LABEL_NAME = rb"[a-zA-Z_][a-zA-Z0-9_]*+"
_TEXT_STRING = rb'"[^"\\]*+(?>(?:\\[^\n][^"\\]*+)*)"'
_STRICT_STRING = rb'"[^"\\\n]*+(?>(?:\\[^\n][^"\\\n]*+)*)"'
_TEXT_ITEM = rb"(?>(?:%s|%s)[ \t]*+=[ \t]*+|)" % (_LABEL_NAME, _TEXT_STRING) + _TEXT_STRING
_STRICT_ITEM = rb"(?>(?:%s|%s)=|)" % (_LABEL_NAME, _STRICT_STRING) + _STRICT_STRING
_TEXT_BRACES = rb"\{[ \t]*+(?>(?:%s[ \t]*+,?+[ \t]*+)*)\}" % _TEXT_ITEM
_STRICT_BRACES = rb"\{(?>(?:%s(?:,|(?=\})))*)\}" % _STRICT_ITEM
# Only for text that one of the two above has matched. The groups are the key, if any, and the quoted value.
_ITEM = re.compile((rb"(?:(%s|%s)[ \t]*+=[ \t]*+)?(%s)" % (_LABEL_NAME, _TEXT_STRING, _TEXT_STRING)).decode())
_EXEMPLAR_BRACES = re.compile(_STRICT_BRACES)
_PLAIN_METADATA = re.compile(rb"# [A-Z]{4} %s " % _METRIC_NAME)
_PLAIN_NAME = re.compile(_METRIC_NAME)
# A series, a value and perhaps a timestamp, with single spaces. It only finds where the series ends.
PLAIN_SAMPLE = re.compile(rb"(%s(?:\{.*\})? )[-+.\w]++(?: [-+.\w]++)?\n?" % _METRIC_NAME)
_PLAIN_LABELS = re.compile((rb'(?>(?:%s=""(?:,|(?=\})))*)\} ' % _LABEL_NAME).decode())
_ESCAPES = {"\\\\": "\\", "\\n": "\n", '\\"': '"'}
_ANY_ESCAPE = re.compile(r'\\[\\n"]')


class PageError(PipelineError):
    """Something on a page that fails the whole scrape."""


class MetadataLine(NamedTuple):
    word: str  # TYPE, HELP or UNIT.
    family: str
    text: str


class RawExemplar(NamedTuple):
    labels: LabelPairs
    value: float
    time_ms: int | None


@dataclass(frozen=True, eq=False, repr=False)
class TextFormat:
    # Has the groups series, name, braces, value and time. OpenMetrics adds those of an exemplar.
    sample: re.Pattern[bytes]
    metadata: re.Pattern[bytes]
    skipped: re.Pattern[bytes]
    types: frozenset[str]
    help_escape: re.Pattern[str]
    read_time: Callable[[bytes], int]
    ends_with_eof: bool


def read_number(text: bytes) -> float:
    number = parse_float(text.decode("ascii", "replace"))
    if number is None:
        raise PageError("the value is not a number")
    return number


def _read_milliseconds(text: bytes) -> int:
    text = text.lstrip(b"0") or b"0"
    if not text.isdigit() or len(text) > 19 or int(text) >= 2**63:
        raise PageError("the timestamp is out of range")
    return int(text)


def _read_seconds(text: bytes) -> int:
    seconds = parse_float(text.decode("ascii", "replace"))
    if seconds is None or not math.isfinite(seconds):
        raise PageError("the timestamp is not a number")
    return to_int64(seconds * 1000)


TEXT = TextFormat(
    sample=re.compile(
        rb"(?P<series>(?:(?P<name>[ \t]*+%s)|[ \t]*+(?=\{))" % _METRIC_NAME
        + rb"(?>[ \t]*+(?P<braces>%s)|)" % _TEXT_BRACES
        + rb")[ \t]*+(?P<value>[^ \t\n{]++)(?:[ \t]++(?P<time>[0-9]++))?[ \t]*+(?=\n|\Z)"
    ),
    metadata=re.compile(rb"[ \t]*+#[ \t]++(HELP|TYPE)[ \t]++(%s|%s)(?:.(.*))?" % (_METRIC_NAME, _TEXT_STRING)),
    skipped=re.compile(rb"[ \t]*+(?:#(?![ \t]++(?:HELP|TYPE)[ \t]).*)?"),
    types=frozenset({"counter", "gauge", "histogram", "summary", "untyped"}),
    help_escape=re.compile(r"\\[\\n]"),
    read_time=_read_milliseconds,
    ends_with_eof=False,
)
OPENMETRICS = TextFormat(
    sample=re.compile(
        rb"(?P<series>(?:(?P<name>%s)|(?=\{))(?P<braces>%s)?)" % (_METRIC_NAME, _STRICT_BRACES)
        + rb" (?P<value>[^ \n]++)"
        + rb"(?> (?P<time>(?!# )[^ \n]++)|)"
        + rb"(?: # (?P<exemplar_labels>%s)" % _STRICT_BRACES
        + rb" (?P<exemplar_value>[^ \n]++)(?: (?P<exemplar_time>[^ \n]++))?"
        + rb"|(?P<junk> (?!# \{)[^\n]*+))?(?=\n)"
    ),
    metadata=re.compile(rb"# (HELP|TYPE|UNIT) (%s|%s) (.*)" % (_METRIC_NAME, _TEXT_STRING)),
    skipped=re.compile(rb"(?!)"),
    types=frozenset({"counter", "gauge", "histogram", "gaugehistogram", "summary", "info", "stateset", "unknown"}),
    help_escape=_ANY_ESCAPE,
    read_time=_read_seconds,
    ends_with_eof=True,
)


@interned
def read_metadata(page_format: TextFormat, line: bytes) -> MetadataLine | None:
    """Parses a line that is not a sample. Returns None for a blank line or a comment."""
    if not (match := page_format.metadata.fullmatch(line)):
        if not page_format.skipped.fullmatch(line):
            raise PageError('expected HELP, TYPE, or a sample such as name{label="value"} 1')
        return None
    word, family, text = (decode(group or b"") for group in match.groups())
    family = family.strip('"')
    if word == "TYPE" and text not in page_format.types:
        raise PageError(f"the type is not one of {', '.join(sorted(page_format.types))}")
    if word == "UNIT" and text and not family.endswith(f"_{text}"):
        raise PageError("the name does not end in the unit")
    if word == "HELP":
        text = _unescape(text, page_format.help_escape)
    return MetadataLine(word, family, "unknown" if (word, text) == ("TYPE", "untyped") else text)


@interned
def plain_metadata(page_format: TextFormat, line: bytes) -> MetadataLine | None:
    """line includes its newline. Returns None unless it is valid metadata with an unquoted name."""
    try:
        return read_metadata(page_format, line[:-1]) if _PLAIN_METADATA.match(line) else None
    except PageError:
        return None


@interned
def plain_name(text: bytes) -> str | None:
    return text.decode() if _PLAIN_NAME.fullmatch(text) else None


def plain_labels(text: bytes, bound_label: str | None) -> LabelPairs | None:
    """Like `read_labels`, for the text between the opening brace and the value."""
    try:
        parts = text.decode().split('"')
    except UnicodeDecodeError:
        return None
    if b"\\" in text or not len(parts) % 2 or (names := label_names('""'.join(parts[0::2]))) is None:
        return None
    values = parts[1::2]
    if bound_label in names:
        values = [_normalized_bound(one) if key == bound_label else one for key, one in zip(names, values, strict=True)]
    return list(zip(names, values, strict=True))


@interned
def label_names(without_values: str) -> tuple[str, ...] | None:
    """Takes a text such as `a="",b=""} `. Returns None unless it is plain."""
    is_plain = _PLAIN_LABELS.fullmatch(without_values)
    return tuple(map(sys.intern, re.findall(r"\w+", without_values))) if is_plain else None


def read_labels(braces: bytes, bound_label: str | None) -> tuple[list[str], LabelPairs]:
    """Returns any quoted metric names in the braces, and the labels. Normalizes bound_label (`le` or `quantile`)."""
    names, pairs = [], []
    for key, quoted in _ITEM.findall(decode(braces)):
        value = quoted[1:-1]
        if not key:
            names.append(_unescape(value))
        else:
            name = _unescape(key[1:-1]) if key[0] == '"' else key
            pairs.append((name, _normalized_bound(value) if name == bound_label else _unescape(value)))
    return names, pairs


def read_series(match: re.Match[bytes], bound_label: str | None) -> tuple[str, LabelPairs]:
    """Returns the name and the labels of a sample."""
    quoted, labels = read_labels(match["braces"] or b"", bound_label)
    names = [match["name"].decode(), *quoted] if match["name"] else quoted
    if len(names) != 1:
        raise PageError("a sample needs exactly one metric name")
    return names[0], labels


def series_alone(page_format: TextFormat, text: bytes, bound_label: str | None) -> tuple[str, LabelPairs] | None:
    """Like `read_series`. Returns None unless text is a valid series and one space."""
    match = page_format.sample.match(text + b"0\n")
    try:
        return read_series(match, bound_label) if match and match.end("series") == len(text) - 1 else None
    except PageError:
        return None


def read_exemplar(match: re.Match[bytes]) -> RawExemplar:
    labels, time = read_exemplar_labels(match["exemplar_labels"]), match["exemplar_time"]
    return RawExemplar(labels, read_number(match["exemplar_value"]), _read_seconds(time) if time else None)


def read_exemplar_labels(braces: bytes) -> LabelPairs:
    """Prometheus leaves the escapes in these as they are."""
    if not _EXEMPLAR_BRACES.fullmatch(braces):
        raise PageError("expected the labels of an exemplar")
    return sorted([(key.strip('"'), value[1:-1]) for key, value in _ITEM.findall(decode(braces)) if key])


def too_many_lines(limit: int) -> str:
    return f"the page has more than {limit} lines; give the collector more memory, or the job a higher sample_limit"


def diagnose(line: bytes) -> str | None:
    """Returns the likely cause of a syntax error, if printing the line would not reveal it."""
    if line.startswith(b"\xef\xbb\xbf"):
        return "the page starts with a byte order mark, which Prometheus does not take"
    if line.endswith(b"\r"):
        return "the line ends in CRLF, but Prometheus takes only LF"
    if line.startswith((b"<", b'{"')) and not re.search(rb"\} *\S", line):
        return "this looks like HTML or JSON; is metrics_path right?"
    return None


@interned
def _normalized_bound(bound: str) -> str:
    number = parse_float(bound)
    return _unescape(bound) if number is None else bound_text(number)


def bound_text(number: float) -> str:
    text = float_text(number + 0.0)
    return f"{text}.0" if text.lstrip("-").isdigit() else text


def series_text(name: str, labels: LabelPairs) -> bytes:
    """Returns text that identifies a series which did not come from a text line."""
    braces = "{" + ",".join(f"{key!r}={value!r}" for key, value in sorted(labels)) + "}" if labels else ""
    return f"{name}{braces} ".encode()


def _unescape(text: str, escape: re.Pattern[str] = _ANY_ESCAPE) -> str:
    return escape.sub(lambda found: _ESCAPES[found[0]], text) if "\\" in text else text


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise PageError("the text is not valid UTF-8") from None
