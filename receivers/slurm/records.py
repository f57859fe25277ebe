"""Nodes and jobs, the same whichever way Slurm was asked."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from pipeline.errors import PipelineError


class PollError(PipelineError):
    """The cluster gave no answer that can be trusted."""


class Node(NamedTuple):
    partitions: tuple[str, ...]
    states: frozenset[str]  # The base state and its flags, in lower case.
    cpus: int
    allocated_cpus: int
    gpus: Mapping[str, int]  # By type, which is "" if they have none.
    allocated_gpus: Mapping[str, int]


class Job(NamedTuple):
    partitions: tuple[str, ...]  # Several only while it waits.
    state: str
    reason: str
    array: str  # The id that all tasks of an array share. Empty for any other job.
    array_tasks: str  # Those that this one record stands for, such as 1-9:2%4.
    requests: tuple[tuple[str, int], ...]  # Each list of resources, and how many times the job needs it.


class Connection(Protocol):
    """A way to one cluster. Making one raises StartError."""

    async def fetch(self) -> tuple[bytes, bytes]:
        """The answers about nodes and about jobs. Raises PollError."""

    def nodes(self, answer: bytes) -> Iterable[Node]:
        """Does no I/O. Raises PollError."""

    def jobs(self, answer: bytes) -> Iterable[Job]:
        """Does no I/O. Raises PollError."""

    async def close(self) -> None: ...
