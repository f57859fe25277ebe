"""Reads the tails of many sample lines at once. A tail is all that may change on a line: value, timestamp, exemplar.

These are fast paths for the usual spelling. They leave anything else, and every error, to the grammar in `lines`.
"""

import math
import re
from collections.abc import Sequence
from itertools import accumulate, compress, count, islice, repeat
from typing import Any, NamedTuple

from pipeline.gocompat import parse_float
from pipeline.prometheus import lines
from pipeline.prometheus.lines import PageError, TextFormat
from pipeline.prometheus.page import ParsedPage
from pipeline.prometheus.scraped_exemplars import ScrapedExemplars

BEFORE_EXEMPLAR = b" # "

# The only characters allowed in a number. Python's float would also accept padding and underscores.
_NUMERIC = b"0123456789.eE+-NnAaIiFfTtYy"
_NUMERIC_OR_END = _NUMERIC + b"\n"
_MAX_SECONDS = 9e15  # As milliseconds, it fits an int64.
# The groups are the braces, the value and the time. A malformed exemplar matches with none, which keeps this linear.
_EXEMPLAR = re.compile(
    BEFORE_EXEMPLAR + rb"(?:(\{.*\}) ([%b]++)(?: ([%b]++)|)(?=\n)|.*)" % ((re.escape(_NUMERIC),) * 2)
)


class Tails(NamedTuple):
    values: list[float]
    has_time: Sequence[Any]  # True or false for each sample, or empty if none has a timestamp.
    times_ms: list[int]
    exemplars: ScrapedExemplars | None

    def add_to(self, page: ParsedPage[Any]) -> None:
        if self.times_ms:
            page.times_ms.update(zip(compress(count(len(page.values)), self.has_time), self.times_ms, strict=True))
        if self.exemplars:
            page.exemplars.extend(self.exemplars, len(page.values))
        page.values += self.values


def read_values(tails: Sequence[bytes]) -> list[float] | None:
    """Returns None unless each tail is just a value."""
    text = b"".join(tails)
    try:
        return None if b" " in text or text.translate(None, _NUMERIC_OR_END) else _floats(tails)
    except ValueError:
        return None


def read_tails(page_format: TextFormat, tails: Sequence[bytes]) -> Tails | None:
    """Returns None if any tail needs the grammar."""
    text, exemplars = b"".join(tails), None
    try:
        if page_format is lines.OPENMETRICS and b"#" in text:
            parts = _EXEMPLAR.split(text)
            between = parts[0::4]
            exemplars = _exemplars(between[:-1], parts[1::4], parts[2::4], parts[3::4])
            text = b"".join(between)
            tails = text.split(b"\n")[: len(tails)]
        separators = text.translate(None, _NUMERIC)
        if not separators.strip(b"\n"):
            return Tails(_floats(tails), (), [], exemplars)
        values, has_time, times = _split_times(tails, text, separators)
        times_ms = _from_seconds(times) if page_format is lines.OPENMETRICS else _milliseconds(times)
        return Tails(_floats(values), has_time, times_ms, exemplars)
    except (ValueError, PageError):
        return None


def _split_times(
    tails: Sequence[bytes], text: bytes, separators: bytes
) -> tuple[Sequence[bytes], Sequence[Any], list[bytes]]:
    """Returns the value of each tail, whether it has a timestamp, and those timestamps."""
    if separators == b" \n" * len(tails) and len(words := text.split()) == len(separators):  # Each has one.
        return words[0::2], [True] * len(tails), words[1::2]
    values, spaces, rests = zip(*map(bytes.partition, tails, repeat(b" ")), strict=True)
    times = list(compress(rests, spaces))
    if len(separators) - separators.count(b"\n") != len(times):
        raise ValueError("more than a value and a timestamp")
    return values, spaces, times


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


def _exemplars(before: list[bytes], braces: list[bytes], values: list[bytes], times: list[bytes]) -> ScrapedExemplars:
    """Each argument has a text for each exemplar. before has what lies between it and the previous one."""
    if not braces or not all(braces):
        raise ValueError("not a usual exemplar")
    samples = list(accumulate(map(bytes.count, before, repeat(b"\n"))))
    times_ms: list[Any] = _from_seconds(present) if (present := list(filter(None, times))) else []
    if len(present) < len(times):
        times_ms = list(map(dict(zip(compress(count(), times), times_ms, strict=True)).get, range(len(times))))
    return ScrapedExemplars(samples, *_labels(braces), _floats(values), times_ms)


def _labels(braces: list[bytes]) -> tuple[list[Any], list[tuple[str, ...]]]:
    """Returns the label names and the label values of each. Without their values, a page's braces have few forms."""
    text = b"\n".join(braces).decode()
    parts = text.split('"')
    forms, values = '""'.join(parts[0::2]).split("\n"), iter(parts[1::2])
    distinct = forms[:1] if forms.count(forms[0]) == len(forms) else set(forms)
    known = {form: lines.label_names(f"{form[1:]} ") for form in distinct}
    if "\\" in text or not len(parts) % 2 or len(forms) != len(braces) or None in known.values():
        read = list(map(lines.read_exemplar_labels, braces))
        return [tuple([name for name, _ in one]) for one in read], [tuple([text for _, text in one]) for one in read]
    if len(known) == 1 and (only := known[forms[0]]):
        return [only] * len(forms), list(zip(*[values] * len(only), strict=True))
    names: list[Any] = list(map(known.__getitem__, forms))
    return names, list(map(tuple, map(islice, repeat(values), map(len, names))))
