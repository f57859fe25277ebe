"""Receives OTLP over gRPC and HTTP.

over_grpc.py and over_http.py read a request, within the byte limit of admission.py. It then waits in work_queue.py,
and accept.py decodes it, or only validates it if no component reads its data.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pipeline.component import Context, Listener, Source
from pipeline.config.settings import Settings, require
from pipeline.data.signals import ALL_SIGNALS
from pipeline.net.settings import ServerTlsSettings
from pipeline.runtime.tasks import Tasks
from receivers.otlp.accept import Acceptor
from receivers.otlp.http_settings import HttpSettings
from receivers.otlp.over_grpc import GrpcEndpoint, GrpcSettings
from receivers.otlp.refusals import Transport

if TYPE_CHECKING:
    from receivers.otlp.over_http import HttpEndpoint


class ProtocolSettings(Settings):
    grpc: GrpcSettings | None = None
    http: HttpSettings | None = None


class OtlpSettings(Settings):
    protocols: ProtocolSettings = ProtocolSettings()

    def grpc_tls(self) -> ServerTlsSettings | None:
        return grpc.tls if (grpc := self.protocols.grpc) and grpc.enabled else None


class OtlpReceiver(Source):
    Settings = OtlpSettings
    SIGNALS = ALL_SIGNALS

    def __init__(self, settings: OtlpSettings, context: Context) -> None:
        super().__init__(context)
        grpc, http = settings.protocols.grpc, settings.protocols.http
        self._endpoints: list[GrpcEndpoint | HttpEndpoint] = []
        self._acceptor, self._tasks = Acceptor(context), Tasks(context.log)
        if grpc and grpc.enabled:
            self._endpoints.append(GrpcEndpoint(grpc, self._acceptor, Transport(self, "grpc"), context))
        if http and http.enabled:
            from receivers.otlp import over_http  # Its HTTP server takes 10 MiB.

            self._endpoints.append(over_http.HttpEndpoint(http, self._acceptor, Transport(self, "http"), context))
        require(self._endpoints, "needs grpc, http or both", "protocols")

    def listeners(self) -> Iterable[Listener]:
        return [endpoint.listener for endpoint in self._endpoints]

    async def start(self) -> None:
        for endpoint in self._endpoints:
            await endpoint.start()
        self._tasks.spawn(self._acceptor.evict_idle_senders(), "layout expiry")

    async def shutdown(self) -> None:
        await self._tasks.cancel()
        for endpoint in self._endpoints:
            await endpoint.stop()
