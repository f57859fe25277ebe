"""Drops DCGM's blank readings (its sentinels for "no value"), and optionally derives GKE's accelerator metrics."""

import threading

from pipeline.component import Context
from pipeline.config.settings import Settings
from pipeline.data.batch import Batch, Chunk
from pipeline.data.drop_rows import without_rows
from pipeline.processing.processor import Processor
from pipeline.processing.step import ProblemCounts
from pipeline.telemetry.meters import Meter
from processors.gpu.blanks import blank_rows
from processors.gpu.derive import with_gke_metrics

_BLANKS = Meter("processor_gpu_blank_readings", "counter", "Points that were dropped as DCGM's blank readings.")


class GpuSettings(Settings):
    gke_metrics: bool = False


class GpuProcessor(Processor):
    """Works on columns directly, because a step that reads values would build a view of every point in every batch."""

    Settings = GpuSettings

    def __init__(self, settings: GpuSettings, context: Context) -> None:
        super().__init__(context)
        self._derives_gke_metrics = settings.gke_metrics
        self._blanks = context.meters.count(_BLANKS, processor=context.id)
        self._has_logged = False
        self._counter_lock = threading.Lock()  # Large batches are processed on the worker thread.

    async def process(self, batch: Batch) -> Batch:
        problems = ProblemCounts()
        result = await self.context.compute(batch.size, self._process_batch, batch, problems)
        self.report_problems(problems)
        return result

    def _process_batch(self, batch: Batch, problems: ProblemCounts) -> Batch:
        chunks = [result for chunk in batch.chunks if (result := self._process_chunk(chunk, problems))]
        return batch.with_chunks(chunks)

    def _process_chunk(self, chunk: Chunk, problems: ProblemCounts) -> Chunk | None:
        memoize = self.context.memoize
        dropped_rows = blank_rows(chunk, memoize=memoize)
        if dropped_rows:
            with self._counter_lock:
                is_first, self._has_logged = not self._has_logged, True
                self._blanks.value += len(dropped_rows)
            if is_first:
                self.context.log.info("Dropping DCGM's blank readings", counted_in=_BLANKS.full_name)
        if self._derives_gke_metrics:
            chunk, unusable_rows = with_gke_metrics(chunk, dropped_rows, problems, memoize=memoize)
            dropped_rows |= unusable_rows
        return without_rows(chunk, dropped_rows, "gpu" if memoize else None)
