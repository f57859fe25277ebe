"""Identifies the GPU and workload of a dcgm-exporter reading, and builds GKE's labels for them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes
from pipeline.data.layout import Layout
from pipeline.data.text import value_text

Labels: TypeAlias = Mapping[str, str]

_WORKLOAD = ("namespace", "pod", "container")
_WORKLOAD_KEY_VARIANTS = (_WORKLOAD, ("pod_namespace", "pod_name", "container_name"))
_POD_KEYS = tuple(pod for _, pod, _ in _WORKLOAD_KEY_VARIANTS)
_MIG = ("GPU_I_ID", "GPU_I_PROFILE")


class Device(NamedTuple):
    uuid: str
    mig_instance: str  # All MIG instances of a card share its UUID.


def text_labels(attributes: Attributes) -> Labels:
    """Leaves out empty labels, which dcgm-exporter 2.0 gives an idle GPU."""
    return {key: value_text(value) for key, value in attributes.to_dict().items() if value not in (None, "")}


def device_of(labels: Labels) -> Device | None:
    uuid = labels.get("UUID") or labels.get("uuid")
    return Device(uuid, labels.get("GPU_I_ID", "")) if uuid else None


def exporter_pods(layout: Layout, readings: Iterable[Labels]) -> set[str]:
    """Find the names of dcgm-exporter's own pod, which the scraper adds to each row that has no pod label."""
    target_labels = [
        text_labels(point) for metric in layout.metrics() if metric.descriptor.name == "up" for point in metric.points
    ]
    names = [labels.get(key) for labels in target_labels for key in _POD_KEYS]
    # A fallback, in case an earlier stage dropped `up`.
    names.append(text_labels(layout.resource.attributes).get("k8s.pod.name"))
    names += [labels.get(key) for labels in readings for key in _POD_KEYS if f"exported_{key}" in labels]
    return set(filter(None, names))


def workload_of(labels: Labels, exporters: set[str]) -> Labels:
    """Returns no labels for an idle GPU, or for the row that covers the whole of a shared GPU."""
    for keys in _WORKLOAD_KEY_VARIANTS:
        pod = keys[1]
        if f"exported_{pod}" in labels or (pod in labels and labels[pod] not in exporters):
            found = (labels.get(f"exported_{key}") or labels.get(key) for key in keys)
            return {name: value for name, value in zip(_WORKLOAD, found, strict=True) if value}
    return {}


def gke_attributes(device: Device, labels: Labels, workload: Labels) -> Attributes:
    model = {"model": labels["modelName"]} if "modelName" in labels else {}
    mig = {key: labels[key] for key in _MIG if key in labels}
    return Attributes({"make": "nvidia", "accelerator_id": device.uuid, **model, **mig, **workload})
