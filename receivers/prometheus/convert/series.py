"""Resolves a line's name and labels to a series: adds target labels, relabels, and checks the limits."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import NamedTuple, TypeAlias

from xxhash import xxh3_64_intdigest

from pipeline.prometheus.lines import LabelPairs
from pipeline.prometheus.page import MAX_SHARED_LABELS
from pipeline.prometheus.relabel import LEGACY_LABEL, Labels
from pipeline.rule_stats.seen import ObservedTarget
from receivers.prometheus.convert.label_sets import BOUND_LABELS, LabelSet, LabelSetCache
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.target import Target

_LEGACY_METRIC = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]*")
_DIGEST_BITS = (1 << 60) - 1  # A longer int takes 48 bytes instead of 32.
_MAX_SHARED_DIGESTS = 2048
_shared_digests: dict[int, int] = {}  # Replicas have the same lines, so they share one object for each digest.


@dataclass(slots=True)
class ScrapedSeries:
    """There is one for each line of each target, so it is kept small. Nothing changes it."""

    line: int  # A digest of its text on the page. Different lines may still become the same series.
    name: str
    labels: LabelSet
    hits = 0
    original_name = ""


@dataclass(slots=True)
class _RelabeledSeries(ScrapedSeries):
    hits: int  # What each scrape adds to the counters of the metric relabel rules.
    original_name: str  # Its name on the page, if a rule has changed it.


class SampleList(NamedTuple):
    """A subset of a scrape's samples, in order: the index and the series of each."""

    indices: Sequence[int]
    series: list[ScrapedSeries]

    @classmethod
    def numbered(cls, series: list[ScrapedSeries], first: int = 0) -> "SampleList":
        return cls(range(first, first + len(series)), series)

    def only(self, chosen: list[bool]) -> "SampleList":
        return SampleList(list(compress(self.indices, chosen)), list(compress(self.series, chosen)))

    def without(self, indices: Collection[int]) -> "SampleList":
        return self.only([index not in indices for index in self.indices]) if indices else self


class DroppedSeries(NamedTuple):
    """A series that a rule dropped."""

    hits: int


@lru_cache(maxsize=1024)
def _dropped(hits: int) -> DroppedSeries:
    """Intern the hits: series take only a few paths through the rules."""
    return DroppedSeries(hits)


class RejectedSeries(NamedTuple):
    """A series that fails the whole scrape."""

    cause: str
    is_counted: bool = False  # Whether it counts as a sample once the page is over its sample_limit.


Resolved: TypeAlias = ScrapedSeries | RejectedSeries | DroppedSeries


class SeriesResolver:
    def __init__(self, job: ScrapeJob, target: Target, observed: ObservedTarget) -> None:
        self._job, self._target, self._observed = job, target, observed
        self.table = LabelSetCache(target)
        settings = job.settings
        limits = (settings.label_limit, settings.label_name_length_limit, settings.label_value_length_limit)
        self._has_limits = any(limits)
        self._name_matters = bool(job.metric_rules) or job.legacy_names or self._has_limits
        self._by_scraped_labels: dict[int, tuple[LabelPairs, LabelSet]] = {}
        fixed = {*target.labels, *job.external_labels}
        self._bound_labels = [label for label in BOUND_LABELS.values() if label not in fixed]
        # The latest bucket or quantile: its scraped labels, the position of its bound, and `LabelSet.siblings`.
        self._bucket: tuple[LabelPairs, int, Callable[[str], LabelSet]] | None = None

    def resolve(self, text: bytes, name: str, scraped: LabelPairs) -> Resolved:
        line = _shared_digests.setdefault(digest := xxh3_64_intdigest(text) & _DIGEST_BITS, digest)
        # Targets repeat a few label sets under many names, and the parser passes the same list object for each.
        if name and (known := self._by_scraped_labels.get(id(scraped))):
            return ScrapedSeries(line, name, known[1])
        if name and self._bucket and (label_set := self._next_bucket(scraped, *self._bucket)):
            self._share(scraped, label_set)
            return ScrapedSeries(line, name, label_set)
        if len(scraped) > (limit := self._job.limits.labels):
            return _rejected(f"a series has more than {limit} labels; a higher label_limit allows more", text)
        labels, repeated = self._with_target_labels([("__name__", name), *scraped])
        is_kept, hits = self._job.metric_rules.apply(labels, self._added_names(labels, scraped), self._observed)
        if not is_kept or not labels:
            return _dropped(hits)
        if cause := self._validate(labels):
            return _rejected(cause, text)
        if repeated and (left := labels.keys() & repeated):
            return _rejected(f'the label "{min(left)}" is there twice', text)._replace(is_counted=True)
        final_name = labels.pop("__name__")
        label_set = self.final_label_set(labels)
        if not self._name_matters:
            self._share(scraped, label_set)
            for label in self._bound_labels:
                if label in labels and (pair := (label, labels[label])) in scraped:
                    self._bucket = scraped, scraped.index(pair), label_set.siblings(label)
        original_name = "" if final_name == name else name
        if hits or original_name:
            return _RelabeledSeries(line, final_name, label_set, hits and _dropped(hits).hits, original_name)
        return ScrapedSeries(line, name, label_set)

    def end_page(self) -> None:
        self._by_scraped_labels.clear()
        if len(_shared_digests) > _MAX_SHARED_DIGESTS:
            _shared_digests.clear()
        self._bucket = None

    def final_label_set(self, labels: Labels) -> LabelSet:
        if external := self._job.external_labels:
            labels = {name: value for name, value in (labels | external).items() if value}
        return self.table.label_set(labels)

    def _share(self, scraped: LabelPairs, label_set: LabelSet) -> None:
        if len(self._by_scraped_labels) < MAX_SHARED_LABELS:
            self._by_scraped_labels[id(scraped)] = scraped, label_set

    @staticmethod
    def _next_bucket(
        scraped: LabelPairs, last: LabelPairs, at: int, sibling: Callable[[str], LabelSet]
    ) -> LabelSet | None:
        """Return None unless scraped differs from last in nothing but the bound."""
        if len(scraped) != len(last) or scraped[:at] != last[:at] or scraped[at + 1 :] != last[at + 1 :]:
            return None
        label, bound = scraped[at]
        return sibling(bound) if bound and label == last[at][0] else None

    def _with_target_labels(self, scraped: LabelPairs) -> tuple[Labels, list[str]]:
        """Merge in the target's labels, as honor_labels says. Also return the names that the line repeats."""
        labels, own = dict(scraped), self._target.labels
        if len(labels) == len(scraped) and all(labels.values()) and labels.keys().isdisjoint(own):
            return own | labels if self._job.settings.honor_labels else labels | own, []
        blank = {name for name, value in scraped if not value}
        filled = [pair for pair in scraped if pair[0] not in blank]
        labels = dict(filled)
        repeated = []
        if len(labels) < len(filled):
            labels = dict(reversed(filled))
            repeated = [name for name, times in Counter(name for name, _ in filled).items() if times > 1]
        if self._job.settings.honor_labels:
            return {name: value for name, value in own.items() if name not in blank} | labels, repeated
        merged = labels | own
        for name in sorted(labels.keys() & own.keys(), key=lambda name: (len(name), name)):
            exported = f"exported_{name}"
            while exported in merged:
                exported = f"exported_{exported}"
            merged[exported] = labels[name]
        return merged, repeated

    def _added_names(self, labels: Labels, scraped: LabelPairs) -> Iterator[str]:
        """Yield the names of the target's labels, and then those of the `exported_` labels."""
        own, on_page = self._target.labels, dict(scraped)
        yield from (name for name in sorted(own) if not (self._job.settings.honor_labels and name in on_page))
        yield from (name for name in labels if name not in own and name not in on_page and name != "__name__")

    def _validate(self, labels: Labels) -> str | None:
        settings = self._job.settings
        if "__name__" not in labels:
            return "the series has no metric name"
        if "" in labels:
            return "a label has no name"
        if self._job.legacy_names and not (
            _LEGACY_METRIC.fullmatch(labels["__name__"]) and all(map(LEGACY_LABEL.fullmatch, labels))
        ):
            return "a name is not valid under metric_name_validation_scheme: legacy"
        if not self._has_limits:
            return None
        if 0 < settings.label_limit < len(labels):
            return f"{len(labels)} labels exceed the label_limit of {settings.label_limit}"
        for key, texts in (("label_name_length_limit", labels.keys()), ("label_value_length_limit", labels.values())):
            limit = getattr(settings, key)
            if limit and any(len(text.encode()) > limit for text in texts):
                return f"a label exceeds the {key} of {limit}"
        return None


def _rejected(cause: str, text: bytes) -> RejectedSeries:
    return RejectedSeries(f"{cause}: {text[:300].decode(errors='replace').rstrip()!r}")
