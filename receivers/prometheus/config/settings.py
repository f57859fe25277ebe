"""The receiver's settings, and those of the Prometheus config inside them."""

import os
from collections.abc import Mapping
from dataclasses import field, fields, replace
from typing import Literal, TypeAlias

from pipeline.config.settings import Duration, Settings, Size, require
from pipeline.net.http.prometheus_settings import HttpClientConfig, Query
from pipeline.net.settings import HttpClientSettings
from pipeline.prometheus.durations import Interval, interval_text
from pipeline.prometheus.relabel import RelabelSettings
from receivers.prometheus.config.discovery_settings import DnsSdSettings, FileSdSettings, HttpSdSettings
from receivers.prometheus.config.kubernetes_settings import KubernetesSdSettings
from receivers.prometheus.config.units import ByteSize
from receivers.prometheus.target_groups import TargetGroup

Protocol: TypeAlias = Literal[
    "PrometheusProto", "OpenMetricsText1.0.0", "OpenMetricsText0.0.1", "PrometheusText1.0.0", "PrometheusText0.0.4"
]

_DISCOVERY_KINDS = (
    "aws", "azure", "consul", "digitalocean", "docker", "dockerswarm", "ec2", "ecs", "eureka", "gce",
    "hetzner", "ionos", "kuma", "lightsail", "linode", "marathon", "msk", "nerve", "nomad",
    "oci", "openstack", "outscale", "ovhcloud", "puppetdb", "scaleway", "serverset", "stackit", "triton", "uyuni",
    "vultr",
)  # fmt: skip
_DISCOVERY_ADVICE = (
    "use file_sd_configs or http_sd_configs, or deploy with the operator, which moves the job to its target allocator"
)
_UNSUPPORTED_DISCOVERY = {f"{kind}_sd_configs": _DISCOVERY_ADVICE for kind in _DISCOVERY_KINDS}
_NO_FAILURE_LOG = {"scrape_failure_log_file": "failures are in the collector's log"}


class _Inherited(Settings):
    """Settings that a job inherits from `global` if its own are unset or zero."""

    LOOSE_SCALARS = True

    scrape_interval: Interval = 0.0
    scrape_timeout: Interval = 0.0
    scrape_protocols: tuple[Protocol, ...] = ()
    metric_name_validation_scheme: Literal["", "utf8", "legacy"] = ""
    metric_name_escaping_scheme: Literal["", "allow-utf-8", "underscores", "dots", "values"] = ""
    scrape_native_histograms: bool | None = None
    always_scrape_classic_histograms: bool | None = None
    convert_classic_histograms_to_nhcb: bool | None = None
    extra_scrape_metrics: bool | None = None
    sample_limit: Size = 0
    label_limit: Size = 0
    label_name_length_limit: Size = 0
    label_value_length_limit: Size = 0
    target_limit: Size = 0
    body_size_limit: ByteSize = 0
    keep_dropped_targets: Size = 0  # Has no effect.

    def _check_timeout(self, interval: float) -> None:
        message = (
            f"{interval_text(self.scrape_timeout)} is longer than the scrape_interval of {interval_text(interval)}"
        )
        require(self.scrape_timeout <= interval, message, "scrape_timeout")


class GlobalSettings(_Inherited):
    UNSUPPORTED = _NO_FAILURE_LOG
    WITHOUT_EFFECT = ("rule_query_offset", "query_log_file")

    evaluation_interval: Interval = 0.0  # Has no effect, but nearly every Prometheus config sets it.
    external_labels: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._check_timeout(self.scrape_interval or 60.0)


class JobSettings(_Inherited, HttpClientConfig):
    UNSUPPORTED = _NO_FAILURE_LOG | _UNSUPPORTED_DISCOVERY

    job_name: str
    metrics_path: str = "/metrics"
    scheme: Literal["http", "https"] = "http"
    params: Query = field(default_factory=dict)
    honor_labels: bool = False
    honor_timestamps: bool = True
    track_timestamps_staleness: bool = False
    enable_compression: bool = True
    fallback_scrape_protocol: Protocol | None = None
    native_histogram_bucket_limit: Size = 0
    native_histogram_min_bucket_factor: float = 0.0
    static_configs: tuple[TargetGroup, ...] = ()
    file_sd_configs: tuple[FileSdSettings, ...] = ()
    http_sd_configs: tuple[HttpSdSettings, ...] = ()
    dns_sd_configs: tuple[DnsSdSettings, ...] = ()
    kubernetes_sd_configs: tuple[KubernetesSdSettings, ...] = ()
    relabel_configs: tuple[RelabelSettings, ...] = ()
    metric_relabel_configs: tuple[RelabelSettings, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.job_name, "is required", "job_name")
        # Skip the check if there are relabel rules: they can turn anything into an address, as for blackbox probes.
        for group_index, group in enumerate(() if self.relabel_configs else self.static_configs):
            for index, target in enumerate(group.targets):
                message = "expected host:port; the rest of a URL goes into scheme and metrics_path"
                require("/" not in target, message, "static_configs", group_index, "targets", index)

    def completed(self, shared: GlobalSettings) -> "JobSettings":
        """Return a copy with the global settings and the defaults filled in."""
        own = {one.name: getattr(self, one.name) for one in fields(_Inherited)}
        job = replace(
            self, **{key: getattr(shared, key) for key, value in own.items() if not value and value is not False}
        )
        interval = job.scrape_interval or 60.0
        self._check_timeout(interval)
        legacy = job.metric_name_validation_scheme == "legacy"
        escaping = job.metric_name_escaping_scheme or ("underscores" if legacy else "allow-utf-8")
        require(
            not legacy or escaping != "allow-utf-8", "cannot go with legacy validation", "metric_name_escaping_scheme"
        )
        return replace(
            job,
            scrape_interval=interval,
            scrape_timeout=min(job.scrape_timeout or 10.0, interval),
            metric_name_escaping_scheme=escaping,
        )


class _Alerting(Settings):
    UNSUPPORTED = dict.fromkeys(("alertmanagers", "alert_relabel_configs"), "the receiver only scrapes")


class JobFile(Settings):
    LOOSE_SCALARS = True

    scrape_configs: tuple[JobSettings, ...] = ()


class PrometheusFile(JobFile):
    UNSUPPORTED = dict.fromkeys(("remote_write", "remote_read", "rule_files"), "the receiver only scrapes")
    WITHOUT_EFFECT = ("runtime", "storage", "tracing", "otlp")

    global_: GlobalSettings = GlobalSettings()
    scrape_config_files: tuple[str, ...] = ()
    alerting: _Alerting | None = None


class TargetPollSettings(HttpClientConfig):
    WITHOUT_EFFECT = ("url",)

    refresh_interval: Interval = 30.0


class AllocatorSettings(HttpClientSettings):
    interval: Duration = 0.0
    collector_id: str = ""
    http_sd_config: TargetPollSettings | None = None
    http_scrape_config: HttpClientConfig | None = None

    def __post_init__(self) -> None:
        require(self.endpoint, "is required", "endpoint")
        require(not self.auth, "this setting is not supported; use headers or tls", "auth")
        require(self.interval, "is required, and must be positive", "interval")
        require("${" not in self.identity, "holds a reference that was not expanded", "collector_id")
        require(
            self.identity,
            "is empty, and POD_NAME is not set; the allocator knows a collector by its pod's name",
            "collector_id",
        )

    @property
    def identity(self) -> str:
        return self.collector_id or os.environ.get("POD_NAME", "")


class PrometheusSettings(Settings):
    UNSUPPORTED = {
        "api_server": "",
        "use_start_time_metric": "the Collector has removed it too, in favour of the metricstarttime processor",
        "start_time_metric_regex": "the Collector has removed it too, in favour of the metricstarttime processor",
        "report_extra_scrape_metrics": "the Collector has removed it too, in favour of extra_scrape_metrics",
    }

    config: PrometheusFile = PrometheusFile()
    target_allocator: AllocatorSettings | None = None
    trim_metric_suffixes: bool = False
    scrape_on_shutdown: bool = False
    initial_scrape_offset: Duration = 0.0
    discovery_reload_on_startup: bool = False  # Has no effect: targets are always applied at once.

    def __post_init__(self) -> None:
        has_jobs = self.config.scrape_configs or self.config.scrape_config_files
        require(has_jobs or self.target_allocator, "needs config::scrape_configs or target_allocator")
