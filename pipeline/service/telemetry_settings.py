"""The settings under `service::telemetry`: the collector's own logs and metrics."""

from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any, Literal

from yarl import URL

from pipeline.component import Listener
from pipeline.config.settings import ANY_CASE, Codec, Duration, Settings, Size, at_most_one, require
from pipeline.errors import within
from pipeline.net.address import checked_url, listen_address
from pipeline.net.settings import Headers
from pipeline.telemetry.redaction import without_password

_DEFAULT_PORT = 8888


class SamplingSettings(Settings):
    enabled: bool = True
    tick: Duration = 10.0
    initial: Size = 10
    thereafter: Size = 100


class LogSettings(Settings):
    UNSUPPORTED = {"processors": ""}
    WITHOUT_EFFECT = (
        "development",
        "disable_caller",
        "disable_stacktrace",
        "disable_zap_resource",
        "error_output_paths",
    )

    level: Annotated[Literal["debug", "info", "warn", "error", "dpanic", "panic", "fatal"], ANY_CASE] = "info"
    encoding: Literal["console", "json"] = "console"
    output_paths: tuple[str, ...] | None = None  # stderr, or Python's `logging` when embedded.
    initial_fields: Mapping[str, Any] = field(default_factory=dict)
    sampling: SamplingSettings = SamplingSettings()


class PageSettings(Settings):
    UNSUPPORTED = {"with_resource_constant_labels": "the resource is on target_info"}

    host: str = "localhost"
    port: Size = _DEFAULT_PORT
    without_type_suffix: bool = True
    without_units: bool = True
    without_scope_info: bool = True

    def __post_init__(self) -> None:
        require(self.port < 2**16, "is not a port", "port")


class PullExporterSettings(Settings):
    prometheus: PageSettings


class PullSettings(Settings):
    exporter: PullExporterSettings


class PushSettings(Settings):
    UNSUPPORTED = {"headers_list": "use headers", "default_histogram_aggregation": ""}

    protocol: Literal["grpc", "http/protobuf"]
    endpoint: Annotated[str, Codec(str, str, without_password, is_secret=True)]
    insecure: bool = False
    certificate: str = ""
    client_certificate: str = ""
    client_key: str = ""
    headers: Headers = field(default_factory=dict)
    compression: Literal["none", "gzip"] = "none"
    timeout: Size = 10_000  # In milliseconds, like the periodic reader's interval and timeout.
    temporality_preference: Literal["cumulative", "delta", "lowmemory"] = "cumulative"

    def __post_init__(self) -> None:
        with within("endpoint"):
            self.url()
        require(bool(self.client_certificate) == bool(self.client_key), "goes with client_certificate", "client_key")

    def url(self) -> URL:
        scheme = "" if "://" in self.endpoint else "http://" if self.insecure else "https://"
        return URL(checked_url(scheme + self.endpoint))

    def tls_files(self) -> tuple[str, str, str]:
        return self.certificate, self.client_key, self.client_certificate


class PushExporterSettings(Settings):
    UNSUPPORTED = {"console": "use otlp"}

    otlp: PushSettings


class PeriodicSettings(Settings):
    interval: Size = 60_000
    timeout: Size = 30_000
    exporter: PushExporterSettings

    def timeout_seconds(self) -> float:
        return min(self.timeout or 30_000, self.exporter.otlp.timeout or 10_000) / 1000


class ReaderSettings(Settings):
    pull: PullSettings | None = None
    periodic: PeriodicSettings | None = None

    def __post_init__(self) -> None:
        require(self.pull or self.periodic, "needs pull or periodic")
        at_most_one(self, "pull", "periodic")


class MetricsSettings(Settings):
    UNSUPPORTED = {"views": ""}

    level: Annotated[Literal["none", "basic", "normal", "detailed"], ANY_CASE] = "normal"
    readers: tuple[ReaderSettings, ...] | None = None
    address: str | None = None  # The Collector has dropped it, but older operators still write it.

    def __post_init__(self) -> None:
        require(
            self.readers != () or self.level == "none", "needs at least one reader, unless level is none", "readers"
        )
        self.pages(by_default=False)

    def pushes(self) -> list[PeriodicSettings]:
        return [reader.periodic for reader in self.readers or () if reader.periodic and self.level != "none"]

    def pages(self, *, by_default: bool) -> dict[Listener, PageSettings]:
        if self.level == "none":
            return {}
        if self.readers:
            pages = {index: one.pull.exporter.prometheus for index, one in enumerate(self.readers) if one.pull}
            return {
                Listener(page.host.strip("[]"), page.port, ("readers", index)): page for index, page in pages.items()
            }
        if self.address:
            return {listen_address(self.address, "address"): PageSettings()}
        return {Listener("localhost", _DEFAULT_PORT, ()): PageSettings()} if by_default else {}


class TraceSettings(Settings):
    UNSUPPORTED = {"processors": "the collector does not trace itself"}
    WITHOUT_EFFECT = ("level", "propagators")


class TelemetrySettings(Settings):
    logs: LogSettings = LogSettings()
    metrics: MetricsSettings = MetricsSettings()
    traces: TraceSettings = TraceSettings()
    resource: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.resource_attributes()

    def resource_attributes(self) -> dict[str, Any]:
        """Merges the inline map and the list of names and values. A value of None removes a default attribute."""
        listed = self.resource.get("attributes") or []
        well_formed = isinstance(listed, list) and all(isinstance(entry, dict) and "name" in entry for entry in listed)
        require(well_formed, "expected a list of {name, value}", "resource", "attributes")
        inline = {key: value for key, value in self.resource.items() if key not in {"attributes", "schema_url"}}
        return inline | {entry["name"]: entry.get("value") for entry in listed}
