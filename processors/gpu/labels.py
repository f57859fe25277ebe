"""Which GPU and which workload a reading from dcgm-exporter is about, in GKE's labels."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes
from pipeline.data.layout import Layout
from pipeline.data.text import value_text

Labels: TypeAlias = Mapping[str, str]

_WORKLOAD = ("namespace", "pod", "container")
_SPELLINGS = (_WORKLOAD, ("pod_namespace", "pod_name", "container_name"))
_POD_KEYS = tuple(pod for _, pod, _ in _SPELLINGS)
_MIG = ("GPU_I_ID", "GPU_I_PROFILE")


class Device(NamedTuple):
    uuid: str
    mig_instance: str  # All the instances of a card have its UUID.


def text_labels(attributes: Attributes) -> Labels:
    """Without the empty ones, which dcgm-exporter 2.0 gives an idle GPU."""
    return {key: value_text(value) for key, value in attributes.to_dict().items() if value not in (None, "")}


def device_of(labels: Labels) -> Device | None:
    uuid = labels.get("UUID") or labels.get("uuid")
    return Device(uuid, labels.get("GPU_I_ID", "")) if uuid else None


def exporter_pods(layout: Layout, readings: Iterable[Labels]) -> set[str]:
    """The names that mean the exporter's own pod. A scraper puts that on each row which names no other."""
    of_target = [
        text_labels(point) for metric in layout.metrics() if metric.descriptor.name == "up" for point in metric.points
    ]
    names = [labels.get(key) for labels in of_target for key in _POD_KEYS]
    # For when `up` was dropped on the way here.
    names.append(text_labels(layout.resource.attributes).get("k8s.pod.name"))
    names += [labels.get(key) for labels in readings for key in _POD_KEYS if f"exported_{key}" in labels]
    return set(filter(None, names))


def workload_of(labels: Labels, exporters: set[str]) -> Labels:
    """Empty for an idle GPU, and for the row about the whole of a shared one."""
    for keys in _SPELLINGS:
        pod = keys[1]
        if f"exported_{pod}" in labels or (pod in labels and labels[pod] not in exporters):
            found = (labels.get(f"exported_{key}") or labels.get(key) for key in keys)
            return {name: value for name, value in zip(_WORKLOAD, found, strict=True) if value}
    return {}


def gke_attributes(device: Device, labels: Labels, workload: Labels) -> Attributes:
    model = {"model": labels["modelName"]} if "modelName" in labels else {}
    mig = {key: labels[key] for key in _MIG if key in labels}
    return Attributes({"make": "nvidia", "accelerator_id": device.uuid, **model, **mig, **workload})
