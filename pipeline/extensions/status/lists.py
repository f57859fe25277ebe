"""The API's paged lists: targets, rules, the scaler's queries and their series, PromQL rules and their alerts."""

import math
from collections.abc import Iterator
from typing import get_args

import xxhash

from pipeline.component import Context
from pipeline.component.description import ActiveAlert, EvaluatedRule, Health, QueryState, SeriesState, TargetState
from pipeline.config.node import key_text
from pipeline.extensions.status.paging import BadRequestError, Json, Parameters, in_slices, page_of
from pipeline.rule_stats.rule import Rule
from pipeline.telemetry.redaction import Redactor, rule_text

HEALTHS: tuple[Health, ...] = get_args(Health)


async def targets(context: Context, parameters: Parameters) -> Json:
    health = parameters.get("health")
    if health and health not in HEALTHS:
        raise BadRequestError(f"health must be one of {', '.join(HEALTHS)}")
    found = (
        (stage.id, target)
        for stage in context.overview().stages
        for job in stage.description.jobs
        for target in job.targets
        if target.health == health or not health
    )
    return await page_of(found, lambda one: _target_sort_key(*one), lambda one: _target(*one), parameters)


async def rules(context: Context, parameters: Parameters) -> Json:
    found = context.rules.registry.all()
    return await page_of(found, lambda rule: (not rule.warning, rule.owner.is_generated), _rule, parameters)


async def queries(context: Context, parameters: Parameters) -> Json:
    return await page_of(_queries(context), lambda one: _query_sort_key(*one), lambda one: _query(*one), parameters)


async def series(context: Context, parameters: Parameters) -> Json:
    async for exporter, query in in_slices(_queries(context)):
        if _query_id(exporter, query) == parameters.get("query"):
            return await page_of(query.series(), lambda one: one.state == "live", _series, parameters)
    raise BadRequestError("query must be the id of one of /api/queries")


async def evaluations(context: Context, parameters: Parameters) -> Json:
    def sort_key(one: tuple[str, EvaluatedRule]) -> tuple[bool, ...]:
        return not one[1].error, not one[1].warnings

    return await page_of(_evaluated_rules(context), sort_key, lambda one: _evaluation(*one), parameters)


async def alerts(context: Context, parameters: Parameters) -> Json:
    def sort_key(one: tuple[str, ActiveAlert]) -> tuple[str, float]:
        return one[1].state, -one[1].active_since

    found = ((connector, alert) for connector, rule in _evaluated_rules(context) for alert in rule.alerts())
    return await page_of(found, sort_key, lambda one: _alert(*one), parameters)


def _evaluated_rules(context: Context) -> Iterator[tuple[str, EvaluatedRule]]:
    return ((stage.id, rule) for stage in context.overview().stages for rule in stage.description.rules)


def _evaluation(connector: str, rule: EvaluatedRule) -> Json:
    fields = {name: value for name, value in rule._asdict().items() if name != "alerts"}
    return {"connector": connector, **fields, "warnings": list(rule.warnings)}


def _alert(connector: str, alert: ActiveAlert) -> Json:
    redactor = Redactor.for_target("", alert.labels)
    return {
        "id": _id(connector, sorted(alert.labels.items())),
        "connector": connector,
        "state": alert.state,
        "labels": redactor.labels(alert.labels),
        "annotations": {name: redactor.text(text) for name, text in alert.annotations.items()},
        "active_since": alert.active_since,
        "value": _finite(alert.value),
    }


def _target_sort_key(receiver: str, target: TargetState) -> tuple[bool | str, ...]:
    """Pending targets sort together with those that are up, so that rows do not jump at their first scrape."""
    return target.health != "down", target.health == "dropped", receiver, target.job, target.url.partition("?")[0]


def _target(receiver: str, target: TargetState) -> Json:
    discovered, last = target.discovered_labels(), target.last_scrape
    redactor = Redactor.for_target(target.url, discovered, target.labels)
    url, before, after = redactor.address(target.url), redactor.labels(discovered), redactor.labels(target.labels)
    return {
        "id": _id(receiver, target.job, url, after or before),
        "receiver": receiver,
        "job": target.job,
        "url": url,
        "health": target.health,
        "error": target.error and redactor.text(target.error),
        "last_scrape": last and {"time": last.time, "duration": last.duration, "points": last.points},
        "discovered_labels": before,
        "labels": after,
    }


def _rule(rule: Rule) -> Json:
    return {
        "component": rule.owner.component,
        "pipeline": rule.owner.pipeline,
        "job": rule.owner.job,
        "place": rule.place,
        "key": key_text(rule.path),
        "text": rule_text(rule),
        "tried": rule.tried,
        "matched": rule.matched,
        "warning": rule.warning and Redactor().text(rule.warning.message),
    }


def _queries(context: Context) -> Iterator[tuple[str, QueryState]]:
    return ((stage.id, query) for stage in context.overview().stages for query in stage.description.queries)


def _query_sort_key(exporter: str, query: QueryState) -> tuple[bool | str, ...]:
    return not query.error, not query.warnings, query.namespace, query.scaled_object, query.query, query.operation


def _query_id(exporter: str, query: QueryState) -> str:
    return _id(exporter, query.namespace, query.scaled_object, query.query, query.operation)


def _query(exporter: str, query: QueryState) -> Json:
    return {
        "id": _query_id(exporter, query),
        "exporter": exporter,
        "namespace": query.namespace,
        "scaled_object": query.scaled_object,
        "query": query.query,
        "operation": query.operation,
        "answers": [{"time": time, "value": _finite(value)} for time, value in query.answers()],
        "matches": query.matches,
        "error": query.error,
        "warnings": list(query.warnings),
    }


def _series(series: SeriesState) -> Json:
    redactor = Redactor.for_target("", series.labels, series.resource)
    return {
        "metric": series.metric,
        "labels": redactor.labels(series.labels),
        "resource_labels": redactor.labels(series.resource),
        "state": series.state,
        "value": _finite(series.value),
    }


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _id(*parts: object) -> str:
    """Return a row id that is stable across requests and reloads."""
    return xxhash.xxh64_hexdigest(ascii(parts).encode())
