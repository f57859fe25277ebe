"""Drops DCGM's blank readings (its sentinels for "no value"), and optionally derives GKE's accelerator metrics."""

import threading

from pipeline.component import Context
from pipeline.config.settings import Settings
from pipeline.data.batch import Chunk
from pipeline.data.drop_rows import without_rows
from pipeline.data.layout import NUMBER_TYPES, Layout
from pipeline.known_metrics.dcgm import SMALLEST_BLANK, is_blank, is_dcgm, is_level
from pipeline.metricmath.staleness import marker_rows
from pipeline.processing.memoize import memoize_on_layout
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import ProblemCounts
from pipeline.telemetry.meters import Meter
from processors.gpu.gke_metrics import with_gke_metrics

_BLANKS = Meter("processor_gpu_blank_readings", "counter", "Points that were dropped as DCGM's blank readings.")
_SMALLEST_BLANK = float(SMALLEST_BLANK)  # Most values are floats, which compare faster with a float.


class GpuSettings(Settings):
    gke_metrics: bool = False


class GpuProcessor(StepProcessor):
    """Works on columns directly, because a step that reads values would build a view of every point in every batch."""

    Settings = GpuSettings

    def __init__(self, settings: GpuSettings, context: Context) -> None:
        super().__init__(context, [self._process_chunk])
        self._derives_gke_metrics = settings.gke_metrics
        self._blanks = context.meters.count(_BLANKS, processor=context.id)
        self._has_logged = False
        self._counter_lock = threading.Lock()  # Large batches are processed on the worker thread.

    def _process_chunk(self, chunk: Chunk, problems: ProblemCounts, sender: str = "") -> Chunk | None:
        memoize = self.context.memoize
        if dropped_rows := _blank_rows(chunk, memoize=memoize):
            with self._counter_lock:
                is_first, self._has_logged = not self._has_logged, True
                self._blanks.value += len(dropped_rows)
            if is_first:
                self.context.log.info("Dropping DCGM's blank readings", counted_in=_BLANKS.full_name)
        if self._derives_gke_metrics:
            chunk, unusable_rows = with_gke_metrics(chunk, dropped_rows, problems, memoize=memoize)
            dropped_rows |= unusable_rows
        return without_rows(chunk, dropped_rows, "gpu" if memoize else None)


def _blank_rows(chunk: Chunk, *, memoize: bool) -> frozenset[int]:
    readings, values = memoize_on_layout(chunk.layout, _dcgm_rows, memoize=memoize), chunk.values
    if large := [row for row in readings if (value := values[row]) is not None and value >= _SMALLEST_BLANK]:
        return frozenset(row for row in large if is_blank(values[row], in_level=readings[row])) - marker_rows(chunk)
    return frozenset()


def _dcgm_rows(layout: Layout) -> dict[int, bool]:
    """Map each row that holds a number from DCGM to whether its metric is a level, as opposed to a running total."""
    rows: dict[int, bool] = {}
    start = 0
    for descriptor, points in layout.metrics():
        if descriptor.type in NUMBER_TYPES and is_dcgm(descriptor.name):
            rows |= dict.fromkeys(range(start, start + len(points)), is_level(descriptor))
        start += len(points)
    return rows
