"""The collector at a glance: its warnings, its graph with counts, and its jobs."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator

from pipeline.component import Context
from pipeline.component.description import ComponentState, JobState
from pipeline.extensions.status.lists import HEALTHS
from pipeline.extensions.status.paging import Json, in_slices
from pipeline.extensions.status.recent_problems import RecentLosses, from_log, losses_in
from pipeline.telemetry.redaction import Redactor
from pipeline.version import __version__

_NEARLY_FULL = 0.8
_MAX_WARNINGS = 200


async def status(context: Context, recent_losses: RecentLosses) -> Json:
    # The counts are all of one moment, so that the differences between them mean something.
    overview, losses, now = context.overview(), losses_in(context.meters), context.clock.time_ns() / 1e9
    components = [_component(stage, losses[stage.kind, stage.id, stage.signal]) for stage in overview.stages]
    warnings = [_warning("warning", "config", text) for text in overview.warnings]
    warnings += [_warning("error", "config", overview.refused_reload)] if overview.refused_reload else []
    moment = context.clock.monotonic()
    notices = *from_log(overview.logged, moment), *recent_losses.notices(losses, overview.logged, moment)
    async for rule in in_slices(context.rules.registry.all()):
        if rule.warning:
            warnings.append(_warning("warning", f"{rule.owner.component}, {rule.place}", rule.warning.message))
    jobs = []
    for stage in overview.stages:
        async for job in in_slices(stage.description.jobs):
            counts, cause = await _census(job)
            jobs.append({"receiver": stage.id, "job": job.name, "targets": counts})
            warnings += _about_job(f"{stage.id}, job {job.name}", counts, cause)
        warnings += _about_delivery(stage)
        warnings += [_warning("warning", stage.id, text) for text in stage.description.warnings]
        warnings += [one async for one in _about_queries(stage)]
    warnings += [_warning(*notice) for notice in notices]
    warnings.sort(key=lambda one: (one["level"], one["source"]))
    return {
        "version": __version__,
        "time": now,
        "warnings": warnings[:_MAX_WARNINGS],
        "pipelines": {name: vars(route) for name, route in overview.pipelines.items()},
        "components": components,
        "jobs": jobs,
    }


def _component(stage: ComponentState, losses: Counter[str]) -> Json:
    own = stage.description
    return {
        "kind": stage.kind,
        "id": stage.id,
        "pipeline": stage.pipeline,
        "signal": stage.signal,
        "to_signal": stage.to_signal,
        "answers_queries": stage.answers_queries,
        "points_out": stage.points_out if own.points_delivered is None else own.points_delivered,
        "points_held": own.points_held,
        "points_dropped": +losses,
        "error": own.error and Redactor().text(own.error),
        "queue": own.queue and own.queue._asdict(),
    }


async def _census(job: JobState) -> tuple[dict[str, int], str]:
    """Targets by health, and the error of one of them."""
    counts: dict[str, int] = dict.fromkeys(HEALTHS, 0)
    cause = ""
    async for target in in_slices(job.targets):
        counts[target.health] += 1
        if target.error and not cause:
            cause = Redactor.for_target(target.url, target.discovered_labels(), target.labels).text(target.error)
    return counts | {"dropped": job.dropped}, cause


def _about_job(source: str, counts: dict[str, int], cause: str) -> Iterator[Json]:
    down, dropped = counts["down"], counts["dropped"]
    scraped = sum(counts.values()) - dropped
    if down:
        how_many = f"{down:,} of {scraped:,} targets {'is' if down == 1 else 'are'}" if scraped > 1 else "its target is"
        yield _warning("error", source, f"{how_many} down{':' if down == 1 else '. One says:'} {cause}")
    elif cause:
        yield _warning("warning", source, f"a target cannot be scraped: {cause}")
    elif dropped and not scraped:
        yield _warning("warning", source, f"relabel_configs dropped every target ({dropped:,} discovered)")


def _about_delivery(stage: ComponentState) -> Iterator[Json]:
    error, queue = stage.description.error, stage.description.queue
    source = stage.id if stage.signal == "metrics" else f"{stage.id}, {stage.signal}"
    if error:
        yield _warning("error", source, f"exporting fails: {error}")
    if queue and queue.size >= queue.capacity * _NEARLY_FULL:
        yield _warning("warning", source, f"its queue holds {queue.size:,} of {queue.capacity:,} {queue.unit}")


async def _about_queries(stage: ComponentState) -> AsyncIterator[Json]:
    async for query in in_slices(stage.description.queries):
        source = f"{stage.id}, {query.namespace}/{query.scaled_object}"
        if query.error:
            yield _warning("error", source, f"the query has no answer: {query.error}")
        for text in query.warnings:
            yield _warning("warning", source, text)


def _warning(level: str, source: str, message: str) -> Json:
    return {"level": level, "source": source, "message": Redactor().text(message)}
