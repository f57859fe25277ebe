"""The collector's own metrics, kept as plain numbers that cost nothing until they are read."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from pipeline.data.signals import Signal

Labels: TypeAlias = tuple[tuple[str, str], ...]


class Meter(NamedTuple):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    description: str
    unit: str = ""
    bounds: Sequence[float] = ()
    loss: str | None = None  # For a count of lost items: the reason, or "" if a label gives it.
    signal: Signal = "metrics"

    @property
    def full_name(self) -> str:
        return f"otelcol_{self.name}"


@dataclass(slots=True)
class Count:
    value: int = 0


@dataclass(slots=True)
class Distribution:
    counts: list[int]  # One for each bound, and one for what is above the last.
    total: float = 0


@dataclass
class Meters:
    readings: dict[Meter, dict[Labels, Callable[[], float]]] = field(default_factory=dict)
    distributions: dict[Meter, dict[Labels, Distribution]] = field(default_factory=dict)
    # Set while metrics are pushed, because the SDK needs each observation as it happens.
    on_record: Callable[[Meter, float, Labels], None] | None = None
    _counts: dict[tuple[Meter, Labels], Count] = field(default_factory=dict)

    def count(self, meter: Meter, **labels: str) -> Count:
        """Instances of a component that have the same labels share one count."""
        count = self._counts.setdefault((meter, tuple(labels.items())), Count())
        self.observe(meter, lambda: count.value, **labels)
        return count

    def observe(self, meter: Meter, read: Callable[[], float], **labels: str) -> None:
        self.readings.setdefault(meter, {})[tuple(labels.items())] = read

    def forget(self, meter: Meter, **labels: str) -> None:
        self.readings[meter].pop(tuple(labels.items()), None)

    def forget_readings(self, **owner: str) -> None:
        """Drop a removed component's callbacks, which would keep it alive. Its counters stay."""
        for meter, readings in list(self.readings.items()):
            for labels in [labels for labels in list(readings) if owner.items() <= set(labels)]:
                if (meter, labels) not in self._counts:
                    del readings[labels]

    def record(self, meter: Meter, value: float, **labels: str) -> None:
        pairs, known = tuple(labels.items()), self.distributions.setdefault(meter, {})
        if pairs not in known:
            known[pairs] = Distribution([0] * (len(meter.bounds) + 1))
        known[pairs].counts[bisect_left(meter.bounds, value)] += 1
        known[pairs].total += value
        if self.on_record:
            self.on_record(meter, value, pairs)
