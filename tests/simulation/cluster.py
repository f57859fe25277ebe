"""Builds a history step by step: nodes, pods and collectors, with the targets and assignments that follow."""

from math import inf
from random import Random

from tests.simulation.world import (
    CLOCK_ERROR,
    OTHER_SERVICE,
    SERVICE,
    Assignment,
    Collector,
    History,
    Pod,
    Process,
    Span,
    Target,
)

LONG_AGO = -50_000.0  # The first pods' counters are large, so a false reset is plain to see.
LOADS = (5, 20, 50, 90, 150, 400)


class Cluster:
    def __init__(self, history: History, random: Random, *, has_skew: bool, has_mixed_intervals: bool) -> None:
        self.history, self.setup, self.random = history, history.setup, random
        self.nodes: list[int] = []  # Those that have not vanished.
        self._intervals: list[float] = []  # By node.
        self._has_skew, self._has_mixed_intervals = has_skew, has_mixed_intervals
        self._addresses = 0
        self.agents: dict[int, Collector] = {}
        for _ in range({"in process": 1, "single": 1, "pair": 2, "sharded": 2}.get(self.setup.layout, 0)):
            self._add_collector(LONG_AGO)
        self.add_node(LONG_AGO)
        self.start_pod(LONG_AGO, 10, OTHER_SERVICE)

    def note(self, at: float, text: str, fault_until: float | None = None) -> None:
        self.history.events.append((at, text))
        if fault_until is not None:
            self.history.faults.append(Span(at, fault_until))

    def between(self, low: float, high: float) -> float:
        """In whole 10 ms. Scrapes, events and polls each add their own offset, so that none of them coincide."""
        return round(self.random.uniform(low, high), 2)

    def running(self, at: float) -> list[Pod]:
        return [pod for pod in self.history.pods if pod.service == SERVICE and pod.start <= at and pod.end == inf]

    def listed(self, at: float) -> list[Target]:
        return [target for target in self.history.targets if target.start <= at and target.end == inf]

    def new_process(self, at: float) -> Process:
        self._addresses += 1
        skew = (
            self.random.choice((0, CLOCK_ERROR, 2, 20, 400, 3600)) * self.random.choice((-1, 1))
            if self._has_skew
            else 0
        )
        return Process(f"10.9.0.{self._addresses}", skew, at)

    def add_node(self, at: float) -> int:
        node = len(self._intervals)
        is_slow = self._has_mixed_intervals and self.random.random() < 0.4
        self._intervals.append(min(300, self.setup.interval * (self.random.choice((2, 4, 12)) if is_slow else 1)))
        self.nodes.append(node)
        if self.setup.layout == "per node":
            self.agents[node] = self._add_collector(at)
        if self.setup.kind == "dcgm":
            self.add_target(node, at)
        return node

    def add_target(self, node: int, at: float, pod: Pod | None = None) -> Target:
        target = Target(f"10.1.{node}.{len(self.history.targets)}:9400", node, self._intervals[node], at, pod=pod)
        self.history.targets.append(target)
        match self.setup.layout:
            case "per pod":
                collectors = [self._add_collector(at)]
            case "per node":
                collectors = [self.agents[node]]
            case "sharded":
                collectors = [self.random.choice(self.history.collectors)]
            case _:
                collectors = self.history.collectors
        for collector in collectors:
            self.assign(target, collector)
        return target

    def assign(self, target: Target, collector: Collector, at: float = -inf) -> None:
        self.history.assignments.append(Assignment(target, collector, self.between(0, target.interval), at))

    def assignments_of(self, target: Target) -> list[Assignment]:
        return [one for one in self.history.assignments if one.target is target]

    def target_of(self, pod: Pod) -> Target | None:
        return next((target for target in self.history.targets if target.pod is pod), None)

    def start_pod(self, at: float, load: float, service: str = SERVICE, node: int | None = None) -> Pod:
        # GPU 0 is never SERVICE's, so a page is never empty.
        taken = {(pod.node, pod.gpu) for pod in self.history.pods if pod.end > at}
        nodes = self.nodes if node is None else [node]
        free = [(one, gpu) for one in nodes for gpu in range(1, self.history.gpus) if (one, gpu) not in taken]
        node, gpu = (0, 0) if service != SERVICE else self.random.choice(free or [(self.add_node(at), 1)])
        pod = Pod(f"{service}-{len(self.history.pods)}", service, node, gpu, at, steps=[(at, load)])
        self.history.pods.append(pod)
        target = None if self.setup.kind == "dcgm" else self.add_target(node, at, pod)
        if at > 0:
            self.note(at, f"{pod.name} starts with load {load:g}")
        if at > 0 and target and self.setup.kind != "sdk" and self.random.random() < 0.15:
            ready = at + self.between(0, 3 * target.interval)
            target.outages.append(Span(at, ready))
            self.note(at, f"{pod.name} cannot be scraped until {ready:.1f}", ready)
        return pod

    def end_pod(self, pod: Pod, at: float, *, is_killed: bool = False) -> None:
        pod.end = at
        self.note(at, f"{pod.name} {'is killed' if is_killed else 'ends'}")
        if not (target := self.target_of(pod)):
            return
        if self.setup.layout == "per pod":
            runs = self.assignments_of(target)[0].collector.runs
            for run in runs:
                run.end = min(run.end, at)
            runs[-1].sends_markers_at_end = self.setup.kind == "sidecar" and not (self.setup.is_go or is_killed)
        target.end = at
        if self.setup.kind == "direct" and self.random.random() < 0.3:
            target.end += self.between(0, 2 * target.interval)
            self.note(at, f"discovery drops {pod.name} only at {target.end:.1f}", target.end)

    def _add_collector(self, at: float) -> Collector:
        collector = Collector([self.new_process(at)], has_queue=self.setup.kind != "sdk" and self.random.random() < 0.6)
        self.history.collectors.append(collector)
        return collector
