"""Settings that the Collector's clients and servers have in common."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, TypeAlias

from pipeline.config.node import RedactedKey, first_word
from pipeline.config.settings import Codec, Duration, Secret, Settings, Size, at_most_one, require
from pipeline.errors import SettingError, suggestion
from pipeline.net.address import checked_url
from pipeline.net.cipher_suites import CURVES, INSECURE, SECURE, Curve
from pipeline.net.limits import BODY_TIMEOUT, HEADER_TIMEOUT
from pipeline.net.tls import Pem, Tls
from pipeline.telemetry.redaction import REDACTED, without_password

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_HAS_CONTROL = "holds a line break or another control character"


def check_header(name: str, value: str, *at: str | int) -> None:
    require(_HEADER_NAME.fullmatch(name), f'"{first_word(name)}" is not a valid header name', *at)
    require(not _CONTROL.search(value), f"the value of {name} {_HAS_CONTROL}", *at)


class _Header(Settings):
    name: str
    value: str = ""


def _read_headers(written: Mapping[str, str] | tuple[_Header, ...]) -> dict[str, str]:
    headers = dict(written) if isinstance(written, Mapping) else {header.name: header.value for header in written}
    require(len(headers) == len(written), "a header is named twice")
    for name, value in headers.items():
        check_header(name, value, RedactedKey(name, first_word(name)))
    return headers


Headers: TypeAlias = Annotated[
    Mapping[str, str],
    Codec(
        Mapping[str, str] | tuple[_Header, ...],
        _read_headers,
        lambda headers: dict.fromkeys(headers, REDACTED),
        is_secret=True,
    ),
]
Url: TypeAlias = Annotated[str, Codec(str, checked_url, without_password, is_secret=True)]
_Version: TypeAlias = Literal["", "1.0", "1.1", "1.2", "1.3"]


class TlsSettings(Settings):
    UNSUPPORTED = {"tpm": ""}

    ca_file: str = ""
    ca_pem: Secret = ""
    include_system_ca_certs_pool: bool = False
    cert_file: str = ""
    cert_pem: Secret = ""
    key_file: str = ""
    key_pem: Secret = ""
    min_version: _Version = ""
    max_version: _Version = ""
    cipher_suites: tuple[str, ...] = ()
    include_insecure_cipher_suites: bool = False
    curve_preferences: tuple[Curve, ...] = ()
    reload_interval: Duration = 0.0  # Ignored: files are reloaded as soon as they change.

    def __post_init__(self) -> None:
        for part in ("ca", "cert", "key"):
            at_most_one(self, f"{part}_file", f"{part}_pem")
        has_certificate, has_key = bool(self.cert_file or self.cert_pem), bool(self.key_file or self.key_pem)
        require(has_certificate == has_key, "needs both a certificate and its key")
        for index, name in enumerate(self.cipher_suites):
            if name not in INSECURE:
                require(name in SECURE, f"unknown cipher suite{suggestion(name, SECURE)}", "cipher_suites", index)
            elif not self.include_insecure_cipher_suites:
                raise SettingError("this suite needs include_insecure_cipher_suites", "cipher_suites", index)
        reason = "X25519MLKEM768 is not supported; list another curve beside it"
        require(set(self.curve_preferences) != {"X25519MLKEM768"}, reason, "curve_preferences")

    def tls(self) -> Tls:
        suites = tuple(filter(None, map((SECURE | INSECURE).get, self.cipher_suites)))
        return Tls(
            ca=Pem(self.ca_file, self.ca_pem),
            certificate=Pem(self.cert_file, self.cert_pem),
            key=Pem(self.key_file, self.key_pem),
            with_system_roots=self.include_system_ca_certs_pool,
            min_version=self.min_version,
            max_version=self.max_version,
            cipher_suites=suites if self.cipher_suites else None,
            curve=next((openssl for name, openssl in CURVES.items() if name in self.curve_preferences), ""),
        )


class ClientTlsSettings(TlsSettings):
    insecure: bool = False
    insecure_skip_verify: bool = False
    server_name_override: str = ""

    def tls(self) -> Tls:
        return super().tls()._replace(verify=not self.insecure_skip_verify, server_name=self.server_name_override)


class ServerTlsSettings(TlsSettings):
    client_ca_file: str = ""  # If set, clients must present a certificate.
    client_ca_file_reload: bool = False  # Ignored: the file is always reloaded.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.cert_file or self.cert_pem, "a server needs a certificate and its key")

    def tls(self) -> Tls:
        return super().tls()._replace(ca=Pem(self.client_ca_file))


class AuthSettings(Settings):
    UNSUPPORTED = {"request_params": ""}

    authenticator: str


class CorsSettings(Settings):
    allowed_origins: tuple[str, ...] = ()
    allowed_headers: tuple[str, ...] = ()
    exposed_headers: tuple[str, ...] = ()
    max_age: int = 0

    def __post_init__(self) -> None:
        for index, name in enumerate(self.exposed_headers):
            require(not _CONTROL.search(name), _HAS_CONTROL, "exposed_headers", index)


class HttpServerSettings(Settings):
    UNSUPPORTED = {"middlewares": "", "compression_algorithms": "all algorithms are accepted"}
    WITHOUT_EFFECT: ClassVar[tuple[str, ...]] = (
        "write_timeout",
        "keep_alives_enabled",
        "keepalive",
        "include_metadata",  # Only the `otlp` receiver passes request metadata on.
    )

    endpoint: str = ""
    transport: Literal["tcp", ""] = "tcp"
    tls: ServerTlsSettings | None = None
    auth: AuthSettings | None = None
    cors: CorsSettings | None = None
    response_headers: Headers | None = None
    max_request_body_size: Size = 20 << 20  # Applies before and after decompression.
    read_timeout: Duration = 0.0  # For these three, 0 means the default in `limits.py`.
    read_header_timeout: Duration = 0.0
    idle_timeout: Duration = 0.0

    @property
    def header_timeout(self) -> float:
        return self.read_header_timeout or self.read_timeout or HEADER_TIMEOUT

    @property
    def body_timeout(self) -> float:
        return self.read_timeout or BODY_TIMEOUT


class HttpClientSettings(Settings):
    UNSUPPORTED = dict.fromkeys(("middlewares", "cookies"), "")
    WITHOUT_EFFECT: ClassVar[tuple[str, ...]] = (
        "read_buffer_size",
        "write_buffer_size",
        "max_idle_conns",
        "max_idle_conns_per_host",
        "max_conns_per_host",
        "idle_conn_timeout",
        "disable_keep_alives",
        "keepalive",
        "force_attempt_http2",
        "http2_read_idle_timeout",
        "http2_ping_timeout",
    )

    endpoint: Url = ""
    tls: ClientTlsSettings = ClientTlsSettings()
    headers: Headers | None = None
    auth: AuthSettings | None = None
    proxy_url: Url = ""
    timeout: Duration = 30.0
