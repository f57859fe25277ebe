"""Parses Slurm's generic resource (GRES) lists, and the task ranges that multiply a job array's requests."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from pipeline.component.polling import PollError

_PARENTHESES = re.compile(r"\([^)]*\)")  # Sockets or indices, with commas of their own: (IDX:0,2-3).
_GPU = re.compile(r"(?:gres[:/])?gpu(?:[:=](.*))?")
_COUNT_WHITESPACE = re.compile(r"(?<=[:=])\s+")
_COUNT = re.compile(r"[-+]?0*([0-9]{1,12})([KkMm]?)")
_MULTIPLES = {"": 1, "k": 1 << 10, "m": 1 << 20}
_TASKS = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12})(?::([1-9][0-9]{0,11}))?)?")
_ARRAY = re.compile(r"([^%]*)(?:%([0-9]{1,12}))?")


@lru_cache(maxsize=4096)  # Most nodes and jobs share a few strings.
def gpus_by_type(resources: str) -> Mapping[str, int]:
    """Parse a node's GRES. It may list a type once for each socket, so the counts are added."""
    found: Counter[str] = Counter()
    for kind, gpus in _gpus(resources):
        found[kind] += gpus
    return found


@lru_cache(maxsize=4096)
def gpus_asked_for(resources: str) -> Mapping[str, int]:
    """Parse a job's GRES. If it lists a type twice, Slurm uses the last."""
    return dict(_gpus(resources))


def strip_count_whitespace(text: str) -> str:
    """Slurm accepts whitespace before a job's count, and prints it back as the user typed it."""
    return _COUNT_WHITESPACE.sub("", text)


def _gpus(resources: str) -> Iterator[tuple[str, int]]:
    """Accept gpu:h100:4(S:0-1),mps:400 as well as gres:gpu:2, gres/gpu:h100=2 and a bare gpu, which means one."""
    for entry in _PARENTHESES.sub("", strip_count_whitespace(resources).replace("(null)", "")).split(","):
        if gpu := _GPU.fullmatch(entry.strip()):
            parts = [part for part in re.split("[:=]", gpu[1] or "") if part and part != "no_consume"]
            if parts and (count := _COUNT.fullmatch(parts[-1])):
                yield ":".join(parts[:-1]), int(count[1]) * _MULTIPLES[count[2].lower()]
            else:
                yield ":".join(parts), 1


def array_size(tasks: str, started: int) -> tuple[int, int]:
    """Return how many jobs a record stands for, and how many of them may start beside the running tasks."""
    if not tasks:
        return 1, 1
    if not (array := _ARRAY.fullmatch(tasks)):
        raise PollError(f"cannot read the array tasks {tasks[:80]!r}")
    spans = array[1].split(",")
    # Slurm truncates a long list, even inside a number. The truncated part is at least one task.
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
    """Pair each GRES list with the number of times that the job needs it. An unset count is passed as 0."""
    nodes = nodes or 1
    return (per_job, 1), (per_node, nodes), (per_socket, nodes * (sockets_per_node or 1)), (per_task, tasks or nodes)
