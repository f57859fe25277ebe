"""Renders the report as text for a terminal."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.cli.explain.changes import listed
from pipeline.cli.explain.items import number_text
from pipeline.cli.explain.report import (
    Change,
    Edit,
    EvaluationReport,
    Finding,
    QueryAnswer,
    Report,
    ReportItem,
    RuleReport,
    StageReport,
)

_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "31", "32", "33", "36"
_TITLES = {"page": "Page", "metric_relabeling": "Metric relabelling"}
_HEADINGS = {"missing_labels": "Target labels are missing", "rule": "Check", "error": "Error", "warning": "Warning"}
_NAMED_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}
_MAX_VALUE_LENGTH = 200
_UNBROKEN = re.compile(r"(--\w+) (?=\S)")  # An option stays on one line with its value.


class TextStyle(NamedTuple):
    colour: bool
    width: int
    in_full: bool  # Whether every label and every kind of change is shown.


def printable(text: str) -> str:
    """Escape control codes and invisible characters."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _NAMED_ESCAPES.get(char) or ascii(char)[1:-1] for char in text)


def counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 'es' if unit.endswith('ch') else 's'}"


def render(report: Report, style: TextStyle) -> str:
    return "".join(f"{line}\n" for line in _Writer(style, report.labels_in_rules).lines(report))


class _Writer:
    """All text passes through `_paint`, which makes it printable."""

    def __init__(self, style: TextStyle, labels_in_rules: Sequence[str]) -> None:
        self._style, self._labels_in_rules = style, labels_in_rules
        self._max_changes, self._max_quiet_rules = (100, 1000) if style.in_full else (6, 30)

    def lines(self, report: Report) -> Iterator[str]:
        yield self._paint(report.input, _BOLD)
        for note in report.notes:
            yield from self._prose(note, 2)
        has_many = len({stage.pipeline for stage in report.stages} - {""}) > 1
        pipeline = ""
        for stage in report.stages:
            if has_many and stage.pipeline not in ("", pipeline):
                pipeline = stage.pipeline
                yield from ("", self._paint(f"== Pipeline {pipeline} ==", _BOLD))
            yield ""
            yield from self._stage(stage)
        for evaluation in report.evaluations:
            yield ""
            yield from self._evaluation(evaluation)
        for answer in report.answers:
            yield ""
            yield from self._answer(answer)
        # Findings come last, so that they stay on the screen.
        for finding in report.findings:
            yield ""
            yield from self._finding(finding)
        if not report.findings:
            rules = [rule for stage in report.stages for rule in stage.rules if rule.was_run]
            idle = sum(not (rule.matches or rule.changes) for rule in rules)
            rest = f", though {counted(idle, 'rule')} matched nothing" if idle else ""
            if any(answer.value is None for answer in report.answers):
                yield from ("", self._paint(f"A query has no answer. No mistake found in the rules{rest}.", _YELLOW))
            else:
                yield from ("", self._paint(f"No mistake found{rest}.", _GREEN))

    def _stage(self, stage: StageReport) -> Iterator[str]:
        title = _TITLES.get(stage.kind) or f"{stage.kind.capitalize()} {stage.name}"
        flow = counted(stage.received, stage.unit)
        if stage.passed != stage.received or stage.passed_unit:
            flow += f" -> {counted(stage.passed, stage.passed_unit) if stage.passed_unit else f'{stage.passed:,}'}"
        if stage.kind == "exporter":
            title, flow = f"Exporter{'s' if ', ' in stage.name else ''} {stage.name}", f"would get {flow}"
        flow = "" if stage.kind == "target" else self._paint(flow, "" if stage.passed else _YELLOW)
        yield "  ".join(filter(None, [self._paint(title, f"{_BOLD};{_CYAN}"), flow, self._paint(stage.place, _DIM)]))
        for note in stage.notes:
            yield from self._prose(note, 2)
        quiet = [rule for rule in stage.rules if not rule.changes][self._max_quiet_rules :]
        left_out = set(map(id, quiet))
        for rule in stage.rules:
            if id(rule) not in left_out:
                yield from self._rule(rule, stage)
        if quiet:
            yield self._paint(f"  and {counted(len(quiet), 'more rule')} that changed nothing here", _DIM)
        if stage.labels:
            yield from self._prose(", ".join(f"{key}={self._quoted(text)}" for key, text in stage.labels.items()), 2)
        yield from self._changes(stage.changes, 2)
        yield from self._result(stage.result)

    def _rule(self, rule: RuleReport, stage: StageReport) -> Iterator[str]:
        source, _, line = rule.place.rpartition(":")
        place = f"line {line}" if source and stage.place.startswith(f"{source}:") else rule.place
        start = f"  {self._paint(place, _DIM)}  {self._paint(' '.join(map(str.strip, rule.text.splitlines())), _BOLD)}"
        colour = _GREEN if rule.matches else _YELLOW if rule.was_run else _DIM
        yield start if rule.changes else f"{start}  {self._paint(f'({_outcome(rule)})', colour)}"
        if rule.absent:
            names = listed([f'"{name}"' for name in rule.absent], 4, "or")
            yield from self._prose(f"nothing here has {names}", 4, _YELLOW)
        yield from self._changes(rule.changes, 4)

    def _changes(self, changes: Sequence[Change], indent: int) -> Iterator[str]:
        margin = " " * indent
        for change in changes[: self._max_changes]:
            of = f" of {counted(len(change.metrics), 'metric')}" if len(change.metrics) > 1 else ""
            of = "" if change.unit == "metric" else of
            colour = _RED if change.effect.startswith("drops") else ""
            yield margin + self._paint(f"{change.effect} {counted(change.count, change.unit)}{of}", colour)
            if len(change.metrics) > 1 and not change.examples[0].edits and not self._style.in_full:
                yield from self._prose(listed(list(change.metrics), 4), indent + 2, _DIM)
                continue
            key_labels = _key_labels(change, self._labels_in_rules)
            for example in change.examples:
                if example.item.name or example.item.labels:
                    yield f"{margin}  {self._item(example.item, key_labels, indent + 2)}"
                yield from (f"{margin}    {self._edit(edit)}" for edit in example.edits)
        if rest := changes[self._max_changes :]:
            total = counted(sum(change.count for change in rest), rest[0].unit)
            yield margin + self._paint(f"and {counted(len(rest), 'other change')} to {total}", _DIM)

    def _result(self, metrics: Sequence[Change]) -> Iterator[str]:
        for metric in metrics[: self._max_changes]:
            yield f"  {self._paint(metric.effect)}  {self._paint(counted(metric.count, metric.unit), _DIM)}"
            for example in metric.examples:
                yield f"    {self._item(example.item._replace(name=''), _key_labels(metric, self._labels_in_rules), 4)}"
        if rest := metrics[self._max_changes :]:
            total = counted(sum(metric.count for metric in rest), rest[0].unit)
            yield self._paint(f"  and {counted(len(rest), 'more metric')} with {total}; --metric shows one", _DIM)

    def _item(self, item: ReportItem, key_labels: Sequence[str], indent: int) -> str:
        """Show as many labels as fit on the line, with key_labels first."""
        pairs = {key: f"{printable(key)}={self._quoted(value)}" for key, value in item.labels.items()}
        width_left = self._style.width - indent - len(f"{item.name}{{, ...}} {item.value}")
        shown = list(pairs)
        if not self._style.in_full and sum(len(pair) + 2 for pair in pairs.values()) > width_left + 7:
            shown = []
            for key in [key for key in key_labels if key in pairs][:4] or list(pairs)[:1]:
                if (width_left := width_left - len(pairs[key]) - 2) < -2 and shown:
                    break
                shown.append(key)
        inner = ", ".join([*(pairs[key] for key in shown), *(["..."] if len(shown) < len(pairs) else [])])
        series = self._paint(item.name + (f"{{{inner}}}" if inner or not item.name else ""), _DIM)
        return f"{series} {self._paint(item.value)}" if item.value else series

    def _edit(self, edit: Edit) -> str:
        field = edit.field.removeprefix("the ")
        before, after = (text if field != edit.field else self._quoted(text or "") for text in edit[1:])
        if edit.before is None:
            return self._paint(f"+ {field} = {after}", _GREEN)
        if edit.after is None:
            return self._paint(f"- {field} = {before}", _RED)
        return f"~ {self._paint(field)}: {self._paint(before or '', _RED)} -> {self._paint(after or '', _GREEN)}"

    def _evaluation(self, rule: EvaluationReport) -> Iterator[str]:
        title = self._paint(f"{rule.kind.capitalize()} rule {rule.name}", f"{_BOLD};{_CYAN}")
        gives = counted(rule.series, "alert") if rule.kind == "alerting" else f"{rule.series:,} series"
        yield f"{title}  gives {gives}  {self._paint(rule.place, _DIM)}"
        yield from self._prose(" ".join(rule.expression.split()), 2, _DIM)
        yield from self._prose(rule.note, 2)
        yield from (f"  {self._item(alert, list(alert.labels), 2)}" for alert in rule.alerts)

    def _answer(self, answer: QueryAnswer) -> Iterator[str]:
        yield f"{self._paint('Query', f'{_BOLD};{_CYAN}')}  {self._paint(answer.query)}"
        if answer.value is None:
            yield from self._prose(f"has no answer: {answer.cause}", 2, _YELLOW)
        else:
            behind = (f"from {answer.series:,} series", _DIM) if answer.series else ("no series matches", _YELLOW)
            yield f"  = {self._paint(number_text(answer.value), _BOLD)}  {self._paint(f'({behind[0]})', behind[1])}"
        for note in answer.notes:
            yield from self._prose(note, 2)

    def _finding(self, finding: Finding) -> Iterator[str]:
        colour = _RED if finding.kind == "error" else _YELLOW
        heading = self._paint(_HEADINGS[finding.kind], f"{_BOLD};{colour}")
        yield f"{heading} {self._paint(finding.place)}" if finding.place else heading
        if finding.rule:
            yield f"    {self._paint(finding.rule, _BOLD)}"
        yield from self._prose(finding.message, 2)
        if finding.fix:
            yield f"    {self._paint(finding.fix, _GREEN)}"

    def _prose(self, text: str, indent: int, colour: str = "") -> Iterator[str]:
        joined = _UNBROKEN.sub("\\1\0", printable(text))
        for line in textwrap.wrap(joined, self._style.width - indent, break_long_words=False, break_on_hyphens=False):
            yield " " * indent + self._paint(line.replace("\0", " "), colour)

    def _quoted(self, value: str) -> str:
        cut = "..." if len(value) > _MAX_VALUE_LENGTH and not self._style.in_full else ""
        escaped = (value[:_MAX_VALUE_LENGTH] if cut else value).replace("\\", "\\\\").replace('"', '\\"')
        return f'"{printable(escaped)}"{cut}'

    def _paint(self, text: str, colour: str = "") -> str:
        text = printable(text)
        return f"\x1b[{colour}m{text}\x1b[0m" if self._style.colour and colour and text else text


def _outcome(rule: RuleReport) -> str:
    if not rule.was_run:
        return "not run"
    if not rule.matches:
        return "no match"
    return "no change" if rule.kind == "statement" else counted(rule.matches, "match")


def _key_labels(change: Change, labels_in_rules: Sequence[str]) -> list[str]:
    """Choose the labels to show: those that rules use, and the shortest in which the examples differ."""
    items = [example.item for example in change.examples]
    edited = {edit.field for example in change.examples for edit in example.edits}
    lengths = {key: len(key) + len(value) for item in items for key, value in item.labels.items()}
    by_length = sorted((key for key in lengths if key not in edited), key=lengths.__getitem__)
    varying = [key for key in by_length if len({item.labels.get(key) for item in items}) > 1]
    first = (varying or by_length)[:1]
    return list(dict.fromkeys([*first, *(key for key in labels_in_rules if key not in edited), *varying[1:2]]))
