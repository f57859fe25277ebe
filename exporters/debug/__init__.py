"""Logs batches as text."""

import logging
from collections.abc import Sequence
from typing import Annotated, Literal

from exporters.debug import detailed, normal
from pipeline.component import Context
from pipeline.config.settings import ANY_CASE, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.delivery.exporter import Exporter, Request
from pipeline.delivery.settings import QueueSettings
from pipeline.delivery.shared_outputs import SharedOutputs
from pipeline.otlp.services import OTLP
from pipeline.telemetry.log import Log, Sampler, bare_line
from pipeline.telemetry.writer import Writer

_RENDERERS = {"normal": normal.render, "detailed": detailed.render}


class DebugSettings(Settings):
    verbosity: Annotated[Literal["basic", "normal", "detailed"], ANY_CASE] = "basic"
    sampling_initial: Size = 2
    sampling_thereafter: Size = 1
    use_internal_logger: bool = True
    output_paths: tuple[str, ...] | None = None
    sending_queue: QueueSettings | None = None

    def __post_init__(self) -> None:
        if self.output_paths:
            require(not self.use_internal_logger, "needs use_internal_logger: false", "output_paths")


class DebugExporter(Exporter[Batch]):
    Settings = DebugSettings
    SIGNALS = ALL_SIGNALS

    def __init__(self, settings: DebugSettings, context: Context) -> None:
        super().__init__(context, settings.sending_queue)
        self._settings = settings
        self._render = _RENDERERS.get(settings.verbosity)
        self._sampler = Sampler(context.clock, 1.0, settings.sampling_initial, settings.sampling_thereafter)
        self._log = context.log.unsampled()
        self._paths: tuple[str, ...] = ()  # Set once it has opened a writer of its own.

    async def open(self) -> None:
        internal = self._settings.use_internal_logger
        # A host program's logging hides info lines by default, so an embedded collector writes them itself.
        if not internal or (self.context.embedded and self._log.is_enabled(logging.INFO)):
            paths = self._settings.output_paths or ("stderr" if internal else "stdout",)
            writer, self._paths = SharedOutputs.of(self.context).acquire(paths, lambda: Writer(paths)), paths
            self._log = Log(
                lambda _, message, fields: writer.write(bare_line(message, fields) + "\n"), logging.INFO, None, {}
            )

    async def close(self) -> None:
        if self._paths:
            await SharedOutputs.of(self.context).release(self._paths)

    def encode(self, batch: Batch) -> Sequence[Request[Batch]]:
        return [Request(batch, batch.size)]

    async def send(self, payload: Batch) -> None:
        if not (self._log.is_enabled(logging.INFO) and self._sampler.admits(None)):
            return
        text = await self.context.compute(payload.size, self._render, payload) if self._render else ""
        counts = await self.context.compute(payload.size, _counts, payload)  # It may have to decode the batch.
        self._log.info(payload.signal.capitalize(), **counts)
        if text:
            self._log.info(text)


def _counts(batch: Batch) -> dict[str, int]:
    counts = {f"resource {'spans' if batch.signal == 'traces' else batch.signal}": len(batch.chunks)}
    if batch.signal == "metrics":
        counts["metrics"] = sum(len(scope.metrics) for chunk in batch.chunks for scope in chunk.layout.scopes)
    return counts | {OTLP[batch.signal].item_name: batch.size}
