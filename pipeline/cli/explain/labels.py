"""Works out which target labels are unknown here, because discovery or an allocator supplies them in production."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from pipeline.cli.explain.changes import listed
from pipeline.cli.explain.report import Finding
from pipeline.rule_stats.seen import EXPORTED
from pipeline.simulation.targets import SimulatedJob

# Target labels from the Prometheus Operator's monitors. Exporters often expose the first three as well.
_MONITOR_LABELS, _OTHER_MONITOR_LABELS = ("namespace", "pod", "container"), ("service", "endpoint")
_WITH_ANY_LABELS = {"target_allocator", "file_sd_configs", "http_sd_configs"}
_ACTIONS_ON_NAMES = ("labelmap", "labeldrop", "labelkeep")


class UnknownLabels(NamedTuple):
    skipped: list[int]  # The relabel rules that read a label which only discovery gives.
    expected: list[str]  # The labels that those rules, or the allocator's, set.
    may_have_others: bool  # Whether a target may have any other label too.


def unknown_labels(job: SimulatedJob, given: Mapping[str, str]) -> UnknownLabels:
    if not job.discovery:
        return UnknownLabels([], [], may_have_others=False)
    skipped, expected = [], list(_MONITOR_LABELS) if job.is_allocated else []
    may_have_others, known = not _WITH_ANY_LABELS.isdisjoint(job.discovery), {*job.job.default_labels, *given}
    for index, rule in enumerate(job.job.settings.relabel_configs):
        compared = [rule.target_label] if rule.action.endswith("equal") else []
        if rule.action == "labelmap":
            may_have_others = True
        elif rule.action in _ACTIONS_ON_NAMES:
            expected = [name for name in expected if rule.pattern().matches(name) == (rule.action == "labelkeep")]
        elif known.issuperset([*rule.source_labels, *compared]):
            known.add(rule.target_label)
        else:
            skipped.append(index)
            may_have_others |= "$" in rule.target_label
            expected += [] if compared else [rule.target_label]
    public = [name for name in expected if name and not name.startswith("__") and "$" not in name]
    return UnknownLabels(skipped, list(dict.fromkeys(public)), may_have_others)


def missing_labels(
    job: SimulatedJob, unknowns: UnknownLabels, present: Collection[str], read: Iterable[str]
) -> list[str]:
    """Return the production labels that this target lacks. read lists the labels that rules and queries use."""
    missing = list(unknowns.expected)
    for name in read if unknowns.may_have_others else ():
        if name.startswith(EXPORTED) and not job.job.settings.honor_labels:
            missing.append(name.removeprefix(EXPORTED))
        elif job.is_allocated and name in _OTHER_MONITOR_LABELS:
            missing.append(name)
    return [name for name in dict.fromkeys(missing) if name not in present]


def may_add_label(job: SimulatedJob, label: str) -> bool:
    """Whether a series of one of the job's targets may get this label from its target, in production."""
    if label.startswith(EXPORTED) and job.job.settings.honor_labels:
        return False
    name, unknowns = label.removeprefix(EXPORTED), unknown_labels(job, {})
    written = {rule.target_label for rule in job.job.settings.relabel_configs}
    is_written = name in written or any(name in labels for labels in job.static_targets.values())
    return is_written or name in unknowns.expected or (unknowns.may_have_others and name != label)


def missing_labels_finding(job: SimulatedJob, missing: list[str], read: Collection[str]) -> Finding:
    origin = "the target allocator" if job.is_allocated else listed(job.discovery, 4)
    if not missing:
        message = f"In production this target gets its labels from {origin}, and none were given. Add any that it has:"
        return Finding("missing_labels", message, fix="--label NAME=VALUE")
    message = f"In production this target gets labels from {origin}. Here it has no {listed(missing, 8, 'or')}."
    if prefixed := [name for name in missing if EXPORTED + name in read and not job.job.settings.honor_labels]:
        name = prefixed[0]
        message += f" A page's {name} becomes {EXPORTED}{name} only if the target has a {name} too."
    options = " ".join(f"--label {shlex.quote(f'{name}=target-{name}')}" for name in missing)
    return Finding("missing_labels", f"{message} To see what production does, add:", fix=options)
