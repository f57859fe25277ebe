"""OTLP over gRPC."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any, Literal
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError

from pipeline.component import Context
from pipeline.config.settings import Settings, Size
from pipeline.data.metadata import NO_METADATA
from pipeline.data.signals import Signal
from pipeline.errors import ConsumeError
from pipeline.net.auth import find_authenticator
from pipeline.net.grpc.keepalive import ServerKeepaliveSettings
from pipeline.net.grpc.transport import GrpcServer, check_tls_versions
from pipeline.net.limits import BODY_TIMEOUT
from pipeline.net.settings import AuthSettings, ServerTlsSettings
from pipeline.otlp.decoded_size import DecodedSizeError
from pipeline.otlp.services import OTLP
from receivers.otlp.accept import Acceptor, IncomingRequest, plain_address, request_metadata
from receivers.otlp.admission import Reservation
from receivers.otlp.refusals import RefusalError, Transport

_SHUTDOWN_TIMEOUT = 30.0
_AT = ("protocols", "grpc")
_CANCELLED = "its sender gave up, or its message is over max_recv_msg_size_mib"  # grpcio reports both alike.
_READ_AHEAD = 1 << 16  # The bytes that a client may send before we read its message.


class GrpcSettings(Settings):
    ON_WHEN_NULL = True
    UNSUPPORTED = {"middlewares": ""}
    WITHOUT_EFFECT = ("read_buffer_size", "write_buffer_size")

    enabled: bool = True
    endpoint: str = "localhost:4317"
    transport: Literal["tcp"] = "tcp"
    tls: ServerTlsSettings | None = None
    auth: AuthSettings | None = None
    include_metadata: bool = False
    max_recv_msg_size_mib: Size = 4
    max_concurrent_streams: Size = 0
    keepalive: ServerKeepaliveSettings = ServerKeepaliveSettings()

    def __post_init__(self) -> None:
        if self.tls:
            check_tls_versions(self.tls, "tls")


class GrpcEndpoint:
    def __init__(self, settings: GrpcSettings, acceptor: Acceptor, transport: Transport, context: Context) -> None:
        self._settings, self._signals = settings, context.signals
        self._acceptor, self._transport = acceptor, transport
        self._server = GrpcServer(settings.endpoint, settings.tls, *_AT, log=context.log)
        self.listener = self._server.listener
        self._authenticator = find_authenticator(settings.auth, context, *_AT, server=True)
        self._expected_size = _READ_AHEAD

    async def start(self) -> None:
        settings = self._settings
        limits = {
            "grpc.max_receive_message_length": (settings.max_recv_msg_size_mib or 4) << 20,
            "grpc.max_concurrent_streams": settings.max_concurrent_streams,
        }
        options = [(name, min(limit, 2**31 - 1)) for name, limit in limits.items() if limit]
        # By default, gRPC grows its flow-control window until every waiting call holds its whole message.
        options += [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", _READ_AHEAD)]
        await self._server.start(self._register, [*options, *settings.keepalive.options().items()])

    async def stop(self) -> None:
        await self._server.stop(_SHUTDOWN_TIMEOUT)

    async def _register(self, server: grpc.aio.Server) -> None:
        for signal in self._signals:
            # A streaming handler looks unary on the wire, but lets us refuse a call before reading its message.
            export: Any = grpc.stream_unary_rpc_method_handler(self._handler(signal))
            service = grpc.method_handlers_generic_handler(OTLP[signal].service, {"Export": export})
            server.add_generic_rpc_handlers([service])

    def _handler(self, signal: Signal) -> Callable[..., Awaitable[bytes]]:
        """Returns a plain function, as grpcio inspects it at each call, and that is slow for a `partial`."""

        async def export(_: object, call: grpc.aio.ServicerContext[bytes, bytes]) -> bytes:
            # Avoid `call.abort`: its exception forms a reference cycle that keeps the call's memory alive.
            if refusal := await self._receive(signal, call):
                # Without RetryInfo, RESOURCE_EXHAUSTED would tell the sender to give up.
                is_throttled = refusal.code == "RESOURCE_EXHAUSTED" and not refusal.permanent
                call.set_code(grpc.StatusCode["UNAVAILABLE" if is_throttled else refusal.code])
                call.set_details(str(refusal))
            return b""

        return export

    async def _receive(self, signal: Signal, call: grpc.aio.ServicerContext[bytes, bytes]) -> ConsumeError | None:
        metadata, authenticator, include = NO_METADATA, self._authenticator, self._settings.include_metadata
        if authenticator or include:
            headers: Any = tuple(call.invocation_metadata() or ())
            if authenticator and not await authenticator.authenticate(dict(reversed(headers))):
                return ConsumeError("the credentials are missing or wrong", code="UNAUTHENTICATED")
            metadata = request_metadata(headers, authenticator, include_headers=include)
        sender, remaining = _address(call.peer()), call.time_remaining()
        deadline = math.inf if remaining is None else time.monotonic() + remaining
        with self._acceptor.reserve() as reservation:
            try:
                body = await self._read(call, reservation)
                request = IncomingRequest(signal, body, sender, metadata, deadline=deadline)
                return await self._acceptor.accept(request, reservation, self._transport)
            except asyncio.CancelledError:
                if not reservation.consuming:
                    self._transport.count_refused("abandoned", _CANCELLED, signal, sender)
                raise
            except RefusalError as error:
                refusal = RefusalError(error.reason, str(error))  # A copy, since the traceback holds the request.
            except DecodedSizeError as error:
                refusal = RefusalError("too_large", str(error))
            except DecodeError as error:
                refusal = RefusalError("malformed", f"the request is not OTLP: {error}")
                refusal.code = "INTERNAL"  # As gRPC's own servers answer.
        self._transport.count_refused(refusal.reason, str(refusal), signal, sender)
        return refusal

    async def _read(self, call: grpc.aio.ServicerContext[bytes, bytes], reservation: Reservation) -> bytes:
        """gRPC reveals a message's size only after reading it, so we reserve the largest recent size."""
        reservation.resize(self._expected_size)
        async with reservation.uploading(BODY_TIMEOUT):
            body: object = await call.read()
        if not isinstance(body, bytes):  # grpcio has then ended the call itself, unless there was no message.
            raise DecodeError("its message is missing, broken off, or over max_recv_msg_size_mib")
        self._expected_size = max(len(body), self._expected_size * 7 // 8, _READ_AHEAD)
        return body


def _address(peer: str) -> str:
    """Extracts the IP address from ipv4:10.0.0.1:5000 or ipv6:%5B::1%5D:5000."""
    return plain_address(unquote(peer.partition(":")[2].rpartition(":")[0]).strip("[]"))
