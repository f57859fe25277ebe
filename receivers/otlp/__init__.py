"""Receives OTLP over gRPC and HTTP."""

from collections.abc import Iterable

from pipeline.component import Context, Intake, Listener, Source
from pipeline.config.settings import Settings, require
from pipeline.data.signals import ALL_SIGNALS
from pipeline.net.settings import ServerTlsSettings
from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.runtime.tasks import Tasks
from receivers.otlp.accept import Acceptor, Transport
from receivers.otlp.over_grpc import GrpcEndpoint, GrpcSettings
from receivers.otlp.over_http import HttpEndpoint, HttpSettings
from receivers.otlp.passthrough_policy import PassthroughPolicy
from receivers.otlp.refusals import RequestCounters

_EVICTION_INTERVAL = 75.0  # Longer than the SDKs' default export interval of a minute.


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
        self._decoder, self._tasks = CachingDecoder(), Tasks(context.log)
        self._passthrough = PassthroughPolicy(context)
        acceptor = Acceptor(self._decoder, self._passthrough, context)

        def transport(name: str) -> Transport:
            return Transport(Intake(self, name), RequestCounters(context, name))

        if grpc and grpc.enabled:
            self._endpoints.append(GrpcEndpoint(grpc, acceptor, transport("grpc"), context))
        if http and http.enabled:
            self._endpoints.append(HttpEndpoint(http, acceptor, transport("http"), context))
        require(self._endpoints, "needs grpc, http or both", "protocols")

    def listeners(self) -> Iterable[Listener]:
        return [endpoint.listener for endpoint in self._endpoints]

    async def start(self) -> None:
        for endpoint in self._endpoints:
            await endpoint.start()
        self._tasks.spawn(self._evict_idle_senders(), "layout expiry")

    async def _evict_idle_senders(self) -> None:
        while True:
            await self.context.clock.sleep(_EVICTION_INTERVAL)
            self._decoder.evict_idle()
            self._passthrough.evict_idle()

    async def shutdown(self) -> None:
        await self._tasks.cancel()
        for endpoint in self._endpoints:
            await endpoint.stop()
