"""The state that components report for the status page.

It is built only on request. Long lists are lazy, so other work may run between their items.
Values are not redacted: the code that shows them does that.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pipeline.component.topology import PipelineSettings
from pipeline.telemetry.recent_warnings import LoggedWarning

Health: TypeAlias = Literal["down", "pending", "up", "dropped"]


class LastScrape(NamedTuple):
    time: float  # Unix time in seconds, like all times here.
    duration: float
    points: int
    error: str | None


class TargetState(NamedTuple):
    job: str
    url: str  # Just the address for a target that is not scraped.
    health: Health
    discovered_labels: Callable[[], Mapping[str, str]]
    labels: Mapping[str, str]
    last_scrape: LastScrape | None = None
    error: str | None = None


class JobState(NamedTuple):
    name: str
    dropped: int
    targets: Iterable[TargetState]  # Includes a few of the dropped targets.


class QueueState(NamedTuple):
    size: int
    capacity: int
    unit: str
    on_disk: bool


class SeriesState(NamedTuple):
    metric: str
    labels: Mapping[str, str]
    resource: Mapping[str, str]
    state: str
    value: float | None


class QueryState(NamedTuple):
    namespace: str
    scaled_object: str
    query: str
    operation: str
    answers: Callable[[], Sequence[tuple[float, float]]]  # Times and values, oldest first. NaN means no answer.
    matches: int
    error: str | None
    warnings: Sequence[str]
    series: Callable[[], Iterable[SeriesState]]


class ActiveAlert(NamedTuple):
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    state: str  # "pending" or "firing".
    active_since: float
    value: float | None  # None for a histogram.


class EvaluatedRule(NamedTuple):
    """A recording or an alerting rule."""

    kind: str
    name: str
    group: str
    place: str
    expression: str
    evaluated_at: float | None
    duration: float
    series: int
    lacks_history: bool
    waiting: str  # Why it gives no result yet.
    error: str
    warnings: Sequence[str]
    alerts: Callable[[], Sequence[ActiveAlert]]


class Description(NamedTuple):
    points_held: int = 0
    points_delivered: int | None = None  # Set by exporters.
    error: str | None = None  # Set only while the failure lasts.
    queue: QueueState | None = None
    jobs: Sequence[JobState] = ()
    queries: Iterable[QueryState] = ()
    rules: Iterable[EvaluatedRule] = ()
    warnings: Iterable[str] = ()


class ComponentState(NamedTuple):
    """One node of the graph. A receiver has one of these for each of its signals."""

    kind: str
    id: str
    pipeline: str | None  # Set for a processor, because each pipeline has its own instance.
    signal: str
    to_signal: str | None  # Set for a connector.
    points_out: int  # Points, log records or spans, like all counts here.
    answers_queries: bool
    description: Description


class Overview(NamedTuple):
    pipelines: Mapping[str, PipelineSettings]
    stages: Sequence[ComponentState]
    warnings: Sequence[str]  # About the config.
    refused_reload: str = ""
    logged: Sequence[LoggedWarning] = ()
