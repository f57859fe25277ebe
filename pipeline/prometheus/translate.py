"""Translates OTLP to Prometheus's names and labels. The prometheus and remote write exporters share this."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from pipeline.config.settings import Settings, require
from pipeline.data.attributes import Attributes, Value
from pipeline.data.layout import Descriptor, MetricType, Resource, Scope
from pipeline.data.points import Exemplar
from pipeline.data.text import value_text
from pipeline.prometheus.names import UTF8_STRATEGIES, Strategy, label_name, metric_name

Labels: TypeAlias = dict[str, str]

TARGET_INFO = Descriptor("target_info", MetricType.GAUGE, "Target metadata")

_IDENTIFYING = ("service.name", "service.namespace", "service.instance.id")
_SCOPE_FIELDS = ("name", "version", "schema_url")


class ResourceLabelSettings(Settings):
    enabled: bool = False
    exclude_service_attributes: bool = False
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    @property
    def is_on(self) -> bool:
        return self.enabled or bool(self.included or self.excluded)


class TranslationSettings(Settings):
    """The settings that both exporters have."""

    namespace: str = ""
    add_metric_suffixes: bool = True
    translation_strategy: Strategy = ""
    resource_to_telemetry_conversion: ResourceLabelSettings = ResourceLabelSettings()
    resource_constant_labels: ResourceLabelSettings = ResourceLabelSettings()

    def resource_labels(self) -> ResourceLabelSettings:
        """Return whichever of the old and the new setting is in use. Raises SettingError."""
        old, new, at = self.resource_to_telemetry_conversion, self.resource_constant_labels, "resource_constant_labels"
        for key in ("enabled", "exclude_service_attributes"):
            require(not getattr(new, key), "does not go here; use included and excluded", at, key)
        require(not (old.is_on and new.is_on), "cannot be set together with resource_to_telemetry_conversion", at)
        return old if old.is_on else new


class Translator:
    """Its methods raise UntranslatableError. It uses itself as the key of the results that it memoizes."""

    def __init__(self, namespace: str, strategy: Strategy, copying: ResourceLabelSettings) -> None:
        self._namespace, self._strategy, self._copies = namespace, strategy, copying.is_on
        self._utf8 = strategy in UTF8_STRATEGIES
        self._included = _wildcards(copying.included or ("*",))
        self._excluded = _wildcards(copying.excluded + (_IDENTIFYING if copying.exclude_service_attributes else ()))

    def name(self, metric: Descriptor) -> str:
        return metric_name(metric, self._namespace, self._strategy)

    def prefixed(self, name: str) -> str:
        return f"{self._namespace}_{name}" if self._namespace else name

    def copied(self, resource: Resource) -> dict[str, Value]:
        """Returns the resource attributes to copy to each point. They override the point's own."""
        values = resource.attributes.to_dict() if self._copies else {}
        return {k: v for k, v in values.items() if self._included.fullmatch(k) and not self._excluded.fullmatch(k)}

    def point_pairs(self, attributes: Attributes, copied: Mapping[str, Value]) -> list[tuple[str, str]]:
        if copied:
            return self.pairs({**attributes.to_dict(), **copied})
        known: list[tuple[str, str]] | None = attributes.memo.get(self)
        return attributes.memoize(self, self.pairs(attributes.to_dict())) if known is None else known

    def pairs(self, values: Mapping[str, Value]) -> list[tuple[str, str]]:
        """Returns labels in the order of the keys. Two keys may translate to the same name."""
        return [(label_name(key, self._utf8), value_text(values[key])) for key in sorted(values)]

    def scope_labels(self, scope: Scope) -> Labels:
        own = {f"otel_scope_{k}": v for k, v in scope.attributes.to_dict().items() if k not in _SCOPE_FIELDS}
        fields = {f"otel_scope_{field}": getattr(scope, field) for field in _SCOPE_FIELDS}
        return merge_colliding(self.pairs(own)) | fields

    def target_info_labels(self, resource: Resource) -> Labels:
        """Returns the labels of target_info, apart from job and instance."""
        others = {k: v for k, v in resource.attributes.to_dict().items() if k not in _IDENTIFYING}
        return merge_colliding(self.pairs(others))


def merge_colliding(pairs: list[tuple[str, str]]) -> Labels:
    """Joins the values of labels that have the same name, with semicolons."""
    labels = dict(pairs)
    if len(labels) < len(pairs):
        labels = {}
        for name, value in pairs:
            labels[name] = ";".join(filter(None, [labels.get(name), value]))
    return labels


def job_and_instance(resource: Resource) -> Labels:
    values = resource.attributes.to_dict()
    labels = {}
    if "service.name" in values:
        parts = (value_text(values[key]) for key in ("service.namespace", "service.name") if key in values)
        labels["job"] = "/".join(parts)
    if "service.instance.id" in values:
        labels["instance"] = value_text(values["service.instance.id"])
    return labels


def fingerprint(resource: Resource) -> int:
    """Hashes the resource's attributes, ignoring their order."""
    return hash(frozenset((key, value_text(value)) for key, value in resource.attributes.to_dict().items()))


def trace_labels(exemplar: Exemplar) -> Labels:
    ids = {"trace_id": exemplar.trace_id, "span_id": exemplar.span_id}
    return {name: value.hex() for name, value in ids.items() if any(value)}


def _wildcards(patterns: tuple[str, ...]) -> re.Pattern[str]:
    choices = (re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".") for pattern in patterns)
    return re.compile("|".join(choices) or "(?!)", re.DOTALL)
