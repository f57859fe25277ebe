"""Builds /api/status: the warnings, the pipeline graph with its counters, and the scrape jobs."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator

from pipeline.component import Context
from pipeline.component.description import ComponentState, JobState
from pipeline.extensions.status.lists import HEALTHS
from pipeline.extensions.status.paging import Json, in_slices
from pipeline.extensions.status.recent_problems import Notice, RecentLosses, from_log, losses_in
from pipeline.telemetry.redaction import Redactor
from pipeline.version import __version__

_NEARLY_FULL = 0.8
_MAX_WARNINGS = 200


async def status(context: Context, recent_losses: RecentLosses) -> Json:
    # Read all counters before the first await, so that they are consistent with each other.
    overview, losses, now = context.overview(), losses_in(context.meters), context.clock.time_ns() / 1e9
    components = [_component(one, losses[one.kind, one.id, one.signal]) for one in overview.stages]
    warnings = [Notice("warning", "config", text) for text in overview.warnings]
    warnings += [Notice("error", "config", overview.refused_reload)] if overview.refused_reload else []
    monotonic = context.clock.monotonic()
    notices = *from_log(overview.logged, monotonic), *recent_losses.notices(losses, overview.logged, monotonic)
    async for rule in in_slices(context.rules.registry.all()):
        if rule.warning:
            warnings.append(Notice("warning", f"{rule.owner.component}, {rule.place}", rule.warning.message))
    jobs = []
    for component in overview.stages:
        async for job in in_slices(component.description.jobs):
            counts, cause = await _count_targets(job)
            jobs.append({"receiver": component.id, "job": job.name, "targets": counts})
            warnings += _job_warnings(f"{component.id}, job {job.name}", counts, cause)
        warnings += _exporter_warnings(component)
        warnings += [Notice("warning", component.id, text) for text in component.description.warnings]
        warnings += [one async for one in _query_warnings(component)]
        warnings += [one async for one in _evaluation_warnings(component)]
    warnings += notices
    warnings.sort(key=lambda one: (one.level, one.source))
    return {
        "version": __version__,
        "time": now,
        "warnings": [one._asdict() | {"message": Redactor().text(one.message)} for one in warnings[:_MAX_WARNINGS]],
        "pipelines": {name: vars(route) for name, route in overview.pipelines.items()},
        "components": components,
        "jobs": jobs,
    }


def _component(component: ComponentState, losses: Counter[str]) -> Json:
    own = component.description
    return {
        "kind": component.kind,
        "id": component.id,
        "pipeline": component.pipeline,
        "signal": component.signal,
        "to_signal": component.to_signal,
        "answers_queries": component.answers_queries,
        "points_out": component.points_out if own.points_delivered is None else own.points_delivered,
        "points_held": own.points_held,
        "points_dropped": +losses,
        "error": own.error and Redactor().text(own.error),
        "queue": own.queue and own.queue._asdict(),
    }


async def _count_targets(job: JobState) -> tuple[dict[str, int], str]:
    """Return the number of targets by health, and the first target's error."""
    counts: dict[str, int] = dict.fromkeys(HEALTHS, 0)
    cause = ""
    async for target in in_slices(job.targets):
        counts[target.health] += 1
        if target.error and not cause:
            cause = Redactor.for_target(target.url, target.discovered_labels(), target.labels).text(target.error)
    return counts | {"dropped": job.dropped}, cause


def _job_warnings(source: str, counts: dict[str, int], cause: str) -> Iterator[Notice]:
    down, dropped = counts["down"], counts["dropped"]
    scraped = sum(counts.values()) - dropped
    if down:
        how_many = f"{down:,} of {scraped:,} targets {'is' if down == 1 else 'are'}" if scraped > 1 else "its target is"
        yield Notice("error", source, f"{how_many} down{':' if down == 1 else '. One says:'} {cause}")
    elif cause:
        yield Notice("warning", source, f"a target cannot be scraped: {cause}")
    elif dropped and not scraped:
        yield Notice("warning", source, f"relabel_configs dropped every target ({dropped:,} discovered)")


def _exporter_warnings(component: ComponentState) -> Iterator[Notice]:
    error, queue = component.description.error, component.description.queue
    source = component.id if component.signal == "metrics" else f"{component.id}, {component.signal}"
    if error:
        yield Notice("error", source, f"exporting fails: {error}")
    if queue and queue.size >= queue.capacity * _NEARLY_FULL:
        yield Notice("warning", source, f"its queue holds {queue.size:,} of {queue.capacity:,} {queue.unit}")


async def _query_warnings(component: ComponentState) -> AsyncIterator[Notice]:
    async for query in in_slices(component.description.queries):
        source = f"{component.id}, {query.namespace}/{query.scaled_object}"
        if query.error:
            yield Notice("error", source, f"the query has no answer: {query.error}")
        for text in query.warnings:
            yield Notice("warning", source, text)


async def _evaluation_warnings(component: ComponentState) -> AsyncIterator[Notice]:
    async for rule in in_slices(component.description.rules):
        source = f"{component.id}, {rule.name}"
        if rule.error:
            yield Notice("error", source, f"the rule fails: {rule.error}")
        for text in rule.warnings:
            yield Notice("warning", source, text)
