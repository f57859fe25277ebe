"""The stages after the receiver: each pipeline's processors, and what its exporters would get."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pipeline.cli.explain.changes import Changes, Focus
from pipeline.cli.explain.items import points_of
from pipeline.cli.explain.report import Item, Stage
from pipeline.cli.explain.tracing import Tracing
from pipeline.component import Consumer
from pipeline.data.batch import Batch
from pipeline.service.config import CollectorConfig
from pipeline.simulation import Simulation


@dataclass
class _Tap:
    onward: Consumer
    batches: list[Batch] = field(default_factory=list)

    async def consume(self, batch: Batch) -> None:
        self.batches.append(batch)
        await self.onward.consume(batch)


class Pipelines:
    """Make it before anything is sent."""

    def __init__(self, collector_config: CollectorConfig, simulation: Simulation) -> None:
        self._collector_config, self._simulation, self.routes = (
            collector_config,
            simulation,
            collector_config.service.pipelines,
        )
        self._taps: dict[str, _Tap] = {}
        self._points: dict[Batch, list[Item]] = {}
        for name, receiver in simulation.service.receivers.items():
            receiver.downstream = self._taps[name] = _Tap(receiver.downstream)

    def receivers_of(self, pipeline: str) -> list[str]:
        """Also those behind connectors."""
        return list(self._collector_config.topology.receivers_feeding([pipeline]))

    def in_order(self) -> list[str]:
        return sorted(self.routes, key=self._depth)

    def received(self, receiver: str) -> list[Item]:
        return self._items(self._taps[receiver].batches)

    def place_of(self, section: str, name: str) -> str:
        return self._collector_config.root.place_of(self._collector_config.definitions[section][name].path)

    def stages(self, pipeline: str, tracing: Tracing, focus: Focus) -> Iterator[Stage]:
        for stage in [one for one in self._simulation.stages if one.pipeline == pipeline]:
            before, after = (self._items([one.batch for one in side]) for side in (stage.went_in, stage.came_out))
            rules = [
                rule
                for rule in tracing.rules()
                if (rule.owner.pipeline, rule.owner.component) == (pipeline, stage.processor)
            ]
            changes = Changes(focus)
            if rules:  # They tell what they did themselves, but for the metrics that they made.
                known = {item.name for item in before} | tracing.renamed_to
                changes.note_batches([], [item for item in after if item.name not in known])
            else:
                changes.note_batches(before, after)
            counts = len(focus.among(before)), len(focus.among(after))
            place = self.place_of("processors", stage.processor)
            report = Stage("processor", stage.processor, "point", *counts, place, pipeline)
            report.rules, report.changes = tracing.reports(rules), changes.all()
            report.notes = [f"{note}." for note in self._simulation.notes if note.startswith(f"{stage.processor} ")]
            if stage.component.HAS_STATE:
                report.notes.append("It compares a series with its last point, and here each has only one.")
            yield report
        by_metric, points = Changes(focus), focus.among(self.output(pipeline))
        for item in points:
            by_metric.add(item.name, "point", item)
        names = ", ".join(self.routes[pipeline].exporters)
        report = Stage("exporter", names, "point", len(points), len(points), "", pipeline, result=by_metric.all())
        of_connectors = [rule for rule in tracing.rules() if rule.owner.section == "connectors"]
        exporters = self.routes[pipeline].exporters
        report.rules = tracing.reports([rule for rule in of_connectors if rule.owner.component in exporters])
        yield report

    def output(self, pipeline: str) -> list[Item]:
        return self._items([one.batch for one in self._simulation.service.pipeline_output[pipeline]])

    def _depth(self, pipeline: str) -> int:
        return 1 + max(map(self._depth, self._collector_config.topology.feeders(pipeline)), default=0)

    def _items(self, batches: list[Batch]) -> list[Item]:
        for batch in batches:
            if batch not in self._points:
                self._points[batch] = list(points_of(batch))
        return [item for batch in batches for item in self._points[batch]]
