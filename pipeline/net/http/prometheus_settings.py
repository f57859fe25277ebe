"""Prometheus's HTTP client settings: TLS, proxies and authentication."""

from collections.abc import Iterator, Mapping
from dataclasses import field, fields
from typing import Annotated, Any, Literal, TypeAlias

from pipeline.config.settings import Codec, Secret, Settings, at_most_one, require
from pipeline.net.proxy import Proxy
from pipeline.net.settings import Url, check_header
from pipeline.net.tls import Pem, Tls
from pipeline.telemetry.redaction import redact_parameters

_Version = Literal["", "TLS10", "TLS11", "TLS12", "TLS13"]
_Form: TypeAlias = Annotated[Mapping[str, str], Codec(Mapping[str, str], dict, redact_parameters, is_secret=True)]
Query: TypeAlias = Annotated[
    Mapping[str, tuple[str, ...]], Codec(Mapping[str, tuple[str, ...]], dict, redact_parameters, is_secret=True)
]
_NO_SECRET_MANAGER = "use the _file form"
_RESERVED_HEADERS = {
    "authorization", "host", "content-encoding", "content-length", "content-type", "user-agent", "connection",
    "keep-alive", "proxy-authenticate", "proxy-authorization", "www-authenticate", "accept-encoding",
    "x-prometheus-scrape-timeout-seconds",
}  # fmt: skip


class TlsConfig(Settings):
    UNSUPPORTED = dict.fromkeys(("ca_ref", "cert_ref", "key_ref"), _NO_SECRET_MANAGER)

    ca: str = ""
    ca_file: str = ""
    cert: str = ""
    cert_file: str = ""
    key: Secret = ""
    key_file: str = ""
    server_name: str = ""
    insecure_skip_verify: bool = False
    min_version: _Version = ""
    max_version: _Version = ""

    def __post_init__(self) -> None:
        for part in ("ca", "cert", "key"):
            at_most_one(self, part, f"{part}_file")
        require(
            bool(self.cert or self.cert_file) == bool(self.key or self.key_file), "needs both a certificate and its key"
        )

    def tls(self) -> Tls:
        return Tls(
            ca=Pem(self.ca_file, self.ca),
            certificate=Pem(self.cert_file, self.cert),
            key=Pem(self.key_file, self.key),
            verify=not self.insecure_skip_verify,
            server_name=self.server_name,
            min_version=".".join(self.min_version[3:]),
            max_version=".".join(self.max_version[3:]),
        )


class BasicAuth(Settings):
    UNSUPPORTED = dict.fromkeys(("username_ref", "password_ref"), _NO_SECRET_MANAGER)

    username: str = ""
    username_file: str = ""
    password: Secret = ""
    password_file: str = ""

    def __post_init__(self) -> None:
        at_most_one(self, "username", "username_file")
        at_most_one(self, "password", "password_file")


class Authorization(Settings):
    UNSUPPORTED = {"credentials_ref": _NO_SECRET_MANAGER}

    type: str = "Bearer"
    credentials: Secret = ""
    credentials_file: str = ""

    def __post_init__(self) -> None:
        at_most_one(self, "credentials", "credentials_file")
        require(self.type.strip().lower() != "basic", "use basic_auth for this", "type")


class TransportSettings(Settings):
    LOOSE_SCALARS = True

    tls_config: TlsConfig = TlsConfig()
    proxy_url: Url = ""
    no_proxy: str = ""
    proxy_from_environment: bool = False
    proxy_connect_header: Mapping[str, tuple[Secret, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        at_most_one(self, "proxy_url", "proxy_from_environment")
        require(self.proxy_url or not self.no_proxy, "needs proxy_url", "no_proxy")

    def proxy(self) -> Proxy:
        headers = tuple((name, value) for name, values in self.proxy_connect_header.items() for value in values)
        return Proxy(self.proxy_url, self.no_proxy, self.proxy_from_environment, headers)


class OAuth2(TransportSettings):
    UNSUPPORTED = {"client_secret_ref": _NO_SECRET_MANAGER} | dict.fromkeys(
        ("client_certificate_key", "client_certificate_key_file", "client_certificate_key_id",
         "client_certificate_key_ref", "signature_algorithm", "iss", "audience", "claims"),
        "only the client_credentials grant is",
    )  # fmt: skip

    client_id: str
    token_url: Url
    client_secret: Secret = ""
    client_secret_file: str = ""
    grant_type: Literal["", "client_credentials"] = ""
    scopes: tuple[str, ...] = ()
    endpoint_params: _Form = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        at_most_one(self, "client_secret", "client_secret_file")


class HeaderValues(Settings):
    values: tuple[Secret, ...] = ()
    secrets: tuple[Secret, ...] = ()
    files: tuple[str, ...] = ()


class HttpClientConfig(TransportSettings):
    basic_auth: BasicAuth | None = None
    authorization: Authorization | None = None
    oauth2: OAuth2 | None = None
    bearer_token: Secret = ""
    bearer_token_file: str = ""
    http_headers: Mapping[str, HeaderValues] = field(default_factory=dict)
    follow_redirects: bool = True
    enable_http2: bool = True  # Has no effect: we use HTTP/1.1, which every target speaks.

    def __post_init__(self) -> None:
        super().__post_init__()
        at_most_one(self, "basic_auth", "authorization", "oauth2", "bearer_token", "bearer_token_file")
        for name, header in self.http_headers.items():
            require(name.lower() not in _RESERVED_HEADERS, "this header cannot be set", "http_headers", name)
            check_header(name, "".join(header.values + header.secrets), "http_headers", name)

    def http_fields(self) -> dict[str, Any]:
        """Return the fields of this class, without those that a subclass adds."""
        return {one.name: getattr(self, one.name) for one in fields(HttpClientConfig)}

    def required_files(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Yield the files that the Collector requires to exist at start-up, each with its key."""
        yield self.tls_config.cert_file, ("tls_config", "cert_file")
        yield self.tls_config.key_file, ("tls_config", "key_file")
        yield self.bearer_token_file, ("bearer_token_file",)
        if self.authorization:
            yield self.authorization.credentials_file, ("authorization", "credentials_file")
