"""What KEDA and the HPA do with a ScaledObject, without their stabilisation windows."""

import math
from typing import Any

import grpc

from exporters.keda_scaler import messages

TRIGGER = {"metricQuery": "sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama})", "operationOverTime": "avg", "targetValue": "40"}
_SCALED_OBJECT = messages.ScaledObjectRef(name="llama", namespace="inference", scalerMetadata=TRIGGER)
_FEWEST, _MOST = 1, 4
_TOLERANCE = 0.1


async def ask(channel: grpc.aio.Channel, replicas: int) -> tuple[float, int]:
    """The scaler's value, and the replicas that it calls for."""

    async def call(method: str, request: Any, response: Any) -> Any:
        body = await channel.unary_unary(f"/{messages.SERVICE}/{method}")(
            request.SerializeToString(), timeout=30, wait_for_ready=True
        )
        return response.FromString(body)

    [spec] = (await call("GetMetricSpec", _SCALED_OBJECT, messages.GetMetricSpecResponse)).metricSpecs
    request = messages.GetMetricsRequest(scaledObjectRef=_SCALED_OBJECT, metricName=spec.metricName)
    [reading] = (await call("GetMetrics", request, messages.GetMetricsResponse)).metricValues
    await call("IsActive", _SCALED_OBJECT, messages.IsActiveResponse)
    value, target = reading.metricValueFloat, spec.targetSizeFloat
    if abs(value / (target * replicas) - 1) <= _TOLERANCE:
        return value, replicas
    return value, min(max(math.ceil(value / target), _FEWEST), _MOST)
