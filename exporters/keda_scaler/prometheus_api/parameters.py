"""Reads a request's parameters. Times and durations become milliseconds."""

import math
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from urllib.parse import parse_qs

from exporters.keda_scaler.prometheus_api.errors import ApiError, ErrorType, invalid_parameter, invalid_query
from pipeline.errors import SettingError
from pipeline.gocompat import parse_float_literal, parse_int
from pipeline.prometheus.durations import read_interval
from pipeline.promql.ast import Node, VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.errors import ParseError
from pipeline.promql.parser import parse

MAX_TIME = 2**62
_MAX_DURATION = 2**63 / 1e9  # In seconds. Go's durations end here.
_MAX_PARAMETERS = 1_000
_PARSE_EFFORT = 1_000  # In samples.
_MAX_QUOTED = 100
_MAX_CACHED_LENGTH = 2_000
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:\d\d)", re.ASCII)
_EPOCH = datetime.fromtimestamp(0, UTC)
# Go's client sends these for "no bound".
_ENDS_OF_TIME = {"-292273086-05-16T16:47:06Z": -MAX_TIME, "292277025-08-18T07:12:54.999999999Z": MAX_TIME}
_ESCAPED_NAME = re.compile(r"U__(?:[^_]|__|_[0-9a-fA-F]{1,6}_)*+")
_ESCAPE = re.compile(r"_([0-9a-fA-F]*)_")

_parse_cached = lru_cache(maxsize=128)(parse)  # Dashboards repeat their queries.


class Parameters:
    """Each method raises ApiError. Without a default, a parameter is required."""

    def __init__(self, form: bytes) -> None:
        try:
            self._values = parse_qs(
                form.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_PARAMETERS
            )
        except UnicodeDecodeError:
            raise ApiError(ErrorType.BAD_DATA, "the parameters are not valid UTF-8") from None
        except ValueError:
            raise ApiError(ErrorType.BAD_DATA, f"there are more than {_MAX_PARAMETERS:,} parameters") from None

    def text(self, name: str) -> str:
        return self._values.get(name, [""])[0]

    def time(self, name: str, default: int | None = None) -> int:
        text = self.text(name)
        if not text and default is not None:
            return default
        if (time := _read_time(text)) is None:
            raise invalid_parameter(name, f"cannot parse {_quoted(text)} to a valid timestamp")
        return time

    def seconds(self, name: str, default: float | None = None) -> float:
        text = self.text(name)
        if not text and default is not None:
            return default
        if (seconds := _read_seconds(text)) is None or not abs(seconds) < _MAX_DURATION:
            raise invalid_parameter(name, f"cannot parse {_quoted(text)} to a valid duration")
        return seconds

    def integer(self, name: str, default: int) -> int:
        text = self.text(name)
        if (number := parse_int(text) if text else default) is None:
            raise invalid_parameter(name, f"cannot parse {_quoted(text)} to a whole number")
        return number

    def limit(self) -> int | None:
        if (limit := self.integer("limit", 0)) < 0:
            raise invalid_parameter("limit", "limit must be non-negative")
        return limit or None

    def query(self, step: int = 0, query_range: int = 0) -> Node:
        return _parsed("query", self.text("query"), step, query_range)

    def selectors(self, budget: Budget) -> list[VectorSelector]:
        return [_selector(text) for text in budget.paced(self._values.get("match[]", ()), _PARSE_EFFORT)]


def label_name(written: str) -> str:
    """Undo the `U__` escaping. As in Prometheus, a name that is not well escaped stands for itself."""
    if not _ESCAPED_NAME.fullmatch(written):
        return written
    try:
        name = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "_", written.removeprefix("U__"))
    except ValueError:
        return written
    if not name:
        raise ApiError(ErrorType.BAD_DATA, 'invalid label name: ""')
    return name


def _parsed(name: str, text: str, step: int = 0, query_range: int = 0) -> Node:
    try:
        return (_parse_cached if len(text) <= _MAX_CACHED_LENGTH else parse)(text, step=step, query_range=query_range)
    except ParseError as error:
        raise invalid_query(name, error) from None


def _selector(text: str) -> VectorSelector:
    tree = _parsed("match[]", text)
    if not isinstance(tree, VectorSelector) or tree.offset or tree.at is not None:
        raise invalid_parameter("match[]", f'{_quoted(text)} is not a selector such as up{{job="api"}}')
    return tree


def _read_time(text: str) -> int | None:
    if (seconds := parse_float_literal(text)) is not None:
        if not abs(seconds) * 1000 < MAX_TIME:
            return None
        fraction, whole = math.modf(abs(seconds))
        return (int(whole) * 1000 + int(fraction * 1000 + 0.5)) * (-1 if seconds < 0 else 1)
    if not _RFC_3339.fullmatch(text):
        return _ENDS_OF_TIME.get(text)
    try:
        return int((datetime.fromisoformat(text) - _EPOCH) / timedelta(milliseconds=1))
    except ValueError:
        return None


def _read_seconds(text: str) -> float | None:
    if not text:
        return None
    try:
        return read_interval(text) if (seconds := parse_float_literal(text)) is None else seconds
    except SettingError:
        return None


def _quoted(text: str) -> str:
    return f'"{text[:_MAX_QUOTED]}"'
