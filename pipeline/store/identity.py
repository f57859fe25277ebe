"""Resolves which source a chunk's points came from."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from pipeline.gocompat import is_local, split_host_port
from pipeline.store.labels import Labels
from pipeline.store.limits import NEVER
from pipeline.store.source import SampleSource, SourceGroup, SourceKind
from pipeline.store.store import Store

_SCRAPE_ATTRIBUTES = ("url.scheme", "server.port", "http.scheme", "net.host.port")  # Current and old names.
_COLLECTOR_ATTRIBUTE = re.compile(r"collector|replica|shard|^host\.|^os\.|^process\.")
_MAX_JOBS_WITH_MOVED_ATTRIBUTES = 1_000
_SPARE_SOURCES = 10_000  # How many sources without series a full store accepts.


class SourceIdentity(NamedTuple):
    """What the resource alone says about a source. Sources with the same key form a SourceGroup."""

    kind: SourceKind
    key: Hashable
    job: str
    target: int = 0


def identify(resource: Labels, target: int) -> SourceIdentity:
    job, instance = resource.get("service.name"), resource.get("service.instance.id")
    if target:
        return SourceIdentity(SourceKind.OWN_TARGET, (target, job, instance), job, target)
    host, port = split_host_port(instance) or (instance, "")
    is_address = port.isdigit() and not resource.get("telemetry.sdk.name")
    is_scraped = any(map(resource.get, _SCRAPE_ATTRIBUTES))  # An address alone may also be an SDK's instance id.
    if not instance or not (is_address or is_scraped):
        return SourceIdentity(SourceKind.SDK, resource, job)
    if is_local(host) or not host:
        return SourceIdentity(SourceKind.SIDECAR, resource, job)
    # An instance that is named after its pod is unique only within its namespace.
    namespace = "" if port else resource.get("k8s.namespace.name")
    service_namespace = "" if is_scraped else resource.get("service.namespace")
    return SourceIdentity(SourceKind.TARGET, (job, instance, namespace, service_namespace), job)


def is_label(name: str) -> bool:
    """Whether a resource attribute is named like a label, so that a processor probably moved it from the points."""
    return "." not in name and name not in ("job", "instance") and not _COLLECTOR_ATTRIBUTE.search(name)


def record_moved(store: Store, job: str, first: Labels, second: Labels, *, only_labels: bool = False) -> None:
    """Record the attributes in which two resources of one scrape differ, as after `group_by_attrs`."""
    differing = {name for name, _ in set(first.items()) ^ set(second.items())}
    differing = {one for one in differing if (is_label(one) if only_labels else not _COLLECTOR_ATTRIBUTE.search(one))}
    known = store.moved_attributes.get(job, frozenset())
    if not differing <= known and (known or len(store.moved_attributes) < _MAX_JOBS_WITH_MOVED_ATTRIBUTES):
        store.moved_attributes[job] = known | differing


class SourceRows(NamedTuple):
    """The facts about some rows of a chunk that identify their source."""

    up: Labels | None
    is_up: bool  # Whether `up` is 1, or missing.
    label_sets: Collection[Labels]  # Of the data points, not of `up` and the `scrape_*` series.
    scopes: Collection[Hashable]
    time: int


class SourceResolver:
    """Finds the source of some rows, or adds a new one to the store."""

    def __init__(self, store: Store, identity: SourceIdentity, resource: Labels, now: int) -> None:
        self._store, self._identity, self._resource, self._now = store, identity, resource, now
        self.depends_on_state = False  # If true, the same rows may resolve differently later, so do not memoize.

    def of(self, part: SourceRows) -> SampleSource:
        group = self._group(part)
        match group.kind:
            case SourceKind.OWN_TARGET:
                return group.latest or self._add(group)
            case SourceKind.TARGET:
                source = self._of_target(group, part)
            case SourceKind.SIDECAR:
                source = self._merge_owners(group, part.label_sets, self._of_sidecar(group, part))
            case SourceKind.SDK:
                source = self._merge_owners(group, part.scopes, _owners(group, part.scopes))
        source.up_labels = part.up or source.up_labels
        return source

    def _group(self, part: SourceRows) -> SourceGroup:
        store, (kind, key, _, target) = self._store, self._identity
        group = store.groups.get(key)
        if kind is SourceKind.SIDECAR and not part.is_up and not (group and _has_reported(group)):
            self.depends_on_state = True
            group = self._with_target_info() or group
        if group is None and len(store.sources) > store.size + _SPARE_SOURCES and store.is_full:
            self.depends_on_state = True
            # The store is full, so all further sources share one group.
            return store.groups.get(None) or SourceGroup(None, SourceKind.OWN_TARGET, 0, None)
        if group:
            return group
        job, instance = self._identity.job, self._resource.get("service.instance.id")
        host, port = split_host_port(instance) or ("", "")
        is_unique = kind in (SourceKind.TARGET, SourceKind.OWN_TARGET) and port.isdigit() and not is_local(host)
        return SourceGroup(key, kind, target, (job, instance) if is_unique else None)

    def _with_target_info(self) -> SourceGroup | None:
        """Find the group of a failed scrape. Its resource lacks the attributes that the page's target_info adds."""
        index, resource = self._store.resource_index, self._resource
        fewest = min((index.label_sets(*pair) for pair in resource.items()), key=len, default=())
        fuller = [one for one in fewest if one is not resource and one.includes(resource) and one in self._store.groups]
        return self._store.groups[fuller[0]] if len(fuller) == 1 else None

    def _of_target(self, group: SourceGroup, part: SourceRows) -> SampleSource:
        """The labels of `up` distinguish two targets that have the same job and instance."""
        if part.up is None:
            self.depends_on_state = len(group.sources) > 1
            return next(iter(_by_up(group, part.label_sets)), group.latest) or self._add(group)
        if known := [source for source in group.sources if source.up_labels in (part.up, None)]:
            return known[0]
        for source in group.sources:  # This may be the same target with new labels, before its markers arrive.
            source.rival_seen_at = self._now
        return self._add(group)

    def _of_sidecar(self, group: SourceGroup, part: SourceRows) -> list[SampleSource]:
        owners = [one for one in _owners(group, part.label_sets) if part.up is None or one.up_labels in (part.up, None)]
        if part.up is None:
            owners = owners or (found if len(found := _by_up(group, part.label_sets)) == 1 else [])
            for owner in owners:
                owner.is_split = True
            return owners
        # Two sidecars may share some label sets, but a complete scrape has all the live ones of its own source.
        owners = [one for one in owners if one.is_split or one.up_labels is None or _is_within(one, part.label_sets)]
        whole = [one for one in owners if one.up_labels and not one.is_split]
        if len(whole) > 1:
            best = max(whole, key=lambda one: sum(group.members.get(labels) is one for labels in part.label_sets))
            owners = [one for one in owners if one is best or one not in whole]
        if not any(owner.up_labels for owner in owners):
            twins = [source for source in group.sources if source.up_labels is part.up]
            down = [source for source in twins if max(source.down_time, source.gone_time) >= source.up_time]
            self.depends_on_state |= len(twins) > 1
            # A healthy sidecar never changes all its label sets without sending markers for the old ones.
            owners += (down or ([] if part.label_sets and not owners else twins))[:1]
        # A batch processor may have split the scrape, with `up` in the last part.
        parts = (one for one in group.sources if one.up_labels is None and one.timeline.newest == part.time)
        owners += [one for one in parts if _has_labels(one, part.up)]
        return list(dict.fromkeys(owners))

    def _merge_owners(
        self, group: SourceGroup, members: Collection[Hashable], owners: Sequence[SampleSource]
    ) -> SampleSource:
        """Merge the owners into one source, because rows that arrive together have the same source."""
        source = min(owners, key=lambda one: (one.up_labels is None, one.first_seen_at)) if owners else self._add(group)
        for other in owners:
            if other is not source and other.up_labels in (None, source.up_labels):
                self._store.merge(other, source)
                source.is_split = True
        group.members.update(dict.fromkeys(members, source))
        return source

    def _add(self, group: SourceGroup) -> SampleSource:
        group.latest = self._store.add_source(group, self._identity.job, self._resource, self._now)
        return group.latest


def _owners(group: SourceGroup, members: Collection[Hashable]) -> list[SampleSource]:
    return [one for one in dict.fromkeys(map(group.members.get, members)) if one and not one.is_removed]


def _by_up(group: SourceGroup, label_sets: Collection[Labels]) -> list[SampleSource]:
    """Return the sources whose `up` labels are on these points. A target's labels are on all its points."""
    some = next(iter(label_sets), None)
    return [source for source in group.sources if some and source.up_labels and some.includes(source.up_labels)]


def _has_reported(group: SourceGroup) -> bool:
    return any(source.up_time != NEVER for source in group.sources)


def _is_within(source: SampleSource, label_sets: Collection[Labels]) -> bool:
    """Whether the label sets are a superset or a subset of the source's live ones. If not, they are another's."""
    data = (one for family in source.families.values() if not family.is_report for one in family.series.values())
    live = {one.labels for one in data if one.stale_at == one.ended_at == NEVER}
    return all(labels in label_sets for labels in live) or all(labels in live for labels in label_sets)


def _has_labels(source: SampleSource, labels: Labels) -> bool:
    return all(series.labels.includes(labels) for one in source.families.values() for series in one.series.values())
