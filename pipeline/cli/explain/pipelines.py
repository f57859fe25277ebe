"""The stages after the receiver: each pipeline's processors, and what its exporters would get."""

from collections.abc import Iterator

from pipeline.cli.explain.changes import ChangeSummary, MetricFilter
from pipeline.cli.explain.items import points_of
from pipeline.cli.explain.report import ReportItem, StageReport
from pipeline.cli.explain.tracing import RuleTracer
from pipeline.data.batch import Batch
from pipeline.service.config import CollectorConfig
from pipeline.simulation import Simulation


class Pipelines:
    def __init__(self, config: CollectorConfig, simulation: Simulation) -> None:
        self._config, self._simulation = config, simulation
        self.routes = config.service.pipelines
        self._points: dict[Batch, list[ReportItem]] = {}

    def receivers_of(self, pipeline: str) -> list[str]:
        """Return the pipeline's receivers, including those that reach it through connectors."""
        return list(self._config.topology.receivers_feeding([pipeline]))

    def in_order(self) -> list[str]:
        return sorted(self.routes, key=self._depth)

    def received(self, receiver: str) -> list[ReportItem]:
        return self._items(self._simulation.service.received[receiver])

    def place_of(self, section: str, name: str) -> str:
        return self._config.root.place_of(self._config.definitions[section][name].path)

    def stages(self, pipeline: str, tracer: RuleTracer, metric_filter: MetricFilter) -> Iterator[StageReport]:
        for stage in [stage for stage in self._simulation.stages if stage.pipeline == pipeline]:
            before, after = self._items(stage.went_in), self._items(stage.came_out)
            rules = tracer.rules_of(stage.processor, pipeline=pipeline)
            changes = ChangeSummary(metric_filter)
            if rules:  # Rules report their own changes, except for the metrics that they create.
                known = {item.name for item in before} | tracer.renamed_to
                changes.compare_batches([], [item for item in after if item.name not in known])
            else:
                changes.compare_batches(before, after)
            counts = len(metric_filter.among(before)), len(metric_filter.among(after))
            place = self.place_of("processors", stage.processor)
            report = StageReport("processor", stage.processor, "point", *counts, place, pipeline)
            report.rules, report.changes = tracer.reports(rules), changes.all()
            report.notes = [f"{note}." for note in self._simulation.notes if note.startswith(f"{stage.processor} ")]
            if stage.component.HAS_STATE:
                report.notes.append("It compares a series with its last point, and here each has only one.")
            yield report
        yield self._exporter_stage(pipeline, tracer, metric_filter)

    def _exporter_stage(self, pipeline: str, tracer: RuleTracer, metric_filter: MetricFilter) -> StageReport:
        points = metric_filter.among(self._items(self._simulation.service.pipeline_output[pipeline]))
        by_metric, exporters = ChangeSummary(metric_filter), self.routes[pipeline].exporters
        for item in points:
            by_metric.add(item.name, "point", item)
        report = StageReport("exporter", ", ".join(exporters), "point", len(points), len(points), "", pipeline)
        of_connectors = [rule for rule in tracer.rules() if rule.owner.section == "connectors"]
        report.rules = tracer.reports([rule for rule in of_connectors if rule.owner.component in exporters])
        report.result = by_metric.all()
        return report

    def _depth(self, pipeline: str) -> int:
        return 1 + max(map(self._depth, self._config.topology.feeders(pipeline)), default=0)

    def _items(self, batches: list[Batch]) -> list[ReportItem]:
        for batch in batches:
            if batch not in self._points:
                self._points[batch] = list(points_of(batch))
        return [item for batch in batches for item in self._points[batch]]
