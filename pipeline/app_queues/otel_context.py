"""Tells what a collector does from what its host does, so that the host's telemetry does not feed on itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import context

_KEY = "pipeline.is_own"
# OpenTelemetry's instrumentation of gRPC and HTTP goes by the second key. A span for each export would never end.
OWN = context.Context({_KEY: True, "suppress_instrumentation": True})
HOSTS = context.Context()


@contextmanager
def working_as(origin: context.Context) -> Iterator[None]:
    """Tasks that are made inside keep it."""
    token = context.attach(origin)
    try:
        yield
    finally:
        context.detach(token)


def is_own(origin: context.Context | None) -> bool:
    return bool(origin and origin.get(_KEY))
