"""Slurm's small notations: lists of generic resources, and the tasks of a job array."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from pipeline.component.polling import PollError

_REMARK = re.compile(r"\([^)]*\)")  # Sockets or indices, with commas of their own: (IDX:0,2-3).
_GPU = re.compile(r"(?:gres[:/])?gpu(?:[:=](.*))?")
_GAP = re.compile(r"(?<=[:=])\s+")
_COUNT = re.compile(r"[-+]?0*([0-9]{1,12})([KkMm]?)")
_MULTIPLES = {"": 1, "k": 1 << 10, "m": 1 << 20}
_TASKS = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12})(?::([1-9][0-9]{0,11}))?)?")
_ARRAY = re.compile(r"([^%]*)(?:%([0-9]{1,12}))?")


@lru_cache(maxsize=4096)  # Most nodes, and most jobs, have the same few.
def gpus_by_type(resources: str) -> Mapping[str, int]:
    """A node's. It may name a type once for each socket."""
    found: Counter[str] = Counter()
    for kind, gpus in _gpus(resources):
        found[kind] += gpus
    return found


@lru_cache(maxsize=4096)
def gpus_asked_for(resources: str) -> Mapping[str, int]:
    """A job's. If it names a type twice, Slurm goes by the last."""
    return dict(_gpus(resources))


def without_gaps(text: str) -> str:
    """Slurm takes blanks and line breaks before a job's count, and prints them as the user typed them."""
    return _GAP.sub("", text)


def _gpus(resources: str) -> Iterator[tuple[str, int]]:
    """Takes gpu:h100:4(S:0-1),mps:400 as well as gres:gpu:2, gres/gpu:h100=2 and a bare gpu, which is one."""
    for entry in _REMARK.sub("", without_gaps(resources).replace("(null)", "")).split(","):
        if gpu := _GPU.fullmatch(entry.strip()):
            parts = [part for part in re.split("[:=]", gpu[1] or "") if part and part != "no_consume"]
            if parts and (count := _COUNT.fullmatch(parts[-1])):
                yield ":".join(parts[:-1]), int(count[1]) * _MULTIPLES[count[2].lower()]
            else:
                yield ":".join(parts), 1


def array_size(tasks: str, started: int) -> tuple[int, int]:
    """How many jobs a record stands for, and how many of them may run beside the tasks that have started."""
    if not tasks:
        return 1, 1
    if not (array := _ARRAY.fullmatch(tasks)):
        raise PollError(f"cannot read the array tasks {tasks[:80]!r}")
    spans = array[1].split(",")
    # Slurm cuts a long list short, even within a number. What was cut is at least one task.
    size = sum(map(_span_size, spans[:-1])) + (1 if spans[-1].endswith("...") else _span_size(spans[-1]))
    limit = int(array[2] or 0)
    return size, min(size, max(0, limit - started)) if limit else size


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
