"""Parses slurmrestd's JSON. Field types differ between API versions, so each reader accepts all of them."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from pipeline.component.polling import PollError
from receivers.slurm.gres import gpus_by_type, requests
from receivers.slurm.reasons import reason_code
from receivers.slurm.records import Job, Node

_Record = TypeVar("_Record")

_OLDEST, _NEWEST = 37, 44  # Before 37, a node does not name its partitions.
_NODES_PATH = re.compile(r"/slurm/v0\.0\.([0-9]{1,4})/nodes/?")
_TRES_CPUS = re.compile(r"(?:^|,)cpu=([0-9]{1,12})(?:,|$)")
_TRES = ("tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task")
_JOB_FIELDS = (
    *("partition", "job_state", "state_reason", "array_job_id", "array_task_string"),
    *("node_count", "sockets_per_node", "tasks", "cpus", "account", "user_name", "user_id", *_TRES),
)
# squeue shows the first of these flags in place of a job's base state.
_JOB_FLAGS = (
    *("completing", "stage_out", "configuring", "resizing", "requeued", "requeue_fed", "requeue_hold"),
    *("special_exit", "stopped", "revoked", "resv_del_hold", "signaling"),
)
_MAX_CAUSES_LENGTH = 300
_PARSE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def best_version(specification: bytes) -> str:
    """Return the newest API version that we know, or else the nearest newer one."""
    try:
        paths = _load(specification)["paths"]
        offered = {int(found[1]) for path in paths if (found := _NODES_PATH.fullmatch(path))}
    except _PARSE_ERRORS:
        raise PollError("the answer to /openapi/v3 is not an OpenAPI specification in JSON") from None
    known = [version for version in offered if _OLDEST <= version <= _NEWEST]
    newer = [version for version in offered if version > _NEWEST]
    if not (known or newer):
        raise PollError(f"slurmrestd offers no /slurm API of version v0.0.{_OLDEST} or later")
    return f"v0.0.{max(known) if known else min(newer)}"


def nodes(body: bytes) -> list[Node]:
    return _records(body, "nodes", _node)


def jobs(body: bytes) -> list[Job]:
    return _records(body, "jobs", _job)


def causes(body: bytes) -> str:
    """Return the errors of a failed response, to append to a message. Its other text could echo our headers."""
    try:
        return _causes(_load(body)["errors"])
    except _PARSE_ERRORS:
        return ""


def _causes(errors: list[dict[str, Any]]) -> str:
    words = (error[key] for error in errors for key in ("description", "error") if error.get(key))
    return "".join(f": {text}" for text in dict.fromkeys(words))[:_MAX_CAUSES_LENGTH]


def _records(body: bytes, key: str, read: Callable[[dict[str, Any]], _Record]) -> list[_Record]:
    try:
        response = _load(body)
        if response.get("errors"):  # With errors, the list is empty or partial.
            raise PollError(f"asked for {key}, slurmrestd answered with errors{_causes(response['errors'])}")
        return [read(record) for record in response[key]]
    except _PARSE_ERRORS as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise PollError(f"cannot read slurmrestd's {key}: {cause}") from None


def _load(body: bytes) -> Any:
    return json.loads(body.decode(errors="replace"), object_hook=_prune, strict=False)  # Job names can be any bytes.


def _prune(found: dict[str, Any]) -> Any:
    """Drop unused job fields while parsing. A Python hook also releases the GIL during a long parse."""
    if "set" in found and "number" in found:
        return found["number"] if found["set"] and not found.get("infinite") else None
    return {key: found[key] for key in _JOB_FIELDS if key in found} if "job_state" in found else found


def _node(node: dict[str, Any]) -> Node:
    return Node(
        tuple(map(str, node["partitions"] or ())),
        frozenset(_words(node["state"]) + _words(node.get("state_flags") or [])),
        _usable_cpus(node),
        int(node["alloc_cpus"] or 0),
        gpus_by_type(node["gres"] or ""),
        gpus_by_type(node["gres_used"] or ""),
    )


def _usable_cpus(node: dict[str, Any]) -> int:
    """Before v0.0.39, only the node's TRES excludes its specialised cores."""
    tres = _TRES_CPUS.search(node.get("tres") or "")
    return int(node.get("effective_cpus") or (tres[1] if tres else node["cpus"]))


def _job(job: dict[str, Any]) -> Job:
    states = _words(job["job_state"])
    nodes, sockets, tasks, cpus = (
        int(job.get(key) or 0) for key in ("node_count", "sockets_per_node", "tasks", "cpus")
    )
    return Job(
        tuple(job["partition"].split(",")),
        next((flag for flag in _JOB_FLAGS if flag in states), states[0]),
        reason_code(str(job.get("state_reason") or "")),
        str(job.get("array_job_id") or ""),
        str(job.get("array_task_string") or ""),
        requests(*(str(job.get(key) or "") for key in _TRES), nodes=nodes, sockets_per_node=sockets, tasks=tasks),
        nodes,
        cpus,
        str(job.get("account") or ""),
        str(job.get("user_name") or job.get("user_id", "")),  # slurmrestd's machine may not know the name.
    )


def _words(state: str | list[str]) -> list[str]:
    return [word.lower() for word in ([state] if isinstance(state, str) else state)]
