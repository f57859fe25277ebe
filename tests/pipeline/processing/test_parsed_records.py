"""Log records and spans that stay in their messages must come out as those that are decoded."""

import asyncio
import random

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.peers import Sink, free_port, send_otlp
from tests.support.rig import own_metrics, pipeline, receiving, running

UNKNOWN_FIELD = b"\xf8\x06\x01"
TEXTS = ["", "/a/12", "héllo wörld", "x" * 200, '{"a": [1, {"b": 2}], "n": "\\ud800"}']
VALUES = [
    *({"string_value": text} for text in TEXTS),
    *({"int_value": number} for number in (0, 1, -1, 300)),
    *({"double_value": number} for number in (0.0, -0.0, 1.0)),
    {"bool_value": True},
    {"bytes_value": b"\xff"},
    {"array_value": {"values": [{"int_value": 1}]}},
    {"kvlist_value": {"values": [{"key": "a", "value": {"int_value": 1}}, {"key": "a"}]}},
    {},
    None,
]
SHARED = [
    'set(attributes["m"]["a"], attributes["b"])',
    'append(attributes["a"], 2)',
    'delete_key(attributes, "b")',
    'replace_pattern(attributes["a"], "/[0-9]+", "/{id}")',
    "truncate_all(attributes, 2, false)",
    'merge_maps(attributes, ParseJSON(attributes["a"]), "upsert")',
    'set(attributes, attributes["m"])',
    'set(resource.attributes["last"], attributes["a"])',
    'set(scope.name, attributes["b"])',
    'set(span_id.string, "0000000000000000") where attributes["a"] == 1',
    'set(attributes["id"], trace_id.string)',
    'set(flags, attributes["a"])',
]
STATEMENTS = {
    "log": [
        *SHARED,
        'set(body, attributes["a"])',
        'set(body["a"], 5)',
        'set(attributes["body"], body)',
        'set(severity_text, Substring(attributes["a"], 0, 2))',
        'set(severity_number, attributes["a"])',
        "set(time, observed_time)",
    ],
    "span": [
        *SHARED,
        'set(name, Substring(attributes["a"], 0, 2))',
        'set(status.code, attributes["a"])',
        "set(status.message, name)",
        'set(kind.string, "Client")',
        'set(trace_state["a"], "b")',
        "set(events, nil)",
        'set(attributes["count"], Len(events) + Len(links))',
        "set(end_time_unix_nano, start_time_unix_nano - 9)",
    ],
    "spanevent": ['set(attributes["span"], span.name)', "set(span.name, name)", 'delete_key(span.attributes, "a")'],
    "scope": ['set(attributes["a"], resource.attributes["a"])'],
    "resource": ['delete_key(attributes, "a")'],
}
CONDITIONS = ['attributes["a"] == nil', 'attributes["b"] != nil', 'Len(attributes["m"]) > 0', "Len(attributes) < 4"]


def random_request(rng, signal):
    def pairs():
        return [{"key": rng.choice(["a", "a", "b", "m", ""]), "value": rng.choice(VALUES)} for _ in some(6)]

    def some(limit):
        return range(rng.randrange(limit))

    def ids():
        return {name: rng.choice([b"", bytes(size), b"i" * size]) for name, size in (("trace_id", 16), ("span_id", 8))}

    def record():
        if signal == "logs":
            return {"body": rng.choice(VALUES[:5] + VALUES), "observed_time_unix_nano": rng.randrange(2)}
        events = [{"name": "event", "attributes": pairs()} for _ in some(3) if rng.random() < 0.3]
        links = [{**ids(), "attributes": pairs()} for _ in some(2) if rng.random() < 0.2]
        return {"name": "span", "events": events, "links": links, "status": rng.choice([None, {}, {"code": 2}])}

    is_logs = signal == "logs"
    request = ExportLogsServiceRequest() if is_logs else ExportTraceServiceRequest()
    for _ in range(3):
        resource = (request.resource_logs if is_logs else request.resource_spans).add(resource={"attributes": pairs()})
        for _ in some(4):
            scope = (resource.scope_logs if is_logs else resource.scope_spans).add(schema_url="url")
            for _ in some(9):
                added = (scope.log_records if is_logs else scope.spans).add(**record(), **ids(), attributes=pairs())
                for message in (added, *added.attributes[:1]):
                    message.MergeFromString(rng.choice([b"", UNKNOWN_FIELD]))
                if rng.random() < 0.003:
                    added.span_id = b"short"
    return request


def random_processors(rng, signal):
    own = ["log"] if signal == "logs" else ["span", "spanevent"]
    contexts, stem = [own[0], own[0], *own, "scope", "resource"], signal.removesuffix("s")
    groups = [{"context": one, "statements": rng.choices(STATEMENTS[one], k=4)} for one in rng.choices(contexts, k=3)]
    dropped = {"context": rng.choice(contexts), "conditions": [rng.choice(CONDITIONS)]}
    processors = {
        "filter": {f"{stem}_conditions": [dropped]},
        "transform": {"error_mode": rng.choice(["ignore"] * 7 + ["propagate"]), f"{stem}_statements": groups},
        "attributes": {"actions": [{"key": "b", "action": "upsert", "from_attribute": "m"}]},
        "batch": {"timeout": 0, "send_batch_size": 0, "send_batch_max_size": 7},
        "attributes/decoding": {"actions": [{"key": "c", "action": "insert", "from_context": "metadata.c"}]},
    }
    names = ["transform", *rng.sample(sorted(processors.keys() - {"transform"}), 2)]
    return {name: processors[name] for name in rng.sample(names, len(names))}


async def outcome(signal, processors, requests, *, memoize):
    """A second pipeline shares the batches, and shows whether the first has changed them."""
    port = free_port()
    async with Sink() as sink, Sink() as untouched:
        config = pipeline(receiving(port), sink, processors, sending_queue={"enabled": False})
        first = config["service"]["pipelines"].pop("metrics")
        config["exporters"]["otlp_grpc/2"] = config["exporters"]["otlp_grpc"] | {"endpoint": untouched.endpoint}
        second = {"receivers": ["otlp"], "exporters": ["otlp_grpc/2"]}
        config["service"]["pipelines"] = {signal: first, f"{signal}/2": second}
        async with running(config, memoize=memoize) as service:
            statuses = [await send_otlp(port, request) for request in requests]
            counts = {key: count for key, count in own_metrics(service).items() if "rule" in key[0]}
    sent = [[request.SerializeToString() for request in one.requests] for one in (sink, untouched)]
    return statuses, counts, sent


@pytest.mark.parametrize("signal", ["logs", "traces"])
@pytest.mark.parametrize("seed", range(12))
async def test_random_rules_give_the_same_with_and_without_decoding(signal, seed):
    rng = random.Random(seed)
    processors, requests = random_processors(rng, signal), [random_request(rng, signal) for _ in range(4)]

    parsed = await outcome(signal, processors, requests, memoize=True)

    assert parsed == await outcome(signal, processors, requests, memoize=False)
    assert any(parsed[2])


@pytest.mark.parametrize("signal", ["logs", "traces"])
async def test_records_that_wait_in_a_backlog_come_out_the_same(signal):
    rng = random.Random(0)
    requests = [random_request(rng, signal) for _ in range(6)]
    processors = {"attributes": {"actions": [{"key": "b", "action": "upsert", "from_attribute": "m"}]}}

    async def exported(*, memoize):
        port, has_recovered = free_port(), asyncio.Event()

        async def stall(*_):
            await has_recovered.wait()

        async with Sink(answer=stall) as sink:
            config = pipeline(receiving(port), sink, processors, sending_queue={"num_consumers": 1}, timeout=0)
            config["service"]["pipelines"] = {signal: config["service"]["pipelines"]["metrics"]}
            async with running(config, memoize=memoize):
                for request in requests:
                    await send_otlp(port, request)
                has_recovered.set()
        return sink.requests

    parsed = await exported(memoize=True)

    assert parsed
    assert parsed == await exported(memoize=False)
