"""A trigger's metricQuery. The first byte chooses the operationOverTime."""

import contextlib
from functools import cache

from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.evaluation.evaluate import Evaluation
from exporters.keda_scaler.evaluation.over_time import OPERATIONS
from exporters.keda_scaler.evaluation.query import Query
from exporters.keda_scaler.evaluation.selection_cache import SelectionCache
from pipeline.otlp.decode import decode_request
from pipeline.promql.budget import Budget
from pipeline.promql.errors import QueryError
from pipeline.promql.functions import FUNCTIONS
from pipeline.store.ingest import Arrival, Ingest
from pipeline.store.limits import SECOND, Limits
from pipeline.store.store import Store
from tests.exporters.keda_scaler.rig import STALE, counter, gauge, histogram, point
from tests.exporters.keda_scaler.test_queries import ANSWERS, LOAD, MISTAKES
from tests.reference.harness import request_of

WORDS = (
    *(f"{name}(" for name in ("sum", "avg", "min", "max", "count", "topk", "quantile", *FUNCTIONS)),
    *("load", "huge", "sent", "gone", "vllm:wait", "native", "odd", "_bucket", "_sum", "_count", "svc", "gpu", "job"),
    *("=~", "!~", "!=", '=""', ".*", "(?i)", "\\pL", "{1000}", "\\u0061", "\\U0010ffff", "1e999", "0.99", "/0", "`"),
    *(" or vector(", " on() ", " by (gpu) ", " unless ", " group_left ", "[1m]", "[1m:1s]", " offset 1s", " > "),
)


def run(data):
    """It gives a number, a QueryError or an UnavailableError."""
    operation, store = list(OPERATIONS)[data[0] % len(OPERATIONS) if data else 0], _store()
    selections = SelectionCache(store, match_missing_labels=False)
    evaluation = Evaluation(store, selections.peek, Arrival(3 * SECOND, 3 * SECOND), Budget(20_000))
    with contextlib.suppress(QueryError, UnavailableError):
        query = Query(data[1:].decode(errors="surrogateescape")).expanded(store, operation)
        assert isinstance(evaluation.result(query).value, float)


@cache
def _store():
    store = Store(Limits())
    store.warm_up.skip()
    store.history.begin(0, 0)
    ingest = Ingest(store, lambda *_: None)
    for turn in (1, 2, 3):
        side = {"offset": -2, "bucketCounts": [turn, 0, 2 * turn]}
        native = [
            {"attributes": {"gpu": scale}, "scale": scale, "count": 6 * turn, "positive": side, "negative": side}
            for scale in (-10, 0, 20)
        ]
        metrics = [
            gauge("load", *LOAD),
            gauge("huge", point(1.7e308, gpu="0"), point(1.7e308, gpu="1"), point(-(2**63), gpu="2")),
            gauge("gone", STALE if turn == 3 else 1),
            counter("sent", turn, temporality=1),
            histogram("vllm:wait", [2 * turn, 4, turn, 1], model="m"),
            histogram("odd", [4 - turn, 0, 2**62], bounds=(3, "NaN", -1), temporality=1),
            {"name": "native", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": native}},
        ]
        resource = {"attributes": {"service.name": "job", "service.instance.id": "a"}}
        request = request_of([{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}])
        list(ingest.add(decode_request(request), Arrival(turn * SECOND, turn * SECOND)))
    return store


def seeds():
    quantiles = (f"histogram_quantile(0.9, {name})" for name in ("native{gpu=0}", "native", "odd"))
    for query in (*ANSWERS, *MISTAKES, *quantiles, "huge * sent / gone"):
        for operation in ("last_one", "rate"):
            yield bytes([list(OPERATIONS).index(operation)]) + query[:1000].encode(errors="replace")
