"""Sends OTLP over gRPC."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal

import grpc
from isal import igzip
from yarl import URL

from pipeline.component import Context
from pipeline.config.settings import Duration, Settings, require
from pipeline.data.batch import Batch, Chunk
from pipeline.data.signals import ALL_SIGNALS
from pipeline.delivery.exporter import Exporter, Request
from pipeline.delivery.otlp import RequestBuilder, rejected_items
from pipeline.delivery.settings import QueueSettings, RetrySettings
from pipeline.errors import ConsumeError, StartError, TooLargeError, describe
from pipeline.net.address import host_and_port
from pipeline.net.auth import find_authenticator
from pipeline.net.grpc import pregzipped
from pipeline.net.grpc.fork import start_grpc
from pipeline.net.grpc.proxy import Tunnel, tunnel_to
from pipeline.net.grpc.transport import channel_credentials, check_tls_versions, warn_if_curves_set
from pipeline.net.settings import AuthSettings, ClientTlsSettings, Headers
from pipeline.otlp.encode import encoding_work
from pipeline.otlp.passthrough import pieces_of, size_of
from pipeline.otlp.services import OTLP
from pipeline.otlp.statuses import RETRYABLE_CODES
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.redaction import Redactor
from pipeline.version import USER_AGENT

# gRPC's default of two minutes would leave an autoscaler without data long after the server has recovered.
_MAX_RECONNECT_BACKOFF_MS = 5000
_OLD_CHANNEL_GRACE = 60.0  # Lets calls in flight finish after a certificate rotation.


class KeepaliveSettings(Settings):
    ON_WHEN_NULL = True

    time: Duration = 10.0
    timeout: Duration = 10.0
    permit_without_stream: bool = False


class OtlpGrpcSettings(Settings):
    UNSUPPORTED = {"middlewares": ""}
    WITHOUT_EFFECT = ("read_buffer_size", "write_buffer_size")

    endpoint: str
    compression: Literal["gzip", "none", "", "snappy", "zstd"] = "gzip"
    tls: ClientTlsSettings = ClientTlsSettings()
    headers: Headers | None = None
    auth: AuthSettings | None = None
    timeout: Duration = 5.0
    wait_for_ready: bool = False
    balancer_name: Literal["round_robin", "pick_first", ""] = "round_robin"
    authority: str = ""
    user_agent: str = ""
    keepalive: KeepaliveSettings | None = None
    sending_queue: QueueSettings = QueueSettings()
    retry_on_failure: RetrySettings = RetrySettings()

    def __post_init__(self) -> None:
        require(self.endpoint, "is required", "endpoint")
        is_supported = self.compression not in {"snappy", "zstd"}
        require(is_supported, "this value is not supported: grpcio has only gzip", "compression")
        for name, value in (self.headers or {}).items():
            require(re.fullmatch(r"[-_.0-9a-z]+", name.lower()), "gRPC does not take this header name", "headers", name)
            is_valid = name.endswith("-bin") or re.fullmatch(r"[ -~]*", value)
            require(is_valid, "gRPC takes only ASCII here", "headers", name)
        require(self.uses_tls or not self.auth, "gRPC sends credentials only over TLS", "auth")
        if self.uses_tls:
            check_tls_versions(self.tls, "tls")
            reason = "grpcio always verifies; set ca_file, and server_name_override if needed"
            message = f"this setting is not supported: {reason}"
            require(not self.tls.insecure_skip_verify, message, "tls", "insecure_skip_verify")

    def grpc_tls(self) -> ClientTlsSettings | None:
        return self.tls if self.uses_tls else None

    @property
    def uses_tls(self) -> bool:
        """A CA or `https://` overrides `insecure`. `http://` alone does not disable TLS."""
        has_ca = bool(self.tls.ca_file or self.tls.ca_pem)
        return not self.tls.insecure or has_ca or self.endpoint.startswith("https://")


class OtlpGrpcExporter(Exporter[bytes]):
    Settings = OtlpGrpcSettings
    SIGNALS = ALL_SIGNALS
    READS_DATA = False

    def __init__(self, settings: OtlpGrpcSettings, context: Context) -> None:
        self._settings = settings
        self._target = re.sub(r"^(https?://|passthrough:///)", "", settings.endpoint)
        peer = {"server_address": self._target}
        self._address: tuple[str, int] | None = None
        self._tunnel: Tunnel | None = None
        if not self._target.startswith("unix:"):
            host, port = host_and_port(re.sub(r"^dns:(//[^/]*/)?", "", self._target), "endpoint")
            peer = {"server_address": host, "server_port": str(port)}
            self._target = self._target if host else f"localhost:{port}"
            self._address = host or "localhost", port
        super().__init__(context, settings.sending_queue, settings.retry_on_failure, peer)
        headers = {name.lower(): value for name, value in (settings.headers or {}).items()}
        self._metadata = tuple((key, text.encode() if key.endswith("-bin") else text) for key, text in headers.items())
        self._credentials = settings.tls.tls().rotating(channel_credentials, context.log) if settings.uses_tls else None
        self._channel: grpc.aio.Channel | None = None
        self._channel_credentials: grpc.ChannelCredentials | None = None
        self._authenticator = find_authenticator(settings.auth, context, server=False)
        self._precompresses = settings.compression == "gzip" and pregzipped.is_supported() and context.memoize
        self._builder = RequestBuilder(partial(igzip.compress, compresslevel=1) if self._precompresses else bytes)
        self._closing = Tasks(context.log)

    async def open(self) -> None:
        if self._settings.uses_tls:
            warn_if_curves_set(self._settings.tls, self.context.log)
        start_grpc()
        if self._address and (tunnel := tunnel_to(*self._address)):
            self._tunnel, self._target = tunnel, tunnel.proxy
        try:
            self._connect()
        except OSError as error:
            raise StartError(f"TLS: {describe(error)}") from error

    async def close(self) -> None:
        await self._closing.cancel()
        if self._channel:
            await self._channel.close()

    def encode(self, batch: Batch) -> Sequence[Request[bytes]]:
        return self._builder.requests(batch)

    def encoding_work(self, batch: Batch) -> int:
        return sum([encoding_work(one) if isinstance(one, Chunk) else size_of(one) for one in pieces_of(batch)])

    async def send(self, payload: bytes) -> int:
        timeout, wait_for_ready = self._settings.timeout or None, self._settings.wait_for_ready
        self._connect()
        metadata = self._metadata
        if self._authenticator:
            name, value = self._authenticator.header()
            metadata += ((name.lower(), value),)
        try:
            response = await self._export(payload, timeout=timeout, metadata=metadata, wait_for_ready=wait_for_ready)
        except grpc.aio.AioRpcError as error:
            raise _classify(error, metadata) from None
        return rejected_items(response, self.context)

    def _connect(self) -> None:
        """Opens a channel if there is none or the certificates have changed, as a channel's credentials are fixed."""
        credentials = self._credentials.current() if self._credentials else None
        if self._channel and credentials is self._channel_credentials:
            return
        if self._channel:
            self._closing.spawn(_close_later(self._channel), "old channel")
        compression = grpc.Compression.Gzip if self._settings.compression == "gzip" else None
        if credentials:
            self._channel = grpc.aio.secure_channel(self._target, credentials, self._options(), compression)
        else:
            self._channel = grpc.aio.insecure_channel(self._target, self._options(), compression)
        self._channel_credentials = credentials
        method = f"/{OTLP[self.context.signal].service}/Export"
        self._export: Callable[..., Awaitable[bytes]] = (
            pregzipped.GzippedCalls(self._channel, method) if self._precompresses else self._channel.unary_unary(method)
        )

    def _options(self) -> list[tuple[str, Any]]:
        settings = self._settings
        options = {
            "grpc.primary_user_agent": settings.user_agent or USER_AGENT,
            "grpc.lb_policy_name": settings.balancer_name,
            "grpc.default_authority": settings.authority,
            "grpc.ssl_target_name_override": settings.tls.server_name_override,
            "grpc.max_reconnect_backoff_ms": _MAX_RECONNECT_BACKOFF_MS,
            "grpc.use_local_subchannel_pool": 1,
            "grpc.enable_retries": 0,
            "grpc.enable_http_proxy": 0,
        }
        if tunnel := self._tunnel:
            authority = settings.authority or settings.tls.server_name_override or tunnel.server
            options |= {**tunnel.options, "grpc.default_authority": authority}
        if keepalive := settings.keepalive:
            options["grpc.keepalive_time_ms"] = round(max(keepalive.time, 10) * 1000)
            options["grpc.keepalive_timeout_ms"] = round(keepalive.timeout * 1000)
            options["grpc.keepalive_permit_without_calls"] = int(keepalive.permit_without_stream)
        return [(name, value) for name, value in options.items() if value != ""]


async def _close_later(channel: grpc.aio.Channel) -> None:
    try:
        await asyncio.sleep(_OLD_CHANNEL_GRACE)
    finally:
        await channel.close()


def _classify(error: grpc.aio.AioRpcError, metadata: Iterable[tuple[str, str | bytes]]) -> ConsumeError:
    code, delay = error.code().name, _retry_delay(error)
    retryable = code in RETRYABLE_CODES or (code == "RESOURCE_EXHAUSTED" and delay is not None)
    is_too_large = code == "RESOURCE_EXHAUSTED" and not retryable and TooLargeError.WORDS.search(error.details() or "")
    kind = TooLargeError if is_too_large else ConsumeError
    headers = [(name, value) for name, value in metadata if isinstance(value, str)]
    details = Redactor.for_request(URL(), headers).mask(error.details() or "")
    return kind(f"{code}: {details}", permanent=not retryable, retry_after=delay, code=code)


def _retry_delay(error: Any) -> float | None:
    from google.rpc.error_details_pb2 import RetryInfo  # Imported late: a success needs no protobuf library.
    from grpc_status import rpc_status

    try:
        status = rpc_status.from_call(error)
    except Exception:  # Ignore malformed details.
        return None
    info = RetryInfo()
    has_delay = status and any(detail.Unpack(info) for detail in status.details)
    return info.retry_delay.ToNanoseconds() / 1e9 if has_delay else None
