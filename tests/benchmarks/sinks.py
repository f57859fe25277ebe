"""Sinks that keep bytes during a run, and read them as samples afterwards."""

import contextlib
import itertools
from collections import defaultdict

import cramjam
import grpc
from aiohttp import web
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tests.benchmarks.pages import SCOPE_PREFIX, series_labels
from tests.benchmarks.records import SECOND, record_sample
from tests.support.peers import METRICS_SERVICE, http_server
from tests.support.schema import message_classes

SERVICES = {
    "metrics": METRICS_SERVICE,
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
}
# Labels stay bytes, so that each distinct set is decoded only once.
_MESSAGES = message_classes(
    {
        "Number": "7:attributes:*bytes 3:time:fixed64 4:value:double 8:flags:uint32",
        "Buckets": "9:attributes:*bytes 3:time:fixed64 4:count:fixed64 5:sum:double 6:counts:*fixed64 "
        "7:bounds:*double 8:exemplars:*Exemplar 10:flags:uint32",
        "Exemplar": "2:time:fixed64 3:value:double 5:trace:bytes",
        "Side": "1:offset:sint32 2:counts:*uint64",
        "Scaled": "1:attributes:*bytes 3:time:fixed64 4:count:fixed64 5:sum:double 6:scale:sint32 7:zeros:fixed64 "
        "8:positive:Side 10:flags:uint32",
        "Exponential": "1:points:*Scaled",
        "Numbers": "1:points:*Number",
        "Histogram": "1:points:*Buckets",
        "Metric": "1:name:string 5:gauge:Numbers 7:sum:Numbers 9:histogram:Histogram 10:exponential:Exponential",
        "Name": "1:name:string",
        "Scope": "1:scope:Name 2:items:*bytes",
        "Resource": "1:attributes:*bytes",
        "Source": "1:resource:Resource 2:scopes:*Scope",
        "Export": "1:sources:*Source",
        "Label": "1:name:string 2:value:string",
        "Sample": "1:value:double 2:time:int64",
        "Series": "1:labels:*bytes 2:samples:*Sample",
        "Write": "1:series:*Series",
    }
)
_ABOUT_THE_SCRAPE = ("up", "scrape_")


class Sink:
    """`arrived[instance][time]` lists each ((name, labels), value), but for staleness markers and the likes of `up`."""

    def __init__(self):
        self.bodies = []
        self.arrived = defaultdict(lambda: defaultdict(list))
        self._known = {}


def _attributes(encoded):
    return {pair.key: pair.value.string_value for pair in map(KeyValue.FromString, encoded)}


class OtlpSink(Sink):
    @contextlib.asynccontextmanager
    async def serving(self):
        async def keep(body, _):
            self.bodies.append(body)
            return b""

        server = grpc.aio.server(options=[("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0)])
        export = {"Export": grpc.unary_unary_rpc_method_handler(keep)}
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(name, export) for name in SERVICES.values()]
        )
        self.port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        try:
            yield self
        finally:
            await server.stop(None)

    def read(self, body, signal="metrics"):
        """Returns how many samples it held."""
        count = 0
        for source in _MESSAGES["Export"].FromString(body).sources:
            scrapes = self.arrived[_attributes(source.resource.attributes).get("service.instance.id")]
            count -= sum(map(len, scrapes.values()))
            for scope in source.scopes:
                if signal == "metrics":
                    self._read_metrics(scope, scrapes)
                else:
                    _read_records(scope.items, signal, scrapes)
            count += sum(map(len, scrapes.values()))
        return count

    def _read_metrics(self, scope, scrapes):
        scope_name = scope.scope.name if scope.scope.name.startswith(SCOPE_PREFIX) else ""
        for metric in map(_MESSAGES["Metric"].FromString, scope.items):
            if not metric.name.startswith(_ABOUT_THE_SCRAPE):
                self._read_numbers(metric.name, scope_name, metric.gauge.points or metric.sum.points, scrapes)
                self._read_buckets(metric.name, metric.histogram.points, scrapes)
                _read_exponential(metric.name, metric.exponential.points, scrapes)

    def _read_numbers(self, name, scope_name, points, scrapes):
        known = self._known.setdefault(scope_name, {})
        for point in points:
            if not point.flags:
                encoded = b"".join(point.attributes[:])
                if (labels := known.get(encoded)) is None:
                    labels = known[encoded] = series_labels(_attributes(point.attributes) | {"(scope)": scope_name})
                scrapes[point.time].append(((name, labels), point.value))

    def _read_buckets(self, name, points, scrapes):
        for point in points:
            if not point.flags:
                if (shape := (name, *point.attributes, *point.bounds)) not in self._known:
                    labels, bounds = _attributes(point.attributes), [*map(repr, point.bounds), "+Inf"]
                    self._known[shape] = [
                        *((f"{name}_{part}", series_labels(labels)) for part in ("count", "sum")),
                        *((f"{name}_bucket", series_labels(labels | {"le": le})) for le in bounds),
                    ]
                values = [point.count, point.sum, *itertools.accumulate(point.counts)]
                scrapes[point.time] += itertools.zip_longest(self._known[shape], values)
                if exemplars := tuple((one.trace.hex(), one.value, one.time // 10**6) for one in point.exemplars):
                    _, labels = self._known[shape][0]
                    scrapes[point.time].append(((f"{name}_exemplars", labels), exemplars))


def _read_exponential(name, points, scrapes):
    for point in points:
        if not point.flags:
            value = point.count, point.sum, point.scale, point.zeros, point.positive.offset, (*point.positive.counts,)
            scrapes[point.time].append(((name, series_labels(_attributes(point.attributes))), value))


def _read_records(encoded, signal, scrapes):
    for record in map((LogRecord if signal == "logs" else Span).FromString, encoded):
        time = record.time_unix_nano if signal == "logs" else record.start_time_unix_nano
        scrapes[time // SECOND].append(record_sample(record))


class RemoteWriteSink(Sink):
    @contextlib.asynccontextmanager
    async def serving(self):
        async def keep(request):
            self.bodies.append(await request.content.read())
            return web.Response(status=204)

        async with http_server(keep) as self.port:
            yield self

    def read(self, body, _signal):
        """Returns how many samples it held."""
        count, known = 0, self._known
        for series in _MESSAGES["Write"].FromString(bytes(cramjam.snappy.decompress_raw(body))).series:
            encoded = b"".join(series.labels[:])
            scrapes, key = known.get(encoded) or known.setdefault(encoded, self._identify(series))
            for sample in series.samples if key else ():
                if (value := sample.value) == value:  # A staleness marker is a NaN.
                    scrapes[sample.time].append((key, value))
                    count += 1
        return count

    def _identify(self, series):
        labels = {label.name: label.value for label in map(_MESSAGES["Label"].FromString, series.labels)}
        name, instance, _ = (labels.pop(label, "") for label in ("__name__", "instance", "job"))
        return self.arrived[instance], None if name.startswith(_ABOUT_THE_SCRAPE) else (name, series_labels(labels))
