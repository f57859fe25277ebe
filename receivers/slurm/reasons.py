"""Why a job is pending, and whether more GPUs would start it."""

import re
from functools import lru_cache

# Slurm has some two hundred reasons, and only these mean that a job waits for nodes or for its turn.
WAITS_FOR_RESOURCES = frozenset(
    {"None", "Priority", "Resources", "ReqNodeNotAvail", "NodeDown", "Constraints", "SchedDefer", "Cleaning", "Prolog"}
)
# Either a partition limit forbids the job, or the partition has too few nodes, as when it is scaled to zero.
DOES_NOT_FIT_PARTITION = frozenset({"PartitionNodeLimit", "PartitionConfig"})

# Where Slurm has a description, squeue prints it in place of the code. It may name nodes and accounts.
_DESCRIPTIONS = {
    r"Nodes required for job are DOWN": "Resources",
    r"Job's QOS not": "QOSNotAllowed",
    r"Job's account not|uid \d+ not in group": "AccountNotAllowed",
    r".*requeued (in )?held": "JobHeldUser",
}
_CODE = re.compile(r"([A-Z][A-Za-z]{1,63})(?:,|$)")


@lru_cache(maxsize=4096)
def reason_code(text: str) -> str:
    """Return one of Slurm's reason codes, or Other. Free text would create a series for each job."""
    if code := _CODE.match(text or "None"):
        return code[1]
    words = text.replace("_", " ")
    return next((code for pattern, code in _DESCRIPTIONS.items() if re.match(pattern, words)), "Other")
