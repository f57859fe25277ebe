"""Lets a page reuse the grouping of one like it: a replica's, or its own target's before a pod was replaced.

Replicas send the same metrics under other label values. Grouping depends on the names, the metadata, the scopes, the
bounds, and on which samples have equal labels, but not on what those labels are. So each label set gets a number, and
pages that then look the same share their groups.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import NamedTuple, TypeVar

from pipeline.prometheus.lines import MetadataLine
from pipeline.prometheus.report import FamilyMetadata
from pipeline.runtime.cache import BoundedCache
from receivers.prometheus.convert.groups import ResourceGroup
from receivers.prometheus.convert.label_sets import BOUND_LABELS, LabelSet
from receivers.prometheus.convert.metadata import MetadataCache
from receivers.prometheus.convert.series import SampleList, ScrapedSeries
from receivers.prometheus.job import ScrapeJob

_From = TypeVar("_From")
_To = TypeVar("_To")

_MAX_SAMPLES = 5000  # A larger page seldom has a twin.
_MAX_FAMILIES = 1000
_MAX_SAMPLES_PER_FAMILY = 24  # With more, grouping a page takes no longer than recognising it.
_MAX_BYTES = 1 << 20
_BYTES_PER_ITEM = 100  # A sample, a label set or a metadata line, without its text.


class _PageForm(NamedTuple):
    """All that the grouping of a page depends on."""

    indices: Sequence[int]
    stale_samples: tuple[int, int]  # Not a range, as all empty ones are equal.
    names: tuple[str, ...]
    original_names: tuple[str, ...]
    labels: tuple[int, ...]  # The number of each sample's label set, and then of each set without its bound.
    bounds: str
    scopes: tuple[Hashable, ...]  # Of each label set, with a number for its resource.
    metadata: tuple[tuple[int, MetadataLine], ...]
    earlier_metadata: tuple[tuple[str, FamilyMetadata], ...]
    trims_suffixes: bool


_shared = BoundedCache[_PageForm, list[ResourceGroup[int]]](_MAX_BYTES)


def is_worth_sharing(samples: int, cache: MetadataCache, *, is_first: bool) -> bool:
    if not (families := len(cache.entries)):
        return is_first and 0 < samples <= _MAX_SAMPLES
    return families <= _MAX_FAMILIES and 0 < samples <= min(_MAX_SAMPLES, families * _MAX_SAMPLES_PER_FAMILY)


class SharedGroups:
    """For a page with no timestamps or native histograms. Create it before the page's metadata goes into the cache."""

    def __init__(
        self,
        accepted: SampleList,
        stale_and_reported: list[ScrapedSeries],
        stale_samples: range,
        metadata: Sequence[tuple[int, MetadataLine]],
        cache: MetadataCache,
        job: ScrapeJob,
    ) -> None:
        series, earlier = accepted.series + stale_and_reported, tuple(cache.entries.items())
        keys = [one.labels.key for one in series]
        self._labels = {key: one.labels for key, one in dict(zip(keys, series, strict=True)).items()}
        types = {line.text for _, line in metadata if line.word == "TYPE"} | {one.type for _, one in earlier}
        bounds = self._split_bounds(types)
        self._numbers = dict(zip(self._labels, count()))
        resources: dict[tuple[str, str], int] = {}
        scope_keys = [one.scope_key for one in self._labels.values()]
        scopes = {key: (resources.setdefault(key[:2], len(resources)), key[2]) for key in dict.fromkeys(scope_keys)}
        self._key = _PageForm(
            accepted.indices if isinstance(accepted.indices, range) else tuple(accepted.indices),
            (stale_samples.start, stale_samples.stop),
            tuple([one.name for one in series]),
            tuple([one.original_name for one in series] if job.metric_rules else ()),
            tuple(map(self._numbers.__getitem__, keys + [without.key for without, _ in bounds])),
            repr([bound for _, bound in bounds]),  # As floats, 0.0 would equal -0.0.
            tuple(map(scopes.__getitem__, scope_keys)),
            tuple(metadata),
            earlier,
            job.trims_suffixes,
        )

    def find(self) -> list[ResourceGroup[LabelSet]] | None:
        groups, labels = _shared.get(self._key), list(self._labels.values())
        return [_with_labels(group, labels.__getitem__) for group in groups] if groups else None

    def share(self, groups: list[ResourceGroup[LabelSet]]) -> None:
        form = self._key
        texts = [*{*form.names, *form.original_names}, *(line.family + line.text for _, line in form.metadata)]
        texts += map(repr, {*form.scopes, *form.earlier_metadata})
        size = sum(map(len, texts)) + _BYTES_PER_ITEM * (len(form.labels) + len(texts))
        if size <= _MAX_BYTES:
            _shared.put(form, [_with_labels(group, lambda labels: self._numbers[labels.key]) for group in groups], size)

    def _split_bounds(self, types: set[str]) -> list[tuple[LabelSet, float | None]]:
        """Split each label set in each way that the page's types call for, and number the sets that this gives."""
        names = [name for kind, name in BOUND_LABELS.items() if kind.name.lower() in types]
        bounds = [labels.split_bound(name) for name in names for labels in self._labels.values()]
        self._labels |= {without.key: without for without, _ in bounds}
        return bounds


def _with_labels(group: ResourceGroup[_From], replace: Callable[[_From], _To]) -> ResourceGroup[_To]:
    scopes = [
        (scope, [(descriptor, list(map(replace, labels))) for descriptor, labels in metrics])
        for scope, metrics in group.scopes
    ]
    return ResourceGroup(list(map(replace, group.target_info)), scopes, group.first_samples, group.values)
