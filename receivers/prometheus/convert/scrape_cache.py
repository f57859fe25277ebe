"""Compares a page's series with the scrape cache, to find which are accepted, new or stale.

The result is a ConversionPlan, which is reused for as long as the page has the same series.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, repeat
from operator import attrgetter, not_
from typing import Any, NamedTuple, TypeAlias

from pipeline.data.layout import MetricType
from pipeline.prometheus.page import PageShape, ParsedPage
from receivers.prometheus.convert.chunk_template import ChunkTemplate
from receivers.prometheus.convert.groups import chunk_templates
from receivers.prometheus.convert.layout_builder import LayoutBuilder
from receivers.prometheus.convert.metadata import MetadataCache
from receivers.prometheus.convert.native_histograms import NativeForm, NativePoints
from receivers.prometheus.convert.series import DroppedSeries, RejectedSeries, Resolved, SampleList, ScrapedSeries
from receivers.prometheus.convert.shared_groups import SharedGroups, is_worth_sharing
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.losses import LossReason, SampleLosses
from receivers.prometheus.target import Target

NO_SAMPLES: PageShape[Resolved] = PageShape()

_SPARE_LINES = 1000
_LINE, _HITS, _LABEL_KEY = attrgetter("line"), attrgetter("hits"), attrgetter("labels.key")

_Identity: TypeAlias = tuple[str, bytes]


@dataclass
class ScrapeCache:
    """A target's state between scrapes. It outlives a change of the job's settings, so that staleness stays right."""

    live: list[ScrapedSeries] = field(default_factory=list)  # Two entries may be the same series.
    never_used: set[int] = field(default_factory=set)  # Lines that every scrape so far has skipped.
    natives: dict[_Identity, NativeForm] = field(default_factory=dict)  # The live series that are native histograms.
    lines_at_last_success: int = 0
    metadata: MetadataCache = field(default_factory=MetadataCache)
    _listed_lines: list[ScrapedSeries] = field(default_factory=list)

    @cached_property
    def lines(self) -> dict[int, ScrapedSeries | None]:
        """Known lines by digest, each with its series. The series is None after the settings have changed."""
        listed, self._listed_lines = self._listed_lines, []
        return dict(zip(map(_LINE, listed), listed, strict=True))

    def has_only_live_lines(self) -> bool:
        return list(self.lines.values()) == self.live

    def add_lines(self, lines: dict[int, ScrapedSeries | None], *, evict_others: bool) -> None:
        # Bound the cache, because a target may fail with new lines at every scrape.
        if evict_others or len(self.lines) > 2 * self.lines_at_last_success + _SPARE_LINES:
            self.lines, self.lines_at_last_success = lines, len(lines)
        else:
            self.lines |= lines

    def compact(self) -> None:
        """Free `lines` until the next plan needs it, if it holds just the live series."""
        if self.has_only_live_lines():
            self._listed_lines = self.live
            del self.lines


@dataclass(slots=True)
class ConversionPlan:
    """How to turn a page's values into a batch. It is valid until the page's series change."""

    shape: PageShape[Resolved]
    timestamped: Collection[int]
    too_new: Collection[int]
    native_kinds: Mapping[int, MetricType]
    native_errors: Mapping[int, str]
    error: str | None = None
    max_added: int | None = None  # If set, only this many accepted series count towards scrape_series_added.
    is_cut_short: bool = False  # Whether an error stopped reading before the end of the page.
    scraped: int = 0
    kept: int = 0
    added: int = 0
    stale: int = 0
    hits: int = 0  # What each scrape adds to the counters of the metric relabel rules.
    is_stable: bool = False  # Whether the same page would produce the same plan again.
    templates: Sequence[ChunkTemplate] = ()
    losses: SampleLosses = field(default_factory=SampleLosses)

    def matches(
        self, shape: PageShape[Resolved], timestamped: Collection[int], too_new: Collection[int], natives: NativePoints
    ) -> bool:
        inputs = self.timestamped, self.too_new, self.native_kinds, self.native_errors
        current = timestamped, too_new, natives.kinds, natives.errors
        return self.is_stable and self.shape is shape and inputs == current


class _LineChanges(NamedTuple):
    """How a page that has no sample left out differs from the cache's lines."""

    accepted: SampleList
    lines: dict[int, ScrapedSeries | None]
    added: int
    gone: Iterable[Any]


class ConversionPlanner:
    """Makes plans, and updates the cache with each. Samples are indexed in the order: scraped, stale, report."""

    def __init__(
        self, job: ScrapeJob, target: Target, cache: ScrapeCache, reported: list[ScrapedSeries], *, memoize: bool
    ) -> None:
        self._job, self._target, self._cache, self._reported = job, target, cache, reported
        self._memoize = memoize
        cache.lines = dict.fromkeys(cache.lines)

    def plan(
        self,
        page: ParsedPage[Resolved],
        timestamped: set[int],
        too_new: set[int],
        natives: NativePoints,
        previous: Sequence[ChunkTemplate],
    ) -> ConversionPlan:
        cache, plan = self._cache, ConversionPlan(page.shape, timestamped, too_new, natives.kinds, natives.errors)
        changes = self._accept_all(plan) if self._memoize else None
        accepted = changes.accepted if changes else self._accept(plan)
        failed = bool(plan.error or page.error)
        metadata = page.shape.metadata
        if plan.is_cut_short:
            metadata = [entry for entry in metadata if entry[0] < plan.scraped]
        # As in Prometheus, samples before an error are not sent, but do not go stale either.
        live = accepted.without(() if self._job.settings.track_timestamps_staleness else timestamped).series
        is_by_line = changes and not timestamped and cache.has_only_live_lines()
        stale = _find_stale(changes.gone if changes and is_by_line else _missing(cache.live, live), live)
        plan.stale = len(stale)

        first_stale, kinds = len(page.values), natives.kinds
        stale_samples = range(first_stale, first_stale + len(stale))
        shared, is_usual = None, changes and not (failed or timestamped or kinds or cache.natives)
        if is_usual and is_worth_sharing(len(accepted.series), cache.metadata, is_first=not cache.live):
            shared = SharedGroups(accepted, stale + self._reported, stale_samples, metadata, cache.metadata, self._job)
        groups = shared.find() if shared else None
        builder = self._builder(stale_samples)
        # A failed page gets a throwaway builder, only to learn its types and which samples are skipped.
        page_builder = self._builder(range(first_stale, first_stale)) if failed else builder
        needs_samples = timestamped or not (failed or groups)
        page_builder.add(accepted.without(kinds) if needs_samples else SampleList((), []), metadata)
        skipped = set(page_builder.mixed_timestamps(page.times_ms)) if timestamped else set()
        forms = self._add_natives(None if failed else builder, accepted, natives) if kinds else {}
        if not groups:
            self._add_markers(builder, SampleList.numbered(stale, first_stale))
            builder.add(SampleList.numbered(self._reported, stale_samples.stop), ())
        cache.natives = forms
        cache.metadata.set_current_families(line.family for _, line in metadata)
        if not groups:
            groups = builder.groups()
            if shared and not builder.losses and builder.is_stable():
                shared.share(groups)
        plan.templates = chunk_templates(groups, self._target, stale_samples, previous)
        untracked = self._never_used(accepted, skipped)
        cache.live = [one for one in live if _identity(one) not in untracked] if untracked else live
        lines, plan.added = (changes.lines, changes.added) if changes else self._count_new(plan, accepted)
        cache.add_lines(lines, evict_others=not failed and page.shape is not NO_SAMPLES)
        plan.losses.add_all(builder.losses)
        plan.is_stable = not stale and len(cache.live) == len(live) and builder.is_stable()
        return plan

    def end_of_run_staleness(self) -> tuple[list[ChunkTemplate], int]:
        """Return templates that mark every live series stale, and the number of samples that they take."""
        series = [*_find_stale(self._cache.live, []), *self._reported]
        builder = self._builder(range(len(series)))
        self._add_markers(builder, SampleList.numbered(series))
        return chunk_templates(builder.groups(), self._target, range(len(series)), ()), len(series)

    def _add_natives(
        self, builder: LayoutBuilder | None, accepted: SampleList, natives: NativePoints
    ) -> dict[_Identity, NativeForm]:
        """Return the form of each native histogram's staleness marker."""
        forms = {}
        for sample, one in zip(*accepted, strict=True):
            if sample in natives.kinds:
                form = NativeForm.of(natives, sample)
                if builder:
                    builder.add_native(sample, one, form)
                # If it makes no point this time, its staleness marker keeps the last form that was sent.
                is_sent = form.kind != MetricType.NONE
                forms[_identity(one)] = form if is_sent else self._cache.natives.get(_identity(one), form)
        return forms

    def _add_markers(self, builder: LayoutBuilder, stale: SampleList) -> None:
        forms, native_samples = self._cache.natives, set()
        for sample, one in zip(*stale, strict=True) if forms else ():
            if form := forms.get(_identity(one)):
                builder.add_native(sample, one, form)
                native_samples.add(sample)
        builder.add(stale.without(native_samples), ())

    def _builder(self, stale_samples: range) -> LayoutBuilder:
        return LayoutBuilder(self._job, self._cache.metadata, stale_samples, memoize=self._memoize)

    def _never_used(self, accepted: SampleList, skipped: set[int]) -> set[_Identity]:
        """Return the series whose lines were always skipped. They get no staleness marker."""
        cache = self._cache
        if not skipped and not cache.never_used:
            return set()
        new = {one.line for one in accepted.series if one.line not in cache.lines}
        used = {one.line for one in accepted.without(skipped).series}
        cache.never_used = ((cache.never_used & cache.lines.keys()) | new) - used
        return {_identity(one) for one in accepted.series if one.line in cache.never_used}

    def _accept(self, plan: ConversionPlan) -> SampleList:
        """Apply the limits and drop duplicates. Return the accepted samples, and update the plan's counts."""
        indices: list[int] = []
        accepted: list[ScrapedSeries] = []
        seen: dict[int, ScrapedSeries] = {}
        known = self._cache.lines
        limit = self._job.settings.sample_limit
        too_many = f"the page has more samples than the sample_limit of {limit}"
        for sample, series in enumerate(plan.shape.series):
            plan.scraped += 1
            if isinstance(series, RejectedSeries):
                if series.is_counted and 0 < limit <= len(accepted):
                    plan.kept, plan.error = plan.kept + 1, too_many
                    continue
                plan.error, plan.is_cut_short = series.cause, True
                break
            if series.hits:
                plan.hits += series.hits
            if isinstance(series, DroppedSeries):
                continue
            plan.kept += 1
            # A line keeps its first labels, even if a new TYPE would normalize its le or quantile differently.
            first = known.get(series.line) or seen.get(series.line, series)
            if first.labels.key != series.labels.key:
                series = first
            if series.line in seen and sample not in plan.timestamped:
                plan.losses.add(LossReason.DUPLICATE_LINE, series.name, series.labels.attributes)
            elif sample in plan.too_new:
                plan.losses.add(LossReason.TIMESTAMP_TOO_NEW, series.name, series.labels.attributes)
            elif sample in plan.native_errors:
                if not plan.error:
                    plan.error, plan.max_added = f"{series.name}: {plan.native_errors[sample]}", len(accepted)
            elif 0 < limit <= len(accepted):
                plan.error = too_many
            else:
                seen[series.line] = series
                indices.append(sample)
                accepted.append(series)
        return SampleList(indices, accepted)

    def _accept_all(self, plan: ConversionPlan) -> _LineChanges | None:
        """The fast path of `_accept`. Return None if anything but a relabel rule would leave out a sample."""
        everything: list[Any] = plan.shape.series
        kinds = set(map(type, everything))
        if plan.too_new or plan.native_errors or RejectedSeries in kinds:
            return None
        kept = SampleList.numbered(everything)
        if DroppedSeries in kinds:
            kept = kept.only(list(map(isinstance, everything, repeat(ScrapedSeries))))
        lines: dict[int, ScrapedSeries | None] = dict(zip(map(_LINE, kept.series), kept.series, strict=True))
        if 0 < self._job.settings.sample_limit < len(lines) or len(lines) < len(kept.series):
            return None
        gone = self._cache.lines.copy()
        if gone and list(map(gone.pop, lines, kept.series)) != kept.series:
            return None
        plan.scraped, plan.kept = len(everything), len(lines)
        plan.hits = sum(map(_HITS, everything)) if self._job.metric_rules else 0
        return _LineChanges(kept, lines, len(lines) - len(self._cache.lines) + len(gone), gone.values())

    def _count_new(self, plan: ConversionPlan, accepted: SampleList) -> tuple[dict[int, ScrapedSeries | None], int]:
        """Return the lines to keep in the cache, and how many of them are new."""
        cache = self._cache
        counted = accepted.series[: plan.max_added]
        lines: dict[int, ScrapedSeries | None] = dict(zip(map(_LINE, counted), counted, strict=True))
        added = len(lines) - sum(map(cache.lines.__contains__, lines))
        for ahead in (plan.shape.series[sample] for sample in plan.too_new):
            # The sample is dropped, but its line stays known.
            if isinstance(ahead, ScrapedSeries) and ahead.line in cache.lines:
                lines.setdefault(ahead.line, cache.lines[ahead.line])
        return lines, added


def _missing(before: list[ScrapedSeries], now: list[ScrapedSeries]) -> Iterable[ScrapedSeries]:
    still_there = set(map(id, now))
    return compress(before, map(not_, map(still_there.__contains__, map(id, before))))


def _find_stale(missing: Iterable[ScrapedSeries], now: list[ScrapedSeries]) -> list[ScrapedSeries]:
    """Return each series whose line is missing, once, unless a different line in `now` produces it."""
    gone = {(one.name, one.labels.key): one for one in missing}
    label_keys = {key for _, key in gone}
    if label_keys and not label_keys.isdisjoint([one.labels.key for one in now]):
        for one in compress(now, map(label_keys.__contains__, map(_LABEL_KEY, now))):
            gone.pop(_identity(one), None)
    return list(gone.values())


def _identity(series: ScrapedSeries) -> _Identity:
    return series.name, series.labels.key
