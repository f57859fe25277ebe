"""Pages, OTTL, messages and records, with no collector running."""

import json
import math
import sys

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from pipeline import (
    Collector,
    ConfigError,
    DataError,
    Filter,
    Transform,
    from_otlp,
    from_records,
    parse_page,
    to_otlp,
    to_records,
)
from tests.pipeline.library.support import gauge, looped, values
from tests.reference.case import load_cases
from tests.reference.harness import request_of
from tests.support.peers import http_server, page
from tests.support.rig import logged, scraping

PAGE = """\
# HELP requests_total Requests served.
# TYPE requests_total counter
requests_total{pod="llama-1"} 3
requests_total{pod="bert-1"} 4
# TYPE seconds histogram
seconds_bucket{le="1"} 1
seconds_bucket{le="+Inf"} 3
seconds_sum 7.5
seconds_count 3
"""
IDS = {"trace_id": "ab" * 16, "span_id": "cd" * 8}


@pytest.fixture(scope="module")
def every_type():
    [untouched] = [case for case in load_cases() if str(case) == "transform/untouched"]
    return request_of(untouched.spec["otlp"][0])


async def test_a_page_is_parsed_as_a_scrape_would():
    async def serve(_):
        return page(PAGE)

    async with http_server(serve) as port:
        config = looped() | {"receivers": scraping(port, scrape_interval="200ms")}
        config["service"]["pipelines"]["metrics"]["receivers"] = ["prometheus"]
        async with Collector.from_dict(config) as collector:
            async for scraped in collector.batches(timeout=30):
                if scraped.points("seconds"):
                    break

    parsed = parse_page(PAGE, job="test", instance=f"127.0.0.1:{port}")

    expected = [one for one in to_records(scraped) if one["name"] in ("requests_total", "seconds")]
    timeless = [[one | {"time_unix_nano": 0} for one in side] for side in (to_records(parsed), expected)]
    assert timeless[0] == timeless[1]
    assert len(parsed) == 3


def test_the_format_is_detected_from_the_page_or_given():
    assert parse_page(b"a 1 1700000000\n# EOF\n").points()[0].time_unix_nano == 1700000000 * 10**9
    assert parse_page("a 1 1700000000\n").points()[0].time_unix_nano == 1700000000 * 10**6
    assert len(parse_page("")) == 0
    with pytest.raises(DataError, match="does not end with # EOF"):
        parse_page("a 1\n", content_type="application/openmetrics-text")


def test_statements_and_conditions_make_new_batches():
    batch = parse_page(PAGE)
    rename = Transform('replace_pattern(datapoint.attributes["pod"], "(.*)-1", "$1")')
    drop = Filter(['name == "seconds"'], context="metric")

    assert [point.attributes["pod"] for point in drop(rename(batch)).points()] == ["llama", "bert"]
    assert [point.attributes.get("pod") for point in batch.points()] == ["llama-1", "bert-1", None]


def test_ottl_works_on_logs():
    batch = from_records([{"body": "token=abc"}, {"body": "noise"}], signal="logs")
    redact = Transform('replace_pattern(log.body, "=.*", "=***")', signal="logs")

    kept = Filter('log.body == "noise"', signal="logs")(redact(batch))

    assert [record.body for record in kept.logs()] == ["token=***"]


def test_a_statement_that_fails_follows_the_error_mode(caplog):
    failing = 'set(metric.name, ParseJSON("{"))'

    with pytest.raises(DataError, match=r"failed to execute statement: set\(metric"):
        Transform(failing)(gauge(1))
    assert values([Transform(failing, error_mode="ignore")(gauge(1))]) == [1]
    assert len(logged(caplog, "failed to execute statement")) == 1


def test_a_message_comes_back_as_it_went_in(every_type):
    for resource in every_type.resource_metrics:
        for scoped in resource.scope_metrics:
            scoped.scope.SetInParent()

    assert to_otlp(from_otlp(every_type)) == every_type


def test_records_of_every_type_survive_the_way_back(every_type):
    records = to_records(from_otlp(every_type))

    assert {one["type"] for one in records} == {"gauge", "sum", "histogram", "exponential_histogram", "summary"}
    assert repr(to_records(from_records(records))) == repr(records)  # NaN does not equal itself.


def test_records_fill_the_fields_of_otlp_that_they_name():
    point = {"name": "jobs", "value": 2, "type": "sum", "temporality": "delta", "resource": {"host": "a"}}
    log = {"body": {"a": [1]}, "severity_number": 9, "scope": "shop", **IDS}
    span = {"name": "pay", "events": [{"name": "retry", "time_unix_nano": 5, "attributes": {"n": 1}}], **IDS}

    [resource] = to_otlp(from_records([point, point | {"stale": True}])).resource_metrics
    [scoped] = to_otlp(from_records([log], signal="logs")).resource_logs[0].scope_logs
    [sent] = to_otlp(from_records([span], signal="traces")).resource_spans[0].scope_spans[0].spans

    [metric] = resource.scope_metrics[0].metrics
    assert (metric.name, metric.sum.aggregation_temporality, metric.sum.is_monotonic) == ("jobs", 1, True)
    assert [(one.as_int, one.flags) for one in metric.sum.data_points] == [(2, 0), (0, 1)]
    assert (scoped.scope.name, scoped.log_records[0].trace_id) == ("shop", b"\xab" * 16)
    assert (sent.span_id, sent.events[0].time_unix_nano) == (b"\xcd" * 8, 5)
    assert math.isnan(to_records(from_records([point | {"stale": True}]))[0]["value"])
    for signal, record in (("metrics", point), ("logs", log), ("traces", span)):
        [back] = json.loads(json.dumps(to_records(from_records([record], signal=signal))))
        assert back.items() >= record.items()


def bad_id():
    request = ExportLogsServiceRequest()
    request.resource_logs.add().scope_logs.add().log_records.add(trace_id=b"short")
    return request


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: parse_page("a 1\nb{ 2\n"), DataError, "line 2"),
        (lambda: parse_page(None), DataError, "a page must be text"),
        (lambda: parse_page("a 1\n", instance="http://a/"), DataError, "host:port"),
        (lambda: Transform('sett(metric.name, "a")'), ConfigError, r'did you mean "set"\?\n.*\n *\^\^\^\^'),
        (lambda: Transform(None), ConfigError, "expected OTTL as text"),
        (lambda: Transform("", signal="spans"), ConfigError, "signal must be one of"),
        (lambda: Transform("", error_mode="loud"), ConfigError, "error_mode must be one of"),
        (lambda: Filter("true", context="log"), ConfigError, "context: metrics have no such context"),
        (lambda: Filter("true", context="point"), ConfigError, "context: .*datapoint"),
        (lambda: Filter("true", context="log", signal="logs")(gauge(1)), DataError, 'pass signal="metrics"'),
        (lambda: from_otlp(b""), DataError, "not bytes"),
        (lambda: from_otlp(bad_id()), DataError, "16 bytes"),
        (lambda: to_otlp([]), DataError, "expected a BatchView"),
        (lambda: from_records({"name": "a"}), DataError, "a list of records"),
        (lambda: from_records([{"name": "a"}]), DataError, 'record 0: "value" is missing'),
        (lambda: from_records([{"name": "a", "vaule": 1}]), DataError, 'did you mean "value"'),
        (lambda: from_records([{"name": "a", "value": "1"}]), DataError, "must be a number, not str"),
        (lambda: from_records([{"name": "a", "value": 1, "type": "counter"}]), DataError, "one of gauge, sum"),
        (lambda: from_records([{"name": "a", "value": 1, "type": "summary"}]), DataError, "expected a dict, not int"),
        (lambda: from_records([{"trace_id": "xyz"}], signal="logs"), DataError, "32 hexadecimal digits"),
    ],
)
def test_a_mistake_names_its_cause(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()


def test_text_of_each_length_around_a_longer_prefix_comes_back():
    sizes = [*range(115, 135), *range(16370, 16390)]
    records = [{"body": "b" * size, "attributes": {"ké": "v" * size, "k" * size: "", "": "é"}} for size in sizes]

    back = to_records(from_otlp(to_otlp(from_records(records, signal="logs"))))

    assert [{key: one[key] for key in ("body", "attributes")} for one in back] == records


CUT = 'Substring("aé", 0, 2)'


@pytest.mark.parametrize(
    ("signal", "context", "record", "targets"),
    [
        ("metrics", "datapoint", {"name": "m", "value": 1}, ["metric.name", "metric.unit", "metric.description"]),
        ("logs", "log", {}, ["body", "severity_text", "event_name"]),
        ("logs", "log", {"body": {}}, ['body["k"]']),
        (
            "traces",
            "spanevent",
            {"name": "s", "events": [{"name": "e", "time_unix_nano": 1}], **IDS},
            ["name", "span.name", "span.status.message"],
        ),
    ],
)
def test_records_have_a_cut_character_as_an_export_has_it(signal, context, record, targets):
    targets = [*targets, 'attributes["a"]', 'attributes["b"][0]["c"]', 'resource.attributes["a"]', "scope.name"]
    statements = [*(f"set({target}, {CUT})" for target in targets), f"set(attributes[{CUT}], 1)"]
    batch = Transform(statements, signal=signal, context=context)(from_records([record], signal=signal))
    exported = to_records(from_otlp(to_otlp(batch)))

    assert to_records(batch) == exported
    assert json.dumps(exported).count('"a?"') == len(statements)


def lines_run(work):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("resource_of", [lambda point: point.resource, lambda point: point.resource | {"new": 1}])
def test_adding_points_takes_work_in_proportion_to_their_number(resource_of):
    def work_for(size):
        batch = from_records([{"name": "m", "value": 1, "resource": {"pod": pod}} for pod in range(size)])
        work = lines_run(lambda: [batch.add("n", 1, resource=resource_of(point)) for point in batch.points()])
        work += lines_run(batch.freeze)
        assert len(batch) == 2 * size
        return work

    assert work_for(800) < 4.2 * work_for(200)


def test_an_added_point_joins_a_resource_that_was_changed_to_equal_its_own():
    batch = from_records([{"name": "m", "value": 1, "resource": {"pod": "a"}}])
    batch.add("early", 1, resource={"pod": "a"}).resource["pod"] = "b"
    batch.add("late", 1, resource={"pod": "b"})
    batch.add("apart", 1, resource={"pod": "a"})

    found = [
        (one.resource.attributes[0].value.string_value, [m.name for scope in one.scope_metrics for m in scope.metrics])
        for one in to_otlp(batch).resource_metrics
    ]
    assert found == [("b", ["m", "early", "late"]), ("a", ["apart"])]
