"""Real servers on loopback for a collector to talk to."""

import contextlib
import itertools
import os
import socket

import grpc
from aiohttp import web
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from pipeline.testing import eventually as eventually

METRICS_SERVICE = "opentelemetry.proto.collector.metrics.v1.MetricsService"
SERVICES = {
    ExportMetricsServiceRequest: METRICS_SERVICE,
    ExportLogsServiceRequest: "opentelemetry.proto.collector.logs.v1.LogsService",
    ExportTraceServiceRequest: "opentelemetry.proto.collector.trace.v1.TraceService",
}
TEXT = "text/plain; version=0.0.4; charset=utf-8"
OPENMETRICS = "application/openmetrics-text; version=1.0.0; charset=utf-8"

# Each worker has ports of its own, below those that the kernel hands out. So a port that a test has let go of, as
# when it kills a process, cannot pass to another test and take the first one's data.
_PORTS_PER_WORKER = 2_500
_FIRST_PORT = 10_000 + _PORTS_PER_WORKER * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw8")[2:]) % 9)
_ports = itertools.count(os.getpid() * 37)


def free_port():
    for _ in range(_PORTS_PER_WORKER):
        port = _FIRST_PORT + next(_ports) % _PORTS_PER_WORKER
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError(f"no free port from {_FIRST_PORT}")


@contextlib.asynccontextmanager
async def http_server(handler, *, ssl=None, host="127.0.0.1", port=0, **options):
    """Serve every path with handler; yields the port."""
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True, **options), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, host, port, ssl_context=ssl).start()
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def page(body, content_type=TEXT, **options):
    body = body.encode() if isinstance(body, str) else body
    return web.Response(body=body, headers={"Content-Type": content_type}, **options)


class Sink:
    """An OTLP/gRPC server that keeps what it is sent, of any signal. `answer` may abort or delay a call."""

    def __init__(self, *, answer=None, credentials=None, port=0, largest=4 << 20):
        self.requests = []
        self.metadata = []
        self.port = port
        self._answer = answer
        self._credentials, self._largest = credentials, largest

    async def __aenter__(self):
        self._server = grpc.aio.server(
            options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", self._largest)]
        )
        for request, service in SERVICES.items():
            export = grpc.unary_unary_rpc_method_handler(self._export, request.FromString)
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {"Export": export})])
        if self._credentials:
            self.port = self._server.add_secure_port(self.endpoint, self._credentials)
        else:
            self.port = self._server.add_insecure_port(self.endpoint)
        await self._server.start()
        return self

    async def __aexit__(self, *_):
        await self._server.stop(None)

    async def _export(self, request, context):
        self.metadata.append(dict(context.invocation_metadata()))
        response = await self._answer(request, context) if self._answer else None
        self.requests.append(request)
        return response.SerializeToString() if response else b""

    @property
    def endpoint(self):
        return f"127.0.0.1:{self.port}"

    @property
    def resources(self):
        return self._resources("resource_metrics")

    @property
    def log_records(self):
        scopes = [scope for resource in self._resources("resource_logs") for scope in resource.scope_logs]
        return [record for scope in scopes for record in scope.log_records]

    @property
    def spans(self):
        scopes = [scope for resource in self._resources("resource_spans") for scope in resource.scope_spans]
        return [span for scope in scopes for span in scope.spans]

    def _resources(self, field):
        return [resource for request in self.requests for resource in getattr(request, field, ())]

    def points(self, name):
        return [
            point
            for resource in self.resources
            for scope in resource.scope_metrics
            for metric in scope.metrics
            if metric.name == name
            for point in getattr(metric, metric.WhichOneof("data")).data_points
        ]

    def values(self, name):
        return [point.as_double for point in self.points(name)]


def labels(message):
    """The string attributes of a point or a resource."""
    return {pair.key: pair.value.string_value for pair in message.attributes}


async def send_otlp(port, request, metadata=()):
    """Send one request over gRPC, and return the name of the status code."""
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        body = request if isinstance(request, bytes) else request.SerializeToString()
        try:
            await channel.unary_unary(f"/{SERVICES.get(type(request), METRICS_SERVICE)}/Export")(
                body, timeout=30, metadata=metadata
            )
        except grpc.aio.AioRpcError as error:
            return error.code().name
        return "OK"
