"""The exemplars of a page. They change at every scrape, so like the values they are kept in columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from pipeline.prometheus.lines import RawExemplar


@dataclass(slots=True, repr=False)
class ScrapedExemplars:
    """Each column has a row for each exemplar."""

    samples: list[int] = field(default_factory=list)  # Ascending. A native histogram may have several exemplars.
    label_names: list[tuple[str, ...]] = field(default_factory=list)  # In any order.
    label_values: list[tuple[str, ...]] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    times_ms: list[int | None] = field(default_factory=list)

    def add(self, sample: int, exemplars: Iterable[RawExemplar]) -> None:
        for labels, value, time_ms in exemplars:
            names, texts = zip(*labels, strict=True) if labels else ((), ())
            self.samples.append(sample)
            self.label_names.append(names)
            self.label_values.append(texts)
            self.values.append(value)
            self.times_ms.append(time_ms)

    def extend(self, other: "ScrapedExemplars", first_sample: int) -> None:
        """Appends the rows of other, whose sample 0 is first_sample here."""
        self.samples += map(first_sample.__add__, other.samples) if first_sample else other.samples
        self.label_names += other.label_names
        self.label_values += other.label_values
        self.values += other.values
        self.times_ms += other.times_ms

    def by_sample(self) -> dict[int, list[RawExemplar]]:
        found: dict[int, list[RawExemplar]] = {}
        rows = zip(self.samples, self.label_names, self.label_values, self.values, self.times_ms, strict=True)
        for sample, names, texts, value, time_ms in rows:
            found.setdefault(sample, []).append(RawExemplar(sorted(zip(names, texts, strict=True)), value, time_ms))
        return found

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"ScrapedExemplars({self.by_sample()})"
