"""Selectors of the generated series, under the names that Prometheus gives them."""

from tests.reference.promql.expression import ATOM, Expression
from tests.reference.promql.series import END, START

DISTINCT = ("temperature", "gpu_utilization_ratio", "token_speed_per_second")  # No two of their values are equal.
GAUGES = (*DISTINCT, "vllm:queue", "vllm:queue", "extreme", "extreme", "up", "http_active_requests", "pause_seconds")
COUNTERS = (
    *("requests_total", "busy_seconds_total", "network_io_bytes_total") * 2,
    *("wait_seconds_count", "wait_seconds_sum", "pause_seconds_count", "http_duration_milliseconds_sum"),
)
BUCKETS = ("wait_seconds_bucket", "wait_seconds_bucket", "http_duration_milliseconds_bucket")
NATIVE = ("size", "size", "rpc_duration_seconds")
SEVERAL = ("temperature|vllm:queue", "wait_seconds_(sum|count)", "size|up", ".*_total", "size|temperature")
LABELS = ("job", "job", "instance", "instance", "model", "model", "zone", "code", "http_route", "le", "missing")

_LIKELY = (
    *('job!="gateway"', 'job=~"llm|shop/.*"', 'instance!="b:80"', 'instance=~"a.*|"', 'model=~"llama.*"', 'zone=""'),
    *('model="llama"', "zone='a'", "zone!=`b`", 'model!=""', 'missing=""', 'code!~"5.."', 'model=~"(?i)LLAMA|embed"'),
    *('model=~".+"', 'zone=~".*"', '"model"!="embed"', r'model!~"\\w+"', r"model=~`[^\d]*`", 'le!="+Inf"'),
)
_UNLIKELY = (
    *('job="llm"', 'job="shop/app"', 'instance=""', r'model="a\"b\\c"', r'model="\u00e9\n世"', 'model=~"é.世"'),
    *('code="200"', 'cached="true"', 'key_2xx="0.5"', 'http_route="/"', 'le="1"', 'le=~"0.25|1e-05|0.00001"'),
    *('quantile="0.5"', 'quantile="1"', 'missing="x"', 'model=~"lama"', 'model="llama",model="embed"'),
)
_RANGES = ("1m", "1m", "2m", "5m", "5m", "30s", "45s", "1m30s", "90", "10m", "15s", "60001ms", "59s999ms", "100.5")
_COMPUTED_RANGES = (
    "1m * 2",
    "(5 + 1) * 10s",
    "5m - 90s / 2",
    "2 ^ 7",
    "max_of(step(), 1m)",
    "min_of(range() + 45, 5m)",
)
_OFFSETS = ("30s", "1m", "5m", "1ms", "-15s", "-2m", "45", "1m15s", "(1m / 2)", "-(10s + 5)")


def metric(rng):
    return rng.choice(rng.choices((GAUGES, COUNTERS, BUCKETS, NATIVE, SEVERAL, ["nothing"]), (50, 28, 4, 11, 6, 1))[0])


def matching(rng, name):
    """The text of a selector with no modifier."""
    matchers = [
        rng.choice(_UNLIKELY if rng.random() < 0.12 else _LIKELY) for _ in range(rng.choice((0, 0, 0, 1, 1, 2)))
    ]
    if name in SEVERAL:
        return "{" + ",".join([f'__name__=~"{name}"', *matchers]) + "}"
    if rng.random() < 0.08:
        return "{" + ", ".join([rng.choice((f'"{name}"', f'__name__="{name}"')), *matchers]) + "}"
    return name + ("{" + ",".join(matchers) + "}" if matchers else "")


def modifiers(rng):
    """Return the text of an `offset` and an `@`, either of which may be missing, and their features."""
    found = {}
    if rng.random() < 0.15:
        found["offset"] = f" offset {rng.choice(_OFFSETS)}"
    if rng.random() < 0.08:
        fixed = rng.randrange(START + 300_000, END, rng.choice((15_000, 1))) / 1000
        found["@"] = f" @ {rng.choice(('start()', 'end()', fixed, fixed))}"
    return "".join(rng.sample(list(found.values()), len(found))), tuple(found)


def instant_selector(rng, name):
    text, features = modifiers(rng)
    # Arithmetic after `offset (1m)` would be a part of the offset, so such a selector needs brackets.
    return Expression(matching(rng, name) + text, ("selector", *features), precedence=0 if "(" in text else ATOM)


def range_selector(rng, name):
    (text, features), is_computed = modifiers(rng), rng.random() < 0.05
    selector = f"{matching(rng, name)}[{rng.choice(_COMPUTED_RANGES if is_computed else _RANGES)}]{text}"
    return Expression(selector, ("range selector", *features, *["duration expression"] * is_computed), is_range=True)
