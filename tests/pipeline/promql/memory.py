"""A storage in memory, loaded from the notation of Prometheus's unit tests, as in `1+2x3 _ stale {{count:1}}`."""

import math
import re
from array import array
from bisect import bisect_right
from collections import defaultdict

from pipeline.promql import histogram_math
from pipeline.promql.budget import Budget
from pipeline.promql.histogram import CUSTOM_BUCKETS, NativeHistogram
from pipeline.promql.labels import Labels
from pipeline.promql.values import SampledSeries, has_histograms

STALE = "stale"
_STRING = r'"(?:[^"\\]|\\.)*"'
_SERIES = re.compile(rf'([A-Za-z_:][\w:]*)?(?:\{{((?:{_STRING}|[^{{}}"])*)\}})?(?:\s+|$)(.*)')
_LABEL = re.compile(rf"(\w+|{_STRING})(?:\s*=\s*({_STRING}))?")
_VALUE = r"\{\{.*?\}\}|[-+]?(?:inf|nan|[\d.]+(?:e[-+]?\d+)?)|_|stale"
_RUN = re.compile(rf"\s*({_VALUE})(?:(?:([-+])({_VALUE}))?x(\d+))?", re.IGNORECASE)


def unquoted(text):
    if text.startswith("`"):
        return text[1:-1]
    return text[1:-1].encode().decode("unicode_escape").encode("latin-1").decode() if text.startswith('"') else text


def read_series(line):
    """Return the labels, and a value for each step. A step with no sample is None."""
    name, pairs, values = _SERIES.fullmatch(line).groups()
    labels = {"__name__": name or ""}
    for key, value in _LABEL.findall(pairs or ""):
        labels |= {unquoted(key): unquoted(value)} if value else {"__name__": unquoted(key)}
    return Labels().with_values(labels), read_values(values)


def read_values(text):
    assert not _RUN.sub("", text).strip(), f"cannot read {text}"
    values = []
    for first, sign, increment, times in _RUN.findall(text):
        if first == "_":
            values += [None] * int(times or 1)
            continue
        values.append(_value(first))
        for _ in range(int(times or 0)):
            values.append(_next(values[-1], sign, _value(increment)) if sign else values[-1])
    return values


def _next(value, sign, increment):
    if isinstance(value, float):
        return value + increment if sign == "+" else value - increment
    if sign == "-":
        increment = increment.mapped(lambda count: -count)
    return histogram_math.total((value, increment), Budget(10**6))


def _value(text):
    if not text.startswith("{{"):
        return STALE if text == STALE else float(text)
    fields = dict(re.findall(r"(\w+):(\[.*?\]|[^\s}]+)", text))

    def numbers(key):
        return tuple(map(float, fields.pop(key, "").strip("[]").split()))

    histogram = NativeHistogram(
        count=float(fields.pop("count", 0)),
        sum=float(fields.pop("sum", 0)),
        schema=int(fields.pop("schema", 0)),
        zero_threshold=float(fields.pop("z_bucket_w", 0)),
        zero_count=float(fields.pop("z_bucket", 0)),
        positive=dict(enumerate(numbers("buckets"), int(fields.pop("offset", 0)))),
        negative=dict(enumerate(numbers("n_buckets"), int(fields.pop("n_offset", 0)))),
        custom_bounds=numbers("custom_values"),
        is_gauge=fields.pop("counter_reset_hint", "") == "gauge",
    )
    assert not fields, f"cannot read {text}"
    return histogram


class Memory:
    """A `Queryable` that counts how often it is read."""

    def __init__(self, *lines, interval=60_000):
        self._samples = defaultdict(dict)
        self.selects = 0
        self.load(lines, interval)

    def load(self, lines, interval, *, with_custom_buckets=False):
        loaded = defaultdict(dict)
        for labels, values in map(read_series, lines):
            loaded[labels] |= {step * interval: value for step, value in enumerate(values) if value is not None}
        for labels, samples in (*loaded.items(), *(_as_native(loaded).items() if with_custom_buckets else ())):
            self._samples[labels] = dict(sorted((self._samples[labels] | samples).items()))

    def select(self, selector, start, end):
        self.selects += 1
        for labels, samples in self._samples.items():
            if selector.name and labels.get("__name__") != selector.name:
                continue
            if all(matcher.admits(labels.get(matcher.key, "")) for matcher in selector.matchers):
                times = list(samples)
                times = times[bisect_right(times, start) : bisect_right(times, end)]
                values = [samples[time] for time in times if samples[time] is not STALE]
                yield SampledSeries(
                    labels,
                    [time for time in times if samples[time] is not STALE],
                    values if has_histograms(values) else array("d", values),
                    [time for time in times if samples[time] is STALE],
                )


def _as_native(loaded):
    """Turn the series of classic histograms into native histograms with custom buckets."""
    parts = defaultdict(lambda: defaultdict(dict))
    for labels, samples in loaded.items():
        name, _, part = labels["__name__"].rpartition("_")
        if part == "bucket":
            try:
                part = float(labels["le"])
            except (KeyError, ValueError):
                continue
        elif part not in ("sum", "count"):
            continue
        for time, value in samples.items():
            if isinstance(value, float):
                parts[labels.with_values({"__name__": name, "le": ""})][time][part] = value
    return {labels: {time: _native(each) for time, each in samples.items()} for labels, samples in parts.items()}


def _native(parts):
    total, count = parts.pop("sum", 0.0), parts.pop("count", None)
    parts.setdefault(math.inf, max(parts.values(), default=0.0) if count is None else count)
    bounds = sorted(parts)
    counts = [parts[bound] for bound in bounds]
    positive = {index: counts[index] - (counts[index - 1] if index else 0) for index in range(len(counts))}
    return NativeHistogram(counts[-1], total, CUSTOM_BUCKETS, positive=positive, custom_bounds=tuple(bounds[:-1]))
