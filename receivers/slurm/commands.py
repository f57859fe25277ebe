"""Polls a cluster by running sinfo, squeue and scontrol."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
from collections.abc import Collection, Iterator
from pathlib import Path

from pipeline.component import Context
from pipeline.component.polling import PollError
from pipeline.errors import StartError, describe
from receivers.slurm.gres import gpus_by_type, requests, strip_count_whitespace
from receivers.slurm.reasons import reason_code
from receivers.slurm.records import Job, Node, Responses
from receivers.slurm.scraper import ClusterScraper
from receivers.slurm.settings import ClusterSettings

_NODE_FIELDS = ("NodeList", "PartitionName", "StateComplete", "CPUsState", "Gres", "GresUsed")
_JOB_FIELDS = (
    *("Partition", "State", "ArrayJobID", "ArrayTaskID", "NumNodes", "Sockets", "NumTasks", "NumCPUs"),
    *("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task"),
)
_USABLE_CPUS = re.compile(r"^NodeName=(\S+) .*? CPUEfctv=([0-9]{1,12}) ", re.MULTILINE)
_CLUSTER_HEADING = re.compile(r"^CLUSTER:.*\n", re.MULTILINE)
_FILTERING_VARIABLES = ("SINFO_", "SQUEUE_", "SCONTROL_", "SLURM_CLUSTERS")
_LEADING_NUMBER = re.compile(r"[0-9]{1,12}")
_NOT_SET = 2**32 - 2
_MAX_STDERR_LENGTH = 300


class CommandScraper(ClusterScraper):
    transport = "command"

    def __init__(self, cluster: ClusterSettings, job_labels: Collection[str], context: Context) -> None:
        super().__init__(cluster.name, job_labels)
        for program in ("sinfo", "squeue"):
            if not shutil.which(program):
                raise StartError(f'cluster "{cluster.name}" has no endpoint, and {program} is not on the PATH')
        self._options = ("--local" if cluster.local else f"--clusters={cluster.name}", "--all")
        # Only scontrol reports specialised cores. Use the one beside sinfo, as another may reach another Slurm.
        self._scontrol = shutil.which("scontrol", path=Path(shutil.which("sinfo") or "").parent)
        if not self._scontrol:
            message = "There is no scontrol beside sinfo, so specialised cores count as idle"
            context.log.warning(message, cluster=cluster.name)
        # Free text comes last, as it may contain the separator. UserName costs squeue a lookup, so it is optional.
        user, account = ["UserName"] * ("user" in job_labels), ["Account"] * ("account" in job_labels)
        self._job_fields = (*_JOB_FIELDS, *user, "Reason", *account)
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(_FILTERING_VARIABLES)},
            "SLURM_BITSTR_LEN": "0",  # Do not truncate lists of array tasks.
        }

    async def fetch(self) -> Responses:
        return Responses(
            await self._run("sinfo", "--Node", *_table_of(_NODE_FIELDS)),
            await self._run("squeue", "--states=all", *_table_of(self._job_fields)),
            await self._run(self._scontrol, "--oneliner", "show", "nodes") if self._scontrol else b"",
        )

    def parse(self, responses: Responses) -> tuple[Iterator[Node], Iterator[Job]]:
        return self._nodes(responses), self._jobs(responses)

    def _nodes(self, responses: Responses) -> Iterator[Node]:
        usable_cpus = dict(_USABLE_CPUS.findall(responses.node_details.decode(errors="replace")))
        partitions: dict[str, list[str]] = {}
        details = {}
        for name, partition, *rest in _rows("sinfo", responses.nodes, len(_NODE_FIELDS)):  # A row for each partition.
            partitions.setdefault(name, []).append(partition)
            details[name] = rest
        for name, (state, cpus, gres, gres_used) in details.items():
            yield Node(
                tuple(partitions[name]),
                frozenset(state.lower().split("+")),
                _number(usable_cpus.get(name) or cpus.rpartition("/")[2]),  # allocated/idle/other/total
                _number(cpus),
                gpus_by_type(gres),
                gpus_by_type(gres_used),
            )

    def _jobs(self, responses: Responses) -> Iterator[Job]:
        for row in _rows("squeue", responses.jobs, len(self._job_fields)):
            partitions, state, array, array_tasks, nodes, sockets, tasks, cpus, *tres = row[: len(_JOB_FIELDS)]
            named = dict(zip(self._job_fields, row, strict=True))
            if array_tasks == "N/A":
                array = array_tasks = ""
            yield Job(
                tuple(partitions.split(",")),
                state.lower(),
                reason_code(named["Reason"]),
                array,
                array_tasks,
                requests(*tres, nodes=_number(nodes), sockets_per_node=_number(sockets), tasks=_number(tasks)),
                _number(nodes),
                _number(cpus),
                "" if named.get("Account") == "(null)" else named.get("Account", ""),
                named.get("UserName", ""),
            )

    async def _run(self, program: str, *arguments: str) -> bytes:
        try:
            child = await asyncio.create_subprocess_exec(
                *(program, *self._options, *arguments),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env=self._environment,
                start_new_session=True,  # The program may be a wrapper script, whose children must be killed too.
            )
        except OSError as error:
            raise PollError(f"cannot run {program}: {describe(error)}") from None
        try:
            output, stderr = await child.communicate()
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(child.communicate(), 1)
            raise
        if child.returncode:
            message = " ".join(stderr.decode(errors="replace").split())[:_MAX_STDERR_LENGTH]
            raise PollError(f"{program} ended with status {child.returncode}: {message}")
        return output


def _table_of(fields: tuple[str, ...]) -> tuple[str, str]:
    return "--noheader", "--Format=" + ",".join(f"{field}:|" for field in fields)


def _rows(program: str, output: bytes, width: int) -> Iterator[list[str]]:
    text = strip_count_whitespace(_CLUSTER_HEADING.sub("", output.decode(errors="replace")))
    for line in re.split(r"\|\r?(?:\n|\Z)", text):  # Do not split at every newline: an account may contain one.
        if line.strip():
            fields = [field.strip() for field in line.split("|", width - 1)]
            if len(fields) != width:
                raise PollError(f"cannot read this line from {program}: {line[:80]!r}")
            yield fields


def _number(text: str) -> int:
    """Return the low end of a range, or 0 for N/A, * and the like."""
    found = _LEADING_NUMBER.match(text)
    return int(found[0]) if found and int(found[0]) < _NOT_SET else 0
