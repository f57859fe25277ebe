"""Counts nodes and jobs into series: once for the cluster, and once for each of their partitions."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from receivers.slurm.gres import array_size, gpus_asked_for
from receivers.slurm.reasons import DOES_NOT_FIT_PARTITION, WAITS_FOR_RESOURCES
from receivers.slurm.records import Job, Node

# A node with one of these flags accepts no ordinary job. The first match is its state.
_OUT_OF_USE = {
    "down": {"down", "error", "fail", "invalid", "invalid_reg", "unknown"},
    "drain": {"drain"},
    "powered_down": {"powered_down", "powering_down"},
    "not_responding": {"not_responding"},
    "reserved": {"reserved", "maintenance", "maint"},
}
_NODE_STATES = ("idle", "mixed", "allocated", *_OUT_OF_USE)
_STARTED = {"configuring", "running", "suspended"}  # These tasks count towards their array's limit.


class CountKey(NamedTuple):
    """Identifies one series. `subject` selects the metric, and the other fields are its attributes."""

    subject: str
    partition: str = ""  # Empty for the whole cluster.
    type: str = ""
    state: str = ""
    reason: str = ""
    account: str = ""
    user: str = ""

    def attributes(self, cluster: str) -> dict[str, str]:
        pairs = zip(self._fields[1:], self[1:], strict=True)
        return {"cluster": cluster, **{name: value for name, value in pairs if value}}


def count(nodes: Iterable[Node], jobs: Iterable[Job], job_labels: Collection[str]) -> Counter[CountKey]:
    """Series that are likely to appear later are included as 0, so that the set of series seldom changes."""
    counts: Counter[CountKey] = Counter(dict.fromkeys(_empty_queue(), 0))
    capacity: Counter[tuple[str, str]] = Counter()  # By partition and subject, in whatever state.

    def add(
        partitions: tuple[str, ...], amounts: Iterable[tuple[CountKey, int]], account: str = "", user: str = ""
    ) -> None:
        for (subject, _, kind, state, reason, _, _), amount in amounts:
            for partition in {"", *partitions}:
                counts[CountKey(subject, partition, kind, state, reason, account, user)] += amount

    for node in nodes:
        if node.partitions and "future" not in node.states:  # sinfo hides other nodes, and no job can use them.
            add(node.partitions, _node_counts(node))
            for subject, size in (("nodes", 1), ("cpus", node.cpus), ("gpus", sum(node.gpus.values()))):
                capacity.update({(partition, subject): size for partition in node.partitions})
    queue = Counter(jobs)
    started = Counter(job.array for job in queue.elements() if job.array and job.state in _STARTED)
    for job, copies in queue.items():
        amounts = ((series, amount * copies) for series, amount in _job_counts(job, started[job.array], capacity))
        add(job.partitions, amounts, **{label: getattr(job, label) for label in job_labels})
    return counts


def _empty_queue() -> tuple[CountKey, ...]:
    return CountKey("jobs", state="pending"), CountKey("jobs", state="running"), CountKey("gpus.pending")


def _node_counts(node: Node) -> Iterator[tuple[CountKey, int]]:
    state = _node_state(node)
    yield from ((CountKey("nodes", state=one), int(one == state)) for one in _NODE_STATES)
    yield from ((series, 0) for series in _empty_queue())
    yield from _usage("cpus", "", node.cpus, node.allocated_cpus, state)
    # Slurm may report allocated GPUs without their type.
    untyped = 0 if "" in node.gpus else node.allocated_gpus.get("", 0)
    for kind, total in node.gpus.items():
        typed = min(total, node.allocated_gpus.get(kind, 0))
        allocated = min(total, typed + untyped)
        untyped -= allocated - typed
        yield from _usage("gpus", kind, total, allocated, state)
        yield CountKey("gpus.pending", type=kind), 0


def _node_state(node: Node) -> str:
    for state, flags in _OUT_OF_USE.items():
        if flags & node.states:
            return state
    # Decide by the CPU counts, because Slurm versions disagree on when a node is mixed.
    return "idle" if not node.allocated_cpus else "allocated" if node.allocated_cpus >= node.cpus else "mixed"


def _usage(subject: str, kind: str, total: int, allocated: int, node_state: str) -> Iterator[tuple[CountKey, int]]:
    free = max(0, total - allocated)
    idle = 0 if node_state in _OUT_OF_USE else free
    for state, amount in (("allocated", allocated), ("idle", idle), ("unavailable", free - idle)):
        yield CountKey(subject, type=kind, state=state), amount


def _job_counts(job: Job, started_in_array: int, capacity: Counter[tuple[str, str]]) -> Iterator[tuple[CountKey, int]]:
    size, at_once = array_size(job.array_tasks, started_in_array)
    yield CountKey("jobs", state=job.state), size
    if job.state != "pending":
        return
    # A job may request GPUs in several ways, such as per job and per node. The largest request counts.
    ways = [{kind: gpus * times for kind, gpus in gpus_asked_for(text).items()} for text, times in job.requests]
    asked = max(ways, key=lambda way: sum(way.values()))
    if _waits_for_resources(job, sum(asked.values()), capacity):
        yield from ((CountKey("gpus.pending", type=kind), gpus * at_once) for kind, gpus in asked.items())
        reason, blocked = "JobArrayTaskLimit", size - at_once
    else:
        reason, blocked = job.reason, size
    if blocked:
        yield CountKey("jobs.blocked", reason=reason), blocked
        yield from (
            (CountKey("gpus.blocked", type=kind, reason=reason), gpus * blocked) for kind, gpus in asked.items()
        )


def _waits_for_resources(job: Job, gpus: int, capacity: Counter[tuple[str, str]]) -> bool:
    if job.reason in DOES_NOT_FIT_PARTITION:
        needs = {"nodes": job.nodes or 1, "cpus": job.cpus, "gpus": gpus}
        return any(needs[subject] > capacity[partition, subject] for partition in job.partitions for subject in needs)
    return job.reason in WAITS_FOR_RESOURCES
