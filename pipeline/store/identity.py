"""Which source sent a chunk's points."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from pipeline.gocompat import is_local, split_host_port
from pipeline.store.labels import Labels
from pipeline.store.limits import NEVER
from pipeline.store.source import Group, Kind, Source
from pipeline.store.store import Store

_SCRAPE_ATTRIBUTES = ("url.scheme", "server.port", "http.scheme", "net.host.port")  # The Collector's, new and old.
_OF_A_COLLECTOR = re.compile(r"collector|replica|shard|^host\.|^os\.|^process\.")
_MAX_JOBS_WITH_MOVED_ATTRIBUTES = 1_000
_SPARE_SOURCES = 10_000  # With no series, in a full store.


class Origin(NamedTuple):
    """What a resource says of its source."""

    kind: Kind
    key: Hashable
    job: str
    target: int = 0


def origin_of(resource: Labels, target: int) -> Origin:
    job, instance = resource.get("service.name"), resource.get("service.instance.id")
    if target:
        return Origin(Kind.OWN_TARGET, (target, job, instance), job, target)
    host, port = split_host_port(instance) or (instance, "")
    is_address = port.isdigit() and not resource.get("telemetry.sdk.name")
    if not instance or not (is_address or any(map(resource.get, _SCRAPE_ATTRIBUTES))):
        return Origin(Kind.SDK, resource, job)
    if is_local(host) or not host:
        return Origin(Kind.SIDECAR, resource, job)
    # An instance that has been named after its pod is unique only in its namespace.
    namespace = "" if port else resource.get("k8s.namespace.name")
    is_scraped = any(map(resource.get, _SCRAPE_ATTRIBUTES))  # Else it may be an SDK's after all.
    return Origin(Kind.TARGET, (job, instance, namespace, "" if is_scraped else resource.get("service.namespace")), job)


def is_label(name: str) -> bool:
    """Whether a resource's attribute is named like a label, and so was probably moved there from the points."""
    return "." not in name and name not in ("job", "instance") and not _OF_A_COLLECTOR.search(name)


def note_moved_attributes(store: Store, job: str, first: Labels, second: Labels, *, only_labels: bool = False) -> None:
    """One scrape has come under two resources, as it does after `group_by_attrs`."""
    differing = {name for name, _ in set(first.items()) ^ set(second.items())}
    differing = {name for name in differing if (is_label(name) if only_labels else not _OF_A_COLLECTOR.search(name))}
    known = store.moved_attributes.get(job, frozenset())
    if not differing <= known and (known or len(store.moved_attributes) < _MAX_JOBS_WITH_MOVED_ATTRIBUTES):
        store.moved_attributes[job] = known | differing


class Part(NamedTuple):
    """What tells the source of some rows of a chunk."""

    up: Labels | None
    is_well: bool  # Whether `up` is 1, or missing.
    label_sets: Collection[Labels]  # Of its data, without the reports on the scrape.
    scopes: Collection[Hashable]
    time: int


class Sources:
    """Finds the source of a part, or adds it to the store."""

    def __init__(self, store: Store, origin: Origin, resource: Labels, now: int) -> None:
        self._store, self._origin, self._resource, self._now = store, origin, resource, now
        self.depends_on_state = False  # Whether the same rows may have another source next time.

    def of(self, part: Part) -> Source:
        group = self._group(part)
        match group.kind:
            case Kind.OWN_TARGET:
                return group.latest or self._add(group)
            case Kind.TARGET:
                source = self._of_target(group, part)
            case Kind.SIDECAR:
                source = self._linked(group, part.label_sets, self._of_sidecar(group, part))
            case Kind.SDK:
                source = self._linked(group, part.scopes, _owners(group, part.scopes))
        source.up_labels = part.up or source.up_labels
        return source

    def _group(self, part: Part) -> Group:
        store, (kind, key, _, target) = self._store, self._origin
        group = store.groups.get(key)
        if kind is Kind.SIDECAR and not part.is_well and not (group and _has_reported(group)):
            self.depends_on_state = True
            group = self._with_target_info() or group
        if group is None and len(store.sources) > store.size + _SPARE_SOURCES and store.size >= store.limits.max_series:
            self.depends_on_state = True
            return store.groups.get(None) or Group(None, Kind.OWN_TARGET)  # One for all that are kept out.
        if group:
            return group
        job, instance = self._origin.job, self._resource.get("service.instance.id")
        host, port = split_host_port(instance) or ("", "")
        is_unique = kind in (Kind.TARGET, Kind.OWN_TARGET) and port.isdigit() and not is_local(host)
        return Group(key, kind, target, (job, instance) if is_unique else None)

    def _with_target_info(self) -> Group | None:
        """A failed scrape has no page, so its resource lacks what the page's target_info adds."""
        index, resource = self._store.indexes[1], self._resource
        fewest = min((index.label_sets(*pair) for pair in resource.items()), key=len, default=())
        fuller = [one for one in fewest if one is not resource and one.includes(resource) and one in self._store.groups]
        return self._store.groups[fuller[0]] if len(fuller) == 1 else None

    def _of_target(self, group: Group, part: Part) -> Source:
        """Two targets with one job and instance are told apart by the labels of their `up`."""
        if part.up is None:
            self.depends_on_state = len(group.sources) > 1
            return next(iter(_by_up(group, part.label_sets)), group.latest) or self._add(group)
        if known := [source for source in group.sources if source.up_labels in (part.up, None)]:
            return known[0]
        for source in group.sources:  # Its labels may only have changed, and the old series are yet to go stale.
            source.doubted_at = self._now
        return self._add(group)

    def _of_sidecar(self, group: Group, part: Part) -> list[Source]:
        owners = [one for one in _owners(group, part.label_sets) if part.up is None or one.up_labels in (part.up, None)]
        if part.up is None:
            owners = owners or (found if len(found := _by_up(group, part.label_sets)) == 1 else [])
            for owner in owners:
                owner.is_split = True
            return owners
        # Two sidecars may share some label sets. A whole scrape has all the live ones of its own source.
        owners = [one for one in owners if one.is_split or one.up_labels is None or _is_within(one, part.label_sets)]
        whole = [one for one in owners if one.up_labels and not one.is_split]
        if len(whole) > 1:
            best = max(whole, key=lambda one: sum(group.members.get(labels) is one for labels in part.label_sets))
            owners = [one for one in owners if one is best or one not in whole]
        if not any(owner.up_labels for owner in owners):
            twins = [source for source in group.sources if source.up_labels is part.up]
            unwell = [source for source in twins if max(source.failed, source.gone) >= source.healthy]
            self.depends_on_state |= len(twins) > 1
            # A sidecar that is well does not change all its label sets without marking the old ones.
            owners += (unwell or ([] if part.label_sets and not owners else twins))[:1]
        # A batch processor may have cut the scrape into parts, with `up` in the last.
        parts = (one for one in group.sources if one.up_labels is None and one.timeline.newest == part.time)
        owners += [one for one in parts if _has_labels(one, part.up)]
        return list(dict.fromkeys(owners))

    def _linked(self, group: Group, members: Collection[Hashable], owners: Sequence[Source]) -> Source:
        """What comes in one chunk has one source."""
        source = min(owners, key=lambda one: (one.up_labels is None, one.first_heard)) if owners else self._add(group)
        for other in owners:
            if other is not source and other.up_labels in (None, source.up_labels):
                self._store.merge(other, source)
                source.is_split = True
        group.members.update(dict.fromkeys(members, source))
        return source

    def _add(self, group: Group) -> Source:
        group.latest = self._store.add_source(group, self._origin.job, self._resource, self._now)
        return group.latest


def _owners(group: Group, members: Collection[Hashable]) -> list[Source]:
    return [one for one in dict.fromkeys(map(group.members.get, members)) if one and not one.is_removed]


def _by_up(group: Group, label_sets: Collection[Labels]) -> list[Source]:
    """A target's labels are on its `up`, and on each of its points."""
    some = next(iter(label_sets), None)
    return [source for source in group.sources if some and source.up_labels and some.includes(source.up_labels)]


def _has_reported(group: Group) -> bool:
    return any(source.healthy != NEVER for source in group.sources)


def _is_within(source: Source, label_sets: Collection[Labels]) -> bool:
    """Whether they have all its live label sets, or only those. Else they are another sidecar's."""
    families = (one for one in source.families.values() if not one.is_report)
    live = {one.labels for family in families for one in family.series.values() if one.marked == one.ended_at == NEVER}
    return all(labels in label_sets for labels in live) or all(labels in live for labels in label_sets)


def _has_labels(source: Source, labels: Labels) -> bool:
    return all(series.labels.includes(labels) for one in source.families.values() for series in one.series.values())
