"""Asks a cluster through sinfo and squeue."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
from collections.abc import Iterator

from pipeline.errors import StartError, describe
from receivers.slurm.notation import gpus_by_type, requests, without_gaps
from receivers.slurm.records import Job, Node, PollError
from receivers.slurm.settings import ClusterSettings

_NODE_FIELDS = ("NodeList", "PartitionName", "StateComplete", "CPUsState", "Gres", "GresUsed")
_JOB_FIELDS = (
    *("Partition", "State", "ArrayJobID", "ArrayTaskID", "NumNodes", "Sockets", "NumTasks"),
    *("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task"),
    "Reason",  # Last, as it is free text.
)
_FILTERING_VARIABLES = ("SINFO_", "SQUEUE_", "SLURM_CLUSTERS")
_LEADING_NUMBER = re.compile(r"[0-9]{1,12}")
_NOT_SET = 2**32 - 2
_LONGEST_COMPLAINT = 300


class Commands:
    def __init__(self, cluster: ClusterSettings) -> None:
        for program in ("sinfo", "squeue"):
            if not shutil.which(program):
                raise StartError(f'cluster "{cluster.name}" has no endpoint, and {program} is not on the PATH')
        self._options = ("--local" if cluster.local else f"--clusters={cluster.name}", "--all", "--noheader")
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(_FILTERING_VARIABLES)},
            "SLURM_BITSTR_LEN": "0",  # Lists of array tasks in full.
        }

    async def fetch(self) -> tuple[bytes, bytes]:
        return await self._run("sinfo", "--Node", _NODE_FIELDS), await self._run("squeue", "--states=all", _JOB_FIELDS)

    def nodes(self, answer: bytes) -> Iterator[Node]:
        partitions: dict[str, list[str]] = {}
        details = {}
        for name, partition, *rest in _rows("sinfo", answer, len(_NODE_FIELDS)):  # A row for each of its partitions.
            partitions.setdefault(name, []).append(partition)
            details[name] = rest
        for name, (state, cpus, gres, gres_used) in details.items():
            yield Node(
                tuple(partitions[name]),
                frozenset(state.lower().split("+")),
                _number(cpus.rpartition("/")[2]),  # allocated/idle/other/total
                _number(cpus),
                gpus_by_type(gres),
                gpus_by_type(gres_used),
            )

    def jobs(self, answer: bytes) -> Iterator[Job]:
        for row in _rows("squeue", answer, len(_JOB_FIELDS)):
            partitions, state, array, array_tasks, nodes, sockets, tasks, *tres, reason = row
            if array_tasks == "N/A":
                array = array_tasks = ""
            yield Job(
                tuple(partitions.split(",")),
                state.lower(),
                reason,
                array,
                array_tasks,
                requests(*tres, nodes=_number(nodes), sockets_per_node=_number(sockets), tasks=_number(tasks)),
            )

    async def close(self) -> None:
        """Nothing is held between polls."""

    async def _run(self, program: str, option: str, fields: tuple[str, ...]) -> bytes:
        try:
            child = await asyncio.create_subprocess_exec(
                *(program, *self._options, option, "--Format=" + ",".join(f"{field}:|" for field in fields)),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env=self._environment,
                start_new_session=True,  # The program may be a site's script, whose children have to end with it.
            )
        except OSError as error:
            raise PollError(f"cannot run {program}: {describe(error)}") from None
        try:
            output, complaint = await child.communicate()
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(child.communicate(), 1)
            raise
        if child.returncode:
            words = " ".join(complaint.decode(errors="replace").split())[:_LONGEST_COMPLAINT]
            raise PollError(f"{program} ended with status {child.returncode}: {words}")
        return output


def _rows(program: str, output: bytes, width: int) -> Iterator[list[str]]:
    for line in without_gaps(output.decode(errors="replace")).split("\n"):
        if line and not line.startswith("CLUSTER:"):
            fields = [field.strip() for field in line.removesuffix("|").split("|", width - 1)]
            if len(fields) != width:
                raise PollError(f"cannot read this line from {program}: {line[:80]!r}")
            yield fields


def _number(text: str) -> int:
    """The low end of a range, and 0 for N/A, * and the like."""
    found = _LEADING_NUMBER.match(text)
    return int(found[0]) if found and int(found[0]) < _NOT_SET else 0
