"""Finds a sample's metric family from its name and the page's TYPE, HELP and UNIT lines."""

import enum
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pipeline.data.attributes import Attributes
from pipeline.data.interning import interned
from pipeline.data.layout import TYPES_WITH_TEMPORALITY, Descriptor, MetricType, Temporality
from pipeline.prometheus.lines import MetadataLine
from pipeline.prometheus.report import REPORT_METRICS, FamilyMetadata
from receivers.prometheus.config.units import to_ucum

_SUFFIXES = ("_bucket", "_count", "_sum", "_total", "_info", "_created")
# The suffixes that belong to a family of each type. A sample with another suffix is a separate metric.
_OWN_SUFFIXES = {
    "histogram": ("_bucket", "_count", "_sum", "_created"),
    "summary": ("_count", "_sum", "_created"),
    "gaugehistogram": ("_bucket",),
    "info": ("_info",),
}
_KEPT_FOR_SCRAPES = 10  # A series that has left the page still needs its type when it goes stale.
_MAX_ABSENT = 2000
_TYPES = {
    "counter": MetricType.SUM,
    "info": MetricType.SUM,
    "stateset": MetricType.SUM,
    "histogram": MetricType.HISTOGRAM,
    "summary": MetricType.SUMMARY,
}
_UNKNOWN = FamilyMetadata()
_FIELD_INDEX = {word.upper(): index for index, word in enumerate(FamilyMetadata._fields)}


class SampleRole(enum.IntEnum):
    VALUE = enum.auto()
    BOUND = enum.auto()  # A bucket or a quantile.
    COUNT = enum.auto()
    SUM = enum.auto()
    CREATED = enum.auto()


class FamilyInfo(NamedTuple):
    """The metric family that a sample name belongs to, and the sample's role in it."""

    family: str
    metadata: FamilyMetadata
    type: MetricType
    role: SampleRole
    declared_as: str  # The name on its TYPE line.

    def as_part_of(self, kind: MetricType, name: str) -> "FamilyInfo":
        """Recompute the role for a family that already has another type."""
        return self._replace(role=_role(kind, name, is_created=name != self.family and name.endswith("_created")))


class MetadataCache:
    """The TYPE, HELP and UNIT lines that a target has sent recently."""

    def __init__(self) -> None:
        self._entries: dict[str, FamilyMetadata] = {}
        self._lookups: dict[str | tuple[str, str], FamilyInfo] = {}
        self._absent_for: dict[str, int] = {}

    @property
    def entries(self) -> Mapping[str, FamilyMetadata]:
        return self._entries

    def add(self, line: MetadataLine) -> None:
        before = self._entries.get(line.family)
        if before is None or before[_FIELD_INDEX[line.word]] != line.text:
            self._lookups.clear()
            self._entries[line.family] = _amended(before or _UNKNOWN, line.word, line.text)

    def set_current_families(self, families: Iterable[str]) -> None:
        self._lookups.clear()
        self._absent_for = {family: self._absent_for.get(family, 0) for family in self._entries.keys() - families}
        if len(self._absent_for) > max(_MAX_ABSENT, len(self._entries) * 3 // 4):
            # Bound the cache: failed scrapes do not age it, and a target may fail with new names each time.
            oldest = [family for family in self._entries if family in self._absent_for]
            for family in oldest[: len(oldest) // 2]:
                del self._entries[family], self._absent_for[family]

    def age(self) -> bool:
        """Call once for each scrape. Return whether any entry expired."""
        if not self._absent_for:
            return False
        expired = [family for family, scrapes in self._absent_for.items() if scrapes >= _KEPT_FOR_SCRAPES]
        self._absent_for = {
            family: scrapes + 1 for family, scrapes in self._absent_for.items() if scrapes < _KEPT_FOR_SCRAPES
        }
        for family in expired:
            del self._entries[family]
            self._lookups.clear()
        return bool(expired)

    def family_of(self, name: str, original_name: str = "") -> FamilyInfo:
        """`original_name` is the sample's name on the page, if a rule renamed it."""
        key = (name, original_name) if original_name else name
        return self._lookups.get(key) or self._lookups.setdefault(
            key, self._find_renamed(name, original_name) if original_name else self._find(name)
        )

    def _find(self, name: str) -> FamilyInfo:
        if metadata := REPORT_METRICS.get(name) or self._entries.get(name):
            return _family_info(name, name, metadata, "")
        suffix = next((one for one in _SUFFIXES if name.endswith(one) and name != one), "")
        base = name.removesuffix(suffix)
        metadata = self._entries.get(base, _UNKNOWN)
        if metadata.type == "counter" and suffix != "_created":
            return _family_info(name, name, metadata, suffix)
        if metadata.type == "counter" and (total := self._entries.get(f"{base}_total", metadata)).type == "counter":
            return _family_info(name, f"{base}_total", total, suffix)
        if suffix in _OWN_SUFFIXES.get(metadata.type, ()):
            return _family_info(name, base, metadata, suffix)
        return _family_info(name, name, _UNKNOWN, suffix)

    def _find_renamed(self, name: str, original_name: str) -> FamilyInfo:
        """A renamed sample keeps its TYPE, HELP and UNIT, unless the page declares others for its new name."""
        own, original = self.family_of(name), self.family_of(original_name)
        if own.metadata.type != _UNKNOWN.type or original.metadata == _UNKNOWN:
            return own
        suffix = original_name.removeprefix(original.declared_as)
        if original.family != original_name and name.endswith(suffix) and name != suffix:
            family = name.removesuffix(suffix) + original.family.removeprefix(original.declared_as)
        elif original.family == original_name or original.role is SampleRole.VALUE:
            family = name
        else:  # Without its suffix, it no longer belongs to the family.
            return own
        is_taken = self.family_of(family).metadata.type not in (_UNKNOWN.type, original.metadata.type)
        return own if is_taken else original._replace(family=family)


def gauge_info(name: str, metadata: FamilyMetadata) -> FamilyInfo:
    """Describe a histogram's or summary's sample that is sent as a gauge."""
    return _family_info(name, name, metadata._replace(type="gauge"), "")


@interned
def _amended(metadata: FamilyMetadata, word: str, text: str) -> FamilyMetadata:
    return metadata._replace(**{word.lower(): text})


@interned
def _family_info(name: str, family: str, metadata: FamilyMetadata, suffix: str) -> FamilyInfo:
    kind = _TYPES.get(metadata.type, MetricType.GAUGE)
    role = _role(kind, name, is_created=suffix == "_created")
    return FamilyInfo(family, metadata, kind, role, name.removesuffix(suffix))


def _role(kind: MetricType, name: str, *, is_created: bool) -> SampleRole:
    if kind != MetricType.GAUGE and is_created:
        return SampleRole.CREATED
    if kind in (MetricType.GAUGE, MetricType.SUM):
        return SampleRole.VALUE
    return (
        SampleRole.COUNT if name.endswith("_count") else SampleRole.SUM if name.endswith("_sum") else SampleRole.BOUND
    )


@interned
def family_descriptor(family: str, metadata: FamilyMetadata, kind: MetricType, trim_suffixes: bool) -> Descriptor:
    if trim_suffixes and kind == MetricType.SUM:
        family = family.removesuffix("_total")
    if trim_suffixes:
        family = family.removesuffix(f"_{metadata.unit}")
    temporality = Temporality.CUMULATIVE if kind in TYPES_WITH_TEMPORALITY else Temporality.UNSPECIFIED
    unit, is_monotonic = to_ucum(metadata.unit), metadata.type == "counter"
    return Descriptor(family, kind, metadata.help, unit, temporality, is_monotonic, _type_attribute(metadata.type))


@interned
def _type_attribute(scraped_type: str) -> Attributes:
    return Attributes({"prometheus.type": scraped_type})
