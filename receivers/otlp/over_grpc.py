"""OTLP over gRPC."""

from typing import Any, Literal

import grpc
from google.protobuf.message import DecodeError

from pipeline.component import Context
from pipeline.config.settings import Settings, Size
from pipeline.errors import ConsumeError
from pipeline.net.auth import find_authenticator
from pipeline.net.grpc import METRICS_SERVICE, GrpcServer, check_tls_versions
from pipeline.net.settings import AuthSettings, ServerTlsSettings
from receivers.otlp.accept import Door

_PATIENCE_AT_SHUTDOWN = 30.0
_AT = ("protocols", "grpc")


class GrpcSettings(Settings):
    ON_WHEN_NULL = True
    UNSUPPORTED = {"middlewares": ""}
    WITHOUT_EFFECT = ("read_buffer_size", "write_buffer_size", "keepalive", "include_metadata")

    enabled: bool = True
    endpoint: str = "localhost:4317"
    transport: Literal["tcp"] = "tcp"
    tls: ServerTlsSettings | None = None
    auth: AuthSettings | None = None
    max_recv_msg_size_mib: Size = 4
    max_concurrent_streams: Size = 0

    def __post_init__(self) -> None:
        if self.tls:
            check_tls_versions(self.tls, "tls")


class GrpcEndpoint:
    def __init__(self, settings: GrpcSettings, door: Door, context: Context) -> None:
        self._settings, self._door = settings, door
        self._server = GrpcServer(settings.endpoint, settings.tls, *_AT)
        self.listener = self._server.listener
        self._authenticator = find_authenticator(settings.auth, context, *_AT, server=True)

    async def start(self) -> None:
        settings = self._settings
        limits = {
            "grpc.max_receive_message_length": (settings.max_recv_msg_size_mib or 4) << 20,
            "grpc.max_concurrent_streams": settings.max_concurrent_streams,
        }
        options = [(name, min(limit, 2**31 - 1)) for name, limit in limits.items() if limit]
        await self._server.start(self._register, options)

    async def stop(self) -> None:
        await self._server.stop(_PATIENCE_AT_SHUTDOWN)

    async def _register(self, server: grpc.aio.Server) -> None:
        export: Any = grpc.unary_unary_rpc_method_handler(self._export)
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(METRICS_SERVICE, {"Export": export})])

    async def _export(self, body: bytes, call: grpc.aio.ServicerContext[bytes, bytes]) -> bytes:
        metadata: Any = call.invocation_metadata() if self._authenticator else None
        if self._authenticator and not await self._authenticator.admits(dict(metadata or ())):
            await call.abort(grpc.StatusCode.UNAUTHENTICATED, "the credentials are missing or wrong")
        try:
            await self._door.accept(body)
        except DecodeError as error:
            await call.abort(grpc.StatusCode.INTERNAL, f"the request is not OTLP: {error}")
        except ConsumeError as error:
            # With no RetryInfo beside it, RESOURCE_EXHAUSTED would tell the sender to give up.
            code = "UNAVAILABLE" if error.code == "RESOURCE_EXHAUSTED" and not error.permanent else error.code
            await call.abort(grpc.StatusCode[code], str(error))
        return b""
