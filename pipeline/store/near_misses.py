"""Says why a selector matches nothing, and names the metric, label or value that was probably meant."""

import re
from collections.abc import Collection, Iterable

from pipeline.errors import suggestion
from pipeline.promql.matcher import Matcher
from pipeline.rule_stats.similarity import is_respelling, is_typo, names_in_other_releases
from pipeline.store.series import StoredMetric
from pipeline.store.store import Store

_MAX_NAMES_COMPARED = 200
_MAX_VALUES_COMPARED = 1_000
_MIN_PREFIX = 3
_POD_SUFFIX = re.compile(r"(-[a-z0-9]+){1,2}")  # What a Deployment, a StatefulSet or a DaemonSet adds.


def misspelt_metric(name: str, names: Collection[str]) -> str:
    """Return a hint if the name is surely a mistake for one of `names`, else ""."""
    others = {*names_in_other_releases(name), f"{name}_total", name.removesuffix("_total")}
    near = [one for one in names if one in others] or _typos(name, _closest_in_length(name, names))
    return f'no metric named {name} has arrived; did you mean "{near[0]}"?' if near else ""


def missing_metric(name: str, names: Collection[str]) -> str:
    return f"no metric named {name} has arrived{suggestion(name, _closest_in_length(name, names))}"


def missing_label(label: str, metric: StoredMetric) -> str:
    twins = [name for name in (f"exported_{label}", label.removeprefix("exported_")) if name in metric.label_names]
    near = f'; did you mean "{twins[0]}"?' if twins else ""
    near = near or suggestion(label, _closest_in_length(label, metric.label_names))
    return f'no series of {metric.key.name} has the label "{label}"{near}'


def wrong_label(matcher: Matcher, metric: StoredMetric, store: Store) -> str:
    lack = f'no series of {metric.key.name} has the label "{matcher.key}"'
    # An alias, such as `job`, sorts before the attribute that it stands for.
    names = sorted(metric.label_names, key=lambda name: (len(name), name))
    if matcher.regex is None or len(matcher.regex.prefix()) >= _MIN_PREFIX:
        for name in names:
            if found := store.with_label(metric, name, *store.values_for(matcher._replace(key=name), Matcher.admits)):
                return f'{lack}, but some have {name}="{found[0].label(name)}"; did you mean "{name}"?'
    for name in [name for name in names if "pod" in name] if matcher.regex is None else ():
        size = len(matcher.text)
        values = [value for index in store.indexes for value in index.values(name, f"{matcher.text}-")]
        if found := store.with_label(metric, name, *(one for one in values if _POD_SUFFIX.fullmatch(one, size))):
            return f'{lack}, but some have {name}="{found[0].label(name)}"; is "{matcher.key}" derived from "{name}"?'
    # Do not suggest `pod` for `exported_pod`: while no GPU is in use, only the exporter's own `pod` exists.
    near = [name for name in names if name == f"exported_{matcher.key}"] or _typos(matcher.key, names)
    return f'{lack}; did you mean "{near[0]}"?' if near else ""


def near_value(matcher: Matcher, metric: StoredMetric, store: Store) -> str:
    key, wanted = matcher.key, matcher.text
    if store.with_label(metric, key, wanted):
        return ""
    # A typo rarely changes the first letter. If there are few values, compare them all.
    starts = {wanted, wanted[0].lower(), wanted[0].upper(), ""}
    found_by_start = (index.values(key, start) for index in store.indexes for start in starts)
    alike = {value for values in found_by_start if len(values) <= _MAX_VALUES_COMPARED for value in values}
    near = [value for value in sorted(alike) if _extends(value, wanted) or _extends(wanted, value)]
    near += _typos(wanted, _closest_in_length(wanted, alike))
    if found := store.with_label(metric, key, *near[:_MAX_NAMES_COMPARED]):
        return f'no series of {metric.key.name} has {key}="{wanted}"; did you mean "{found[0].label(key)}"?'
    return ""


def _extends(longer: str, shorter: str) -> bool:
    """Whether `longer` adds whole words to `shorter`, as in chat-router and chat, or meta/llama and llama."""
    size = len(shorter)
    if len(longer) <= size:
        return False
    is_prefix = longer.startswith(shorter) and not longer[size].isalnum()
    return is_prefix or (longer.endswith(shorter) and not longer[-size - 1].isalnum())


def _typos(given: str, known: Iterable[str]) -> list[str]:
    return [one for one in known if is_respelling(given, one) or is_typo(given, one) or _is_swap(given, one)]


def _is_swap(one: str, other: str) -> bool:
    """Whether two adjacent letters are swapped. That counts as a typo in a name of any length."""
    differing = [at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]]
    if len(one) != len(other) or len(differing) != 2 or differing[1] != differing[0] + 1:
        return False
    pair = one[differing[0] : differing[1] + 1]
    return pair.isalpha() and pair[::-1] == other[differing[0] : differing[1] + 1]


def _closest_in_length(given: str, known: Collection[str]) -> list[str]:
    return sorted(known, key=lambda name: (abs(len(name) - len(given)), name))[:_MAX_NAMES_COMPARED]
