"""The routes of `http_endpoint`: kedify's, a readiness probe, and those of `prometheus_api`."""

import asyncio
import json
import math
from collections.abc import AsyncGenerator
from typing import Any

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response, json_response

from exporters.keda_scaler.answers import Answers
from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.evaluation.over_time import OPERATIONS, over_time
from exporters.keda_scaler.prometheus_api import PrometheusApi
from exporters.keda_scaler.trigger import unknown_operation
from pipeline.net.http.server.body import BodyError, read_body
from pipeline.promql.errors import QueryError
from pipeline.runtime.clock import Clock
from pipeline.store.limits import SECOND, microseconds
from pipeline.store.series import Series, StoredMetric
from pipeline.store.state import CURRENT, State, state_of
from pipeline.store.store import Store

_MAX_BODY_SIZE = 1 << 17
_SERIES_PER_SLICE = 50


class ScalerRoutes:
    def __init__(self, store: Store, answers: Answers, api: PrometheusApi, clock: Clock) -> None:
        self._store, self._answers, self._api, self._clock = store, answers, api, clock
        self._routes = {
            "/memstore/names": ("GET", self._names),
            "/memstore/data": ("GET", self._data),
            "/memstore/query": ("POST", self._query),
            "/ready": ("GET", self._ready),
        }

    async def handle(self, request: BaseRequest) -> Response:
        if self._api.serves(request.path):
            return await self._api.handle(request)
        if request.path not in self._routes:
            return _refusal(404, f"there are only {', '.join(self._routes)}, and Prometheus's API under /api/v1")
        method, serve = self._routes[request.path]
        if request.method != method:
            return _refusal(405, f"use {method}", Allow=method)
        return await serve(request)

    def _metrics(self) -> list[StoredMetric]:
        metrics = self._store.metrics
        return [metrics[key] for key in sorted(metrics) if metrics[key].size and not key.holds_buckets]

    async def _ready(self, _: BaseRequest) -> Response:
        with self._store.lock:
            is_ready = self._store.warm_up.is_ready(microseconds(self._clock.monotonic()))
        return json_response({"ready": is_ready}, status=200 if is_ready else 503)

    async def _names(self, _: BaseRequest) -> Response:
        return json_response([metric.key.name for metric in self._metrics()])

    async def _data(self, _: BaseRequest) -> Response:
        return Response(body=self._slices(), content_type="application/json", charset="utf-8")

    async def _slices(self) -> AsyncGenerator[bytes, None]:
        """Stream the JSON, because it can be far larger than the store, and a poll must not wait for it."""
        yield b"{"
        for number, metric in enumerate(self._metrics()):
            yield f"{',' if number else ''}{json.dumps(metric.key.name)}:[".encode()
            series, gap = list(metric.series()), ""
            for start in range(0, len(series), _SERIES_PER_SLICE):
                if shown := self._shown(series[start : start + _SERIES_PER_SLICE]):
                    yield (gap + json.dumps(shown)[1:-1]).encode()
                    gap = ","
                await asyncio.sleep(0)
            yield b"]"
        yield b"}"

    def _shown(self, series: list[Series]) -> list[dict[str, Any]]:
        with self._store.lock:
            now = microseconds(self._clock.monotonic())
            return [_described(one, self._store, now) for one in series if one.times and not one.is_removed]

    async def _query(self, request: BaseRequest) -> Response:
        try:
            given = json.loads(await read_body(request, _MAX_BODY_SIZE))
        except BodyError as error:
            return _refusal(error.status, str(error))
        except (ValueError, RecursionError) as error:
            return _refusal(400, f"the body is not JSON: {error}")
        match given:
            case {"query": str(query), "operationOverTime": str(operation)}:
                return await self._answer(query, operation)
        return _refusal(400, "the body needs a query and an operationOverTime, both as text")

    async def _answer(self, query: str, operation: str) -> Response:
        if operation not in OPERATIONS:
            return _refusal(400, unknown_operation(operation))
        try:
            outcome = {"error": "", "value": await self._answers.try_query(query, operation)}
        except QueryError as error:
            return _refusal(400, str(error))
        except UnavailableError as error:
            outcome = {"error": "Metric not found", "value": -1, "cause": str(error)}
        return json_response({"ok": True, "operation": "query", **outcome})


def _described(series: Series, store: Store, now: int) -> dict[str, Any]:
    state, retention = state_of(series, now, store), store.limits.retention
    aggregates = {name: over_time(series, name, retention, now) or 0 for name in OPERATIONS}
    samples = zip(*series.window(retention), strict=True)
    return {
        "labels": series.resource.to_dict() | series.labels.to_dict(),
        "data": [{"value": value, "time": time // SECOND} for time, value in samples],
        "aggregatesOverTime": {name: value for name, value in aggregates.items() if math.isfinite(value)},
        "lastUpdate": series.times[-1] // SECOND,
        "state": "live" if state in CURRENT else "ended" if state is State.ENDED else "held",
    }


def _refusal(status: int, error: str, **headers: str) -> Response:
    return json_response({"error": error}, status=status, headers=headers)
