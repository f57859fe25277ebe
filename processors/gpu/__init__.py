"""Drops DCGM's blank readings, and on request derives GKE's accelerator metrics."""

import threading

from pipeline.component import Context
from pipeline.config.settings import Settings
from pipeline.data.batch import Batch, Chunk
from pipeline.data.drop_rows import without_rows
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import ProblemCounts
from pipeline.telemetry.meters import Meter
from processors.gpu.blanks import blank_rows
from processors.gpu.derive import with_gke_metrics

_BLANKS = Meter("processor_gpu_blank_readings", "counter", "Points that were dropped as DCGM's blank readings.")


class GpuSettings(Settings):
    gke_metrics: bool = False


class GpuProcessor(StepProcessor):
    """It works on columns, since a step that reads values would thaw every point of every batch."""

    Settings = GpuSettings

    def __init__(self, settings: GpuSettings, context: Context) -> None:
        super().__init__(context, ())
        self._derives = settings.gke_metrics
        self._blanks = context.meters.count(_BLANKS, processor=context.id)
        self._has_logged = False
        self._counting = threading.Lock()  # Large batches are worked on beside the loop.

    def _process(self, batch: Batch, problems: ProblemCounts) -> Batch:
        chunks = [result for chunk in batch.chunks if (result := self._process_chunk(chunk, problems))]
        return batch.holding(chunks)

    def _process_chunk(self, chunk: Chunk, problems: ProblemCounts) -> Chunk | None:
        memoize = self.context.memoize
        unwanted = blank_rows(chunk, memoize=memoize)
        if unwanted:
            with self._counting:
                is_first, self._has_logged = not self._has_logged, True
                self._blanks.value += len(unwanted)
            if is_first:
                self.context.log.info("Dropping DCGM's blank readings", counted_in=_BLANKS.full_name)
        if self._derives:
            chunk, unknown = with_gke_metrics(chunk, unwanted, problems, memoize=memoize)
            unwanted |= unknown
        return without_rows(chunk, unwanted, "gpu" if memoize else None)
