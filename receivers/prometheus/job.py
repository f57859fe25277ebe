"""One entry of `scrape_configs`, compiled into what all its targets share."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from pipeline.data.text import value_text
from pipeline.errors import within
from pipeline.gocompat.floats import plain_float_text
from pipeline.prometheus.durations import interval_text
from pipeline.prometheus.lines import OPENMETRICS, TEXT, TextFormat
from pipeline.prometheus.relabel import Labels, RelabelRules
from pipeline.rule_stats.registry import UNCOUNTED, RuleLocation
from receivers.prometheus.config.limits import PageLimits
from receivers.prometheus.config.settings import JobSettings, PrometheusSettings
from receivers.prometheus.losses import LossReason

# In the order of HistogramOptions. Each is a job setting that a target can override with the label __<key>__.
HISTOGRAM_KEYS = ("scrape_native_histograms", "always_scrape_classic_histograms", "convert_classic_histograms_to_nhcb")

_MEDIA_TYPES = {
    "PrometheusProto": "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited",
    "OpenMetricsText1.0.0": "application/openmetrics-text;version=1.0.0",
    "OpenMetricsText0.0.1": "application/openmetrics-text;version=0.0.1",
    "PrometheusText1.0.0": "text/plain;version=1.0.0",
    "PrometheusText0.0.4": "text/plain;version=0.0.4",
}
_FORMATS = {"application/openmetrics-text": OPENMETRICS, "text/plain": TEXT, "application/vnd.google.protobuf": None}
_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|(\$|\w+))")


class ScrapeJob:
    """The constructor raises SettingError."""

    def __init__(
        self, configured: JobSettings, receiver: PrometheusSettings, location: RuleLocation = UNCOUNTED
    ) -> None:
        settings = configured.completed(receiver.config.global_)
        self.limits = PageLimits.of(settings)
        self.settings = replace(settings, body_size_limit=self.limits.size)
        self.name = settings.job_name
        self.default_labels = _default_labels(settings)
        self.legacy_names = settings.metric_name_validation_scheme == "legacy"
        self.trims_suffixes = receiver.trim_metric_suffixes
        self.external_labels = {
            name: _expanded(value) for name, value in receiver.config.global_.external_labels.items()
        }
        location = replace(location, job=self.name)
        self.registry = location.registry
        with within("relabel_configs"):
            self.target_rules = RelabelRules(
                settings.relabel_configs,
                location.under("relabel_configs"),
                legacy_names=self.legacy_names,
                of_targets=True,
            )
        with within("metric_relabel_configs"):
            self.metric_rules = RelabelRules(
                settings.metric_relabel_configs,
                location.under("metric_relabel_configs"),
                legacy_names=self.legacy_names,
            )
        self._protocols = settings.scrape_protocols or [
            name for name in _MEDIA_TYPES if name != "PrometheusProto" or settings.scrape_native_histograms
        ]
        self.logged_losses: dict[LossReason, set[str]] = {}  # Metrics already named in the log.
        self._headers: dict[float, list[tuple[str, str]]] = {}

    def discovered_labels(self, address: str, group_labels: Mapping[str, str]) -> Labels:
        """Return a target's labels before relabelling."""
        given = {**group_labels, "__address__": address}
        return self.default_labels | {name: value for name, value in given.items() if value}

    def headers(self, timeout: float) -> list[tuple[str, str]]:
        """Return the request headers. Targets with the same timeout share one list."""
        if timeout not in self._headers:
            self._headers[timeout] = self._make_headers(timeout)
        return self._headers[timeout]

    def _make_headers(self, timeout: float) -> list[tuple[str, str]]:
        escaping = f";escaping={self.settings.metric_name_escaping_scheme}"
        media_types = [_MEDIA_TYPES[name] + (escaping if name.endswith("1.0.0") else "") for name in self._protocols]
        ranked = enumerate([*dict.fromkeys(media_types), "*/*"])
        return [
            ("Accept", ",".join(f"{media_type};q=0.{7 - rank}" for rank, media_type in ranked)),
            ("Accept-Encoding", "gzip" if self.settings.enable_compression else "identity"),
            ("X-Prometheus-Scrape-Timeout-Seconds", plain_float_text(timeout)),
        ]

    def format_of(self, content_type: str) -> TextFormat | None:
        """Pick the parser by the response's media type, whatever we asked for. None means protobuf."""
        if (media_type := content_type.partition(";")[0].strip().lower()) in _FORMATS:
            return _FORMATS[media_type]
        return self.format_of(_MEDIA_TYPES[self.settings.fallback_scrape_protocol or "PrometheusText0.0.4"])


def _default_labels(settings: JobSettings) -> Labels:
    """Return the labels that a target has before relabelling, unless discovery overrides them."""
    defaults = {
        "job": settings.job_name,
        "__scheme__": settings.scheme,
        "__metrics_path__": settings.metrics_path,
        "__scrape_interval__": interval_text(settings.scrape_interval),
        "__scrape_timeout__": interval_text(settings.scrape_timeout),
        **{f"__{key}__": value_text(bool(getattr(settings, key))) for key in HISTOGRAM_KEYS},
        **{f"__param_{name}": values[0] for name, values in settings.params.items() if values},
    }
    return {name: value for name, value in defaults.items() if value}


def _expanded(value: str) -> str:
    """Expand environment variables. Prometheus does so again after the Collector has."""
    return _VARIABLE.sub(
        lambda found: "$" if found[2] == "$" else os.environ.get(found[1] or found[2] or "", ""), value
    )
