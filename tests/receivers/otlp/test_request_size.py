"""Requests that are too large: on the wire, once inflated, or once decoded."""

import asyncio
import json
import sys

import psutil
import pytest

from pipeline.net.compression import compress
from pipeline.otlp.encode_values import encode_pairs, encode_value
from pipeline.protobuf import wire
from pipeline.protobuf.wire import message
from tests.receivers.otlp.support import JSON, argument, both_protocols, post, refused_requests
from tests.support.otlp import gauges
from tests.support.peers import free_port, send_otlp
from tests.support.process import collector_process
from tests.support.rig import logged, running

SIZE = (4 << 20) - 100
RELAYS, DECODES = {"nop": {}}, {"debug": {}}


def inside(fields, content):
    for field in reversed(fields):
        content = message(field, content)
    return content


def many(fields, item=b"", size=SIZE):
    """Copies of item in the last of fields."""
    one = message(fields[-1], item)
    return inside(fields[:-1], one * (size // len(one)))


METRIC, RECORD = (1, 2, 2), (1, 2, 2)
POINT = (*METRIC, 5, 1)
SWELLING = {
    "resources": ("metrics", (1,)),
    "a resource's attributes": ("metrics", (1, 1, 1)),
    "entity references": ("metrics", (1, 1, 3)),
    "scopes": ("metrics", (1, 2)),
    "a scope's attributes": ("metrics", (1, 2, 1, 3)),
    "metrics": ("metrics", METRIC),
    "metadata": ("metrics", (*METRIC, 12)),
    "points": ("metrics", POINT),
    "histograms": ("metrics", (*METRIC, 9, 1)),
    "exponential histograms": ("metrics", (*METRIC, 10, 1)),
    "quantiles": ("metrics", (*METRIC, 11, 1, 6)),
    "exemplars": ("metrics", (*POINT, 5)),
    "attributes": ("metrics", (*POINT, 7)),
    "items of a list": ("metrics", (*POINT, 7, 2, 5, 1)),
    "entries of a map in a list": ("metrics", (*POINT, 7, 2, 5, 1, 6, 1)),
    "resources of logs": ("logs", (1,)),
    "log records": ("logs", RECORD),
    "items of a body": ("logs", (*RECORD, 5, 5, 1)),
    "spans": ("traces", RECORD),
    "events": ("traces", (*RECORD, 11)),
    "links": ("traces", (*RECORD, 13)),
}
SWELLING_JSON = [
    ('{"resourceMetrics":[%s]}', "{}"),
    ('{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"gauge":{"dataPoints":[%s]}}]}]}]}', "{}"),
    ('{"unknown":[%s]}', "[]"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("exporters", "gates"), [(RELAYS, "+"), (DECODES, "+"), (DECODES, "-")], ids=["relayed", "decoded", "plain"]
)
async def test_a_request_that_would_swell_is_refused_under_a_memory_cap(exporters, gates):
    config = both_protocols(grpc_port := free_port(), port := free_port(), exporters)
    async with collector_process(argument(config), f"--feature-gates={gates}pipeline.remember") as process:
        child = psutil.Process(process.child.pid)
        child.rlimit(psutil.RLIMIT_DATA, (child.memory_info().data + (300 << 20),) * 2)
        before = process.peak_mebibytes()

        assert await send_otlp(grpc_port, many(POINT)) == "RESOURCE_EXHAUSTED"
        answers = {name: await post(port, many(fields), signal) for name, (signal, fields) in SWELLING.items()}
        for around, item in SWELLING_JSON:
            answers[around] = await post(port, (around % ",".join([item] * (SIZE // 3))).encode(), kind=JSON)

        assert {name: answer for name, answer in answers.items() if answer[0] != 413} == {}
        assert all(b"would take over the limit of 1" in text for _, text in answers.values())
        assert process.peak_mebibytes() - before < 100
        assert await send_otlp(grpc_port, gauges(a=1)) == "OK"


@pytest.mark.parametrize("exporters", [RELAYS, DECODES], ids=["relayed", "decoded"])
async def test_a_small_request_is_refused_just_past_what_is_always_allowed(exporters):
    large_parts = ("resources", "scopes", "metrics", "points", "histograms", "log records", "spans", "events", "links")
    async with running(both_protocols(free_port(), port := free_port(), exporters)):
        for name, (signal, fields) in SWELLING.items():
            body = many(fields, size=230_000 if name.endswith(large_parts) else 700_000)
            assert (name, (await post(port, body, signal))[0]) == (name, 413)


TIME = wire.fixed64(3, 1_700_000_000 * 10**9)
HONEST = {
    "points with only a time and a value": ("metrics", POINT, TIME + wire.double(4, 1.0)),
    "points with short attributes": ("metrics", POINT, encode_pairs(7, dict.fromkeys("abcdefgh", "2")) + TIME),
    "short log lines": ("logs", RECORD, message(5, encode_value("GET /"))),
    "a list of small numbers": ("logs", (*RECORD, 5, 5, 1), encode_value(1)),
    "spans": ("traces", RECORD, message(1, b"t" * 16) + message(2, b"s" * 8)),
}


@pytest.mark.parametrize(("signal", "fields", "item"), HONEST.values(), ids=HONEST)
async def test_a_dense_request_of_the_same_size_is_taken(signal, fields, item):
    exported, body = [], many(fields, item)
    async with running(both_protocols(free_port(), port := free_port()), exported=exported):
        assert (await post(port, body, signal))[0] == 200
    assert len(exported) == 1


async def test_brackets_in_the_text_of_json_do_not_count():
    request = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": '"{[' * 500_000}}]}]}]}
    async with running(both_protocols(free_port(), port := free_port())):
        assert (await post(port, json.dumps(request).encode(), "logs", JSON))[0] == 200


async def test_half_of_the_memory_is_the_limit_for_any_request(monkeypatch):
    monkeypatch.setattr("pipeline.runtime.memory.limit", lambda: 100 << 20)
    async with running(both_protocols(free_port(), port := free_port())):
        status, text = await post(port, many(POINT, TIME + wire.double(4, 1.0)))
    assert (status, b"limit of 50 MiB" in text) == (413, True)


async def test_a_resource_that_was_taken_often_cannot_swell_by_coming_many_times_at_once():
    scoped = message(1, b"") + many((2, 5, 1), size=20_000)
    resource = message(1, message(1, b"") + message(2, scoped))
    async with running(both_protocols(free_port(), port := free_port())):
        assert [(await post(port, resource))[0] for _ in range(4)] == [200] * 4
        assert (await post(port, resource * 50))[0] == 413


@pytest.mark.parametrize("encoding", ["", "gzip", "zlib", "snappy", "x-snappy-framed", "zstd", "lz4"])
async def test_a_body_past_the_limit_is_413_and_a_damaged_one_400(encoding, caplog):
    headers = {"Content-Encoding": encoding} if encoding else {}
    large, small = (compress(encoding, gauges(**{"a" * size: 1}).SerializeToString()) for size in (5000, 50))
    async with running(both_protocols(free_port(), port := free_port(), max_request_body_size=1000)) as service:
        statuses = [(await post(port, body, **headers))[0] for body in (large, large, small[:-9], small)]

        assert statuses == [413, 413, 400, 200]
        assert refused_requests(service) == {("http", "too_large"): 2, ("http", "malformed"): 1}
    assert ["1000 bytes" in line["error"] for line in logged(caplog, "A request is too large")] == [True]


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 1001\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n3e9\r\n" + bytes(1001)], ids=len
)
async def test_a_body_past_the_limit_is_refused_before_its_end(rest):
    async with running(both_protocols(free_port(), port := free_port(), max_request_body_size=1000)):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"POST /v1/metrics HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-protobuf\r\n" + rest)
        line = await reader.readline()
        writer.close()
    assert line.startswith(b"HTTP/1.1 413")
