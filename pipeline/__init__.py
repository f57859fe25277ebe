"""An OpenTelemetry Collector in Python. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

from pipeline.errors import ConfigError, ConsumeError, PipelineError, StartError, UsageError
from pipeline.version import __version__

__all__ = [
    "BatchView",
    "Collector",
    "ConfigError",
    "ConsumeError",
    "DataError",
    "ExponentialHistogram",
    "Filter",
    "Histogram",
    "LogRecord",
    "PipelineError",
    "Point",
    "Span",
    "SpanEvent",
    "StartError",
    "Summary",
    "Transform",
    "UsageError",
    "__version__",
    "from_otlp",
    "from_records",
    "parse_page",
    "to_otlp",
    "to_records",
]

_HOMES = {
    "library.collector": ("Collector",),
    "data.checks": ("DataError",),
    "data.points": ("ExponentialHistogram", "Histogram", "Summary"),
    "data.batch_view": ("BatchView", "LogRecord", "Point", "Span", "SpanEvent"),
    "library.otlp": ("from_otlp", "to_otlp"),
    "library.ottl": ("Filter", "Transform"),
    "library.page": ("parse_page",),
    "library.records": ("from_records", "to_records"),
}

if TYPE_CHECKING:
    from pipeline.data.batch_view import BatchView, LogRecord, Point, Span, SpanEvent
    from pipeline.data.checks import DataError
    from pipeline.data.points import ExponentialHistogram, Histogram, Summary
    from pipeline.library.collector import Collector
    from pipeline.library.otlp import from_otlp, to_otlp
    from pipeline.library.ottl import Filter, Transform
    from pipeline.library.page import parse_page
    from pipeline.library.records import from_records, to_records
else:  # Out of a type checker's sight, or it would take any name for one of ours.

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{module}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
