"""The stages of one scrape: the target, its page, metric relabelling, and the resulting points."""

import copy
from collections.abc import Iterator, Mapping, Sequence

from pipeline.cli.explain.changes import ChangeSummary, MetricFilter, listed
from pipeline.cli.explain.input import ExplainInput
from pipeline.cli.explain.items import number_text, texts
from pipeline.cli.explain.labels import unknown_labels
from pipeline.cli.explain.report import Edit, ReportItem, StageReport
from pipeline.cli.explain.tracing import RuleTracer
from pipeline.errors import PipelineError, SettingError
from pipeline.prometheus.lines import LabelPairs
from pipeline.prometheus.read import TextReader
from pipeline.prometheus.relabel import RelabelRules
from pipeline.prometheus.report import REPORT_METRICS
from pipeline.rule_stats.seen import EXPORTED, ObservedTarget
from pipeline.service.config import CollectorConfig
from pipeline.simulation import Simulation
from pipeline.simulation.pages import ScrapeResponse
from pipeline.simulation.targets import SimulatedJob
from pipeline.telemetry.redaction import without_password
from receivers.prometheus.convert.series import ScrapedSeries, SeriesResolver
from receivers.prometheus.target import Target


class ExplainedScrape:
    """Raises PipelineError."""

    def __init__(
        self,
        config: CollectorConfig,
        simulation: Simulation,
        job: SimulatedJob,
        source: ExplainInput,
        labels: Mapping[str, str],
    ) -> None:
        static = job.static_targets
        of_first = {"__address__": "", **next(iter(static.values()))} if static else {}
        self.job, self.unknowns = job, unknown_labels(job, {**of_first, **labels})
        # A URL that is not one of the job's targets, such as a forwarded port, is treated as its first target.
        address = source.address if source.address in static or not static else None
        runnable = copy.copy(job.job)
        runnable.target_rules = job.job.target_rules.without(self.unknowns.skipped)
        address = labels.get("__address__") or address
        try:
            self._simulated = simulation.target(job._replace(job=runnable), labels, address)
        except SettingError as error:
            raise PipelineError(f"the target of the job {job.name} cannot be scraped: {error}") from None
        self.target, self._page = self._simulated.target, source.page
        definition = config.definitions["receivers"][job.receiver]
        self._place, settings = "", job.job.settings
        for index, written in enumerate(definition.settings.config.scrape_configs):
            if written.job_name == job.name:
                self._place = config.root.place_of((*definition.path, "config", "scrape_configs", index))
                settings = written  # The simulated job lacks credentials whose files are missing.
        if self.target:
            self._page = source.page or source.fetch(job, settings, self.target)
            self._simulated.scrape(self._page)

    def stages(
        self, tracer: RuleTracer, metric_filter: MetricFilter, points: Sequence[ReportItem], place: str
    ) -> Iterator[StageReport]:
        rules = tracer.rules_of(self.job.receiver, job=self.job.name)
        of_target = [rule for rule in rules if rule.kind == "relabel"]
        reports = tracer.reports(of_target, [of_target[index] for index in self.unknowns.skipped])
        name = "from the target allocator" if self.job.is_allocated else f"of the job {self.job.name}"
        stage = StageReport("target", name, "target", 1, int(bool(self.target)), self._place, rules=reports)
        stage.notes += self._target_notes()
        stage.labels = texts(self.target.labels) if self.target else {}
        yield stage
        if not (self.target and self._page):
            return
        page = self._page_stage(self.target, self._page, metric_filter)
        yield page
        samples = page.passed
        if reports := tracer.reports(rule for rule in rules if rule.kind == "metric_relabel"):
            samples -= sum(change.count for rule in reports for change in rule.changes if change.effect == "drops")
            counts = page.passed, samples
            yield StageReport("metric_relabeling", self.job.name, "sample", *counts, self._place, rules=reports)
        shown = metric_filter.among(points)
        stage = StageReport("receiver", self.job.receiver, "sample", samples, len(shown), place, passed_unit="point")
        stage.notes += _point_notes(shown)
        yield stage

    def _target_notes(self) -> Iterator[str]:
        if len(static := self.job.static_targets) > 1 and self._simulated.address in static:
            address = without_password(self._simulated.address)
            yield f"This is {address}, one of {len(static)} targets; --label __address__=HOST:PORT chooses another."
        if self.job.is_allocated:
            yield "Its job is not known here, so it has no rules, and no labels but these and those of --label."
        if self.unknowns.skipped:
            yield "A rule is run only if --label gives the labels that it reads from discovery."

    def _page_stage(self, target: Target, page: ScrapeResponse, metric_filter: MetricFilter) -> StageReport:
        """Parse the page again with no rules, since a real scrape parses and relabels in one step."""
        job = copy.copy(self.job.job)
        job.metric_rules, job.external_labels = RelabelRules((), legacy_names=False), {}
        resolver = SeriesResolver(job, target, ObservedTarget(target.labels, job.settings.honor_labels))

        def resolve(text: bytes, name: str, written: LabelPairs) -> tuple[ReportItem, dict[str, str]]:
            series = resolver.resolve(text, name, written)
            merged = series.labels.to_dict() if isinstance(series, ScrapedSeries) else {}
            return ReportItem(name, texts(dict(written))), texts(merged)

        if page_format := job.format_of(page.content_type):
            read = TextReader(page_format, resolve, job.limits.lines).read(page.body)
        else:
            from pipeline.prometheus.protobuf.reader import ProtobufReader  # Slow to import.

            read = ProtobufReader(resolve, target.histograms, job.limits.lines).read(page.body)
        changes, count, own = ChangeSummary(metric_filter, examples=1), 0, texts(target.labels)
        for (item, merged), value in zip(read.shape.series, read.values, strict=False):
            if metric_filter.includes(item.name):
                count += 1
                for effect, edits in _clashes(item.labels, merged, own):
                    changes.add(effect, "sample", item._replace(value=number_text(value)), edits)
        stage = StageReport("page", self.job.name, "sample", count, count, changes=changes.all())
        if read.error:
            stage.notes.append(f"Reading stops at {read.error}")
        if any(change.effect.startswith("moves") for change in stage.changes):
            stage.notes.append("Where a sample and its target have the same label, the target's wins.")
        return stage


def _clashes(written: dict[str, str], merged: dict[str, str], own: dict[str, str]) -> Iterator[tuple[str, list[Edit]]]:
    """Describe what happens to a label that both a sample and its target have."""
    if not merged:
        return
    clashing = [name for name, value in written.items() if value and name in own]
    spare = [name for name in merged if name.startswith(EXPORTED) and name not in written and name not in own]
    if clashing and spare:
        edits = [Edit(name, None, merged[name]) for name in spare]
        edits += [Edit(name, written[name], own[name]) for name in clashing if written[name] != own[name]]
        yield f"moves {listed(sorted(clashing), 4)} to {listed(sorted(spare), 4)} on", edits
    elif clashing:
        yield f"honor_labels keeps the page's {listed(clashing, 4)} on", []
    if blank := [name for name, value in written.items() if not value and name not in merged]:
        yield f"an empty {listed(blank, 4)} counts as absent on", [Edit(name, "", None) for name in blank]


def _point_notes(points: Sequence[ReportItem]) -> Iterator[str]:
    for kind, lines in (("histogram", "_bucket"), ("summary", "quantile")):
        if names := list(dict.fromkeys(item.name for item in points if item.context["metric.type"].endswith(kind))):
            yield f"The {lines}, _sum and _count lines become one {kind}: {listed(names, 4)}."
    if any(point.name in REPORT_METRICS for point in points):
        yield 'It adds the metrics "up" and "scrape_*", and moves job and instance to the resource.'
