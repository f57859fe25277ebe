"""Explains an empty match: an idle service, a mistake in the query, or a fault. Only an idle service reads 0."""

from collections.abc import Iterable
from itertools import islice

from exporters.keda_scaler.evaluation.histograms import histogram_hint
from exporters.keda_scaler.evaluation.selection import Matches, SeriesSelection, is_down
from pipeline.store import near_misses
from pipeline.store.limits import SECOND
from pipeline.store.selector import MetricKey, Selector
from pipeline.store.series import StoredMetric
from pipeline.store.source import Health, SampleSource, SourceJob
from pipeline.store.state import CURRENT, State, state_of
from pipeline.store.store import Store

_FEW_SERIES = 200
_DIAGNOSE_EVERY = 10 * SECOND


def misnamed_hint(key: MetricKey, store: Store) -> str:
    """Return a hint if an unknown metric name looks like a mistake, else ""."""
    metrics, name = store.metrics, key.name
    if key.holds_buckets and MetricKey(name) in metrics:
        return f"{name} is not a histogram"
    if MetricKey(stem := name.removesuffix("_bucket"), holds_buckets=True) in metrics:
        return histogram_hint(stem)
    return near_misses.misspelt_metric(name, [one.name for one in metrics if one.holds_buckets == key.holds_buckets])


def never_arrived_hint(key: MetricKey, store: Store) -> str:
    names = [one.name for one in store.metrics if one.holds_buckets == key.holds_buckets]
    return near_misses.missing_metric(key.name, names)


def missing_label_hints(selector: Selector, metric: StoredMetric, store: Store) -> Iterable[str]:
    for key in (matcher.key for matcher in selector.matchers):
        if metric.has_never_had(key) and key not in store.point_labels.empty_names:
            yield near_misses.missing_label(key, metric)


def diagnose(selection: SeriesSelection, metric: StoredMetric, store: Store, now: int) -> tuple[str, str]:
    """For a selector that has never matched, return an error about a label name and a warning about a value."""
    stamp = metric, metric.generation if metric.size < _FEW_SERIES else now // _DIAGNOSE_EVERY
    if selection.diagnosis[0] != stamp:
        wanted = [matcher for matcher in selection.selector.matchers if matcher.is_positive]
        mistakes = (near_misses.wrong_label(one, metric, store) for one in wanted if metric.has_never_had(one.key))
        warnings = (near_misses.near_value(one, metric, store) for one in wanted if one.regex is None)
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
