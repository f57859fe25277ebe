"""What each of Prometheus's routes answers. These run on a worker thread."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from exporters.keda_scaler.prometheus_api.encoding import Reply, array_json, labels_json, result_json, to_json
from exporters.keda_scaler.prometheus_api.errors import ApiError, ErrorType, invalid_parameter
from exporters.keda_scaler.prometheus_api.parameters import MAX_TIME, Parameters, label_name
from pipeline.promql.ast import ValueType, VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.engine import LOOKBACK, Result
from pipeline.promql.values import Matrix
from pipeline.store.history import Asker
from pipeline.store.ingest import Arrival
from pipeline.store.listing import Listing
from pipeline.store.querier import Querier
from pipeline.version import USER_AGENT

_Item = TypeVar("_Item")

_PROMETHEUS_VERSION = "3.15.0"  # Clients choose their features by it, so it is not our own.
_MAX_STEPS = 11_000
_DEFAULT_TOP, _MAX_TOP = 10, 10_000
_TRUNCATED = "results truncated due to limit"


class Call(NamedTuple):
    querier: Querier
    parameters: Parameters
    budget: Budget
    now: Arrival
    label: str  # From the path of `label/NAME/values`.


def query(call: Call) -> Reply:
    parameters = call.parameters
    limit, time = parameters.limit(), parameters.time("time", call.now.wall // 1000)
    _check_lookback(parameters)
    return _result(call.querier.instant(parameters.query(), time, call.budget, call.now, asker=Asker.API), time, limit)


def query_range(call: Call) -> Reply:
    parameters = call.parameters
    limit, start, end = parameters.limit(), parameters.time("start"), parameters.time("end")
    if end < start:
        raise invalid_parameter("end", "end timestamp must not be before start time")
    if (step := round(parameters.seconds("step") * 1e6) // 1000) <= 0:
        raise invalid_parameter("step", "the step must be at least 1ms")
    if (end - start) // step > _MAX_STEPS:
        cause = f"exceeded maximum resolution of {_MAX_STEPS:,} points per timeseries; use a longer step"
        raise ApiError(ErrorType.BAD_DATA, cause)
    _check_lookback(parameters)
    if (tree := parameters.query(step, end - start)).type not in (ValueType.SCALAR, ValueType.VECTOR):
        raise invalid_parameter("query", f"a range query needs a scalar or an instant vector, not a {tree.type}")
    return _result(call.querier.range(tree, start, end, step, call.budget, call.now, asker=Asker.API), end, limit)


def series(call: Call) -> Reply:
    if not (selectors := call.parameters.selectors(call.budget)):
        raise ApiError(ErrorType.BAD_DATA, "no match[] parameter provided")
    return _list(call, selectors, Listing.series, labels_json)


def labels(call: Call) -> Reply:
    return _list(call, call.parameters.selectors(call.budget), Listing.label_names, to_json)


def label_values(call: Call) -> Reply:
    name = label_name(call.label)
    return _list(call, call.parameters.selectors(call.budget), lambda listing: listing.label_values(name), to_json)


def metadata(call: Call) -> Reply:
    parameters = call.parameters
    limit, per_metric = parameters.integer("limit", -1), parameters.integer("limit_per_metric", 0)
    known, wanted = call.querier.metadata(), parameters.text("metric")
    names = sorted(name for name in known if wanted in ("", name))

    def pieces() -> Iterator[str]:
        yield "{"
        for index, name in enumerate(names if limit < 0 else names[:limit]):
            entries = known[name][:per_metric] if per_metric > 0 else known[name]
            described = [{"type": one.type, "unit": one.unit, "help": one.help} for one in entries]
            yield f"{',' if index else ''}{to_json(name)}:{to_json(described)}"
        yield "}"

    return Reply(pieces())


def tsdb(call: Call) -> Reply:
    if not 0 < (limit := call.parameters.integer("limit", _DEFAULT_TOP)) <= _MAX_TOP:
        raise invalid_parameter("limit", f"limit must be from 1 to {_MAX_TOP:,}")
    return Reply([to_json(call.querier.cardinality(limit, call.budget))])


def buildinfo(_: Call) -> Reply:
    """It has no `features`, because Grafana would then take us for Mimir."""
    empty = dict.fromkeys(("branch", "buildUser", "buildDate", "goVersion"), "")
    return Reply([to_json({"version": _PROMETHEUS_VERSION, "revision": USER_AGENT, **empty})])


def rules(_: Call) -> Reply:
    """The scaler has no rules. Grafana asks every data source for them."""
    return Reply(['{"groups":[]}'])


def exemplars(_: Call) -> Reply:
    """The scaler stores no exemplars. Grafana asks for them beside a panel's query."""
    return Reply(["[]"])


def _check_lookback(parameters: Parameters) -> None:
    if 0 < parameters.seconds("lookback_delta", 0) * 1000 != LOOKBACK:
        raise invalid_parameter("lookback_delta", "the lookback is always 5m here; use last_over_time for another")


def _result(result: Result, time: int, limit: int | None) -> Reply:
    value, warnings = result.value, result.warnings
    if limit and isinstance(value, Matrix) and len(value.series) > limit:
        value, warnings = value._replace(series=value.series[:limit]), [_TRUNCATED, *warnings]
    elif limit and isinstance(value, dict) and len(value) > limit:
        value, warnings = dict(islice(value.items(), limit)), [_TRUNCATED, *warnings]
    return Reply(result_json(value, time), warnings, result.infos)


def _list(
    call: Call,
    selectors: Sequence[VectorSelector],
    find: Callable[[Listing], Sequence[_Item]],
    encode: Callable[[_Item], str],
) -> Reply:
    parameters = call.parameters
    limit, start, end = parameters.limit(), parameters.time("start", -MAX_TIME), parameters.time("end", MAX_TIME)
    listing = call.querier.listing(selectors, start, end, call.budget)
    items = find(listing)
    warnings = [_TRUNCATED] if limit and len(items) > limit else []
    return Reply(array_json(map(encode, items[:limit])), warnings + listing.warnings(call.now))
