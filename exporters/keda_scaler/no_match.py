"""Explains an empty match: an idle service, a mistake in the query, or a fault. Only an idle service reads 0."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

from exporters.keda_scaler.selection import Matches, SeriesSelection, is_down
from pipeline.errors import suggestion
from pipeline.promql.matcher import Matcher
from pipeline.rule_stats.similarity import is_respelling, is_typo, names_in_other_releases
from pipeline.store.limits import SECOND
from pipeline.store.selector import MetricKey, Selector
from pipeline.store.series import StoredMetric
from pipeline.store.source import Health, SampleSource, SourceJob
from pipeline.store.state import CURRENT, State, state_of
from pipeline.store.store import Store

_MAX_NAMES_COMPARED = 200
_MAX_VALUES_COMPARED = 1_000
_MIN_PREFIX = 3
_DIAGNOSE_EVERY = 10 * SECOND
_POD_SUFFIX = re.compile(r"(-[a-z0-9]+){1,2}")  # What a Deployment, a StatefulSet or a DaemonSet adds.


def misnamed_hint(key: MetricKey, store: Store) -> str:
    """Return a hint if an unknown metric name looks like a mistake, else ""."""
    metrics, name = store.metrics, key.name
    if key.holds_buckets and MetricKey(name) in metrics:
        return f"{name} is not a histogram"
    if MetricKey(stem := name.removesuffix("_bucket"), holds_buckets=True) in metrics:
        return f"{stem} is a histogram: ask for {stem}_sum, {stem}_count or a histogram_quantile of it"
    others = {*names_in_other_releases(name), f"{name}_total", name.removesuffix("_total")}
    names = [one.name for one in metrics if one.holds_buckets == key.holds_buckets]
    near = [one for one in names if one in others] or _typos(name, _closest_in_length(name, names))
    return f'no metric named {name} has arrived; did you mean "{near[0]}"?' if near else ""


def never_arrived_hint(key: MetricKey, store: Store) -> str:
    names = [one.name for one in store.metrics if one.holds_buckets == key.holds_buckets]
    return f"no metric named {key.name} has arrived{suggestion(key.name, _closest_in_length(key.name, names))}"


def missing_label_hints(selector: Selector, metric: StoredMetric, store: Store) -> Iterable[str]:
    for key in (matcher.key for matcher in selector.matchers):
        if metric.has_never_had(key) and key not in store.point_labels.empty_names:
            twins = [name for name in (f"exported_{key}", key.removeprefix("exported_")) if name in metric.label_names]
            near = f'; did you mean "{twins[0]}"?' if twins else ""
            near = near or suggestion(key, _closest_in_length(key, metric.label_names))
            yield f'no series of {selector.name} has the label "{key}"{near}'


def diagnose(selection: SeriesSelection, metric: StoredMetric, store: Store, now: int) -> tuple[str, str]:
    """For a selector that has never matched, return an error about a label name and a warning about a value."""
    stamp = metric, metric.generation if metric.size < _MAX_NAMES_COMPARED else now // _DIAGNOSE_EVERY
    if selection.diagnosis[0] != stamp:
        wanted = [matcher for matcher in selection.selector.matchers if matcher.is_positive]
        mistakes = (_wrong_label(one, metric, store) for one in wanted if metric.has_never_had(one.key))
        warnings = (_near_value(one, metric, store) for one in wanted if one.regex is None)
        warning = next(filter(None, warnings), selection.diagnosis[2])
        selection.diagnosis = stamp, next(filter(None, mistakes), ""), warning
    return selection.diagnosis[1:]


def is_live(metric: StoredMetric, store: Store, now: int) -> bool | None:
    """Return True if a series is live, False if some are held and none is live, and None if all have ended."""
    verdict = None
    for family in reversed(metric.families):
        for series in reversed(family.series.values()):
            if (state := state_of(series, now, store)) in CURRENT:
                return True
            if state is not State.ENDED and family.source.health(now, store.limits) is not Health.GONE:
                verdict = False
                if is_down(family.source, store, now):
                    break
    return verdict


def never_read_sources(selector: Selector, matches: Matches, store: Store, now: int) -> list[SampleSource]:
    """Return the targets that have been down since startup and might have matching series."""
    metric, limits = store.metrics.get(selector.key), store.limits
    held = (Health.FAILING,) if matches.live or matches.overdue else (Health.FAILING, Health.SILENT)
    return [
        source
        for source in matches.never_read_any_job
        if source.health(now, limits) in held
        and (limits.max_hold is None or now - source.failing_since <= limits.max_hold)
        and not (metric in source.families and any(one.times for one in source.families[metric].series.values()))
        and (selector.key in source.job.metrics or _is_mostly_never_read(source.job, store))
    ]


def sources_if_all_down(selector: Selector, store: Store, now: int) -> list[SampleSource]:
    """Return the sources that might match, if all are down. A metric may have series only under load."""
    is_known = selector.key in store.metrics
    down = []
    for job in (job for job in store.jobs.values() if not is_known or selector.key in job.metrics):
        for source in (one for one in job.sources if one.might_match(selector)):
            if is_down(source, store, now):
                down.append(source)
            elif source.health(now, store.limits) is Health.REPORTING:
                return []
    return down


def blocks_answer(never_read: list[SampleSource], selector: Selector) -> bool:
    """Whether these targets make the answer unknown. One broken exporter among many must not stop all scaling."""
    for job in {source.job for source in never_read if selector.key in source.job.metrics}:
        own = [source for source in never_read if source.job is job]
        if selector.matchers and any(all(one.label(matcher.key) for matcher in selector.matchers) for one in own):
            return True
        read = (one for one in job.sources if one.up_time > one.gone_time and one.might_match(selector))
        if sum(1 for _ in islice(read, len(own))) < len(own):
            return True
    return False


def _is_mostly_never_read(job: SourceJob, store: Store) -> bool:
    """If so, the other targets say little about which metrics the job has."""
    return 2 * len(job.sources & store.never_read) >= len(job.sources)


def _wrong_label(matcher: Matcher, metric: StoredMetric, store: Store) -> str:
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


def _near_value(matcher: Matcher, metric: StoredMetric, store: Store) -> str:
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
