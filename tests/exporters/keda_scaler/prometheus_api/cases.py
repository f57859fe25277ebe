"""Samples, and requests about them that Prometheus 3 and we must answer alike."""

from urllib.parse import quote

from tests.exporters.keda_scaler.prometheus_api.rig import FORM
from tests.exporters.keda_scaler.rig import counter, gauge, histogram, point

START = 1_750_000_000  # In seconds.
INTERVAL, ROUNDS = 10, 7
END = START + INTERVAL * (ROUNDS - 1)
_SIZES = [0.0, -0.0, 0.1, 1e-6, 9e-7, 1.5e-5, 1e15, 1e16, 1e20, 1e21, -1.25e300, 5e-324, 123456789.125]


def entries(number):
    """One round of samples, as OTLP's JSON. Its times have milliseconds."""
    time = (START + INTERVAL * number) * 10**9 - 250_000_000
    for target, load in (("a", 1), ("b", 10)):
        exponential = {
            "scale": 1,
            "count": 10 * (number + 1),
            "sum": 7.5 * (number + 1),
            "zeroCount": number + 1,
            "positive": {"offset": -2, "bucketCounts": [count * (number + 1) for count in (2, 0, 1, 4)]},
            "negative": {"offset": 1, "bucketCounts": [number + 1] * 2},
        }
        metrics = [
            gauge("load", point(load + number, pod=f"{target}1", **{"k8s.zone": 'é<"\n'})),
            gauge("size", *(point(size, n=f"{index:02}") for index, size in enumerate(_SIZES))),
            counter("requests_total", load * number),
            histogram("wait", [number, 2 * number, 0, 1]),
            {"name": "native", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [exponential]}},
        ]
        for metric in metrics:
            for data in (part for part in metric.values() if isinstance(part, dict)):
                data["dataPoints"] = [{"timeUnixNano": time} | one for one in data["dataPoints"]]
        resource = {"attributes": {"service.name": "job", "service.instance.id": target}}
        yield {"resource": resource, "scopeMetrics": [{"metrics": metrics}]}


_AT = f"time={END}"
_RANGE = f"start={END - 20}&end={END}"
_A = 'instance="a"'
_QUERIES = [
    *("1", "1e21", "1e-7", "-0", "NaN", "-Inf", '"a<é"', "time()", "vector(NaN)", "vector(1/0)", "absent(nothing)"),
    *("load", "nothing", "sort_desc(load)", "load[25s]", "load[20s:5s]", f"size{{{_A}}}", f"size{{{_A}}}[10s]"),
    *(f"native{{{_A}}}", f"native{{{_A}}}[15s]", "sum(native)", "sum(native) * 0", "wait_bucket", "sum(wait_count)"),
    *("rate(requests_total[30s])", "sum(rate(load[30s]))", "quantile(2, load)", "load + on(job) load"),
    *("", " ", "sum(", "sum(load) +\n* 2", "rat(load[1m])", "rate(load)", '{a=""}', 'load{a=~"("}'),
]
_TIMES = [
    *("4", "1.1", "1.0015", "-1.5", "-0.0015", "1e3", "0x1p4", "2020-01-01T00:00:00Z", "1969-12-31T23:59:59.9995Z"),
    *("2020-01-01T00:00:00.1239%2B01:00", "2020-01-01T00:00:00", "2020-01-01", "2020-13-01T00:00:00Z", "x", "5s", " 1"),
]
_STEPS = ["10", "10s", "7.5", "1m30s", "1d", "2500ms", "0", "-1", "1.5s", "x", "", "1e30"]
_MATCHES = ["load", f"{{{_A}}}", '{"k8s_zone"!=""}', "nothing", '{a=""}', "{}", "sum(load)", "load[1m]", "load @ 1", ""]
_LISTS = ["series", "labels", "label/pod/values"]

# These go by GET and by POST, where Prometheus takes both.
_TARGETS = [
    *(f"query?query={query.replace('+', '%2B')}&{_AT}" for query in _QUERIES),
    *(f"query?query={query}&time={time}" for time in _TIMES for query in ("1", "vector(1)")),
    *(f"query?query=sort(load)&{_AT}&limit={limit}" for limit in ("0", "1", "2", "-1", "x", "1.5", "")),
    *(f"query?query=1&{_AT}&timeout={timeout}" for timeout in ("1m", "30", "1y", "x", "1e30", "")),
    *(f"query?query=load&{_AT}&lookback_delta={delta}" for delta in ("5m", "300", "0", "x")),
    f"query?query=load[25s]&{_AT}&limit=1",
    f"query?query=1&query=2&{_AT}&unknown=1",
    "query",
    *(f"query_range?query=load&{_RANGE}&step={step}" for step in _STEPS),
    *(f"query_range?query={query}&{_RANGE}&step=10" for query in ("1", "nothing", "sum(native)", "load[1m]", '"a"')),
    f"query_range?query=load&{_RANGE}&step=10&limit=1",
    f"query_range?query=sum(native) unless vector(time()) == {END} or vector(1)&{_RANGE}&step=10",
    "query_range?query=time()&start=2020-01-01T00:00:00Z&end=2020-01-01T00:00:01Z&step=0.25",
    *(f"query_range?query=vector(1) > 2&{rest}" for rest in ("", "start=1", "start=1&end=2", "start=3&end=2&step=1")),
    *(f"query_range?query=vector(1) > 2&start=0&end={end}&step=1" for end in ("0", "11000.5", "11001")),
    *(f"{route}?match[]={match}" for route in _LISTS for match in _MATCHES),
    *(f"{route}?match[]=load&{rest}" for route in _LISTS for rest in ("limit=1", "limit=-1", "start=x", "end=x")),
    *(f"{route}?match[]=load&{period}" for route in _LISTS for period in (_RANGE, "start=1&end=2", "start=5&end=1")),
    *(f"{route}?match[]=load&match[]=requests_total&match[]=load{{{_A}}}" for route in _LISTS),
    "series?match[]=load&start=-292273086-05-16T16:47:06Z&end=292277025-08-18T07:12:54.999999999Z",
    *_LISTS,
    *(f"label/{name}/values" for name in ("__name__", "le", "job", "nothing", "k8s_zone", "U__k8s__zone")),
    *(f"label/{name}/values" for name in ("U____", "U__", "U__p_6f_d", "U__p_od", "U__p_ffffff_d", "a/b")),
    *(f"metadata?{rest}" for rest in ("limit=0", "limit=x", "limit_per_metric=x", "metric=nothing")),
    *(f"status/tsdb?limit={limit}" for limit in ("0", "x", "10001")),
    f"query_exemplars?query=load&{_RANGE}",
    "rules",
    "nothing",
]
_POSTED = ("query", "query_range", "series", "labels", "query_exemplars")
REQUESTS = [
    *(f"GET {target}" for target in _TARGETS),
    *(f"POST {target}" for target in _TARGETS if target.partition("?")[0] in _POSTED),
    *("PUT query", "DELETE series?match[]=load", "OPTIONS query", "HEAD query"),
]


async def send(api, request):
    method, target = request.split(" ", 1)
    path, _, parameters = f"/api/v1/{quote(target, safe='?&=%/')}".partition("?")
    if method == "POST":
        reply = await api.request(method, path, data=parameters, headers=FORM)
    else:
        reply = await api.request(method, f"{path}?{parameters}")
    return {"status": reply.status, "type": reply.headers.get("Content-Type"), "body": reply.text}
