"""The `alerting` key, as in Prometheus's config."""

import posixpath
from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Literal

from yarl import URL

from pipeline.config.settings import Codec, Settings, require
from pipeline.net.http.prometheus_settings import HttpClientConfig
from pipeline.prometheus.durations import Interval
from pipeline.prometheus.relabel import RelabelSettings
from pipeline.telemetry.redaction import without_password

_DISCOVERIES = (
    "aws", "azure", "consul", "digitalocean", "dns", "docker", "dockerswarm", "eureka", "file", "gce", "hetzner",
    "http", "ionos", "kubernetes", "lightsail", "linode", "marathon", "nerve", "nomad", "oci", "openstack",
    "outscale", "ovhcloud", "puppetdb", "scaleway", "serverset", "stackit", "triton", "uyuni", "vultr",
)  # fmt: skip


def _read_target(target: str) -> str:
    try:
        is_valid = bool(URL(f"http://{target}").host)
    except ValueError:
        is_valid = False
    require(
        is_valid and target.isprintable() and not set(target) & set("/@?# "),
        "expected a host and a port, such as alertmanager:9093; scheme, path_prefix and basic_auth give the rest",
    )
    return target


class StaticAlertmanagers(Settings):
    targets: tuple[Annotated[str, Codec(str, _read_target, without_password, is_secret=True)], ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # As in Prometheus, alerts do not get them.

    def __post_init__(self) -> None:
        for name in self.labels:
            require(not name.startswith("__"), "is not supported; use scheme and path_prefix", "labels", name)


class AlertmanagerSettings(HttpClientConfig):
    UNSUPPORTED = {
        **{f"{name}_sd_configs": "list each Alertmanager in static_configs" for name in _DISCOVERIES},
        "relabel_configs": "list each Alertmanager in static_configs",
        "sigv4": "send through a proxy that signs requests",
    }

    static_configs: tuple[StaticAlertmanagers, ...] = ()
    scheme: Literal["http", "https"] = "http"
    path_prefix: str = "/"
    timeout: Interval = 10.0
    api_version: Literal["v2"] = "v2"
    alert_relabel_configs: tuple[RelabelSettings, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.timeout > 0, "must be more than 0s", "timeout")

    def urls(self) -> list[URL]:
        path = posixpath.normpath(f"/{self.path_prefix.strip('/')}/api/v2/alerts".replace("//", "/"))
        targets = (target for group in self.static_configs for target in group.targets)
        return list(dict.fromkeys(URL(f"{self.scheme}://{target}").with_path(path) for target in targets))


class AlertingSettings(Settings):
    LOOSE_SCALARS = True

    alertmanagers: tuple[AlertmanagerSettings, ...] = ()
    alert_relabel_configs: tuple[RelabelSettings, ...] = ()
