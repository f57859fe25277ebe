"""Redacts a report as the status page is redacted. This runs last, so that changes are found on the real values."""

from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from typing import Any, cast

from pipeline.cli.explain.report import Edit, Example, Report, ReportItem, StageReport
from pipeline.telemetry.redaction import Redactor


def redacted(report: Report, target_url: str, of_config: Redactor) -> Report:
    of_target = [stage for stage in report.stages if stage.kind == "target"]
    examples = [example for stage in of_target for example in _examples(stage)]
    redactor = Redactor.for_target(
        target_url,
        *(stage.labels for stage in of_target),
        *(example.item.labels for example in examples),
        *({edit.field: edit.after or ""} for example in examples for edit in example.edits),
    )
    for stage in report.stages:
        stage.labels = _labels(stage.labels, redactor)
        for example in _examples(stage):
            item = example.item
            example.item = item._replace(labels=_labels(item.labels, redactor), context=_labels(item.context, redactor))
            example.edits = [
                Edit(field, before and redactor.value(field, before), after and redactor.value(field, after))
                for field, before, after in example.edits
            ]
    for finding in report.findings:
        finding.message = redactor.text(finding.message)
    return cast(Report, _each_text(report, of_config))


def _each_text(part: Any, redactor: Redactor) -> Any:
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{name: _each_text(member, redactor) for name, member in vars(part).items()})
    if isinstance(part, ReportItem | Edit):
        return type(part)(*(_each_text(member, redactor) for member in part))
    return [_each_text(member, redactor) for member in part] if isinstance(part, list) else redactor.data(part)


def _labels(labels: dict[str, str], redactor: Redactor) -> dict[str, str]:
    return {name: value and redactor.value(name, value) for name, value in labels.items()}


def _examples(stage: StageReport) -> Iterator[Example]:
    for change in (*stage.changes, *stage.result, *(change for rule in stage.rules for change in rule.changes)):
        yield from change.examples
