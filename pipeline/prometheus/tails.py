"""Reads the tails of many sample lines at once. A tail is all that may change on a line: value, timestamp, exemplar.

These are fast paths for the usual spelling. They leave anything else, and every error, to the grammar in `lines`.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import compress, count, repeat
from typing import Any

from pipeline.gocompat import parse_float
from pipeline.prometheus import lines
from pipeline.prometheus.lines import LabelPairs, PageError, RawExemplar, TextFormat
from pipeline.prometheus.page import ParsedPage

BEFORE_EXEMPLAR = b" # "

# The only characters allowed in a number. Python's float would also accept padding and underscores.
_NUMERIC = b"0123456789.eE+-NnAaIiFfTtYy"
_NUMERIC_OR_END = _NUMERIC + b"\n"
_MAX_SECONDS = 9e15  # As milliseconds, it fits an int64.
_new_tuple = tuple.__new__  # A named tuple's own constructor is written in Python.


def read_values(tails: Sequence[bytes]) -> list[float] | None:
    """Returns None unless each tail is just a value."""
    try:
        return None if b"".join(tails).translate(None, _NUMERIC_OR_END) else _floats(tails)
    except ValueError:
        return None


def read_tails(page_format: TextFormat, tails: Sequence[bytes], page: ParsedPage[Any]) -> bool:
    """Appends a sample to page for each tail. Returns False, and changes nothing, if any needs the grammar."""
    text, first = b"".join(tails), len(page.values)
    try:
        has_exemplar, exemplars = (), []
        if page_format is lines.OPENMETRICS and b"#" in text:
            tails, has_exemplar, rests = _cut(tails, BEFORE_EXEMPLAR)
            text, exemplars = b"".join(tails), _exemplars(rests)
        values, has_time, times = _values_and_times(page_format, tails, text)
    except (ValueError, PageError):
        return False
    page.values += values
    page.times_ms.update(zip(compress(count(first), has_time), times, strict=True))
    page.exemplars.update(zip(compress(count(first), has_exemplar), [[one] for one in exemplars], strict=True))
    return True


def _cut(texts: Sequence[bytes], separator: bytes) -> tuple[Sequence[bytes], Any, list[bytes]]:
    """Returns what precedes the separator in each text, whether it has one, and what follows it in those that do."""
    heads, found, rests = zip(*map(bytes.partition, texts, repeat(separator)), strict=True)
    return heads, found, list(compress(rests, found))


def _values_and_times(
    page_format: TextFormat, texts: Sequence[bytes], joined: bytes
) -> tuple[list[float], Any, list[int]]:
    """Returns the value of each text, whether it has a timestamp, and those timestamps."""
    separators = joined.translate(None, _NUMERIC)
    if not separators.strip(b"\n"):
        return _floats(texts), (), []
    values: Sequence[bytes]
    if separators == b" \n" * len(texts) and len(words := joined.split()) == len(separators):  # Each has both.
        values, has_time, times = words[0::2], [True] * len(texts), words[1::2]
    else:
        values, has_time, times = _cut(texts, b" ")
        if len(separators) - separators.count(b"\n") != len(times):
            raise ValueError("more than a value and a timestamp")
    return _floats(values), has_time, _from_seconds(times) if page_format is lines.OPENMETRICS else _milliseconds(times)


def _floats(texts: Sequence[bytes]) -> list[float]:
    """Raises ValueError, including for "+NaN" and 1e999, which Python's float accepts and Go's does not."""
    values = list(map(float, texts))
    if not math.isfinite(sum(values)):
        non_finite = set(texts).difference(compress(texts, map(math.isfinite, values)))
        if any(parse_float(text.decode().rstrip()) is None for text in non_finite):
            raise ValueError("not a valid float in Go")
    return values


def _milliseconds(texts: Sequence[bytes]) -> list[int]:
    distinct = set(texts)  # Often there are just a few.
    times = dict(zip(distinct, map(int, distinct), strict=True))
    if b"".join(distinct).translate(None, b"0123456789\n") or max(times.values()) >= 2**63:
        raise ValueError("not a usual timestamp")
    return list(map(times.__getitem__, texts))


def _from_seconds(texts: Sequence[bytes]) -> list[int]:
    seconds = list(map(float, texts))
    if math.isnan(sum(seconds)) or max(seconds) > _MAX_SECONDS or min(seconds) < -_MAX_SECONDS:
        raise ValueError("not a usual timestamp")
    return [math.trunc(one * 1000.0) for one in seconds]


def _exemplars(texts: list[bytes]) -> list[RawExemplar]:
    if not texts:
        return []
    braces, _, numbers = zip(*map(bytes.rpartition, texts, repeat(b"} ")), strict=True)
    values, has_time, times = _values_and_times(lines.OPENMETRICS, numbers, b"".join(numbers))
    each_time: Sequence[int | None] = times
    if len(times) < len(values):
        each_time = list(map(dict(zip(compress(count(), has_time), times, strict=True)).get, range(len(values))))
    return list(map(_new_tuple, repeat(RawExemplar), zip(_labels(braces), values, each_time, strict=True)))


def _labels(braces: Sequence[bytes]) -> Iterable[LabelPairs]:
    """Each text lacks its closing brace. Without their values, the labels of a page's exemplars have few forms."""
    text = b"\n".join(braces).decode()
    parts = text.split('"')
    forms = '""'.join(parts[0::2]).split("\n")
    names = {form: lines.label_names(f"{form[1:]}}} ") if form[:1] == "{" else None for form in set(forms)}
    if "\\" in text or not len(parts) % 2 or len(forms) != len(braces) or None in names.values():
        return [lines.read_exemplar_labels(one + b"}") for one in braces]
    # Each zip takes as many values as it has names.
    return map(sorted, map(zip, map(names.__getitem__, forms), repeat(iter(parts[1::2]))))
