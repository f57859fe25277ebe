"""The names that have reached a ledger's rules. Once all that they want has come, nothing more is kept."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pipeline.data.layout import Layout, MetricType
from pipeline.gocompat.regex import compile_regex
from pipeline.rules.rule import Space, Want

MAX_NAMES = 4096  # In each space.
_LONGEST_NAME = 256
_HAVE_PARTS = (MetricType.HISTOGRAM, MetricType.EXPONENTIAL_HISTOGRAM, MetricType.SUMMARY)
EXPORTED = "exported_"


@dataclass(eq=False)
class Origin:
    """A target that is being scraped."""

    labels: Mapping[str, str]
    honors_labels: bool
    is_scraped: bool = False
    has_answered: bool = False


class Seen:
    def __init__(self) -> None:
        self.names: dict[Space, dict[str, None]] = {space: {} for space in Space}
        self.families: set[str] = set()  # The metrics that are histograms or summaries.
        self.unmet: list[Want] = []
        # Of the labels that are wanted with `exported_` before them: those that a page has brought,
        # and those that a target has, so that a page's would get the prefix.
        self.brought: set[str] = set()
        self.shadowed: set[str] = set()
        self._unprefixed: set[str] = set()

    def look_for(self, wants: list[Want]) -> None:
        self.unmet += wants
        self._unprefixed |= {want.text.removeprefix(EXPORTED) for want in wants if want.text.startswith(EXPORTED)}

    def note(self, space: Space, names: Iterable[str]) -> None:
        known = self.names[space]
        if not (new := [name for name in names if name not in known]):
            return
        known.update(dict.fromkeys([name for name in new if len(name) <= _LONGEST_NAME][: MAX_NAMES - len(known)]))
        fresh = set(new)
        for want in self.unmet:
            if want.space is space and (
                any(map(compile_regex(want.pattern).matches, new)) if want.pattern else want.text in fresh
            ):
                want.is_met = True
        self.unmet = [want for want in self.unmet if not want.is_met]

    def note_labels(self, labels: Mapping[str, str], origin: Origin | None = None) -> None:
        """Those of a target, or of one of origin's series."""
        if not labels.keys() <= self.names[Space.LABEL].keys():
            self.note(Space.LABEL, labels)
        if origin:
            if (name := labels.get("__name__", "")) not in self.names[Space.SERIES]:
                self.note(Space.SERIES, (name,))
            for name in self._unprefixed:
                self._note_values(name, {labels.get(name)}, origin)

    def note_layout(self, layout: Layout, origins: Mapping[tuple[str, str], Origin]) -> None:
        spaces = {want.space for want in self.unmet}
        if Space.METRIC in spaces:
            descriptors = [metric.descriptor for metric in layout.metrics()]
            self.note(Space.METRIC, [one.name for one in descriptors])
            known = self.names[Space.METRIC]
            self.families.update([one.name for one in descriptors if one.type in _HAVE_PARTS and one.name in known])
        if spaces <= {Space.METRIC}:
            return
        resource = layout.resource.attributes.to_dict()
        distinct = {id(point): point for metric in layout.metrics() for point in metric.points}
        points = [point.to_dict() for point in distinct.values()]
        self.note(Space.RESOURCE, resource)
        self.note(Space.POINT, {key: None for point in points for key in point})
        origin = origins.get((str(resource.get("service.name")), str(resource.get("service.instance.id"))))
        for name in self._unprefixed:
            self._note_values(name, {str(point[name]) for point in points if point.get(name)}, origin)

    def _note_values(self, name: str, values: set[str] | set[str | None], origin: Origin | None) -> None:
        if origin is None:
            # Someone else scraped this. All that is sure is that a target's label has one value.
            if len(values) > 1:
                self.brought.add(name)
        elif name in origin.labels and not origin.honors_labels:
            self.shadowed.add(name)
        elif values - {origin.labels.get(name), None}:
            self.brought.add(name)
