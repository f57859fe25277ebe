"""What follows from which series a page has: which count, which have gone stale, and where each goes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, repeat
from operator import attrgetter, not_
from typing import Any, TypeAlias

from pipeline.data.layout import MetricType
from pipeline.prometheus.page import PageShape, ParsedPage
from receivers.prometheus.convert.chunk_template import ChunkTemplate
from receivers.prometheus.convert.layout_builder import LayoutBuilder
from receivers.prometheus.convert.metadata import MetadataCache
from receivers.prometheus.convert.native_histograms import NativeForm, NativePoints
from receivers.prometheus.convert.series import DroppedSeries, RejectedSeries, Resolved, SampleList, ScrapedSeries
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.losses import LossReason, SampleLosses
from receivers.prometheus.target import Target

NO_SAMPLES: PageShape[Resolved] = PageShape()

_SPARE_LINES = 1000
_LINE, _HITS, _LABEL_KEY = attrgetter("line"), attrgetter("hits"), attrgetter("labels.key")

_Identity: TypeAlias = tuple[str, bytes]


@dataclass
class ScrapeCache:
    """What has to outlast a change of the job's settings for series to go stale as they should."""

    live: list[ScrapedSeries] = field(default_factory=list)  # Two may be one series.
    # Each line that is known, with what it was read as under the present settings.
    lines: dict[int, ScrapedSeries | None] = field(default_factory=dict)
    never_used: set[int] = field(default_factory=set)  # Those that were skipped each time.
    natives: dict[_Identity, NativeForm] = field(default_factory=dict)  # The live series that are native histograms.
    lines_at_last_success: int = 0
    metadata_cache: MetadataCache = field(default_factory=MetadataCache)


@dataclass(slots=True)
class ConversionPlan:
    """It serves until the series change."""

    shape: PageShape[Resolved]
    timed: Collection[int]
    too_new: Collection[int]
    native_kinds: Mapping[int, MetricType]
    errors: Mapping[int, str]
    error: str | None = None
    counts_as_new: int | None = None  # How many of the accepted series may, if not all.
    is_cut_short: bool = False  # Whether nothing after the last scraped sample is read.
    scraped: int = 0
    kept: int = 0
    added: int = 0
    stale: int = 0
    hits: int = 0  # Of the metric relabel rules.
    is_settled: bool = False  # Whether the same page once more would be planned the same.
    templates: Sequence[ChunkTemplate] = ()
    losses: SampleLosses = field(default_factory=SampleLosses)

    def fits(
        self, shape: PageShape[Resolved], timed: Collection[int], too_new: Collection[int], natives: NativePoints
    ) -> bool:
        return (
            self.is_settled
            and self.shape is shape
            and (self.timed, self.too_new, self.native_kinds, self.errors)
            == (timed, too_new, natives.kinds, natives.errors)
        )


class ConversionPlanner:
    """Each plan moves the history on. Its samples are the page's, then the stale, then the reported."""

    def __init__(
        self, job: ScrapeJob, target: Target, cache: ScrapeCache, reported: list[ScrapedSeries], *, memoize: bool
    ) -> None:
        self._job, self._target, self._cache, self._reported = job, target, cache, reported
        self._memoize = memoize
        cache.lines = dict.fromkeys(cache.lines)

    def plan(
        self,
        page: ParsedPage[Resolved],
        timed: set[int],
        too_new: set[int],
        natives: NativePoints,
        earlier: Sequence[ChunkTemplate],
    ) -> ConversionPlan:
        cache, plan = self._cache, ConversionPlan(page.shape, timed, too_new, natives.kinds, natives.errors)
        accepted = (self._accept_all(plan) if self._memoize else None) or self._accept(plan)
        failed = bool(plan.error or page.error)
        notes = (
            [note for note in page.shape.metadata if note[0] < plan.scraped]
            if plan.is_cut_short
            else page.shape.metadata
        )
        # As in Prometheus, what came before an error is not sent, but does not go stale either.
        live = accepted.without(() if self._job.settings.track_timestamps_staleness else timed).series
        stale = _gone(cache.live, live)
        plan.stale = len(stale)

        first_stale, kinds = len(page.values), natives.kinds
        builder = self._builder(range(first_stale, first_stale + len(stale)))
        # A page that failed is sorted apart, only to learn its types and which samples are skipped.
        of_page = self._builder(range(first_stale, first_stale)) if failed else builder
        of_page.add(accepted.without(kinds) if timed or not failed else SampleList((), []), notes)
        skipped = set(of_page.out_of_step(page.times_ms)) if timed else set()
        forms: dict[_Identity, NativeForm] = {}
        for sample, one in zip(*accepted, strict=True) if kinds else ():
            if sample in kinds:
                form = NativeForm.of(natives, sample)
                if not failed:
                    builder.add_native(sample, one, form)
                # One that makes no point this time ends as what it last was.
                is_sent = form.kind != MetricType.NONE
                forms[_identity(one)] = form if is_sent else cache.natives.get(_identity(one), form)
        self._add_markers(builder, SampleList.numbered(stale, first_stale))
        builder.add(SampleList.numbered(self._reported, first_stale + len(stale)), ())
        cache.natives = forms
        cache.metadata_cache.now_on_page(note.family for _, note in notes)
        plan.templates = builder.templates(earlier)
        untracked = self._never_used(accepted, skipped)
        cache.live = [one for one in live if _identity(one) not in untracked] if untracked else live
        plan.added = self._count_new(plan, accepted, forget_others=not failed and page.shape is not NO_SAMPLES)
        plan.losses.add_all(builder.losses)
        plan.is_settled = not stale and len(cache.live) == len(live) and builder.is_settled()
        return plan

    def end_of_run_staleness(self) -> tuple[list[ChunkTemplate], int]:
        """Blocks in which all that the target has sent is stale, and how many samples they take."""
        series = [*_gone(self._cache.live, []), *self._reported]
        builder = self._builder(range(len(series)))
        self._add_markers(builder, SampleList.numbered(series))
        return builder.templates(()), len(series)

    def _add_markers(self, builder: LayoutBuilder, stale: SampleList) -> None:
        forms, native_samples = self._cache.natives, set()
        for sample, one in zip(*stale, strict=True) if forms else ():
            if form := forms.get(_identity(one)):
                builder.add_native(sample, one, form)
                native_samples.add(sample)
        builder.add(stale.without(native_samples), ())

    def _builder(self, stale_samples: range) -> LayoutBuilder:
        return LayoutBuilder(self._job, self._target, self._cache.metadata_cache, stale_samples)

    def _never_used(self, accepted: SampleList, skipped: set[int]) -> set[_Identity]:
        """A line that has been skipped ever since it came does not go stale."""
        cache = self._cache
        if not skipped and not cache.never_used:
            return set()
        new = {one.line for one in accepted.series if one.line not in cache.lines}
        used = {one.line for one in accepted.without(skipped).series}
        cache.never_used = ((cache.never_used & cache.lines.keys()) | new) - used
        return {_identity(one) for one in accepted.series if one.line in cache.never_used}

    def _accept(self, plan: ConversionPlan) -> SampleList:
        """The samples that count."""
        numbers: list[int] = []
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
            # A line stays what it was first read as, although a new TYPE would respell its le or quantile.
            first = known.get(series.line) or seen.get(series.line, series)
            if first.labels.key != series.labels.key:
                series = first
            if series.line in seen and sample not in plan.timed:
                plan.losses.add(LossReason.DUPLICATE_LINE, series.name, series.labels.attributes)
            elif sample in plan.too_new:
                plan.losses.add(LossReason.TIMESTAMP_TOO_NEW, series.name, series.labels.attributes)
            elif sample in plan.errors:
                if not plan.error:
                    plan.error, plan.counts_as_new = f"{series.name}: {plan.errors[sample]}", len(accepted)
            elif 0 < limit <= len(accepted):
                plan.error = too_many
            else:
                seen[series.line] = series
                numbers.append(sample)
                accepted.append(series)
        return SampleList(numbers, accepted)

    def _accept_all(self, plan: ConversionPlan) -> SampleList | None:
        """The same, without a step for each sample. None unless rules are all that leave any out."""
        everything: list[Any] = plan.shape.series
        kinds = set(map(type, everything))
        if plan.too_new or plan.errors or RejectedSeries in kinds:
            return None
        kept = SampleList.numbered(everything)
        if DroppedSeries in kinds:
            kept = kept.only(list(map(isinstance, everything, repeat(ScrapedSeries))))
        lines = list(map(_LINE, kept.series))
        if 0 < self._job.settings.sample_limit < len(lines) or len(set(lines)) < len(lines):
            return None
        if list(map(self._cache.lines.get, lines, kept.series)) != kept.series:
            return None
        plan.scraped, plan.kept = len(everything), len(lines)
        plan.hits = sum(map(_HITS, everything)) if self._job.metric_rules else 0
        return kept

    def _count_new(self, plan: ConversionPlan, accepted: SampleList, *, forget_others: bool) -> int:
        cache = self._cache
        counted = accepted.series[: plan.counts_as_new]
        lines: dict[int, ScrapedSeries | None] = dict(zip(map(_LINE, counted), counted, strict=True))
        added = len(lines) - sum(map(cache.lines.__contains__, lines))
        for ahead in (plan.shape.series[sample] for sample in plan.too_new):
            if isinstance(ahead, ScrapedSeries) and ahead.line in cache.lines:  # It is dropped, but not forgotten.
                lines.setdefault(ahead.line, cache.lines[ahead.line])
        # A target that fails in ever new ways must not fill the memory.
        if forget_others or len(cache.lines) > 2 * cache.lines_at_last_success + _SPARE_LINES:
            cache.lines, cache.lines_at_last_success = lines, len(lines)
        else:
            cache.lines |= lines
        return added


def _gone(before: list[ScrapedSeries], now: list[ScrapedSeries]) -> list[ScrapedSeries]:
    """Each series of before that now lacks, once."""
    still_there = set(map(id, now))
    gone = {_identity(one): one for one in compress(before, map(not_, map(still_there.__contains__, map(id, before))))}
    if label_keys := {key for _, key in gone}:  # Another line may stand for the same series.
        for one in compress(now, map(label_keys.__contains__, map(_LABEL_KEY, now))):
            gone.pop(_identity(one), None)
    return list(gone.values())


def _identity(series: ScrapedSeries) -> _Identity:
    return series.name, series.labels.key
