"""Serves KEDA's ExternalScaler service, and gRPC's health and reflection services."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from exporters.keda_scaler import messages
from exporters.keda_scaler.answers import Answers
from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.trigger import Trigger, read_trigger
from pipeline.promql.errors import ParseError, QueryError
from pipeline.runtime.tasks import log_fault
from pipeline.telemetry.log import Log

_Call: TypeAlias = "grpc.aio.ServicerContext[bytes, bytes]"

_STREAM_PAUSE = 0.5
_READINESS_PAUSE = 0.2
_MAX_DETAILS_LENGTH = 1_000  # They travel in a header, which clients limit.

for _module in (health_pb2, reflection_pb2):
    messages.POOL.AddSerializedFile(_module.DESCRIPTOR.serialized_pb)


class ScalerService:
    def __init__(self, answers: Answers, is_ready: Callable[[], bool], log: Log) -> None:
        self._answers, self._is_ready, self._log = answers, is_ready, log
        self._health: Any = None
        self._stopping = asyncio.Event()
        self._warming_up: asyncio.Task[None] | None = None

    async def register(self, server: grpc.aio.Server) -> None:
        methods: dict[str, Any] = {
            "IsActive": self._unary(self._is_active),
            "GetMetricSpec": self._unary(self._get_metric_spec),
            "GetMetrics": self._unary(self._get_metrics),
            "StreamIsActive": grpc.unary_stream_rpc_method_handler(self._stream_is_active),
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(messages.SERVICE, methods)])
        self._health = health.aio.HealthServicer()
        self._warming_up = asyncio.create_task(self._serve_once_ready())
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        names = (messages.SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(names, server, messages.POOL)

    async def end_streams(self) -> None:
        self._stopping.set()
        if self._warming_up:
            await self._warming_up
            await self._health.enter_graceful_shutdown()

    async def _serve_once_ready(self) -> None:
        """Drive the readiness probe. The empty service name reports SERVING from the start."""
        await self._health.set(messages.SERVICE, health_pb2.HealthCheckResponse.NOT_SERVING)
        while not self._stopping.is_set():
            if self._is_ready():
                await self._health.set(messages.SERVICE, health_pb2.HealthCheckResponse.SERVING)
                return
            await self._pause(_READINESS_PAUSE)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    async def _is_active(self, body: bytes) -> Any:
        trigger = _trigger(messages.ScaledObjectRef.FromString(body))
        answer = await self._answers.ask(trigger)
        return messages.IsActiveResponse(result=answer.value > trigger.activation)

    async def _get_metric_spec(self, body: bytes) -> Any:
        scaled_object = messages.ScaledObjectRef.FromString(body)
        target = self._answers.target_of(_trigger(scaled_object), scaled_object.scalerMetadata)
        spec = {"metricName": _name(scaled_object), "targetSize": _int64(target), "targetSizeFloat": target}
        return messages.GetMetricSpecResponse(metricSpecs=[spec])

    async def _get_metrics(self, body: bytes) -> Any:
        request = messages.GetMetricsRequest.FromString(body)
        value = (await self._answers.ask(_trigger(request.scaledObjectRef))).value
        name = request.metricName or _name(request.scaledObjectRef)
        reading = {"metricName": name, "metricValue": _int64(value), "metricValueFloat": value}
        return messages.GetMetricsResponse(metricValues=[reading])

    async def _stream_is_active(self, body: bytes, call: _Call) -> AsyncIterator[bytes]:
        """Send nothing while the answer is unknown, because after an error KEDA waits up to a minute to reconnect."""
        last = None
        while not self._stopping.is_set():
            async with self._errors_as_statuses(call):
                try:
                    response = await self._is_active(body)
                except UnavailableError:
                    response = None
            if response is not None and response != last:
                yield response.SerializeToString()
            last = response
            await self._pause(_STREAM_PAUSE)

    def _unary(self, answer: Callable[[bytes], Awaitable[Any]]) -> Any:
        async def serve(body: bytes, call: _Call) -> bytes:
            async with self._errors_as_statuses(call):
                response: bytes = (await answer(body)).SerializeToString()
            return response

        return grpc.unary_unary_rpc_method_handler(serve)

    @asynccontextmanager
    async def _errors_as_statuses(self, call: _Call) -> AsyncIterator[None]:
        try:
            yield
        except (QueryError, DecodeError) as error:
            details = error.with_caret() if isinstance(error, ParseError) else str(error)
            await call.abort(grpc.StatusCode.INVALID_ARGUMENT, details[:_MAX_DETAILS_LENGTH])
        except UnavailableError as error:
            await call.abort(grpc.StatusCode.UNAVAILABLE, str(error)[:_MAX_DETAILS_LENGTH])
        except Exception as error:
            log_fault(self._log, error)
            await call.abort(grpc.StatusCode.INTERNAL, "the scaler failed; its log says why")


def _trigger(scaled_object: Any) -> Trigger:
    return read_trigger(scaled_object.namespace, scaled_object.name, scaled_object.scalerMetadata)


def _name(scaled_object: Any) -> str:
    return f"{scaled_object.namespace}-{scaled_object.name}"


def _int64(value: float) -> int:
    return max(-(2**63), min(math.ceil(value), 2**63 - 1))
