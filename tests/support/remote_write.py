"""A remote-write receiver that decodes with protobuf's own library, by the schema of the 1.0 specification."""

import contextlib
import struct

import cramjam
from aiohttp import web
from google.protobuf.json_format import MessageToDict

from tests.support.peers import http_server
from tests.support.schema import message_classes

# Doubles that may be stale are read as bits.
_SCHEMA = {
    "Label": "1:name:string 2:value:string",
    "Sample": "1:value:fixed64 2:timestamp:int64",
    "Exemplar": "1:labels:*Label 2:value:fixed64 3:timestamp:int64",
    "Span": "1:offset:sint32 2:length:uint32",
    "Histogram": "1:count:uint64 3:sum:fixed64 4:schema:sint32 5:zero_threshold:double 6:zero_count:uint64 "
    "8:negative_spans:*Span 9:negative_deltas:*sint64 11:positive_spans:*Span 12:positive_deltas:*sint64 "
    "14:reset_hint:int32 15:timestamp:int64 16:custom_values:*double",
    "Series": "1:labels:*Label 2:samples:*Sample 3:exemplars:*Exemplar 4:histograms:*Histogram",
    "Metadata": "1:type:int32 2:family:string 4:help:string 5:unit:string",
    "WriteRequest": "1:series:*Series 3:metadata:*Metadata",
}
_STALE = 0x7FF0000000000002


WriteRequest = message_classes(_SCHEMA)["WriteRequest"]


def _number(bits):
    return "stale" if bits == _STALE else repr(struct.unpack("<d", struct.pack("<Q", bits))[0])


def _labels(message):
    return ",".join(f"{label.name}={label.value}" for label in message.labels)


def plain_series(series):
    """Labels stay in the order in which they were sent."""
    parts = {
        "name": _labels(series),
        "samples": [f"{_number(one.value)}@{one.timestamp}" for one in series.samples],
        "exemplars": [f"{_labels(one)} {_number(one.value)}@{one.timestamp}" for one in series.exemplars],
        "histograms": [MessageToDict(one) | {"sum": _number(one.sum)} for one in series.histograms],
    }
    return {key: part for key, part in parts.items() if part}


class WriteSink:
    def __init__(self):
        self.requests, self.headers, self.endpoint = [], [], ""

    @property
    def series(self):
        return [plain_series(series) for request in self.requests for series in request.series]


@contextlib.asynccontextmanager
async def write_sink(statuses=(), headers=None):
    """Answers with these statuses, and then with 204. Keeps every attempt."""
    sink, answers = WriteSink(), iter(statuses)

    async def receive(request):
        sink.requests.append(WriteRequest.FromString(bytes(cramjam.snappy.decompress_raw(await request.read()))))
        sink.headers.append(request.headers)
        return web.Response(status=next(answers, 204), headers=headers)

    async with http_server(receive) as port:
        sink.endpoint = f"http://127.0.0.1:{port}/write"
        yield sink
