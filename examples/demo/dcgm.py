"""Pages as dcgm-exporter writes them, for GPUs that do not exist."""

import uuid
from collections.abc import Callable, Sequence

_GAUGES = [
    "DEV_GPU_UTIL", "DEV_MEM_COPY_UTIL", "DEV_SM_CLOCK", "DEV_MEM_CLOCK", "DEV_MEMORY_TEMP", "DEV_GPU_TEMP",
    "DEV_POWER_USAGE", "DEV_ENC_UTIL", "DEV_DEC_UTIL", "DEV_XID_ERRORS", "DEV_FB_FREE", "DEV_FB_USED",
    "DEV_FB_RESERVED", "DEV_ROW_REMAP_FAILURE", "DEV_VGPU_LICENSE_STATUS", "PROF_GR_ENGINE_ACTIVE",
    "PROF_PIPE_TENSOR_ACTIVE", "PROF_DRAM_ACTIVE", "PROF_PCIE_TX_BYTES", "PROF_PCIE_RX_BYTES",
]  # fmt: skip
_COUNTERS = [
    "DEV_TOTAL_ENERGY_CONSUMPTION", "DEV_PCIE_REPLAY_COUNTER", "DEV_UNCORRECTABLE_REMAPPED_ROWS",
    "DEV_CORRECTABLE_REMAPPED_ROWS", "DEV_NVLINK_BANDWIDTH_TOTAL",
]  # fmt: skip
METRICS = {f"DCGM_FI_{name}": "gauge" if name in _GAUGES else "counter" for name in _GAUGES + _COUNTERS}


def page(node: str, pods: Sequence[str | None], value: Callable[[str, int], float]) -> str:
    """pods has the pod on each GPU, or None for an idle one. value takes a metric's name and a GPU's number."""
    labels = [
        ",".join(f'{name}="{text}"' for name, text in labels_of(node, gpu, pod).items()) for gpu, pod in enumerate(pods)
    ]
    lines = []
    for name, kind in METRICS.items():
        lines += [f"# HELP {name} A simulated reading.", f"# TYPE {name} {kind}"]
        lines += [f"{name}{{{text}}} {value(name, gpu)}" for gpu, text in enumerate(labels)]
    return "\n".join(lines) + "\n"


def labels_of(node: str, gpu: int, pod: str | None) -> dict[str, str]:
    labels = {
        "gpu": str(gpu),
        "UUID": f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{gpu}.{node}')}",
        "pci_bus_id": f"00000000:{0x18 + 0x10 * gpu:02X}:00.0",
        "device": f"nvidia{gpu}",
        "modelName": "NVIDIA H100 80GB HBM3",
        "Hostname": node,
        "DCGM_FI_DRIVER_VERSION": "570.86.15",
    }
    if pod:
        labels |= {"container": "server", "namespace": "inference", "pod": pod}
    return labels
