"""Tells apart the series that would have the same labels in Prometheus."""

from collections.abc import Hashable, Iterable
from itertools import count

from pipeline.store.labels import Labels
from pipeline.store.series import Series, SeriesFamily
from pipeline.store.source import SampleSource, SourceGroup, SourceKind

_JOB_AND_INSTANCE = frozenset({"job", "instance", "service.name", "service.instance.id"})
_ANONYMOUS = SourceKind.SIDECAR, SourceKind.SDK  # Two such sources are never one target.


class Peers:
    """The groups of sources that show the same job and instance."""

    __slots__ = ("__weakref__", "_first", "differing", "own_targets")

    def __init__(self) -> None:
        self._first: dict[str, str] | None = None
        self.differing: frozenset[str] = frozenset()  # Resource attributes. It only grows, so that labels do not flap.
        self.own_targets: set[SourceGroup] = set()  # Those that have no unique address as their instance.

    def add(self, group: SourceGroup) -> None:
        if group.kind is SourceKind.OWN_TARGET and not group.instance:
            self.own_targets.add(group)
        own = identifying_attributes(group.key, group.kind)
        self._first = own if self._first is None else self._first
        differing = {name for name, _ in own.items() ^ self._first.items()}
        if not differing <= self.differing:
            self.differing |= differing


def identifying_attributes(key: Hashable, kind: SourceKind) -> dict[str, str]:
    """Return the resource attributes in a group's key, other than job and instance."""
    if isinstance(key, Labels):
        own = {name: value for name, value in key.items() if name not in _JOB_AND_INSTANCE}
        if own.get("host.name") == own.get("pod"):  # It is only an alias of the pod.
            own.pop("host.name", None)
        return own
    if kind is SourceKind.TARGET and isinstance(key, tuple):
        pairs = zip(("k8s.namespace.name", "service.namespace"), key[2:], strict=True)
        return {name: value for name, value in pairs if value}
    return {}


def job_of(resource: Labels, kind: SourceKind) -> str:
    """Prometheus's OTLP receiver puts the namespace before the name."""
    job, namespace = resource.get("job"), resource.get("service.namespace")
    is_prefixed = kind is SourceKind.SDK and namespace and job and job == resource.get("service.name")
    return f"{namespace}/{job}" if is_prefixed else job


def may_have_twins(family: SeriesFamily) -> bool:
    """Whether another series may have the labels of one in this family, without being the same series."""
    group = family.source.group
    if group in group.peers.own_targets:
        return family.has_twins or len(group.peers.own_targets) > 1
    return family.has_twins or (len(group.sources) > 1 and group.kind in _ANONYMOUS)


def number_of(series: Series) -> int:
    """Return 0, or a higher number if other series have the same labels. A series keeps its number."""
    if series.number is None:
        source, metric = series.source, series.family.metric
        group = source.group
        sources: Iterable[SampleSource] = group.sources if group.kind in _ANONYMOUS else ()
        if group in group.peers.own_targets:  # A target that is gone may be this one, before a reload.
            sources = (one for other in group.peers.own_targets for one in other.sources if not one.is_gone)
        families = [series.family, *(one.families[metric] for one in sources if metric in one.families)]
        alike: dict[Labels, list[Series]] = {}
        for family in dict.fromkeys(families):
            for one in family.series.values():
                alike.setdefault(one.labels, []).append(one)
        for some in alike.values():
            taken = {one.number for one in some}
            free = (number for number in count() if number not in taken)
            for one in some:
                one.number = next(free) if one.number is None else one.number
    return series.number or 0
