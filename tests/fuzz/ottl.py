"""Groups of OTTL, with a rule to a line. A group's first byte chooses its context, and statements or conditions."""

import contextlib
from collections import Counter
from functools import cache

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from ottl_grammar.contexts import ENUMS, FIELDS
from ottl_grammar.functions import FUNCTIONS
from ottl_grammar.groups import Group, condition_steps, statement_step
from pipeline.errors import ConsumeError, SettingError
from pipeline.otlp.decode import decode_request
from pipeline.processing.memoize import runner_for
from tests.fuzz.recorded import specs
from tests.reference.harness import request_of
from tests.support.otlp import encode_chunk

BREAK = b"\xfe"
WORDS = (
    *(BREAK + bytes([choice]) for choice in range(10)),
    *(f"{name}(" for name in FUNCTIONS),
    *(name for fields in FIELDS.values() for name in fields),
    *ENUMS,
    *(" where ", " and ", " or ", "not ", " == ", " != ", " <= ", "nil", "true", "0x00", "1e308", "-1", "0.0"),
    *("resource.", "scope.", "metric.", "datapoint.", 'cache["a"]', 'attributes["list"]', 'attributes["map"]', "[0]"),
    *(
        "9223372036854775807",
        "99999",
        "%999999d",
        "%v",
        "%[1]s",
        "%Y",
        "$0",
        "$1",
        '""',
        "\\xff",
        "\\u0000",
        "{}",
        "[]",
    ),
)

_CHOICES = [
    (is_condition, context)
    for is_condition in (False, True)
    for context in ("", "resource", "scope", "metric", "datapoint")
]
_ATTRIBUTES = {
    **{"s": "abc", "code": "503", "i": 7, "f": 2.5, "t": True, "e": None, "b": {"bytesValue": "AQI="}, "key": "k"},
    **{"list": [1, "two", [3]], "map": {"k": "v", "inner": {"n": 1}}, "gpu": "0", "pod": "llama-6c9f7d8b4-k2x7p"},
    "ids": [1, 2, 3],
}
_EXTREME_EDITS = (
    "set(scale, -2000)\nset(count, -1)\nset(positive.offset, 2147483647)\nset(negative.bucket_counts, [-1, 0])",
    'set(explicit_bounds, [1.0e308, -1.0])\nset(bucket_counts, [-1])\nset(sum, Double("NaN"))\nset(flags, 1)',
)


def run(data):
    """A mistake is a SettingError at load, and a recorded problem at run time. The output is valid OTLP."""
    with contextlib.suppress(SettingError, ConsumeError):  # The second is for a copy_metric that never ends.
        steps = [step for group in data.split(BREAK) for step in _steps(group)]
        chunk = decode_request(_request()).chunks[0]
        for step in steps:
            chunk = chunk and runner_for(step, memoize=True)(chunk, Counter())
        ExportMetricsServiceRequest.FromString(encode_chunk(chunk) if chunk else b"")


def _steps(group):
    is_condition, context = _CHOICES[group[0] % len(_CHOICES) if group else 0]
    rules = group[1:].decode(errors="replace").split("\n")
    if is_condition:
        return condition_steps(rules, context, "ignore")
    return [statement_step(Group(context=context), rules, "ignore")]


@cache
def _request():
    def metric(name, kind, *points, **keys):
        own = {"attributes": {"gpu": "0"}, "timeUnixNano": 2 * 10**9}
        return {"name": name, kind: {"dataPoints": [own | point for point in points], **keys}}

    totals, buckets = {"count": 6, "sum": 9.5}, {"offset": -1, "bucketCounts": [1, 0, 2]}
    metrics = [
        metric("gpu_util", "gauge", {"asDouble": 40, "attributes": _ATTRIBUTES}, {"asDouble": "NaN"}),
        metric("c", "sum", {"asInt": 3, "exemplars": [{"asInt": 1}]}, {"flags": 1}, aggregationTemporality=2),
        metric("h", "histogram", totals | {"explicitBounds": [1, 2], "bucketCounts": [1, 2, 3]}),
        metric("e", "exponentialHistogram", totals | {"scale": 1, "positive": buckets, "negative": buckets}),
        metric("s", "summary", totals | {"quantileValues": [{"quantile": 0.5, "value": 1}]}),
        {"name": "none"},
    ]
    return request_of([{"resource": {"attributes": _ATTRIBUTES}, "scopeMetrics": [{"metrics": metrics}]}])


def seeds():
    for group in (group for spec in specs() for group in spec.get("statements") or () if group):
        group = {"statements": [group]} if isinstance(group, str) else group
        for is_condition, key in enumerate(("statements", "conditions")):
            if (choice := (is_condition, group.get("context", ""))) in _CHOICES:
                yield from (_input(choice, rule) for rule in group.get(key, ()))
    for name, function in FUNCTIONS.items():
        context = function.level.name.lower() if function.level else "datapoint"
        for example in function.examples if (False, context) in _CHOICES else ():
            if name[0].isupper():
                yield _input((False, context), f'set(cache["a"], {example})\nset(resource.attributes, cache)')
                yield _input((True, context), f"{example} != nil")
            else:
                yield _input((False, context), example)
                if function.level:
                    yield from (
                        _input((False, "datapoint"), edit) + BREAK + _input((False, context), example)
                        for edit in _EXTREME_EDITS
                    )


def _input(choice, rules):
    return bytes([_CHOICES.index(choice)]) + str(rules).encode()
