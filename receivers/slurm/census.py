"""Counts nodes and jobs into series: once for the cluster, and once for each of their partitions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from receivers.slurm.notation import array_size, gpus_asked_for
from receivers.slurm.records import Job, Node

# A node with one of these takes no ordinary job. The first that fits is its state.
_OUT_OF_USE = {
    "down": {"down", "error", "fail", "invalid", "invalid_reg", "unknown"},
    "drain": {"drain"},
    "powered_down": {"powered_down", "powering_down"},
    "not_responding": {"not_responding"},
    "reserved": {"reserved", "maintenance", "maint"},
}
_NODE_STATES = ("idle", "mixed", "allocated", *_OUT_OF_USE)
# Reasons to wait that more GPUs would not end.
_BLOCKED = re.compile(
    r"Dependency|BeginTime|Reservation|Licenses|JobHeld|.*[ _]held"
    r"|JobArrayTaskLimit|QOS|Assoc|Max|Invalid|AccountNotAllowed|Partition(Down|Inactive|TimeLimit)"
)
_STARTED = {"configuring", "running", "suspended"}  # These tasks count towards their array's limit.


class Series(NamedTuple):
    subject: str
    partition: str = ""  # Empty for the whole cluster.
    type: str = ""
    state: str = ""


def count(nodes: Iterable[Node], jobs: Iterable[Job]) -> Counter[Series]:
    """What might be there next time is there as 0, so that the series seldom change."""
    counts: Counter[Series] = Counter(dict.fromkeys(_empty_queue(), 0))

    def add(partitions: tuple[str, ...], shares: Iterable[tuple[Series, int]]) -> None:
        for (subject, _, kind, state), share in shares:
            for partition in {"", *partitions}:
                counts[Series(subject, partition, kind, state)] += share

    for node in nodes:
        if node.partitions and "future" not in node.states:  # sinfo shows no others, and no job can have them.
            add(node.partitions, _node_shares(node))
    queue = Counter(jobs)
    started = Counter(job.array for job in queue.elements() if job.array and job.state in _STARTED)
    for job, alike in queue.items():
        add(job.partitions, ((series, share * alike) for series, share in _job_shares(job, started[job.array])))
    return counts


def _empty_queue() -> tuple[Series, ...]:
    return Series("jobs", state="pending"), Series("jobs", state="running"), Series("gpus.pending")


def _node_shares(node: Node) -> Iterator[tuple[Series, int]]:
    state = _node_state(node)
    yield from ((Series("nodes", state=one), int(one == state)) for one in _NODE_STATES)
    yield from ((series, 0) for series in _empty_queue())
    yield from _uses("cpus", "", node.cpus, node.allocated_cpus, state)
    # GPUs in use may come without the type that the node gives them.
    untyped = 0 if "" in node.gpus else node.allocated_gpus.get("", 0)
    for kind, total in node.gpus.items():
        typed = min(total, node.allocated_gpus.get(kind, 0))
        allocated = min(total, typed + untyped)
        untyped -= allocated - typed
        yield from _uses("gpus", kind, total, allocated, state)
        yield Series("gpus.pending", type=kind), 0


def _node_state(node: Node) -> str:
    for state, signs in _OUT_OF_USE.items():
        if signs & node.states:
            return state
    # By the CPUs, because versions of Slurm disagree on when a node is called mixed.
    return "idle" if not node.allocated_cpus else "allocated" if node.allocated_cpus >= node.cpus else "mixed"


def _uses(subject: str, kind: str, total: int, allocated: int, node_state: str) -> Iterator[tuple[Series, int]]:
    free = max(0, total - allocated)
    idle = 0 if node_state in _OUT_OF_USE else free
    for state, share in (("allocated", allocated), ("idle", idle), ("unavailable", free - idle)):
        yield Series(subject, type=kind, state=state), share


def _job_shares(job: Job, started_in_array: int) -> Iterator[tuple[Series, int]]:
    size, at_once = array_size(job.array_tasks, started_in_array)
    yield Series("jobs", state=job.state), size
    if job.state == "pending" and not _BLOCKED.match(job.reason):
        # A job may say both how many it needs in all and how many on each node.
        ways = [{kind: gpus * times for kind, gpus in gpus_asked_for(text).items()} for text, times in job.requests]
        for kind, gpus in max(ways, key=lambda way: sum(way.values())).items():
            yield Series("gpus.pending", type=kind), gpus * at_once
