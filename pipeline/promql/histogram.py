"""A native histogram, which is one sample of a series."""

from collections.abc import Mapping
from dataclasses import dataclass, field

CUSTOM_BUCKETS = -53  # The schema of a histogram with explicit bounds.


@dataclass(frozen=True, slots=True)
class NativeHistogram:
    """Buckets are keyed by Prometheus's index, which is OTLP's plus 1. With custom buckets, it is a position."""

    count: float = 0.0
    sum: float = 0.0
    schema: int = 0
    zero_threshold: float = 0.0
    zero_count: float = 0.0
    positive: Mapping[int, float] = field(default_factory=dict)
    negative: Mapping[int, float] = field(default_factory=dict)
    custom_bounds: tuple[float, ...] = ()
    is_gauge: bool = False
