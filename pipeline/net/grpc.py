"""What gRPC clients and servers share."""

import ssl
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import grpc

from pipeline.config.settings import require
from pipeline.errors import StartError, describe
from pipeline.net.address import join_host_port, listen_address
from pipeline.net.settings import ServerTlsSettings, TlsSettings
from pipeline.net.tls import Tls, client_context, server_context

METRICS_SERVICE = "opentelemetry.proto.collector.metrics.v1.MetricsService"


def check_tls_versions(settings: TlsSettings, *at: str) -> None:
    reason = "this value is not supported: grpcio always offers TLS 1.2 and 1.3"
    require(settings.min_version != "1.3", reason, *at, "min_version")
    require(settings.max_version in {"", "1.3"}, reason, *at, "max_version")


def channel_credentials(tls: Tls) -> grpc.ChannelCredentials:
    client_context(tls._replace(verify=False))  # gRPC would take bad PEM data, and then fail each call without a cause.
    roots = tls.ca.read()
    if (tls.with_system_roots or not roots) and (system := ssl.get_default_verify_paths().cafile):
        roots += b"\n" + Path(system).read_bytes()  # Else gRPC trusts a list of its own.
    return grpc.ssl_channel_credentials(roots or None, tls.key.read() or None, tls.certificate.read() or None)


def _server_credentials(tls: Tls) -> grpc.ServerCredentials:
    server_context(tls)  # For its clear errors, as above.
    clients = tls.ca.read() or None
    return grpc.ssl_server_credentials(
        [(tls.key.read(), tls.certificate.read())], clients, require_client_auth=bool(clients)
    )


class GrpcServer:
    def __init__(self, endpoint: str, tls: ServerTlsSettings | None, *at: str) -> None:
        """at is where the settings stand within their component. Raises SettingError."""
        self.listener, self._tls = listen_address(endpoint, *at, "endpoint"), tls
        self._server: grpc.aio.Server | None = None

    async def start(
        self, register: Callable[[grpc.aio.Server], Awaitable[None]], options: Iterable[tuple[str, int]] = ()
    ) -> None:
        # With so_reuseport, two collectors would share a port without a word.
        server = grpc.aio.server(options=[("grpc.so_reuseport", 0), *options])
        await register(server)
        address = join_host_port(self.listener.host or "::", self.listener.port)
        try:
            if self._tls:
                server.add_secure_port(address, _server_credentials(self._tls.tls()))
            else:
                server.add_insecure_port(address)
        except OSError as error:
            raise StartError(f"TLS: {describe(error)}") from error
        except RuntimeError as error:
            raise StartError(
                f"cannot listen on {address}: the port is in use, or the address is not this machine's"
            ) from error
        await server.start()
        self._server = server

    async def stop(self, patience: float) -> None:
        if self._server:
            await self._server.stop(patience)
