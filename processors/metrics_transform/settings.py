"""The settings of the metrics_transform processor."""

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from pipeline.config.settings import Settings, require
from pipeline.metricmath.aggregation import Aggregation

_NEEDED_KEYS = {
    "insert": ("new_name",),
    "combine": ("new_name", "aggregation_type"),
    "group": ("group_resource_labels",),
    "add_label": ("new_label", "new_value"),
    "update_label": ("label",),
    "experimental_scale_value": ("experimental_scale",),
}


def _require_keys(settings: Settings, action: str) -> None:
    for key in _NEEDED_KEYS.get(action, ()):
        require(getattr(settings, key), f"is required for the action {action}", key)


class ValueAction(Settings):
    value: str = ""
    new_value: str = ""


class Operation(Settings):
    action: Literal[
        "add_label",
        "update_label",
        "delete_label_value",
        "toggle_scalar_data_type",
        "experimental_scale_value",
        "aggregate_labels",
        "aggregate_label_values",
    ]
    label: str = ""
    new_label: str = ""
    label_value: str = ""
    new_value: str = ""
    label_set: tuple[str, ...] = ()
    aggregated_values: tuple[str, ...] = ()
    aggregation_type: Aggregation | None = None
    value_actions: tuple[ValueAction, ...] = ()
    experimental_scale: float = 0.0

    def __post_init__(self) -> None:
        _require_keys(self, self.action)


class Transform(Settings):
    include: str
    match_type: Literal["", "strict", "regexp"] = "strict"
    experimental_match_labels: Mapping[str, str] = field(default_factory=dict)
    action: Literal["update", "insert", "combine", "group"]
    new_name: str = ""
    aggregation_type: Aggregation | None = None
    submatch_case: Literal["", "lower", "upper"] = ""
    group_resource_labels: Mapping[str, str] = field(default_factory=dict)
    operations: tuple[Operation, ...] = ()

    def __post_init__(self) -> None:
        require(self.include, "is required", "include")
        _require_keys(self, self.action)


class MetricsTransformSettings(Settings):
    transforms: tuple[Transform, ...] = ()
