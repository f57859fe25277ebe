"""Groups the samples of one metric into points."""

from collections.abc import Sequence
from operator import attrgetter, countOf

from pipeline.data.layout import MetricType
from receivers.prometheus.convert.metadata import FamilyInfo, SampleRole
from receivers.prometheus.convert.points import Member, makes_a_point
from receivers.prometheus.convert.series import LabelSet, ScopeKey, ScrapedSeries

_LABELS, _KEY, _PLACE = map(attrgetter, ("labels", "key", "scope_key"))


class FamilyBuilder:
    __slots__ = ("has_members", "labels", "points", "route")

    def __init__(self, route: FamilyInfo) -> None:
        self.route = route
        # By label key. A gauge or a sum of one sample is just that sample's number, as is a live native histogram.
        self.points: dict[bytes, int | list[Member]] = {}
        self.labels: list[LabelSet] = []  # Of each point.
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

    def extend(self, scope_key: ScopeKey, numbers: Sequence[int], series: list[ScrapedSeries]) -> bool:
        """Makes a point of each sample, or else does nothing: if one is of another place, or of a point there is."""
        labels = list(map(_LABELS, series))
        added = dict(zip(map(_KEY, labels), numbers, strict=True))
        is_plain = len(added) == len(labels) == countOf(map(_PLACE, labels), scope_key)
        if not is_plain or (self.points and not added.keys().isdisjoint(self.points.keys())):
            return False
        self.points.update(added)
        self.labels += labels
        return True

    def take_loose_parts(self, stale_samples: range, *, is_renamed: bool) -> list[Member]:
        """Takes out the samples that make no point, for want of a count. A point is then all live, all stale or empty.

        One that has lost some lines goes on with the others, if they are enough.
        """
        kind, loose = self.route.type, []
        for members in self.points.values():
            if isinstance(members, int):
                continue
            if is_renamed and _is_only_a_part(kind, members):
                loose += members
                members.clear()
                continue
            live = [one for one in members if one.sample not in stale_samples] if stale_samples else members
            if makes_a_point(kind, reversed(live)):  # The count is usually last.
                members[:] = live
                continue
            stale = [one for one in members if one.sample in stale_samples]
            ends_a_point = makes_a_point(kind, stale)
            loose += live if ends_a_point else members
            members[:] = stale if ends_a_point else []
        return loose


def _is_only_a_part(kind: MetricType, members: list[Member]) -> bool:
    """A rule that renames just a `_count` is meant to give a number of that name. A summary may lack quantiles."""
    roles = {member.role for member in members}
    if kind == MetricType.HISTOGRAM:
        return roles.isdisjoint((SampleRole.BOUND, SampleRole.VALUE))
    return kind == MetricType.SUMMARY and roles == {SampleRole.COUNT}
