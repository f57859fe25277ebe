"""The rows of the benchmark, and their budgets."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from tests.benchmarks.histogram_pages import NativeHistograms, WithExemplars
from tests.benchmarks.pages import ChurningDcgm, Cluster, Dcgm, Scoped, Vllm
from tests.benchmarks.records import Logs, Spans

# A listed miss is still shown as one, but fails the run only over the figure here. The key is the workload, and the
# budget as the list of failures names it. For example,
# ("filtered", "cpu/vmagent"): 1.2
KNOWN_MISSES = {}


class Budget(NamedTuple):
    """The most that a figure of ours may be: alone, or as a multiple of a peer's, or of ours in another row."""

    figure: str
    most: float
    peer: str = ""
    row: str = ""

    @property
    def name(self):
        return "/".join(filter(None, [self.figure, self.peer, self.row]))


@dataclass(frozen=True)
class Workload:
    title: str
    budgets: tuple = ()
    page: Callable = Dcgm
    targets: int = 250
    interval: float = 1
    warm_up: int = 3  # Rounds.
    seconds: float = 6  # The window, which is rounded to whole rounds.
    most_runs: int | None = None
    peers: tuple = ("reference",)

    names: tuple = ()  # The metrics that a filter keeps; with none, there is no filter.
    dropped_value: float | None = None
    derives_svc: bool = True
    divides_values: bool = False  # Amid 60 statements on attributes, which include the two for `svc`.
    by_otlp: bool = False
    one_request: bool = False
    gzip_pages: bool = False
    gzip_export: bool = False
    manifest: bool = False
    foreign_pages: int = 0
    health_check: bool = False
    pod_limits: bool = False

    @property
    def rounds(self):
        return max(1, round(self.seconds / self.interval))

    @property
    def suits_agents(self):
        """Relabelling sees no values. The agents get no OTLP or allocator, and their sink reads only plain samples."""
        plain = self.derives_svc and self.dropped_value is None
        return plain and not (self.divides_values or self.by_otlp or self.manifest)

    def pages(self):
        foreign = [Cluster(self.targets + number, pods=400) for number in range(self.foreign_pages)]
        return [*map(self.page, range(self.targets)), *foreign]


_LOAD = ("DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_MEM_COPY_UTIL")
_ALL_PEERS = ("reference", "prometheus", "vmagent")
_ABOUT_TEN = 12

_every_5s = functools.partial(Workload, interval=5, warm_up=2, seconds=10)
_twelve_targets = functools.partial(Workload, targets=12)
_records = functools.partial(Workload, budgets=(Budget("cpu", 3, "reference"),), targets=12, warm_up=2, by_otlp=True)
_FIRST_OTLP = Budget("first", 1.5, "reference")
_QUICK_HEALTH = Budget("health", 250)
_RELAY = Workload(
    "OTLP relay",
    (Budget("cpu", 1, "reference"), _FIRST_OTLP),
    interval=2.5,
    warm_up=2,
    seconds=5,
    by_otlp=True,
    derives_svc=False,
)


def _growth(targets, smaller=""):
    budgets = tuple(Budget(figure, _ABOUT_TEN, row=smaller) for figure in ("cores", "rss") if smaller)
    return _every_5s(f"Growth: {targets:,} targets", budgets, targets=targets, warm_up=2 + targets // 800, peers=())


def _one_request(title, points, tenth=""):
    return Workload(
        title,
        (Budget("cpu", _ABOUT_TEN / 10, row=tenth), _QUICK_HEALTH) if tenth else (),
        page=functools.partial(Cluster, pods=points, metrics=1),
        targets=1,
        warm_up=0,
        seconds=1,
        by_otlp=True,
        one_request=True,
        health_check=bool(tenth),  # Its cost would weigh more on the smaller row, and hide growth.
        peers=("reference",) if tenth else (),
    )


def _scopes(series, tenth=""):
    linear = [Budget(figure, _ABOUT_TEN / 10, row=tenth) for figure in ("cpu", "first")]
    return Workload(
        f"A scope for each of {series:,} series",
        (*linear, _QUICK_HEALTH) if tenth else (),
        page=functools.partial(Scoped, series=series),
        targets=1,
        interval=10,
        warm_up=1,
        derives_svc=False,
        health_check=bool(tenth),
        peers=("reference",) if tenth else (),
    )


WORKLOADS = {
    "filtered": Workload(
        "Fleet, filtered",
        (Budget("cpu", 0.25, "reference"), Budget("cpu", 0.25, "vmagent"), Budget("rss", 75)),
        names=_LOAD,
        warm_up=4,
        seconds=12,  # We and vmagent take so little that a shorter window is mostly noise.
        peers=_ALL_PEERS,
    ),
    "all-kept": Workload(
        "Fleet, all kept",
        (Budget("cpu", 0.25, "reference"), Budget("cpu", 0.4, "vmagent"), Budget("rss", 80)),
        peers=_ALL_PEERS,
    ),
    "churn": _every_5s("Churn", (Budget("cpu", 1, "reference"),), page=ChurningDcgm),
    "churn-long": Workload(
        "Churn for two minutes, five times as fast",
        (Budget("rss-growth", 1.05),),
        page=ChurningDcgm,
        targets=100,
        warm_up=20,  # Every pod has been replaced once.
        seconds=100,
        most_runs=1,
        peers=(),
    ),
    "value-rule": Workload("Value rule", (Budget("cpu", 0.5, "reference"),), dropped_value=100.0),
    "value-statement": Workload(
        "A statement on values among 60", (Budget("cpu", 0.5, "reference"),), targets=60, divides_values=True
    ),
    "pod-churn": _twelve_targets(
        "Pod churn",
        (Budget("cpu", 0.7, "reference"),),
        page=functools.partial(Cluster, pods=99, replaced=5, metrics=10),
    ),
    "histograms": Workload(
        "Histograms",
        (Budget("cpu", 0.5, "reference"), Budget("first", 1, "reference")),
        page=Vllm,
        targets=100,
        peers=_ALL_PEERS,
    ),
    "exemplars": _twelve_targets("Exemplars", (Budget("cpu", 1, "reference"),), page=WithExemplars, derives_svc=False),
    "native-histograms": _twelve_targets(
        "Native histograms", (Budget("cpu", 1, "reference"),), page=NativeHistograms, derives_svc=False
    ),
    "big-page": _every_5s(
        "One big page",
        (Budget("cpu", 0.6, "reference"), _QUICK_HEALTH, Budget("rss", 1, "reference")),
        page=functools.partial(Cluster, pods=2000, replaced=2),
        targets=1,
        health_check=True,
    ),
    "manifest": _every_5s(
        "The manifest, literally",
        (Budget("cpu", 0.5, "reference"), Budget("rss", 150)),
        names=_LOAD,
        manifest=True,
        gzip_pages=True,
        foreign_pages=5,
    ),
    "full-pod": _every_5s(
        "A full pod",
        (Budget("cores", 0.5), Budget("missed", 0), Budget("missed-early", 0), Budget("rss", 300)),
        targets=1000,
        warm_up=5,  # On half a core, the first scrapes take longer than a round.
        seconds=15,
        pod_limits=True,
        peers=(),
    ),
    "sidecar": _every_5s("Sidecar", (Budget("cores", 0.01), Budget("ready", 1.5), Budget("rss", 75)), targets=1),
    "relay": _RELAY,
    "relay-new-series": replace(
        _RELAY,
        title="OTLP relay, no series repeats",
        budgets=(_FIRST_OTLP,),
        page=functools.partial(ChurningDcgm, lifetime=1),
        targets=100,
        warm_up=1,
    ),
    "relay-transform": replace(
        _RELAY, title="OTLP input through a transform", budgets=(_FIRST_OTLP,), derives_svc=True
    ),
    "logs": _records("Logs", page=Logs),
    "spans": _records("Spans", page=Spans),
    "big-request-tenth": _one_request("One request of 1.9 MiB", 13_200),
    "big-request": _one_request("One request of 19 MiB", 132_000, "big-request-tenth"),
    "many-scopes-tenth": _scopes(10_000),
    "many-scopes": _scopes(100_000, "many-scopes-tenth"),
    "gzip": Workload("All kept, gzip on both sides", targets=100, gzip_pages=True, gzip_export=True),
    "growth-25": _growth(25),
    "growth-250": _growth(250, "growth-25"),
    "growth-2500": _growth(2500, "growth-250"),
}
