"""Groups the samples of one metric family into points."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, cast

from pipeline.data.layout import MetricType
from receivers.prometheus.convert.label_sets import LabelSet
from receivers.prometheus.convert.metadata import FamilyInfo, SampleRole
from receivers.prometheus.convert.points import CompoundPoint, Member, is_complete_point

_MAX_RUNS = 2  # The live samples, and the stale ones.


class LabelRun(NamedTuple):
    """The labels of adjacent samples of one name. Adjacent families often have the same, and share one of these."""

    labels: list[LabelSet]
    keys: set[bytes]
    is_plain: bool  # Whether they all differ, and are in one scope.

    @classmethod
    def of(cls, labels: list[LabelSet]) -> "LabelRun":
        keys, scope_keys = {one.key for one in labels}, [one.scope_key for one in labels]
        return cls(labels, keys, len(keys) == len(labels) == scope_keys.count(scope_keys[0]))


class FamilyBuilder:
    __slots__ = ("_points", "_runs", "has_members", "info", "labels")

    def __init__(self, info: FamilyInfo) -> None:
        self.info = info
        self._points: dict[bytes, int | list[Member] | CompoundPoint] = {}
        self._runs: list[tuple[Sequence[int], LabelRun]] = []  # Most families are only these, and need no `points`.
        self.labels: list[LabelSet] = []  # One for each point.
        self.has_members = False

    @property
    def points(self) -> dict[bytes, int | list[Member] | CompoundPoint]:
        """By label key. A point that is a single sample (a gauge, a sum, a live native histogram) is just its index.

        A CompoundPoint is known to be live and complete.
        """
        if self._runs:
            samples = chain.from_iterable([indices for indices, _ in self._runs])
            self._points, self._runs = dict(zip([one.key for one in self.labels], samples, strict=True)), []
        return self._points

    def single_samples(self) -> list[Sequence[int]]:
        """Return the sample of each point, in runs. Only for a family without members."""
        return [indices for indices, _ in self._runs] or [cast("list[int]", list(self._points.values()))]

    def put(self, labels: LabelSet, members: int | list[Member]) -> None:
        if labels.key not in self.points:
            self.labels.append(labels)
        self._points[labels.key] = members
        self.has_members |= not isinstance(members, int)

    def add(self, labels: LabelSet, member: Member) -> None:
        members = self.points.get(labels.key)
        if members is None:
            self.put(labels, member.sample if member.role is SampleRole.VALUE else [member])
        elif isinstance(members, int):
            self.put(labels, [Member(members, SampleRole.VALUE, None), member])
        elif isinstance(members, list):
            members.append(member)
        else:
            self.put(labels, [*members.members(), member])

    def repeat(self, run: LabelRun, size: int) -> bool:
        """Given only the first point of a run, add the others, which follow it. False unless it is a whole point."""
        members, kind = self.points.get(run.labels[0].key), self.info.type
        if len(self.labels) > 1 or not isinstance(members, list) or len(members) != size:
            return False
        if not is_complete_point(kind, reversed(members)) or _is_only_a_part(kind, members):
            return False
        first = CompoundPoint(self.info.family, kind, members, range(0))
        if any(map(math.isnan, first.bounds)):  # `members` could not say which of those are the same.
            return False
        self._points = {labels.key: first.shifted(at * size) for at, labels in enumerate(run.labels)}
        self.labels = run.labels.copy()
        return True

    def extend(self, indices: Sequence[int], run: LabelRun) -> bool:
        """Add each sample of a plain run as a new point. If any is a duplicate, add none and return False."""
        if self._points or len(self._runs) == _MAX_RUNS:
            if not self.points.keys().isdisjoint(run.keys):
                return False
            self._points.update(zip([one.key for one in run.labels], indices, strict=True))
        elif self._runs and not run.keys.isdisjoint(self._runs[0][1].keys):
            return False
        else:
            self._runs.append((indices, run))
        self.labels += run.labels
        return True

    def take_orphans(self, stale_samples: range, *, is_renamed: bool) -> list[Member]:
        """Remove and return the samples whose point has no count. Each point is then all live, all stale or empty.

        A point that lost some of its lines stays live if the remaining ones are enough.
        """
        kind, orphans = self.info.type, []
        for members in self.points.values():
            if not isinstance(members, list):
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
