"""Runs the input through the config once, and makes the report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pipeline.cli.explain.changes import MetricFilter
from pipeline.cli.explain.findings import Findings, labels_in
from pipeline.cli.explain.input import ExplainInput
from pipeline.cli.explain.jobs import all_jobs, choose_job
from pipeline.cli.explain.pipelines import Pipelines
from pipeline.cli.explain.redaction import redacted
from pipeline.cli.explain.report import EvaluationReport, Finding, QueryAnswer, Report, ReportItem, StageReport
from pipeline.cli.explain.scrape import ExplainedScrape
from pipeline.cli.explain.tracing import RuleTracer
from pipeline.component.topology import signal_of
from pipeline.errors import ConsumeError, PipelineError, SettingError, suggestion
from pipeline.runtime.feature_gates import COUNT_RULES
from pipeline.service.config import CollectorConfig
from pipeline.simulation import Simulation, choose
from pipeline.simulation.pages import JSON

_MAX_ALERTS_SHOWN = 3


class ExplainOptions(NamedTuple):
    labels: Mapping[str, str]
    job: str | None
    pipeline: str | None
    metrics: Sequence[str]
    queries: Sequence[str]


def explain(
    config: CollectorConfig, gates: Mapping[str, bool], source: ExplainInput, options: ExplainOptions
) -> Report:
    """Raises PipelineError."""
    if any(name == options.pipeline and signal_of(name) != "metrics" for name in config.service.pipelines):
        raise PipelineError(f"--pipeline {options.pipeline}: only metrics pipelines can be explained")
    config = config.with_only("metrics")
    # Counting changes no data, and the report is made of the counts.
    simulation = Simulation(config, gates={**gates, COUNT_RULES: True}, memoize=False)
    metric_filter = MetricFilter(options.metrics)
    with simulation:
        simulation.log[:] = [line for line in simulation.log if line.message not in config.warnings]
        tracer, pipelines = RuleTracer(simulation.service.rules, metric_filter), Pipelines(config, simulation)
        chosen = pipelines.in_order()
        if options.pipeline:
            chosen = [choose({name: name for name in chosen}, options.pipeline, "pipeline")]
        receivers = list(dict.fromkeys(name for pipeline in chosen for name in pipelines.receivers_of(pipeline)))
        report, scrape = Report(source.name, source.notes), None
        if source.page and source.page.content_type == JSON:
            receiver = _send_otlp(simulation, source, options, receivers, report)
        else:
            job = choose_job(simulation, source, options.job, receivers)
            scrape, receiver = ExplainedScrape(config, simulation, job, source, options.labels), job.receiver
            report.input = source.name
            if not options.job and len(all_jobs(simulation)) > 1:
                whose = "one of the allocator's targets" if job.is_allocated else f"the job {job.name}"
                report.notes.append(f"Read as a page of {whose}; --job chooses another job.")
        simulation.drain()
        simulation.run_each_rule(at_once=True)

        points, place = pipelines.received(receiver), pipelines.place_of("receivers", receiver)
        if scrape:
            report.stages += scrape.stages(tracer, metric_filter, points, place)
        else:
            count = len(metric_filter.among(points))
            report.stages.append(StageReport("receiver", receiver, "point", count, count, place))
        chosen = [name for name in chosen if receiver in pipelines.receivers_of(name) and (not scrape or scrape.target)]
        for pipeline in chosen:
            report.stages += pipelines.stages(pipeline, tracer, metric_filter)

        report.evaluations += _evaluations(simulation) if chosen else ()
        of_job = (receiver, scrape.job.name) if scrape else None
        rules = [
            rule
            for rule in tracer.rules()
            if rule.owner.pipeline in chosen
            or rule.owner.section == "connectors"
            or (rule.owner.component, rule.owner.job) == of_job
        ]
        findings = Findings(simulation, scrape, rules, options.queries, bool(options.labels))
        report.labels_in_rules = labels_in(rules)
        # The allocator is simulated, so leave out the warning that only the operator can wire it in.
        report.findings += [Finding("warning", text) for text in config.warnings if "::targetAllocator: " not in text]
        log = [line for line in simulation.log if line.fields.get("otelcol.pipeline.id") in (None, *chosen)]
        report.findings += findings.all(log)
        if not any(finding.kind == "error" for finding in report.findings):
            report.findings[:0] = _empty_stage_findings(report, metric_filter, findings.lacks_labels())
        exporters = [name for pipeline in chosen for name in pipelines.routes[pipeline].exporters]
        report.answers += _answers(simulation, exporters, options.queries if chosen else (), findings)
    return redacted(report, scrape.target.url if scrape and scrape.target else "", config.root.redactor)


def _send_otlp(
    simulation: Simulation, source: ExplainInput, options: ExplainOptions, receivers: Sequence[str], report: Report
) -> str:
    if options.labels or options.job:
        raise PipelineError(f"{source.name} is OTLP JSON, which has no target: --label and --job are for pages")
    receiver = next((name for name in receivers if name in simulation.listening_receivers), receivers[0])
    assert source.page
    try:
        simulation.send(source.page.body, receiver)
    except SettingError as error:
        raise PipelineError(f"{source.name}: {error}") from None
    except ConsumeError as error:
        report.findings.append(Finding("error", f"The pipeline refuses the request: {error}"))
    return receiver


def _evaluations(simulation: Simulation) -> Iterator[EvaluationReport]:
    for rule in simulation.evaluated_rules():
        note = "It reads a range of time, and here each series has only one sample." if rule.lacks_history else ""
        alerts = [
            ReportItem("", {key: text for key, text in one.labels.items() if key != "alertname"}, one.state)
            for one in rule.alerts()[:_MAX_ALERTS_SHOWN]
        ]
        yield EvaluationReport(rule.kind, rule.name, rule.expression, rule.place, rule.series, note, alerts)


def _empty_stage_findings(report: Report, metric_filter: MetricFilter, lacks_labels: bool) -> Iterator[Finding]:
    for name in metric_filter.asked:
        if not metric_filter.was_seen(name):
            hint = suggestion(name, metric_filter.seen) or "."
            yield Finding("warning", f'No stage has a metric named "{name}"{hint}')
    if metric_filter.asked:
        return
    if not next(stage for stage in report.stages if stage.kind != "target").received:
        yield Finding("warning", "The input holds no metrics.")
        return
    if lacks_labels:
        return  # In production the same rules may let all of it through.
    for stage in report.stages:
        if stage.received and not stage.passed:
            name = "metric_relabel_configs" if stage.kind == "metric_relabeling" else stage.name
            yield Finding("warning", f"Nothing of this input gets past {name}.", stage.place)


def _answers(
    simulation: Simulation, exporters: Sequence[str], queries: Sequence[str], findings: Findings
) -> Iterator[QueryAnswer]:
    if not queries:
        return
    real = [name for name in exporters if name in simulation.exported]
    real = [name for name in real if simulation.service.exporters[name].ANSWERS_QUERIES] or real
    if len({tuple(simulation.exported[name]) for name in real}) != 1:
        raise PipelineError("--query needs to know which exporter feeds the scaler; choose with --pipeline")
    scaler = simulation.scaler(real[0])
    scaler.skip_warm_up()
    for query in queries:
        simulation.log.clear()
        try:
            value, cause = scaler.ask(query, "last_one")
        except SettingError as error:
            raise PipelineError(f"--query {query}: {error}") from None
        causes = [line.fields["cause"] for line in simulation.log if line.message.startswith("A query may not mean")]
        notes = [*map(findings.query_note, causes), *simulation.notes]
        yield QueryAnswer(query, value, scaler.last_matches(), cause, notes)
