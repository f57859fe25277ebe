"""Builds the `__meta_kubernetes_*` labels that several roles share."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeAlias

from pipeline.kubernetes.records import ObjectMeta
from pipeline.net.address import join_host_port
from receivers.prometheus.target_groups import TargetGroup

Labels: TypeAlias = dict[str, str]

META = "__meta_kubernetes_"


def meta_labels(prefix: str, **values: str | int | bool | None) -> Labels:
    """Return a label `__meta_kubernetes_<prefix>_<name>` for each value that is not empty."""
    return {
        label_name(prefix, name): str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in values.items()
        if value not in (None, "")
    }


@lru_cache(maxsize=4096)  # Objects have much the same keys, so their labels can share the names too.
def label_name(prefix: str, key: str) -> str:
    return f"{META}{prefix}_{re.sub(r'[^a-zA-Z0-9_]', '_', key)}"


def pair_labels(prefix: str, present_prefix: str, pairs: Mapping[str, str]) -> Labels:
    labels = {}
    for key, value in pairs.items():
        labels[label_name(prefix, key)] = value
        labels[label_name(present_prefix, key)] = "true"
    return labels


def labels_and_annotations(role: str, meta: ObjectMeta) -> Labels:
    labels = pair_labels(f"{role}_label", f"{role}_labelpresent", meta.labels)
    return labels | pair_labels(f"{role}_annotation", f"{role}_annotationpresent", meta.annotations)


def object_labels(role: str, meta: ObjectMeta) -> Labels:
    return {label_name(role, "name"): meta.name} | labels_and_annotations(role, meta)


def target(host: str, port: int | None, labels: Labels) -> TargetGroup:
    address = host if port is None else join_host_port(host, port)
    return TargetGroup(targets=(address,), labels=labels)
