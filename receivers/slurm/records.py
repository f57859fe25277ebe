"""Nodes and jobs, in the same form for the commands and for slurmrestd."""

from collections.abc import Mapping
from typing import NamedTuple


class Node(NamedTuple):
    partitions: tuple[str, ...]
    states: frozenset[str]  # The base state and its flags, in lower case.
    cpus: int  # Excludes specialised cores, which are reserved for the system.
    allocated_cpus: int
    gpus: Mapping[str, int]  # By type, which is "" if they have none.
    allocated_gpus: Mapping[str, int]


class Job(NamedTuple):
    partitions: tuple[str, ...]  # Only a pending job has several.
    state: str
    reason: str  # Slurm's code for why it waits.
    array: str  # The id that all tasks of an array share. Empty for any other job.
    array_tasks: str  # The tasks that this record stands for, such as 1-9:2%4.
    requests: tuple[tuple[str, int], ...]  # Each list of resources, and how many times the job needs it.
    nodes: int
    cpus: int
    account: str
    user: str


class Responses(NamedTuple):
    nodes: bytes
    jobs: bytes
    node_details: bytes = b""  # From scontrol.
