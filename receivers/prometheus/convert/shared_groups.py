"""Lets a target's first scrape reuse the grouping of another target's page.

Replicas send the same metrics under other label values. Grouping depends on the names, the metadata, the scopes, the
bounds, and on which samples have equal labels, but not on what those labels are. So each label set gets a number, and
pages that then look the same share their groups.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from pipeline.prometheus.lines import MetadataLine
from pipeline.runtime.cache import BoundedCache
from receivers.prometheus.convert.groups import ResourceGroup
from receivers.prometheus.convert.label_sets import BOUND_LABELS, LabelSet
from receivers.prometheus.convert.series import SampleList, ScrapedSeries

_From = TypeVar("_From")
_To = TypeVar("_To")

MAX_SAMPLES = 5000  # A larger page seldom has a twin.
_MAX_BYTES = 1 << 20
_BYTES_PER_ITEM = 100  # A sample, a label set or a metadata line, without its text.

_shared = BoundedCache[Hashable, list[ResourceGroup[int]]](_MAX_BYTES)


class SharedGroups:
    """For a page with no timestamps, native histograms or stale series, of a target that has sent no metadata yet."""

    def __init__(
        self,
        accepted: SampleList,
        reported: list[ScrapedSeries],
        first_reported: int,
        metadata: Sequence[tuple[int, MetadataLine]],
        *,
        trims_suffixes: bool,
    ) -> None:
        series = accepted.series + reported
        self._metadata = metadata
        self._labels: list[LabelSet] = []
        self._numbers: dict[bytes, int] = {}
        self._resources: dict[tuple[str, str], int] = {}
        keys = [one.labels.key for one in series]
        distinct = dict(zip(keys, series, strict=True))
        self._forms = tuple([self._form(one.labels) for one in distinct.values()])
        self._names = tuple([one.name for one in series] + [one.original_name for one in series])
        indices = accepted.indices if isinstance(accepted.indices, range) else tuple(accepted.indices)
        numbers = tuple(map(self._numbers.__getitem__, keys))
        self._key = indices, first_reported, self._names, numbers, self._forms, tuple(metadata), trims_suffixes

    def find(self) -> list[ResourceGroup[LabelSet]] | None:
        groups = _shared.get(self._key)
        return groups and [_with_labels(group, self._labels.__getitem__) for group in groups]

    def share(self, groups: list[ResourceGroup[LabelSet]]) -> None:
        texts = [*set(self._names), *(line.family + line.text for _, line in self._metadata), repr(self._forms)]
        size = sum(map(len, texts)) + _BYTES_PER_ITEM * (len(self._names) // 2 + len(self._forms) + len(texts))
        if size <= _MAX_BYTES:
            _shared.put(self._key, [_with_labels(group, self._number) for group in groups], size)

    def _number(self, labels: LabelSet) -> int:
        number = self._numbers.setdefault(labels.key, len(self._labels))
        if number == len(self._labels):
            self._labels.append(labels)
        return number

    def _form(self, labels: LabelSet) -> Hashable:
        """Return all that grouping can tell about a label set."""
        form: list[Hashable] = [self._number(labels), labels.scope_key[2]]
        form.append(self._resources.setdefault(labels.scope_key[:2], len(self._resources)))
        for name in BOUND_LABELS.values():
            without, bound = labels.split_bound(name)
            if without is not labels:
                form += name, self._number(without), bound is not None and bound.hex()  # As floats, 0.0 equals -0.0.
        return tuple(form)


def _with_labels(group: ResourceGroup[_From], replace: Callable[[_From], _To]) -> ResourceGroup[_To]:
    scopes = [
        (scope, [(descriptor, list(map(replace, labels))) for descriptor, labels in metrics])
        for scope, metrics in group.scopes
    ]
    return ResourceGroup(list(map(replace, group.target_info)), scopes, group.first_samples, group.compounds)
