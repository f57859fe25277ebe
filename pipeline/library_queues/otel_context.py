"""Marks the collector's own work in the OpenTelemetry context, so that the program's SDK does not feed it back."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import context

_KEY = "pipeline.is_own"
# gRPC and HTTP instrumentation obeys the second key. Without it, each export would create a span to export.
COLLECTOR = context.Context({_KEY: True, "suppress_instrumentation": True})
PROGRAM = context.Context()


@contextmanager
def attached(otel_context: context.Context) -> Iterator[None]:
    """Attach the context. Tasks that are created inside inherit it."""
    token = context.attach(otel_context)
    try:
        yield
    finally:
        context.detach(token)


def is_collector(otel_context: context.Context | None) -> bool:
    return bool(otel_context and otel_context.get(_KEY))
