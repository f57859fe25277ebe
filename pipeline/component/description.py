"""What components say of themselves, for the status page.

Nothing here is made until somebody asks. Long lists are lazy, and other work may run between their items.
Values are as they are in use: whoever shows them hides the secrets.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pipeline.telemetry.recent_warnings import LoggedWarning

Health: TypeAlias = Literal["down", "pending", "up", "dropped"]


class LastScrape(NamedTuple):
    time: float  # Like all times here, in seconds since 1970.
    duration: float
    points: int
    error: str | None


class TargetState(NamedTuple):
    job: str
    url: str  # Only the address, if it is not scraped.
    health: Health
    discovered_labels: Callable[[], Mapping[str, str]]
    labels: Mapping[str, str]
    last_scrape: LastScrape | None = None
    error: str | None = None


class JobState(NamedTuple):
    name: str
    dropped: int
    targets: Iterable[TargetState]  # With a few of the dropped ones.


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
    answers: Callable[[], Sequence[tuple[float, float]]]  # Times and values, oldest first. NaN is no answer.
    matches: int
    error: str | None
    warnings: Sequence[str]
    series: Callable[[], Iterable[SeriesState]]


class Description(NamedTuple):
    points_held: int = 0
    points_delivered: int | None = None  # An exporter's.
    error: str | None = None  # While it lasts.
    queue: QueueState | None = None
    jobs: Sequence[JobState] = ()
    queries: Iterable[QueryState] = ()
    warnings: Iterable[str] = ()


class ComponentState(NamedTuple):
    """A component in its place. A receiver has one for each of its signals."""

    kind: str
    id: str
    pipeline: str | None  # A processor's, as each pipeline has its own.
    signal: str
    points_out: int  # Or log records or spans, like all counts of points here.
    description: Description


class PipelineComponents(NamedTuple):
    receivers: Sequence[str]
    processors: Sequence[str]
    exporters: Sequence[str]


class Overview(NamedTuple):
    pipelines: Mapping[str, PipelineComponents]
    stages: Sequence[ComponentState]
    warnings: Sequence[str]  # About the config.
    refused_reload: str = ""
    logged: Sequence[LoggedWarning] = ()
