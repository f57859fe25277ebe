"""Wrong answers that the first release gave on real processes, each as the smallest history that shows it.

They hold the oracle's bounds tight: `python -m tests.simulation.cases` prints the violations that it finds in each.
"""

import json
from collections.abc import Callable
from functools import partial
from random import Random
from typing import NamedTuple

from tests.simulation.cluster import LONG_AGO, Cluster
from tests.simulation.oracle import GUESSED, NO_ANSWER, NOT_ZERO, TOO_HIGH, TOO_LOW
from tests.simulation.run import judge
from tests.simulation.world import History, Query, Setup, Span

_LENGTH = 900
_LAST, _MEAN, _RATE = (Query("sum", operation) for operation in ("last_one", "avg", "rate"))
_DCGM = partial(Setup, "dcgm", interval=15, keeps_up=True, labels="UUID")
_SIDECAR = partial(Setup, "sidecar", "per pod", 5, keeps_up=True, delay=0.02)
_SDK = partial(Setup, "sdk", "per pod", 10, keeps_up=False, delay=0.02)


class Case(NamedTuple):
    setup: Setup
    loads: tuple[float, ...]  # Of the pods, each on a node of its own.
    query: Query
    violation: str  # That of the first release.
    change: Callable[[Cluster], object] = lambda _: None

    def history(self) -> History:
        history = History(0, self.setup, _LENGTH, scalers=[Span(0.005, _LENGTH)], queries=[self.query])
        history.polls = [at + 0.007 for at in range(0, _LENGTH, 5)]
        cluster = Cluster(history, Random(0), has_skew=False, has_mixed_intervals=False)
        for load in self.loads:
            cluster.start_pod(LONG_AGO, load, node=cluster.add_node(LONG_AGO))
        for index, assignment in enumerate(history.assignments):
            assignment.phase = round(index / len(history.assignments) * self.setup.interval, 2)
        self.change(cluster)
        return history


def _fail(count: int, cluster: Cluster) -> None:
    for target in cluster.history.targets[-count:]:
        target.outages.append(Span(200.003, _LENGTH))
    cluster.note(200, "targets fail", _LENGTH)


def _kill_sidecar(cluster: Cluster) -> None:
    cluster.history.collectors[-1].runs[0].end = 200.003
    cluster.note(200, "the sidecar is killed", _LENGTH)


def _stamp_the_lower_value_later(cluster: Cluster) -> None:
    cluster.history.collectors[0].runs[0].skew = 0.05
    for assignment in cluster.history.assignments:
        assignment.phase = 1 + 0.01 * cluster.history.collectors.index(assignment.collector)


def _set_loads(steps: dict[float, float], cluster: Cluster) -> None:
    for at, load in steps.items():
        cluster.history.pods[-1].set_load(at + 0.003, load)


def _go_idle(cluster: Cluster) -> None:
    for pod in cluster.history.pods:
        pod.set_load(200.003, 0)


def _share_a_node(cluster: Cluster) -> None:
    cluster.start_pod(LONG_AGO, 90, node=1)


def _restart_scaler(cluster: Cluster) -> None:
    cluster.history.scalers[:] = [Span(0.005, 200.003), Span(239.003, _LENGTH)]


def _retry_25_s_apart(cluster: Cluster) -> None:
    cluster.history.scalers[:] = [Span(0.005, 200.003), Span(510.003, _LENGTH)]
    for collector, back in zip(cluster.history.collectors, (512, 512, 537), strict=True):
        collector.has_queue = True
        collector.cuts.append(Span(200.003, back + 0.003))
    cluster.note(200, "the scaler is down", 537)


def _spread(cluster: Cluster) -> None:
    cluster.history.pods[-1].set_load(300.003, 50)
    for _ in range(2):
        cluster.start_pod(300.003, 50)


CASES = {
    "the only exporter fails": Case(_DCGM("in process"), (90,), _LAST, GUESSED, partial(_fail, 1)),
    "three of four exporters fail": Case(_DCGM("in process"), (90,) * 4, _LAST, TOO_LOW, partial(_fail, 3)),
    "a sidecar's page fails": Case(_SIDECAR(labels="point"), (90,), _LAST, GUESSED, partial(_fail, 1)),
    "a sidecar is killed": Case(_SIDECAR(labels="point"), (90,), _LAST, GUESSED, _kill_sidecar),
    "two collectors scrape a counter": Case(
        Setup("direct", "pair", 15, True, "page", delay=0.02), (1000,), _RATE, TOO_HIGH, _stamp_the_lower_value_later
    ),
    **{
        f"senders differ only in {label}": Case(
            _SDK(labels=label), (10, 10), _RATE, TOO_HIGH, partial(_set_loads, {-1000: 20, -500: 10})
        )
        for label in ("worker.id", "k8s.pod.name", "service.namespace", "scope")
    },
    "a delta counter goes idle": Case(
        _SDK(labels="service.instance.id", is_delta=True), (10,), _RATE, NOT_ZERO, _go_idle
    ),
    "a delta counter has one burst": Case(
        _SDK(labels="service.instance.id", is_delta=True), (0,), _RATE, NO_ANSWER, partial(_set_loads, {200: 9, 201: 0})
    ),
    "keep_keys leaves two GPUs alike": Case(_DCGM("in process", labels="svc"), (5,), _LAST, TOO_LOW, _share_a_node),
    "a restart, with a scrape every minute": Case(
        _DCGM("in process", interval=60), (0, 0, 90), _LAST, TOO_LOW, _restart_scaler
    ),
    "one collector is heard 25 s after the other": Case(
        _DCGM("per node", delay=0.02), (90, 90), _LAST, TOO_LOW, _retry_25_s_apart
    ),
    "a steady total spreads over new pods": Case(_DCGM("in process"), (150,), _MEAN, TOO_HIGH, _spread),
    "max_series keeps out a match": Case(
        Setup("direct", "in process", 15, False, "page", max_series=4), (90, 90), _LAST, TOO_LOW
    ),
}


def violations(case: Case) -> list[str]:
    return sorted({violation.kind for violation in judge(case.history()).violations})


if __name__ == "__main__":
    print(json.dumps({name: violations(case) for name, case in CASES.items()}, indent=2))
