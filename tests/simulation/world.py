"""The ground truth: what ran, under what load, and what broke. Times are seconds from the start of the history."""

from bisect import bisect_right, insort
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple

SERVICE = "llama"  # The one that is asked about.
OTHER_SERVICE = "embed"  # Its pod keeps the metrics live while SERVICE has none, unless it ends too.
COUNTER = "work_total"
CLOCK_ERROR = 0.05  # Of a clock that is synchronised.


class Span(NamedTuple):
    start: float
    end: float


def during(spans: list[Span], at: float) -> bool:
    return any(start <= at < end for start, end in spans)


@dataclass(eq=False)
class Pod:
    """Its load is both the value of its gauge and the rate of its counter."""

    name: str
    service: str
    node: int
    gpu: int
    start: float
    end: float = inf
    steps: list[tuple[float, float]] = field(default_factory=list)  # From when, and what load.
    resets: list[float] = field(default_factory=list)

    def set_load(self, at: float, load: float) -> None:
        insort(self.steps, (at, load))

    def runs(self, at: float) -> bool:
        return self.start <= at < self.end

    def load(self, at: float) -> float:
        return self.steps[bisect_right(self.steps, (at, inf)) - 1][1] if self.runs(at) else 0

    def load_range(self, start: float, end: float) -> tuple[float, float]:
        loads = [self.load(start), self.load(end)]
        loads += [load for at, load in self.steps if start < at <= end and at < self.end]
        return min(loads), max(loads)

    def count_range(self, start: float, end: float) -> tuple[float, float]:
        return self.start <= start and end < self.end, self.start <= end and start < self.end

    def counting_since(self, at: float) -> float:
        return max([self.start, *(reset for reset in self.resets if reset <= at)])

    def work(self, start: float, end: float) -> float:
        total = 0.0
        for at, load in reversed(self.steps):
            if at < end:
                total += load * (end - max(at, start))
                end = at
                if at <= start:
                    break
        return total


class Row(NamedTuple):
    """One set of labels on a page. It has a gauge and a counter."""

    pod: Pod | None  # None for an idle GPU.
    uuid: str = ""


@dataclass(eq=False)
class Target:
    """A node's GPU exporter, or a pod's own page or SDK. Discovery lists it from start to end."""

    address: str
    node: int
    interval: float
    start: float
    end: float = inf
    pod: Pod | None = None
    outages: list[Span] = field(default_factory=list)


@dataclass(eq=False)
class Process:
    """One run of a collector or of an SDK."""

    address: str
    skew: float
    start: float
    end: float = inf
    sends_markers_at_end: bool = False


@dataclass(eq=False)
class Collector:
    runs: list[Process]
    has_queue: bool  # Whether it sends later what it could not send.
    cuts: list[Span] = field(default_factory=list)  # When it cannot reach the scaler.


@dataclass(eq=False)
class Assignment:
    target: Target
    collector: Collector
    phase: float
    start: float = -inf
    end: float = inf


class Query(NamedTuple):
    aggregate: Literal["sum", "count", "max", "avg"]
    operation: Literal["last_one", "avg", "rate"]
    form: str = ""  # PromQL with the same meaning; see promql.py.
    window: int = 120
    offset: int = 0  # It is asked this much later, about the moment of the poll.

    def __str__(self) -> str:
        return self.form.replace("W", str(self.window)) or f"{self.aggregate}/{self.operation}"


class Answer(NamedTuple):
    at: float
    query: Query
    value: float | None  # None for UNAVAILABLE.
    cause: str


@dataclass(frozen=True)
class Setup:
    kind: Literal["dcgm", "direct", "sidecar", "sdk"]
    layout: Literal["in process", "single", "pair", "sharded", "per node", "per pod"]
    interval: float
    keeps_up: bool
    # dcgm: "UUID", or "svc" after keep_keys. direct: `svc` is on the "target" or the "page".
    # sidecar: pods differ by "resource" or "point" attributes. sdk: the one thing in which senders differ.
    labels: str
    is_delta: bool = False
    is_go: bool = False  # A Go sidecar sends no markers when it stops.
    max_series: int | None = None
    delay: float = 0  # The longest that a request takes, unless it is late.
    late_share: float = 0  # Of requests, and as many are repeated.

    @property
    def in_process(self) -> bool:
        return self.layout == "in process"

    @property
    def shows_up(self) -> bool:
        return self.keeps_up or self.in_process

    @property
    def gauge(self) -> str:
        return "DCGM_FI_DEV_GPU_UTIL" if self.kind == "dcgm" else "load"


@dataclass
class History:
    seed: int
    setup: Setup
    length: float
    pods: list[Pod] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    collectors: list[Collector] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    gpus: int = 3  # On each node.
    missing_rows: dict[tuple[int, int], list[Span]] = field(default_factory=dict)  # By node and GPU.
    scalers: list[Span] = field(default_factory=list)  # Each run of the scaler.
    faults: list[Span] = field(default_factory=list)
    polls: list[float] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    events: list[tuple[float, str]] = field(default_factory=list)

    def page(self, target: Target, at: float) -> tuple[Row, ...] | None:
        """None if a scrape would fail."""
        if during(target.outages, at):
            return None
        if target.pod:
            return (Row(target.pod),) if target.pod.runs(at) else None
        node = target.node
        pods = {pod.gpu: pod for pod in self.pods if pod.node == node and pod.runs(at)}
        return tuple(
            Row(pods.get(gpu), f"GPU-{node}-{gpu}")
            for gpu in range(self.gpus)
            if (node, gpu) not in self.missing_rows or not during(self.missing_rows[node, gpu], at)
        )
