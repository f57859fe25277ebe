"""The connector's settings, and the groups and rules of a Prometheus rule file."""

from collections.abc import Mapping
from dataclasses import field

from pipeline.config.settings import Duration, Settings, Size, at_most_one, require
from pipeline.connectors.rules.notifier import AlertingSettings
from pipeline.net.settings import Url
from pipeline.prometheus.durations import Interval
from pipeline.promql.ast import METRIC_NAME
from pipeline.store.limits import Limits, microseconds

_LATE_BY = 600  # Seconds. A rule reads further back than its ranges when it runs after its time.


def _check_labels(labels: Mapping[str, str], key: str) -> None:
    for name in labels:
        require(name and name != METRIC_NAME, f'"{name}" cannot be the name of a label here', key)


class RuleSettings(Settings):
    record: str = ""
    alert: str = ""
    expr: str
    for_: Interval = 0.0
    keep_firing_for: Interval = 0.0
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        at_most_one(self, "record", "alert")
        require(self.record or self.alert, "needs a name under record or alert")
        require(self.expr.strip(), "is empty", "expr")
        require(not set(self.record) & set("{}"), "is a name alone; labels go under labels, or in expr", "record")
        for key in ("for_", "keep_firing_for", "annotations"):
            require(self.alert or not getattr(self, key), "is only for an alerting rule", key.removesuffix("_"))
        _check_labels(self.labels, "labels")
        require("" not in self.annotations, "an annotation needs a name", "annotations")


class GroupSettings(Settings):
    LOOSE_SCALARS = True
    WITHOUT_EFFECT = ("partial_response_strategy",)  # A PrometheusRule may have it, for Thanos.

    name: str
    interval: Interval = 0.0  # 0 means evaluation_interval.
    limit: int = 0
    query_offset: Interval | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    rules: tuple[RuleSettings, ...] = ()

    def __post_init__(self) -> None:
        require(self.name, "is empty", "name")
        _check_labels(self.labels, "labels")


class RuleFile(Settings):
    groups: tuple[GroupSettings, ...] = ()

    def __post_init__(self) -> None:
        names: set[str] = set()
        for index, group in enumerate(self.groups):
            require(group.name not in names, "another group has this name", "groups", index, "name")
            names.add(group.name)


class RulesSettings(RuleFile):
    rule_files: tuple[str, ...] = ()
    evaluation_interval: Interval = 60.0
    rule_query_offset: Interval = 0.0
    external_labels: Mapping[str, str] = field(default_factory=dict)
    external_url: Url = ""
    alerting: AlertingSettings = AlertingSettings()
    max_history: Interval = 31 * 86_400.0  # Public rule files read 30 days. max_history_samples limits the memory.
    max_series: Size = 200_000
    max_history_samples: Size = Limits().max_history_samples
    max_samples: Size = 5_000_000
    query_timeout: Duration = 10.0
    warm_up: Duration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.rule_files or self.groups, "needs rule_files or groups")
        for key in ("evaluation_interval", "max_history", "max_series", "max_samples", "query_timeout"):
            require(getattr(self, key), "must be greater than 0", key)
        _check_labels(self.external_labels, "external_labels")

    def limits(self) -> Limits:
        return Limits(
            max_series=self.max_series,
            warm_up=None if self.warm_up is None else microseconds(self.warm_up),
            max_history=microseconds(self.max_history + _LATE_BY),
            max_history_samples=self.max_history_samples,
        )
