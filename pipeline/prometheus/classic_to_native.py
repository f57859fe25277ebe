"""Fold the classic histograms of a text page into native ones with custom buckets."""

import contextlib
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from pipeline.gocompat import parse_float
from pipeline.prometheus.lines import LabelPairs, PageError, TextFormat, series_text
from pipeline.prometheus.native import NativeHistogram, from_classic, timestamped
from pipeline.prometheus.page import PageShape, ParsedPage, Resolve
from pipeline.prometheus.read import TextReader

_Series = TypeVar("_Series")


class _Written(NamedTuple):
    text: bytes
    name: str
    labels: LabelPairs


@dataclass
class _Group:
    """The lines of one histogram, which follow one another."""

    written: _Written
    samples: list[int] = field(default_factory=list)
    buckets: list[tuple[float, int]] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)

    @cached_property
    def duplicates(self) -> int:
        return len(self.samples) - len(self.totals) - len(dict(self.buckets))

    def native(self, values: list[float]) -> NativeHistogram:
        totals = {suffix: values[sample] for suffix, sample in self.totals.items()}
        buckets = [(bound, values[sample]) for bound, sample in self.buckets]
        return from_classic(buckets, totals.get("_count"), totals.get("_sum", 0.0))


class ClassicToNativeReader(Generic[_Series]):
    def __init__(
        self, page_format: TextFormat, resolve: Resolve[_Series], most_lines: int, *, keep_classic: bool
    ) -> None:
        self._reader = TextReader(page_format, _Written, most_lines)
        self._resolve, self._keep_classic = resolve, keep_classic
        self._written: PageShape[_Written] | None = None
        self._groups: dict[int, _Group] = {}  # By their last sample, after which they take their place.
        self._sound: set[int] | None = None
        self._shape: PageShape[_Series] = PageShape()
        self._sources: list[int | _Group] = []
        self._known: dict[bytes, _Series] = {}

    def read(self, body: bytes) -> ParsedPage[_Series]:
        written = self._reader.read(body)
        if written.shape is not self._written:
            self._written, self._groups, self._sound = written.shape, _find_groups(written.shape), None
        natives = {}
        for last, group in self._groups.items():
            with contextlib.suppress(PageError):  # As in Prometheus, such a histogram is left out.
                if not (native := group.native(written.values)).has_negative_count:
                    natives[last] = native
        if written.error:  # The bad line may have been part of it.
            natives.pop(len(written.values) - 1, None)
        if natives.keys() != self._sound:
            self._sound = set(natives)
            self._lay_out(written.shape, self._sound)
        page = ParsedPage(self._shape, [], error=written.error)
        if len(natives) < len(self._groups) and not self._keep_classic:
            broken = (group for last, group in self._groups.items() if last not in natives)
            page.broken_histograms = [(one.written.name, one.written.labels, len(one.samples)) for one in broken]
        for sample, source in enumerate(self._sources):
            if isinstance(source, int):
                origin, exemplars = source, written.exemplars.get(source)
                page.values.append(written.values[source])
            else:
                origin = source.samples[-1]
                exemplars = timestamped(one for member in source.samples for one in written.exemplars.get(member, ()))
                page.values.append(math.nan)
                page.natives[sample] = natives[origin]
                if source.duplicates and not self._keep_classic:  # Else they are counted with the classic one.
                    page.duplicates[sample] = source.duplicates
            if exemplars:
                page.exemplars[sample] = exemplars
            if origin in written.times_ms:
                page.times_ms[sample] = written.times_ms[origin]
        return page

    def _lay_out(self, written: PageShape[_Written], sound: set[int]) -> None:
        folded = set() if self._keep_classic else {one for group in self._groups.values() for one in group.samples}
        before, self._known, self._sources, places = self._known, {}, [], []
        for sample in range(len(written.series)):
            places.append(len(self._sources))
            if sample not in folded:
                self._sources.append(sample)
            if sample in sound:
                self._sources.append(self._groups[sample])
        places.append(len(self._sources))
        self._shape = PageShape([], [(places[sample], note) for sample, note in written.metadata])
        for source in self._sources:
            one = written.series[source] if isinstance(source, int) else source.written
            self._known[one.text] = before[one.text] if one.text in before else self._resolve(*one)
            self._shape.series.append(self._known[one.text])


def _find_groups(shape: PageShape[_Written]) -> dict[int, _Group]:
    types = {sample: note for sample, note in shape.metadata if note.word == "TYPE"}
    groups: list[_Group] = []
    family = None
    for sample, (_, name, labels) in enumerate(shape.series):
        if note := types.get(sample):
            family = note.family if note.text == "histogram" else None
        if family is None or not name.startswith(family):
            continue
        suffix, bound = name.removeprefix(family), parse_float(dict(labels).get("le", ""))
        if suffix not in ("_count", "_sum") and (suffix != "_bucket" or bound is None or math.isnan(bound)):
            continue
        own = sorted(pair for pair in labels if pair[0] != "le")
        if not groups or groups[-1].samples[-1] != sample - 1 or groups[-1].written[1:] != (family, own):
            groups.append(_Group(_Written(series_text(family, own), family, own)))
        groups[-1].samples.append(sample)
        if suffix == "_bucket" and bound is not None:
            groups[-1].buckets.append((bound, sample))
        else:
            groups[-1].totals[suffix] = sample
    return {group.samples[-1]: group for group in groups}
