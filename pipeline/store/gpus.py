"""Identifies a GPU and its workload, whichever exporter reports them."""

from typing import NamedTuple

from pipeline.known_metrics import dcgm
from pipeline.store.series import Series

_POD_LABELS = ("exported_pod", "pod", "exported_pod_name", "pod_name")


class Gpu(NamedTuple):
    label: str  # The name of the label that holds the UUID.
    uuid: str
    instance: str  # The MIG instance, if any.


def gpu_of(series: Series) -> Gpu | None:
    if uuid := series.label("UUID"):
        return Gpu("UUID", uuid, series.label("GPU_I_ID"))
    # dcgm-exporter's old namespace uses `uuid`, but so do unrelated exporters.
    uuid = series.label("uuid")
    if uuid and (uuid.startswith(("GPU-", "MIG-")) or dcgm.is_dcgm(series.family.metric.key.name)):
        return Gpu("uuid", uuid, series.label("GPU_I_ID"))
    return None


def workload_of(series: Series) -> tuple[str, str]:
    """Return the pod and the Slurm job that use the GPU. On an idle GPU, `pod` may name the exporter's own pod."""
    own = series.source.label("pod"), series.source.label("k8s.pod.name")
    pod = next((pod for name in _POD_LABELS if (pod := series.label(name)) and pod not in own), "")
    return pod, series.label("hpc_job")
