"""From a request's bytes into the pipeline, whichever way they came."""

import asyncio

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from pipeline.component import BYTES_PER_POINT, Consumer, Context
from pipeline.data.batch import Batch
from pipeline.data.decode import decode_request
from pipeline.data.otlp_json import parse_message


async def accept(body: bytes, intake: Consumer, context: Context, *, is_json: bool = False) -> None:
    """Raises DecodeError or ConsumeError."""
    batch = await context.compute(len(body) // BYTES_PER_POINT, _decode, body, is_json)
    if batch.size:
        # A sender that hangs up must not cut short a batch that now holds others' points too.
        await asyncio.shield(intake.consume(batch))


def _decode(body: bytes, is_json: bool) -> Batch:
    request = ExportMetricsServiceRequest()
    parse_message(body, request, is_json=is_json)
    return decode_request(request)
