"""Slurm's small notations: lists of generic resources, and the tasks of a job array."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from receivers.slurm.records import PollError

_REMARK = re.compile(r"\([^)]*\)")  # Sockets or indices, with commas of their own: (IDX:0,2-3).
_GPU = re.compile(r"(?:gres[:/])?gpu(?:[:=](.*))?")
_COUNT = re.compile(r"([0-9]{1,12})([KkMm]?)")
_MULTIPLES = {"": 1, "k": 1 << 10, "m": 1 << 20}
_TASKS = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12})(?::([1-9][0-9]{0,11}))?)?")
_ARRAY = re.compile(r"([^%]*)(?:%([0-9]{1,12}))?")


@lru_cache(maxsize=4096)  # Most nodes, and most jobs, have the same few.
def gpus_by_type(resources: str) -> Mapping[str, int]:
    """Takes gpu:h100:4(S:0-1),mps:400 as well as gres:gpu:2, gres/gpu:h100=2 and a bare gpu, which is one."""
    found: Counter[str] = Counter()
    for entry in _REMARK.sub("", resources.replace("(null)", "")).split(","):
        if gpu := _GPU.fullmatch(entry.strip()):
            parts = [part for part in re.split("[:=]", gpu[1] or "") if part and part != "no_consume"]
            count = _COUNT.fullmatch(parts[-1]) if parts else None
            kind = ":".join(parts[:-1] if count else parts)
            found[kind] += int(count[1]) * _MULTIPLES[count[2].lower()] if count else 1
    return found


def array_size(tasks: str) -> tuple[int, int]:
    """How many jobs a record stands for, and how many of them may run at once."""
    if not tasks:
        return 1, 1
    if not (array := _ARRAY.fullmatch(tasks)):
        raise PollError(f"cannot read the array tasks {tasks[:80]!r}")
    spans = array[1].split(",")
    # Slurm cuts a long list short, even within a number. What was cut is at least one task.
    size = sum(map(_span_size, spans[:-1])) + (1 if spans[-1].endswith("...") else _span_size(spans[-1]))
    return size, min(size, int(array[2] or 0) or size)


def _span_size(span: str) -> int:
    if not (tasks := _TASKS.fullmatch(span)):
        raise PollError(f"cannot read the array tasks {span[:80]!r}")
    return len(range(int(tasks[1]), int(tasks[2] or tasks[1]) + 1, int(tasks[3] or 1)))


def requests(
    per_job: str, per_node: str, per_socket: str, per_task: str, *, nodes: int, sockets_per_node: int, tasks: int
) -> tuple[tuple[str, int], ...]:
    """A count that the job leaves open is 0."""
    nodes = nodes or 1
    return (per_job, 1), (per_node, nodes), (per_socket, nodes * (sockets_per_node or 1)), (per_task, tasks or nodes)
