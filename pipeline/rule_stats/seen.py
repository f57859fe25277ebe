"""The names that have reached a group of rules. Recording stops once every wanted name has been seen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from pipeline.data.layout import Layout, MetricType
from pipeline.rule_stats.names import NameKind, WantedName

MAX_NAMES = 4096  # Of each kind.
_MAX_NAME_LENGTH = 256
_DISTRIBUTIONS = (MetricType.HISTOGRAM, MetricType.EXPONENTIAL_HISTOGRAM, MetricType.SUMMARY)
EXPORTED = "exported_"


@dataclass(eq=False)
class ObservedTarget:
    """What the warnings need to know about a scrape target."""

    labels: Mapping[str, str]
    honors_labels: bool
    is_scraped: bool = False
    has_answered: bool = False


class SeenNames:
    def __init__(self, targets: Mapping[tuple[str, str], ObservedTarget]) -> None:
        self._targets = targets  # By job and instance.
        self.names: dict[NameKind, dict[str, None]] = {kind: {} for kind in NameKind}
        self.families: set[str] = set()  # The metrics that are histograms or summaries.
        self.missing: list[WantedName] = []
        # For each label x that a rule wants as `exported_x`:
        self.exposed: set[str] = set()  # A target has exposed x itself.
        self.shadowed: set[str] = set()  # x is a target label, so an exposed x would get the prefix.
        self._unprefixed: set[str] = set()

    def look_for(self, wants: list[WantedName]) -> None:
        self.missing += wants
        self._unprefixed |= {want.text.removeprefix(EXPORTED) for want in wants if want.text.startswith(EXPORTED)}

    def add(self, kind: NameKind, names: Iterable[str]) -> None:
        recorded = self.names[kind]
        if not (new := [name for name in names if name not in recorded]):
            return
        short = [name for name in new if len(name) <= _MAX_NAME_LENGTH]
        recorded.update(dict.fromkeys(short[: MAX_NAMES - len(recorded)]))
        fresh = set(new)
        for want in self.missing:
            if want.kind is kind and want.matches_any(fresh):
                want.is_seen = True
        self.missing = [want for want in self.missing if not want.is_seen]

    def add_labels(self, labels: Mapping[str, str], target: ObservedTarget | None = None) -> None:
        """Record a target's own labels, or with target given, those of a series scraped from it."""
        if not labels.keys() <= self.names[NameKind.LABEL].keys():
            self.add(NameKind.LABEL, labels)
        if target:
            if (name := labels.get("__name__", "")) not in self.names[NameKind.SERIES]:
                self.add(NameKind.SERIES, (name,))
            for name in self._unprefixed:
                self._add_values(name, {labels.get(name)}, target)

    def add_layout(self, layout: Layout) -> None:
        kinds = {want.kind for want in self.missing}
        if NameKind.METRIC in kinds:
            descriptors = [metric.descriptor for metric in layout.metrics()]
            self.add(NameKind.METRIC, [metric.name for metric in descriptors])
            distributions = {metric.name for metric in descriptors if metric.type in _DISTRIBUTIONS}
            self.families |= distributions & self.names[NameKind.METRIC].keys()
        if kinds <= {NameKind.METRIC}:
            return
        distinct = {id(point): point for metric in layout.metrics() for point in metric.points}
        self.add_attributes(layout.resource.attributes.to_dict(), [point.to_dict() for point in distinct.values()])

    def add_attributes(self, resource: Mapping[str, object], points: Sequence[Mapping[str, object]]) -> None:
        self.add(NameKind.RESOURCE, resource)
        self.add(NameKind.POINT, dict.fromkeys(chain.from_iterable(points)))
        target = self._targets.get((str(resource.get("service.name")), str(resource.get("service.instance.id"))))
        for name in self._unprefixed:
            self._add_values(name, {str(point[name]) for point in points if point.get(name)}, target)

    def _add_values(self, name: str, values: set[str] | set[str | None], target: ObservedTarget | None) -> None:
        if target is None:
            # Another process scraped this. A target label has one value, so several values mean an exposed label.
            if len(values) > 1:
                self.exposed.add(name)
        elif name in target.labels and not target.honors_labels:
            self.shadowed.add(name)
        elif values - {target.labels.get(name), None}:
            self.exposed.add(name)
