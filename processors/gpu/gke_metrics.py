"""Derives GKE's accelerator metrics: plans once per layout which rows to add up, and adds them up for each batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk, IntColumn, compact, concatenate
from pipeline.data.layout import NUMBER_TYPES, Descriptor, Layout, MetricLayout, MetricType, Scope, ScopeLayout
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.data.text import value_text
from pipeline.metricmath.staleness import marker_rows
from pipeline.processing.memoize import memoize_on_layout
from pipeline.processing.step import Problem, ProblemCounts

_UTIL, _ENGINE = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
_USED, _FREE, _RESERVED, _TOTAL = (f"DCGM_FI_DEV_FB_{part}" for part in ("USED", "FREE", "RESERVED", "TOTAL"))
_OPERANDS = {_UTIL, _ENGINE, _USED, _FREE, _RESERVED, _TOTAL}
_MIB = 2**20
_SCOPE = Scope("gpu")
_NO_UUID = Problem("GKE's metrics cannot be derived from a reading that has no UUID label", ())
_WORKLOAD = ("namespace", "pod", "container")
_WORKLOAD_KEY_VARIANTS = (_WORKLOAD, ("pod_namespace", "pod_name", "container_name"))
_POD_KEYS = tuple(pod for _, pod, _ in _WORKLOAD_KEY_VARIANTS)
_MIG = ("GPU_I_ID", "GPU_I_PROFILE")


class _Formula(NamedTuple):
    """How to compute one derived point: the sum of some rows, times a factor."""

    row: int  # The row that supplies the timestamp.
    terms: tuple[int, ...] = ()  # The rows to add up. A staleness marker has none.
    factor: int = 1


class _Plan(NamedTuple):
    layout: Layout | None  # The input layout with the derived points appended, or None if there are none.
    formulas: tuple[_Formula, ...]
    flags: IntColumn  # Of the derived points.
    without_uuid: int  # How many readings identify no GPU.


class _Device(NamedTuple):
    uuid: str
    mig_instance: str  # All MIG instances of a card share its UUID.


class _Reading(NamedTuple):
    row: int
    is_live: bool
    has_workload: bool
    series: Attributes


_Labels: TypeAlias = Mapping[str, str]
_Fields: TypeAlias = dict[str, list[_Reading]]  # One device's readings, by metric name.
_Candidates: TypeAlias = Iterator[tuple[Attributes, _Formula]]


def with_gke_metrics(
    chunk: Chunk, blanks: frozenset[int], problems: ProblemCounts, *, memoize: bool
) -> tuple[Chunk, frozenset[int]]:
    """Returns the chunk with the derived points appended, and the derived rows that have no value in this batch."""
    plan = memoize_on_layout(chunk.layout, _make_plan, marker_rows(chunk), memoize=memoize)
    if plan.without_uuid:
        problems[_NO_UUID] += plan.without_uuid
    if plan.layout is None:
        return chunk, frozenset()
    formulas, times, size = plan.formulas, chunk.times, chunk.layout.size
    values = [_value(formula, chunk.values, blanks) if formula.terms else None for formula in formulas]
    extended = Chunk(
        plan.layout,
        [*chunk.values, *values],
        times if isinstance(times, int) else [*times, *(times[formula.row] for formula in formulas)],
        concatenate((chunk.start_times, 0), (size, len(formulas))),
        concatenate((chunk.flags, plan.flags), (size, len(formulas))),
        chunk.exemplars,
    )
    return extended, frozenset(size + i for i, value in enumerate(values) if value is None and formulas[i].terms)


def _value(formula: _Formula, values: Sequence[Any], blanks: frozenset[int]) -> int | None:
    total: float = 0
    for row in formula.terms:
        if row in blanks or values[row] is None:
            return None
        total += values[row] * formula.factor
    return round(total) if 0 <= total < 2**63 else None  # NaN fails this too.


def _scaled(readings: list[_Reading], factor: int) -> _Candidates:
    for row, is_live, _, series in readings:
        yield series, _Formula(row, (row,) if is_live else (), factor)


def _duty_cycle(device: _Device, fields: _Fields) -> _Candidates:
    name, factor = (_ENGINE, 100) if device.mig_instance else (_UTIL, 1)  # MIG has no GPU_UTIL.
    return _scaled(fields.get(name, []), factor)


def _memory_used(_: _Device, fields: _Fields) -> _Candidates:
    return _scaled(fields.get(_USED, []), _MIB)


def _memory_total(_: _Device, fields: _Fields) -> _Candidates:
    yield from _scaled(fields.get(_TOTAL, []), _MIB)
    if _USED in fields and _FREE in fields:
        used, free, reserved = (_whole_device(fields.get(name, [])) for name in (_USED, _FREE, _RESERVED))
        terms = used + free + reserved if used and free else ()
        for reading in fields[_USED] + fields[_FREE]:
            yield reading.series, _Formula(reading.row, terms if reading.is_live else (), _MIB)


def _whole_device(readings: list[_Reading]) -> tuple[int, ...]:
    """Pick a live row for the whole GPU. On a shared GPU, a pod's row may hold only that pod's part."""
    live = sorted((reading.has_workload, reading.row) for reading in readings if reading.is_live)
    return tuple(row for _, row in live[:1])


_METRICS = {
    Descriptor("accelerator/duty_cycle", MetricType.GAUGE, "Share of time that the GPU was busy.", "%"): _duty_cycle,
    Descriptor("accelerator/memory_total", MetricType.GAUGE, "Memory that the GPU has.", "By"): _memory_total,
    Descriptor("accelerator/memory_used", MetricType.GAUGE, "GPU memory in use.", "By"): _memory_used,
}


def _make_plan(layout: Layout, markers: frozenset[int]) -> _Plan:
    devices, without_uuid = _devices(layout, markers)
    present = {metric.descriptor.name for metric in layout.metrics()}
    metrics: list[MetricLayout] = []
    formulas: list[_Formula] = []
    for descriptor, candidates in _METRICS.items():
        if descriptor.name in present:  # An upstream collector has already derived it.
            continue
        chosen: dict[Attributes, _Formula] = {}
        for device, fields in devices.items():
            # Rows that differ only in labels that GKE lacks form one series, which is live if any of them is.
            for series, formula in candidates(device, fields):
                if series not in chosen or (formula.terms and not chosen[series].terms):
                    chosen[series] = formula
        if chosen:
            metrics.append(MetricLayout(descriptor, tuple(chosen)))
            formulas += chosen.values()
    extended = Layout(layout.resource, (*layout.scopes, ScopeLayout(_SCOPE, tuple(metrics)))) if metrics else None
    flags = compact([0 if formula.terms else NO_RECORDED_VALUE for formula in formulas])
    return _Plan(extended, tuple(formulas), flags, without_uuid)


def _devices(layout: Layout, markers: frozenset[int]) -> tuple[dict[_Device, _Fields], int]:
    operands = list(_operands(layout))
    exporters = _exporter_pods(layout, (labels for _, _, labels in operands))
    devices: dict[_Device, _Fields] = {}
    without_uuid = 0
    for name, row, labels in operands:
        if not (uuid := labels.get("UUID") or labels.get("uuid")):
            without_uuid += 1
            continue
        device, workload = _Device(uuid, labels.get("GPU_I_ID", "")), _workload_of(labels, exporters)
        reading = _Reading(row, row not in markers, bool(workload), _gke_attributes(device, labels, workload))
        devices.setdefault(device, {}).setdefault(name, []).append(reading)
    return devices, without_uuid


def _operands(layout: Layout) -> Iterator[tuple[str, int, _Labels]]:
    start = 0
    for descriptor, points in layout.metrics():
        if descriptor.name in _OPERANDS and descriptor.type in NUMBER_TYPES:
            yield from ((descriptor.name, row, _text_labels(point)) for row, point in enumerate(points, start))
        start += len(points)


def _text_labels(attributes: Attributes) -> _Labels:
    """Leaves out empty labels, which dcgm-exporter 2.0 gives an idle GPU."""
    return {key: value_text(value) for key, value in attributes.to_dict().items() if value not in (None, "")}


def _exporter_pods(layout: Layout, readings: Iterable[_Labels]) -> set[str]:
    """Find the names of dcgm-exporter's own pod, which the scraper adds to each row that has no pod label."""
    up_points = [point for metric in layout.metrics() if metric.descriptor.name == "up" for point in metric.points]
    names = [labels.get(key) for labels in map(_text_labels, up_points) for key in _POD_KEYS]
    # A fallback, in case an earlier stage dropped `up`.
    names.append(_text_labels(layout.resource.attributes).get("k8s.pod.name"))
    names += [labels.get(key) for labels in readings for key in _POD_KEYS if f"exported_{key}" in labels]
    return set(filter(None, names))


def _workload_of(labels: _Labels, exporters: set[str]) -> _Labels:
    """Returns no labels for an idle GPU, or for the row that covers the whole of a shared GPU."""
    for keys in _WORKLOAD_KEY_VARIANTS:
        pod = keys[1]
        if f"exported_{pod}" in labels or (pod in labels and labels[pod] not in exporters):
            found = (labels.get(f"exported_{key}") or labels.get(key) for key in keys)
            return {name: value for name, value in zip(_WORKLOAD, found, strict=True) if value}
    return {}


def _gke_attributes(device: _Device, labels: _Labels, workload: _Labels) -> Attributes:
    model = {"model": labels["modelName"]} if "modelName" in labels else {}
    mig = {key: labels[key] for key in _MIG if key in labels}
    return Attributes({"make": "nvidia", "accelerator_id": device.uuid, **model, **mig, **workload})
