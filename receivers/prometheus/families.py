"""Which metric a sample belongs to. That goes by its name, not by its place on the page."""

import enum
from collections.abc import Iterable
from typing import NamedTuple

from pipeline.data.attributes import Attributes
from pipeline.data.layout import TYPES_WITH_TEMPORALITY, Descriptor, MetricType, Temporality
from pipeline.data.sharing import shared
from pipeline.exposition.lines import Note
from pipeline.exposition.report import REPORTED, Metadata
from receivers.prometheus.units import to_ucum

_SUFFIXES = ("_bucket", "_count", "_sum", "_total", "_info", "_created")
_KEPT_FOR_SCRAPES = 10  # So that a series that has left the page still has its type when it goes stale.
_MOST_ABSENT = 2000
_TYPES = {
    "counter": MetricType.SUM,
    "info": MetricType.SUM,
    "stateset": MetricType.SUM,
    "histogram": MetricType.HISTOGRAM,
    "summary": MetricType.SUMMARY,
}


_UNKNOWN = Metadata()
_PLACES = {word.upper(): place for place, word in enumerate(Metadata._fields)}


class Role(enum.IntEnum):
    VALUE = enum.auto()
    BOUND = enum.auto()  # A bucket or a quantile.
    COUNT = enum.auto()
    SUM = enum.auto()
    CREATED = enum.auto()


class Route(NamedTuple):
    family: str
    metadata: Metadata
    type: MetricType
    role: Role
    declared_as: str  # The name on its TYPE line.

    def within(self, kind: MetricType, name: str) -> "Route":
        """For a family that began as another kind."""
        return self._replace(role=_role(kind, name, is_created=name != self.family and name.endswith("_created")))


class Catalogue:
    """The TYPE, HELP and UNIT lines that a target has sent lately."""

    def __init__(self) -> None:
        self._entries: dict[str, Metadata] = {}
        self._routes: dict[str, Route] = {}
        self._absent_for: dict[str, int] = {}

    def note(self, note: Note) -> None:
        before = self._entries.get(note.family)
        if before is None or before[_PLACES[note.word]] != note.text:
            self._routes.clear()
            self._entries[note.family] = _amended(before or _UNKNOWN, note.word, note.text)

    def now_on_page(self, families: Iterable[str]) -> None:
        self._routes.clear()
        self._absent_for = {family: self._absent_for.get(family, 0) for family in self._entries.keys() - families}
        if len(self._absent_for) > max(_MOST_ABSENT, len(self._entries) * 3 // 4):
            # Failed scrapes do not age anything, and a target may fail with new names each time.
            oldest = [family for family in self._entries if family in self._absent_for]
            for family in oldest[: len(oldest) // 2]:
                del self._entries[family], self._absent_for[family]

    def age(self) -> bool:
        """Call once for each scrape. Returns whether anything was forgotten."""
        if not self._absent_for:
            return False
        expired = [family for family, scrapes in self._absent_for.items() if scrapes >= _KEPT_FOR_SCRAPES]
        self._absent_for = {
            family: scrapes + 1 for family, scrapes in self._absent_for.items() if scrapes < _KEPT_FOR_SCRAPES
        }
        for family in expired:
            del self._entries[family]
            self._routes.clear()
        return bool(expired)

    def route(self, name: str) -> Route:
        return self._routes.get(name) or self._routes.setdefault(name, self._find_route(name))

    def _find_route(self, name: str) -> Route:
        family, metadata, suffix = name, REPORTED.get(name) or self._entries.get(name), ""
        if metadata is None:
            suffix = next((one for one in _SUFFIXES if name.endswith(one) and name != one), "")
            metadata = self._entries.get(name.removesuffix(suffix))
            if metadata and metadata.type != "counter":
                family = name.removesuffix(suffix)
            elif metadata and suffix == "_created":
                family = name.removesuffix(suffix) + "_total"
        return _route(name, family, metadata or _UNKNOWN, suffix)


@shared
def _amended(metadata: Metadata, word: str, text: str) -> Metadata:
    return metadata._replace(**{word.lower(): text})


@shared
def _route(name: str, family: str, metadata: Metadata, suffix: str) -> Route:
    kind = _TYPES.get(metadata.type, MetricType.GAUGE)
    return Route(family, metadata, kind, _role(kind, name, is_created=suffix == "_created"), name.removesuffix(suffix))


def _role(kind: MetricType, name: str, *, is_created: bool) -> Role:
    if kind != MetricType.GAUGE and is_created:
        return Role.CREATED
    if kind in (MetricType.GAUGE, MetricType.SUM):
        return Role.VALUE
    return Role.COUNT if name.endswith("_count") else Role.SUM if name.endswith("_sum") else Role.BOUND


@shared
def describe(family: str, metadata: Metadata, kind: MetricType, trim_suffixes: bool) -> Descriptor:
    if trim_suffixes and kind == MetricType.SUM:
        family = family.removesuffix("_total")
    if trim_suffixes:
        family = family.removesuffix(f"_{metadata.unit}")
    temporality = Temporality.CUMULATIVE if kind in TYPES_WITH_TEMPORALITY else Temporality.UNSPECIFIED
    origin = _origin(metadata.type)
    return Descriptor(
        family, kind, metadata.help, to_ucum(metadata.unit), temporality, metadata.type == "counter", origin
    )


@shared
def _origin(written_type: str) -> Attributes:
    return Attributes({"prometheus.type": written_type})
