"""Groups the samples of one metric family into points."""

from collections.abc import Sequence
from operator import attrgetter, countOf

from pipeline.data.layout import MetricType
from receivers.prometheus.convert.metadata import FamilyInfo, SampleRole
from receivers.prometheus.convert.points import Member, is_complete_point
from receivers.prometheus.convert.series import LabelSet, ScopeKey, ScrapedSeries

_LABELS, _KEY, _SCOPE_KEY = map(attrgetter, ("labels", "key", "scope_key"))


class FamilyBuilder:
    __slots__ = ("has_members", "info", "labels", "points")

    def __init__(self, info: FamilyInfo) -> None:
        self.info = info
        # By label key. A point that is a single sample (a gauge, a sum, a live native histogram) is just its index.
        self.points: dict[bytes, int | list[Member]] = {}
        self.labels: list[LabelSet] = []  # One for each point.
        self.has_members = False

    def put(self, labels: LabelSet, members: int | list[Member]) -> None:
        if labels.key not in self.points:
            self.labels.append(labels)
        self.points[labels.key] = members
        self.has_members |= not isinstance(members, int)

    def add(self, labels: LabelSet, member: Member) -> None:
        members = self.points.get(labels.key)
        if members is None:
            self.put(labels, member.sample if member.role is SampleRole.VALUE else [member])
        elif isinstance(members, int):
            self.put(labels, [Member(members, SampleRole.VALUE, None), member])
        else:
            members.append(member)

    def extend(self, scope_key: ScopeKey, indices: Sequence[int], series: list[ScrapedSeries]) -> bool:
        """Add each sample as a new point. If any is a duplicate or has another scope, add none and return False."""
        labels = list(map(_LABELS, series))
        added = dict(zip(map(_KEY, labels), indices, strict=True))
        is_plain = len(added) == len(labels) == countOf(map(_SCOPE_KEY, labels), scope_key)
        if not is_plain or (self.points and not added.keys().isdisjoint(self.points.keys())):
            return False
        self.points.update(added)
        self.labels += labels
        return True

    def take_orphans(self, stale_samples: range, *, is_renamed: bool) -> list[Member]:
        """Remove and return the samples whose point has no count. Each point is then all live, all stale or empty.

        A point that lost some of its lines stays live if the remaining ones are enough.
        """
        kind, orphans = self.info.type, []
        for members in self.points.values():
            if isinstance(members, int):
                continue
            if is_renamed and _is_only_a_part(kind, members):
                orphans += members
                members.clear()
                continue
            live = [one for one in members if one.sample not in stale_samples] if stale_samples else members
            if is_complete_point(kind, reversed(live)):  # The count is usually last.
                members[:] = live
                continue
            stale = [one for one in members if one.sample in stale_samples]
            ends_a_point = is_complete_point(kind, stale)
            orphans += live if ends_a_point else members
            members[:] = stale if ends_a_point else []
        return orphans


def _is_only_a_part(kind: MetricType, members: list[Member]) -> bool:
    """A rule that renames only a `_count` asks for a gauge of that name. A summary may have no quantiles."""
    roles = {member.role for member in members}
    if kind == MetricType.HISTOGRAM:
        return roles.isdisjoint((SampleRole.BOUND, SampleRole.VALUE))
    return kind == MetricType.SUMMARY and roles == {SampleRole.COUNT}
