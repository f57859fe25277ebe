"""The real scaler, queried directly instead of over gRPC."""

from dataclasses import replace
from typing import NamedTuple, Self

from exporters.keda_scaler import KedaScalerExporter, KedaScalerSettings
from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.trigger import read_trigger
from pipeline.component import Component
from pipeline.data.batch import Batch, Chunk
from pipeline.data.layout import Layout
from pipeline.errors import SettingError
from pipeline.promql.errors import ParseError, QueryError
from pipeline.telemetry.meters import Meters


class ScalerAnswer(NamedTuple):
    value: float | None  # None where KEDA would get UNAVAILABLE.
    cause: str = ""  # The message of that error.


class SimulatedScaler(KedaScalerExporter):
    STARTS_IN_SIMULATION = True

    @classmethod
    def behind(cls, exporter: Component) -> Self:
        """Simulates a scaler in another process. Its warm-up ends once the first targets have been scraped."""
        scaler = cls(KedaScalerSettings(endpoint="localhost:4318"), replace(exporter.context, meters=Meters()))
        scaler._feed.is_remote = True
        return scaler

    async def open(self) -> None:
        self._begin()

    async def close(self) -> None:
        await self._feed.stop()

    async def send(self, payload: Batch) -> None:
        is_remote = self._feed.is_remote
        await super().send(payload.with_chunks(map(self._as_sent, payload.chunks)) if is_remote else payload)

    def skip_warm_up(self) -> None:
        """Answer like a scaler that has been running for a long time."""
        self._store.warm_up.skip()

    def _as_sent(self, chunk: Chunk) -> Chunk:
        """Remove the link to the scrape target, which OTLP does not carry."""
        layout = chunk.layout
        sent = layout.memo.get(SimulatedScaler)
        sent = sent or layout.memoize(SimulatedScaler, Layout(layout.resource._replace(target=0), layout.scopes))
        return chunk.with_layout(sent, None)

    def last_matches(self) -> int:
        """Returns the number of series that the last query matched."""
        return list(self._answers.describe())[-1].matches

    def ask(self, query: str, operation: str = "") -> ScalerAnswer:
        """Query as KEDA does. Raises SettingError for an invalid query. Warnings about it go to the log."""
        try:
            trigger = read_trigger("", "", {"metricQuery": query, "operationOverTime": operation})
            return ScalerAnswer(self._answers.answer(trigger, self._polls.unpaused()).value)
        except QueryError as error:
            raise SettingError(error.with_caret() if isinstance(error, ParseError) else str(error), "query") from None
        except UnavailableError as error:
            return ScalerAnswer(None, str(error))
