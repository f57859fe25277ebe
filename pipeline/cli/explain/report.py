"""What `explain` found. The text and the JSON are both made from this."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class ReportItem(NamedTuple):
    """A target, a line of a page, a point, or whatever else a rule works on."""

    name: str  # The metric's, if there is one.
    labels: dict[str, str]
    value: str = ""
    context: dict[str, str] = {}


class Edit(NamedTuple):
    field: str
    before: str | None
    after: str | None


@dataclass
class Example:
    item: ReportItem  # Before the change; for a new item, after it.
    edits: list[Edit] = field(default_factory=list)


@dataclass
class Change:
    """The same thing done to a number of items."""

    effect: str  # Such as "drops" or "adds svc to".
    unit: str
    count: int = 0
    metrics: dict[str, int] = field(default_factory=dict)
    examples: list[Example] = field(default_factory=list)


@dataclass
class RuleReport:
    place: str
    text: str
    kind: str
    was_run: bool
    matches: int
    absent: list[str]  # The labels and attributes that it reads, but that no item has.
    changes: list[Change]


@dataclass
class StageReport:
    kind: Literal["target", "page", "metric_relabeling", "receiver", "processor", "exporter"]
    name: str
    unit: str
    received: int
    passed: int
    place: str = ""
    pipeline: str = ""
    passed_unit: str = ""  # If it differs from unit.
    notes: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # A target's, after its rules.
    rules: list[RuleReport] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)  # Changes that cannot be attributed to one rule.
    result: list[Change] = field(default_factory=list)  # For an exporter: the points that it would get.


@dataclass
class Finding:
    kind: Literal["missing_labels", "rule", "error", "warning"]
    message: str
    place: str = ""
    rule: str = ""
    fix: str = ""


@dataclass
class QueryAnswer:
    query: str
    value: float | None
    series: int  # How many series the query matched.
    cause: str = ""  # Why there is no value.
    notes: list[str] = field(default_factory=list)


@dataclass
class EvaluationReport:
    """A recording or an alerting rule, evaluated once."""

    kind: str
    name: str
    expression: str
    place: str
    series: int
    note: str = ""
    alerts: list[ReportItem] = field(default_factory=list)  # The first few. The value is the state.


@dataclass
class Report:
    input: str
    notes: list[str] = field(default_factory=list)
    stages: list[StageReport] = field(default_factory=list)
    evaluations: list[EvaluationReport] = field(default_factory=list)
    answers: list[QueryAnswer] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    labels_in_rules: list[str] = field(default_factory=list)
