"""Nodes and jobs, the same whichever way Slurm was asked."""

from collections.abc import Mapping
from typing import NamedTuple


class Node(NamedTuple):
    partitions: tuple[str, ...]
    states: frozenset[str]  # The base state and its flags, in lower case.
    cpus: int  # Without those of specialised cores, which are kept for the system.
    allocated_cpus: int
    gpus: Mapping[str, int]  # By type, which is "" if they have none.
    allocated_gpus: Mapping[str, int]


class Job(NamedTuple):
    partitions: tuple[str, ...]  # Several only while it waits.
    state: str
    reason: str  # Slurm's code for why it waits.
    array: str  # The id that all tasks of an array share. Empty for any other job.
    array_tasks: str  # Those that this one record stands for, such as 1-9:2%4.
    requests: tuple[tuple[str, int], ...]  # Each list of resources, and how many times the job needs it.
    nodes: int
    cpus: int
    account: str
    user: str


class Responses(NamedTuple):
    nodes: bytes
    jobs: bytes
    node_details: bytes = b""  # From scontrol.
