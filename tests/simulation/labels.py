"""Where each setup puts a pod's name and its service."""

from tests.simulation.world import Row, Setup, Target

JOB = "models"


def target_labels(setup: Setup, target: Target) -> dict[str, str]:
    """They are on every point of the target, `up` included."""
    match setup.labels:
        case "target" | "point":
            return {"pod": target.pod.name, "svc": target.pod.service}
        case "page":
            return {"pod": target.pod.name}
    return {}


def row_labels(setup: Setup, row: Row, *, is_filtered: bool) -> dict[str, str]:
    """is_filtered is whether the collector's keep_keys, if it has one, has run."""
    service = {"svc": row.pod.service} if row.pod else {}
    if setup.kind == "dcgm" and not (is_filtered and setup.labels == "svc"):
        return {"UUID": row.uuid} | ({"pod": row.pod.name} if row.pod else {}) | service
    return {} if setup.labels in {"target", "point", "resource"} else service
