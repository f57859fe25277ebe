"""TLS credentials for gRPC channels and servers, and a server with our limits."""

import ssl
import threading
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

import grpc

from pipeline.config.settings import require
from pipeline.errors import StartError, describe
from pipeline.net import limits
from pipeline.net.address import join_host_port, listen_address
from pipeline.net.grpc import cipher_suites
from pipeline.net.grpc.fork import start_grpc
from pipeline.net.settings import ServerTlsSettings, TlsSettings
from pipeline.net.tls import Tls, client_context, server_context
from pipeline.telemetry.log import Log

# Limits on calls pending in gRPC's core. It rejects some calls above the soft limit, and all above the hard one.
_PENDING_SOFT_LIMIT, _PENDING_HARD_LIMIT = 250, 500
_MAX_PENDING_SECONDS = 2


def check_tls_versions(settings: TlsSettings, *at: str) -> None:
    reason = "this value is not supported: grpcio always offers TLS 1.3"
    require(settings.max_version in {"", "1.3"}, reason, *at, "max_version")


def warn_if_curves_set(settings: TlsSettings, log: Log) -> None:
    if settings.curve_preferences:
        log.warning("tls::curve_preferences has no effect on gRPC, as grpcio chooses its own curves")


def channel_credentials(tls: Tls) -> grpc.ChannelCredentials:
    cipher_suites.check(tls)
    client_context(tls._replace(verify=False))  # gRPC would accept bad PEM data, then fail each call with no cause.
    roots = tls.ca.read()
    if (tls.with_system_roots or not roots) and (system := ssl.get_default_verify_paths().cafile):
        roots += b"\n" + Path(system).read_bytes()  # Otherwise gRPC uses its bundled roots.
    return grpc.ssl_channel_credentials(roots or None, tls.key.read() or None, tls.certificate.read() or None)


def _certificates(tls: Tls) -> grpc.ServerCertificateConfiguration:
    server_context(tls)  # This validates the PEM data, as above.
    return grpc.ssl_server_certificate_configuration([(tls.key.read(), tls.certificate.read())], tls.ca.read() or None)


def _server_credentials(tls: Tls, log: Log) -> grpc.ServerCredentials:
    cipher_suites.check(tls)
    certificates, lock = tls.rotating(_certificates, log), threading.Lock()
    in_use = certificates.current()

    def if_changed() -> Any:
        """gRPC calls this from its own threads, before each handshake."""
        nonlocal in_use
        with lock:
            before, in_use = in_use, certificates.current()
            return None if in_use is before else in_use

    return grpc.dynamic_ssl_server_credentials(in_use, if_changed, require_client_authentication=any(tls.ca))


def _server_options() -> dict[str, int]:
    return {
        "grpc.so_reuseport": 0,  # With it, two collectors would silently share a port.
        "grpc.max_allowed_incoming_connections": limits.max_connections(),
        "grpc.server_handshake_timeout_ms": round(limits.HEADER_TIMEOUT * 1000),
        "grpc.max_connection_idle_ms": round(limits.IDLE_TIMEOUT * 1000),
        "grpc.max_metadata_size": limits.MAX_HEADER_SIZE,
        "grpc.absolute_max_metadata_size": limits.MAX_HEADER_SIZE,
        "grpc.server.max_pending_requests": _PENDING_SOFT_LIMIT,
        "grpc.server.max_pending_requests_hard_limit": _PENDING_HARD_LIMIT,
        "grpc.server_max_unrequested_time_in_server": _MAX_PENDING_SECONDS,
    }


class GrpcServer:
    def __init__(self, endpoint: str, tls: ServerTlsSettings | None, *at: str, log: Log) -> None:
        """`at` is the path of the settings within their component's config. Raises SettingError."""
        self.listener, self._tls, self._log = listen_address(endpoint, *at, "endpoint"), tls, log
        self._server: grpc.aio.Server | None = None

    async def start(
        self, register: Callable[[grpc.aio.Server], Awaitable[None]], options: Iterable[tuple[str, int]] = ()
    ) -> None:
        start_grpc()
        server = grpc.aio.server(options=list((_server_options() | dict(options)).items()))
        await register(server)
        address = join_host_port(self.listener.host or "::", self.listener.port)
        try:
            if self._tls:
                warn_if_curves_set(self._tls, self._log)
                server.add_secure_port(address, _server_credentials(self._tls.tls(), self._log))
            else:
                server.add_insecure_port(address)
        except OSError as error:
            raise StartError(f"TLS: {describe(error)}") from error
        except RuntimeError as error:
            cause = "the port is in use, or the address is not this machine's"
            raise StartError(f"cannot listen on {address}: {cause}") from error
        await server.start()
        self._server = server

    async def stop(self, timeout: float) -> None:
        if self._server:
            await self._server.stop(timeout)
