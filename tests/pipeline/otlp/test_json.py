"""The quick JSON writer and reader agree with protobuf's own, on random messages and on spoiled ones."""

import json
import math
import random

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError
from opentelemetry.proto.metrics.v1.metrics_pb2 import NumberDataPoint

from pipeline.otlp.json_format import message_as_json, parse_message
from pipeline.otlp.json_read import json_as_protobuf
from pipeline.otlp.json_write import request_as_json
from pipeline.otlp.services import ID_SIZES, OTLP
from pipeline.protobuf import wire

VALUES = {
    Field.CPPTYPE_DOUBLE: [0.0, -0.0, 1.0, 0.1, -2.5e-9, 1e15, 1e16, 1e300, math.nan, math.inf, -math.inf],
    Field.CPPTYPE_INT32: [0, 1, -1, 2**31 - 1, -(2**31)],
    Field.CPPTYPE_UINT32: [0, 1, 2**32 - 1],
    Field.CPPTYPE_INT64: [0, 7, -7, 2**63 - 1, -(2**63)],
    Field.CPPTYPE_UINT64: [0, 7, 2**64 - 1],
    Field.CPPTYPE_BOOL: [False, True],
    Field.CPPTYPE_ENUM: [0, 1, 2],
    Field.CPPTYPE_STRING: ["", "a", "b", 'say "hi"\\\n\x00\x7f', "東京 🚀\u2028", "%d", "x" * 200],
}
ODD = [
    None, True, 0, 1, -1, 99, 1.0, 1.5, 2**31, 2**32, 2**63, 2**64, 10**400, math.nan, math.inf, "", "1", "-1", "--1",
    "-", "+1", " 1", "007", "1.0", "1e2", "1_0", "²", "٣", "nan", "NaN", "stringValue", "\ud800", "00" * 8, "0g" * 8,
    "00 " * 4 + "0000", "00" * 16, "SPAN_KIND_SERVER", [], [1], [None], [[]], [{}], ["stringValue"], [1, 2], {},
    {"stringValue": "a"}, {"stringValue": "a", "intValue": 1}, {"key": "a", "other": 1},
]  # fmt: skip


def filled(message, rng, depth=0):
    for field in message.DESCRIPTOR.fields:
        if rng.random() < (1 if depth < 2 else 0.5 if depth < 9 else 0):
            for _ in range(rng.randint(1, 2) if field.is_repeated else 1):
                fill(message, field, rng, depth)
    return message


def fill(message, field, rng, depth):
    if field.message_type:
        child = getattr(message, field.name).add() if field.is_repeated else getattr(message, field.name)
        child.SetInParent()
        filled(child, rng, depth + 1)
        return
    is_bytes = field.type == Field.TYPE_BYTES
    value = rng.randbytes(ID_SIZES.get(field.name, 4)) if is_bytes else rng.choice(VALUES[field.cpp_type])
    if field.is_repeated:
        getattr(message, field.name).append(value)
    elif field.name != "bytes_value" or rng.random() < 0.05:  # The quick reader declines a request that has one.
        setattr(message, field.name, value)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def outcome(body, signal):
    message = OTLP[signal].request()
    try:
        return parse_message(body, message, is_json=True), message.SerializeToString()
    except DecodeError as error:
        return str(error)


@pytest.mark.parametrize("signal", OTLP)
def test_the_writer_gives_the_same_text(signal):
    for seed in range(60):
        request = filled(OTLP[signal].request(), random.Random(seed))
        assert request_as_json(request.SerializeToString(), signal) == message_as_json(request)


def test_the_writer_gives_the_same_text_for_points_that_end_as_ours_do():
    rng, points = random.Random(1), []
    for _ in range(100):
        head = filled(NumberDataPoint(), rng, depth=7).SerializeToString()
        for time in 0, 1, 2**64 - 1:
            tail = wire.fixed64(3, time) + wire.double(4, rng.choice(VALUES[Field.CPPTYPE_DOUBLE]))
            attribute_like_a_tail = wire.message(7, wire.text(1, "a") + wire.message(2, wire.message(7, tail)))
            points += [head + tail, head + attribute_like_a_tail]
    encoded = b"".join(wire.message(1, point) for point in points)
    for field in 5, 2, 2, 1:  # The gauge, its metric, its scope and its resource.
        encoded = wire.message(field, encoded)
    assert request_as_json(encoded) == message_as_json(OTLP["metrics"].request.FromString(encoded))


@pytest.mark.parametrize("signal", OTLP)
def test_the_reader_gives_the_same_message_or_error(signal, monkeypatch):
    bodies, descriptor = [], OTLP[signal].request.DESCRIPTOR
    for seed in range(25):
        rng = random.Random(seed)
        bodies.append(usual := message_as_json(filled(OTLP[signal].request(), rng)))
        for _ in range(12):
            node, key = rng.choice(list(places(plain := json.loads(usual))))
            if isinstance(node, dict) and rng.random() < 0.2:
                key = rng.choice(["asInt", "asDouble", "gauge", "intValue", "time_unix_nano", "other"])
            node[key] = rng.choice(ODD)
            bodies.append(json.dumps(plain).encode())
    assert sum(json_as_protobuf(json.loads(body), descriptor) is not None for body in bodies) > 25
    quick = [outcome(body, signal) for body in bodies]

    monkeypatch.setattr("pipeline.otlp.json_format.json_as_protobuf", lambda *_: None)
    assert quick == [outcome(body, signal) for body in bodies]
