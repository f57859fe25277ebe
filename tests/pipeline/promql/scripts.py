"""Runs scripts in the format of Prometheus's own tests of PromQL: `load`, `eval` and `clear`."""

import math
import re
import sys
from collections import defaultdict
from typing import NamedTuple

from pipeline.promql.ast import ValueType
from pipeline.promql.budget import Budget
from pipeline.promql.engine import instant_query, range_query
from pipeline.promql.errors import QueryError
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import NO_LABELS
from pipeline.promql.parser import parse
from pipeline.promql.values import Matrix
from tests.pipeline.promql.memory import Memory, read_series, read_values, unquoted

_TOLERANCE = 1e-6  # Prometheus's own, relative to the sum of both values.
_MINUTE = 60_000
_UNITS = {"ms": 1, "s": 1000, "": 1000, "m": _MINUTE, "h": 60 * _MINUTE, "d": 1440 * _MINUTE}
_STEPS = r"from (\S+) to (\S+) step (\S+)"
_EVAL = re.compile(rf"eval(_fail)?\s+(?:instant at (\S+)|range {_STEPS})\s+(.+)")
_EXPECT = re.compile(r"expect (fail|warn|info|no_warn|no_info|ordered)(?:\s+(msg|regex):\s*(.*))?")


def milliseconds(text):
    assert re.fullmatch(r"([\d.]+(ms|[smhd]|))+", text), f"cannot read {text}"
    return round(sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([\d.]+)(ms|[smhd]|)", text)))


class Evaluation(NamedTuple):
    line: int
    storage: Memory
    command: str
    body: list[str]

    @property
    def query(self):
        return _EVAL.fullmatch(self.command)[6]

    def check(self):
        """Raise AssertionError if the engine gives anything but what the script expects."""
        fails, at, *steps, query = _EVAL.fullmatch(self.command).groups()
        expected = _Expected(self.body + ["expect fail"] * bool(fails))
        try:
            if at:
                self._check_instant(parse(query), milliseconds(at), expected)
            else:
                start, end, step = map(milliseconds, steps)
                result = range_query(self.storage, parse(query), start, end, step, _budget())
                expected.check_annotations(result)
                expected.check_samples(_samples(result.value), start, step)
        except QueryError as error:
            assert "fail" in expected.kinds, f"it failed: {error}"
            expected.check_texts("fail", [str(error)])
        else:
            assert "fail" not in expected.kinds, "it did not fail"

    def _check_instant(self, tree, time, expected):
        result = instant_query(self.storage, tree, time, _budget())
        assert "fail" not in expected.kinds, "it did not fail"
        expected.check_annotations(result)
        if tree.type is ValueType.STRING:
            assert result.value == expected.string
        elif tree.type is ValueType.MATRIX:
            expected.check_samples(_samples(result.value), *(expected.steps or (time, _MINUTE)))
        else:
            vector = {NO_LABELS: result.value} if tree.type is ValueType.SCALAR else result.value
            expected.check_samples({labels: {time: value} for labels, value in vector.items()}, time, _MINUTE)
            if "ordered" in expected.kinds:
                assert list(vector) == list(expected.series), f"the order is {list(vector)}"
            if not any(getattr(node, "at", None) in ("start", "end") for node in tree.walk()):
                self._check_as_middle_step(tree, time, expected)

    def _check_as_middle_step(self, tree, time, expected):
        matrix = range_query(self.storage, tree, time - _MINUTE, time + _MINUTE, _MINUTE, _budget()).value
        middle = {labels: {time: samples[time]} for labels, samples in _samples(matrix).items() if time in samples}
        expected.check_samples(middle, time, _MINUTE)


def evaluations(script):
    """Yield each evaluation, while its storage holds what the script has loaded by then."""
    commands = []
    for number, line in enumerate(map(str.strip, script.splitlines()), 1):
        if re.match(r"(load|load_with_nhcb|eval|eval_fail)\s|clear$", line):
            commands.append((number, line, []))
        elif line and not line.startswith("#"):
            commands[-1][2].append(line)
    storage = Memory()
    for number, command, body in commands:
        if command == "clear":
            storage = Memory()
        elif command.startswith("load"):
            storage.load(body, milliseconds(command.split()[1]), with_custom_buckets="nhcb" in command)
        else:
            yield Evaluation(number, storage, command, body)


class _Expected:
    def __init__(self, lines):
        self.kinds, self.series, self.string, self.steps = defaultdict(list), {}, None, None
        for line in lines:
            if found := _EXPECT.fullmatch(line):
                kind, form, text = found.groups()
                self.kinds[kind].append(rf"\A{re.escape(text)}\Z" if form == "msg" else text or "")
            elif found := re.fullmatch(f"expect range vector {_STEPS}", line):
                self.steps = milliseconds(found[1]), milliseconds(found[3])
            elif line.startswith("expect string "):
                self.string = unquoted(line.removeprefix("expect string "))
            elif re.fullmatch(r"[-+]?([\d.][\w.+-]*|inf|nan)", line, re.IGNORECASE):
                self.series[NO_LABELS] = read_values(line)
            else:
                labels, values = read_series(line)
                self.series[labels] = values

    def check_annotations(self, result):
        for kind, texts in (("warn", result.warnings), ("info", result.infos)):
            assert not (texts and f"no_{kind}" in self.kinds), f"it gave {texts}"
            if kind in self.kinds:
                self.check_texts(kind, texts)

    def check_texts(self, kind, texts):
        patterns = self.kinds[kind]
        assert all(any(re.search(pattern, text) for text in texts) for pattern in patterns), f"{kind}: {texts}"
        assert all(any(re.search(pattern, text) for pattern in patterns) for text in texts), f"{kind}: {texts}"

    def check_samples(self, actual, start, step):
        expected = {
            labels: {start + index * step: value for index, value in enumerate(values) if value is not None}
            for labels, values in self.series.items()
        }
        assert _are_close(expected, actual), f"expected {expected}, got {actual}"


def _budget():
    return Budget(50_000_000)


def _samples(matrix: Matrix):
    return {series.labels: dict(zip(series.times, series.values, strict=True)) for series in matrix.series}


def _are_close(expected, actual):
    if type(expected) is not type(actual):
        return False
    if isinstance(expected, dict):
        return expected.keys() == actual.keys() and all(_are_close(expected[key], actual[key]) for key in expected)
    if isinstance(expected, NativeHistogram):
        layouts = {(each.schema, each.zero_threshold, each.custom_bounds) for each in (expected, actual)}
        has_hint = actual.is_gauge or not expected.is_gauge  # A script that names no hint does not test it.
        return len(layouts) == 1 and has_hint and _are_close(_numbers(expected), _numbers(actual))
    if expected == actual or (math.isnan(expected) and math.isnan(actual)):
        return True
    size = min(abs(expected) + abs(actual), sys.float_info.max)
    return abs(expected - actual) < _TOLERANCE * (sys.float_info.min if 0 in (expected, actual) else size)


def _numbers(histogram):
    buckets = {(bucket.lower, bucket.upper): bucket.population for bucket in histogram.buckets()}
    return {"count": histogram.count, "sum": histogram.sum, **buckets}
