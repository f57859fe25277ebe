"""Prometheus's HTTP API over the scaler's store, and its query route for KEDA under `/keda`.

This module routes a request. On a thread of `workers`, `parameters` reads it, `handlers` answers it and `encoding`
writes the JSON.
"""

import asyncio
import re
import time
from collections.abc import Callable
from typing import NamedTuple, cast

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response
from isal import igzip

from exporters.keda_scaler.answers import Answers
from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.prometheus_api import handlers
from exporters.keda_scaler.prometheus_api.encoding import MAX_ANSWER_SIZE, Reply, error_body, result_json, success_body
from exporters.keda_scaler.prometheus_api.errors import ApiError, ErrorType, invalid_query
from exporters.keda_scaler.prometheus_api.parameters import Parameters
from exporters.keda_scaler.prometheus_api.workers import Job, Workers
from exporters.keda_scaler.trigger import Trigger
from pipeline.component import Context
from pipeline.net.http.server.body import BodyError, read_body
from pipeline.net.http.server.connection import ServerConnection
from pipeline.promql.budget import Budget
from pipeline.promql.errors import LimitError, ParseError, QueryError
from pipeline.store.history import HistoryError
from pipeline.store.ingest import Arrival
from pipeline.store.limits import microseconds
from pipeline.store.querier import Querier
from pipeline.telemetry.meters import Meter

_BOUNDS = (0.005, 0.02, 0.1, 0.5, 2.0, 10.0, 30.0)
_REQUESTS = Meter("scaler_api_requests", "counter", "Requests to the Prometheus API, by route and outcome.")
_DURATION = Meter("scaler_api_request_duration", "histogram", "Time to answer a request to that API.", "s", _BOUNDS)

_MAX_BODY_SIZE = 1 << 17
_MAX_UNSENT = 2 * MAX_ANSWER_SIZE
_SMALL_FORM = 2_000  # Bytes that the event loop may read itself.
_SMALL_ANSWER = 1 << 16  # The socket's buffer takes this much at once.
_FORM = "application/x-www-form-urlencoded"
_GZIP_MAGIC = b"\x1f\x8b"
_MIN_GZIP_SIZE = 1_000
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))")
_SLASHES = re.compile("//+")
_LABEL_VALUES = re.compile("/api/v1/label/([^/]+)/values")
# KEDA has Go's own User-Agent. But it puts `time` second and does not escape its colons, unlike Go's client.
_FROM_KEDA = re.compile(r"query=[^&]*&time=\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ(?:&|$)")


class _Route(NamedTuple):
    methods: tuple[str, ...]
    handler: Callable[[handlers.Call], Reply] | None  # None for KEDA's route.


_GET, _GET_OR_POST = ("GET",), ("GET", "POST")
_ROUTES = {
    "/api/v1/query": _Route(_GET_OR_POST, handlers.query),
    "/api/v1/query_range": _Route(_GET_OR_POST, handlers.query_range),
    "/api/v1/series": _Route(_GET_OR_POST, handlers.series),
    "/api/v1/labels": _Route(_GET_OR_POST, handlers.labels),
    "/api/v1/label/:name/values": _Route(_GET_OR_POST, handlers.label_values),
    "/api/v1/metadata": _Route(_GET_OR_POST, handlers.metadata),
    "/api/v1/status/buildinfo": _Route(_GET_OR_POST, handlers.buildinfo),
    "/api/v1/status/tsdb": _Route(_GET_OR_POST, handlers.tsdb),
    "/api/v1/rules": _Route(_GET, handlers.rules),
    "/api/v1/query_exemplars": _Route(_GET_OR_POST, handlers.exemplars),
    "/keda/api/v1/query": _Route(_GET_OR_POST, None),
}


class QueryLimits(NamedTuple):
    timeout: float
    max_samples: int


class PrometheusApi:
    def __init__(self, querier: Querier, answers: Answers, limits: QueryLimits, context: Context) -> None:
        self._querier, self._answers, self._limits, self._context = querier, answers, limits, context
        self._workers = Workers()
        self._unsent = 0  # Bytes of large answers that clients have yet to read.
        self._has_warned_of_prefix = False

    @staticmethod
    def serves(path: str) -> bool:
        return path.lstrip("/").startswith(("api/", "keda/"))

    async def handle(self, request: BaseRequest) -> Response:
        path, label = _SLASHES.sub("/", request.path), ""  # A server's address may end in a slash.
        if match := _LABEL_VALUES.fullmatch(path):
            path, label = "/api/v1/label/:name/values", match[1]
        if not (route := _ROUTES.get(path)):
            return Response(status=404, text="404 page not found\n")
        if request.method not in route.methods:
            allowed = {"Allow": ", ".join((*route.methods, "OPTIONS"))}
            if request.method == "OPTIONS":
                return Response(status=204, headers=allowed)
            return Response(status=405, text="Method Not Allowed\n", headers=allowed)
        started, status, outcome = time.monotonic(), 200, "success"
        try:
            body = await self._answer(request, route, label)
        except ApiError as error:
            body, status, outcome = error_body(error), error.status, error.type.value
        self._record(path, outcome, time.monotonic() - started)
        headers = {"Content-Type": "application/json", "Vary": "Accept-Encoding"}
        if body.startswith(_GZIP_MAGIC):
            headers["Content-Encoding"] = "gzip"
        return Response(body=body, status=status, headers=headers)

    async def close(self) -> None:
        """End the queries in progress, and refuse new ones."""
        await self._workers.close()

    async def _answer(self, request: BaseRequest, route: _Route, label: str) -> bytes:
        form = await _read_form(request)
        try:
            if not route.handler:
                return await self._answer_keda(Parameters(form))
            self._check_prefix(request)
            return self._hold_until_sent(await self._answer_on_worker(request, route.handler, form, label))
        except ParseError as error:
            raise invalid_query("query", error) from None
        except UnavailableError as error:
            raise ApiError(ErrorType.UNAVAILABLE, str(error)) from None
        except QueryError as error:
            raise ApiError(ErrorType.EXECUTION, str(error)) from None

    async def _answer_keda(self, parameters: Parameters) -> bytes:
        """Ignore `time`. It comes from KEDA's clock, and whether a source is live depends on ours."""
        trigger = Trigger(parameters.text("query"), is_promql=True, namespace=parameters.text("namespace"))
        answer = await self._answers.ask(trigger)
        now = self._context.clock.time_ns() // 1_000_000
        return success_body(Reply(result_json({answer.labels: answer.value}, now), answer.warnings))

    async def _answer_on_worker(
        self, request: BaseRequest, handler: Callable[[handlers.Call], Reply], form: bytes, label: str
    ) -> bytes:
        clock, connection = self._context.clock, cast(ServerConnection, request.protocol)
        now = Arrival(microseconds(clock.monotonic()), clock.time_ns() // 1000)
        job = Job(self._limits.timeout, lambda: connection.has_eof)
        accepts_gzip = _ACCEPTS_GZIP.search(request.headers.get("Accept-Encoding", ""))

        def work(pause: Callable[[], None]) -> bytes:
            parameters = Parameters(form)
            job.timeout = min(job.timeout, parameters.seconds("timeout", job.timeout))
            job.check_time()
            budget = Budget(self._limits.max_samples, pause)
            try:
                body = success_body(handler(handlers.Call(self._querier, parameters, budget, now, label)), pause)
            except HistoryError:
                raise  # It names its own settings.
            except LimitError as error:
                raise LimitError(f"{error}, or raise query_max_samples") from None
            return igzip.compress(body, 1) if accepts_gzip and len(body) >= _MIN_GZIP_SIZE else body

        is_small = handler is handlers.query and len(form) <= _SMALL_FORM
        return await self._workers.run(job, work, Parameters(form).text("query") if is_small else "")

    def _hold_until_sent(self, body: bytes) -> bytes:
        """Bound the memory that clients can hold by not reading their answers."""
        if (size := len(body)) <= _SMALL_ANSWER:
            return body
        if self._unsent + size > _MAX_UNSENT:
            raise ApiError(ErrorType.UNAVAILABLE, "other clients have not read their large answers; try again later")

        def release(_: object) -> None:
            self._unsent -= size

        self._unsent += size
        cast(asyncio.Task[object], asyncio.current_task()).add_done_callback(release)  # It also sends the response.
        return body

    def _check_prefix(self, request: BaseRequest) -> None:
        if self._has_warned_of_prefix or not request.headers.get("User-Agent", "").startswith("Go-http-client/"):
            return
        if _FROM_KEDA.match(request.raw_path.partition("?")[2]):
            self._has_warned_of_prefix = True
            self._context.log.warning(
                "KEDA seems to ask /api/v1/query, where an outage or a warm-up looks like no load. "
                "Add /keda to the end of the trigger's serverAddress.",
                client=request.remote,
            )

    def _record(self, route: str, outcome: str, seconds: float) -> None:
        meters, exporter = self._context.meters, self._context.id
        meters.count(_REQUESTS, exporter=exporter, route=route, outcome=outcome).value += 1
        meters.record(_DURATION, seconds, exporter=exporter, route=route)


async def _read_form(request: BaseRequest) -> bytes:
    """Return the parameters of the body and then those of the URL, so that the body's come first."""
    in_url = request.raw_path.partition("?")[2].encode(errors="surrogateescape")
    if request.method != "POST":
        return in_url
    try:
        body = await read_body(request, _MAX_BODY_SIZE)
    except BodyError as error:
        raise ApiError(ErrorType.BAD_DATA, str(error), error.status) from None
    if body and request.content_type != _FORM:
        raise ApiError(ErrorType.BAD_DATA, f"the body must be a form, with the Content-Type {_FORM}")
    return body + b"&" + in_url
