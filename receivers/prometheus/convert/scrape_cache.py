"""What follows from which series a page has: which count, which have gone stale, and where each goes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, repeat
from operator import attrgetter, not_
from typing import Any, TypeAlias

from pipeline.data.layout import MetricType
from pipeline.prometheus.page import PageShape, ParsedPage
from receivers.prometheus.convert.chunk_template import Block
from receivers.prometheus.convert.layout_builder import Arrangement
from receivers.prometheus.convert.metadata import Catalogue
from receivers.prometheus.convert.native_histograms import NativeForm, Natives
from receivers.prometheus.convert.series import Dropped, Rejected, Resolved, Samples, Series
from receivers.prometheus.job import Job
from receivers.prometheus.losses import Losses, Reason
from receivers.prometheus.target import Target

NO_SAMPLES: PageShape[Resolved] = PageShape()

_SPARE_LINES = 1000
_LINE, _HITS, _LABEL_KEY = attrgetter("line"), attrgetter("hits"), attrgetter("labels.key")

_Identity: TypeAlias = tuple[str, bytes]


@dataclass
class History:
    """What has to outlast a change of the job's settings for series to go stale as they should."""

    live: list[Series] = field(default_factory=list)  # Two may be one series.
    # Each line that is known, with what it was read as under the present settings.
    lines: dict[int, Series | None] = field(default_factory=dict)
    never_used: set[int] = field(default_factory=set)  # Those that were skipped each time.
    natives: dict[_Identity, NativeForm] = field(default_factory=dict)  # The live series that are native histograms.
    lines_at_last_success: int = 0
    catalogue: Catalogue = field(default_factory=Catalogue)


@dataclass(slots=True)
class Plan:
    """It serves until the series change."""

    shape: PageShape[Resolved]
    timed: Collection[int]
    too_new: Collection[int]
    native_kinds: Mapping[int, MetricType]
    refusals: Mapping[int, str]
    error: str | None = None
    counts_as_new: int | None = None  # How many of the accepted series may, if not all.
    is_cut_short: bool = False  # Whether nothing after the last scraped sample is read.
    scraped: int = 0
    kept: int = 0
    added: int = 0
    stale: int = 0
    hits: int = 0  # Of the metric relabel rules.
    is_settled: bool = False  # Whether the same page once more would be planned the same.
    blocks: Sequence[Block] = ()
    losses: Losses = field(default_factory=Losses)

    def fits(
        self, shape: PageShape[Resolved], timed: Collection[int], too_new: Collection[int], natives: Natives
    ) -> bool:
        return (
            self.is_settled
            and self.shape is shape
            and (self.timed, self.too_new, self.native_kinds, self.refusals)
            == (timed, too_new, natives.kinds, natives.refusals)
        )


class Planner:
    """Each plan moves the history on. Its samples are the page's, then the stale, then the reported."""

    def __init__(self, job: Job, target: Target, history: History, reported: list[Series], *, memoize: bool) -> None:
        self._job, self._target, self._history, self._reported = job, target, history, reported
        self._memoize = memoize
        history.lines = dict.fromkeys(history.lines)

    def plan(
        self, page: ParsedPage[Resolved], timed: set[int], too_new: set[int], natives: Natives, earlier: Sequence[Block]
    ) -> Plan:
        history, plan = self._history, Plan(page.shape, timed, too_new, natives.kinds, natives.refusals)
        accepted = (self._accept_all(plan) if self._memoize else None) or self._accept(plan)
        failed = bool(plan.error or page.error)
        notes = (
            [note for note in page.shape.metadata if note[0] < plan.scraped]
            if plan.is_cut_short
            else page.shape.metadata
        )
        # As in Prometheus, what came before an error is not sent, but does not go stale either.
        live = accepted.without(() if self._job.settings.track_timestamps_staleness else timed).series
        stale = _gone(history.live, live)
        plan.stale = len(stale)

        first_stale, kinds = len(page.values), natives.kinds
        arrangement = self._arrangement(range(first_stale, first_stale + len(stale)))
        # A page that failed is sorted apart, only to learn its types and which samples are skipped.
        of_page = self._arrangement(range(first_stale, first_stale)) if failed else arrangement
        of_page.add(accepted.without(kinds) if timed or not failed else Samples((), []), notes)
        skipped = set(of_page.out_of_step(page.times_ms)) if timed else set()
        forms: dict[_Identity, NativeForm] = {}
        for sample, one in zip(*accepted, strict=True) if kinds else ():
            if sample in kinds:
                form = NativeForm.of(natives, sample)
                if not failed:
                    arrangement.add_native(sample, one, form)
                # One that makes no point this time ends as what it last was.
                is_sent = form.kind != MetricType.NONE
                forms[_identity(one)] = form if is_sent else history.natives.get(_identity(one), form)
        self._add_markers(arrangement, Samples.numbered(stale, first_stale))
        arrangement.add(Samples.numbered(self._reported, first_stale + len(stale)), ())
        history.natives = forms
        history.catalogue.now_on_page(note.family for _, note in notes)
        plan.blocks = arrangement.blocks(earlier)
        untracked = self._never_used(accepted, skipped)
        history.live = [one for one in live if _identity(one) not in untracked] if untracked else live
        plan.added = self._count_new(plan, accepted, forget_others=not failed and page.shape is not NO_SAMPLES)
        plan.losses.add_all(arrangement.losses)
        plan.is_settled = not stale and len(history.live) == len(live) and arrangement.is_settled()
        return plan

    def farewell(self) -> tuple[list[Block], int]:
        """Blocks in which all that the target has sent is stale, and how many samples they take."""
        series = [*_gone(self._history.live, []), *self._reported]
        arrangement = self._arrangement(range(len(series)))
        self._add_markers(arrangement, Samples.numbered(series))
        return arrangement.blocks(()), len(series)

    def _add_markers(self, arrangement: Arrangement, stale: Samples) -> None:
        forms, native_samples = self._history.natives, set()
        for sample, one in zip(*stale, strict=True) if forms else ():
            if form := forms.get(_identity(one)):
                arrangement.add_native(sample, one, form)
                native_samples.add(sample)
        arrangement.add(stale.without(native_samples), ())

    def _arrangement(self, stale_samples: range) -> Arrangement:
        return Arrangement(self._job, self._target, self._history.catalogue, stale_samples)

    def _never_used(self, accepted: Samples, skipped: set[int]) -> set[_Identity]:
        """A line that has been skipped ever since it came does not go stale."""
        history = self._history
        if not skipped and not history.never_used:
            return set()
        new = {one.line for one in accepted.series if one.line not in history.lines}
        used = {one.line for one in accepted.without(skipped).series}
        history.never_used = ((history.never_used & history.lines.keys()) | new) - used
        return {_identity(one) for one in accepted.series if one.line in history.never_used}

    def _accept(self, plan: Plan) -> Samples:
        """The samples that count."""
        numbers: list[int] = []
        accepted: list[Series] = []
        seen: dict[int, Series] = {}
        known = self._history.lines
        limit = self._job.settings.sample_limit
        too_many = f"the page has more samples than the sample_limit of {limit}"
        for sample, series in enumerate(plan.shape.series):
            plan.scraped += 1
            if isinstance(series, Rejected):
                if series.is_counted and 0 < limit <= len(accepted):
                    plan.kept, plan.error = plan.kept + 1, too_many
                    continue
                plan.error, plan.is_cut_short = series.cause, True
                break
            if series.hits:
                plan.hits += series.hits
            if isinstance(series, Dropped):
                continue
            plan.kept += 1
            # A line stays what it was first read as, although a new TYPE would respell its le or quantile.
            first = known.get(series.line) or seen.get(series.line, series)
            if first.labels.key != series.labels.key:
                series = first
            if series.line in seen and sample not in plan.timed:
                plan.losses.add(Reason.DUPLICATE_LINE, series.name, series.labels.attributes)
            elif sample in plan.too_new:
                plan.losses.add(Reason.TIMESTAMP_TOO_NEW, series.name, series.labels.attributes)
            elif sample in plan.refusals:
                if not plan.error:
                    plan.error, plan.counts_as_new = f"{series.name}: {plan.refusals[sample]}", len(accepted)
            elif 0 < limit <= len(accepted):
                plan.error = too_many
            else:
                seen[series.line] = series
                numbers.append(sample)
                accepted.append(series)
        return Samples(numbers, accepted)

    def _accept_all(self, plan: Plan) -> Samples | None:
        """The same, without a step for each sample. None unless rules are all that leave any out."""
        everything: list[Any] = plan.shape.series
        kinds = set(map(type, everything))
        if plan.too_new or plan.refusals or Rejected in kinds:
            return None
        kept = Samples.numbered(everything)
        if Dropped in kinds:
            kept = kept.only(list(map(isinstance, everything, repeat(Series))))
        lines = list(map(_LINE, kept.series))
        if 0 < self._job.settings.sample_limit < len(lines) or len(set(lines)) < len(lines):
            return None
        if list(map(self._history.lines.get, lines, kept.series)) != kept.series:
            return None
        plan.scraped, plan.kept = len(everything), len(lines)
        plan.hits = sum(map(_HITS, everything)) if self._job.metric_rules else 0
        return kept

    def _count_new(self, plan: Plan, accepted: Samples, *, forget_others: bool) -> int:
        history = self._history
        counted = accepted.series[: plan.counts_as_new]
        lines: dict[int, Series | None] = dict(zip(map(_LINE, counted), counted, strict=True))
        added = len(lines) - sum(map(history.lines.__contains__, lines))
        for ahead in (plan.shape.series[sample] for sample in plan.too_new):
            if isinstance(ahead, Series) and ahead.line in history.lines:  # It is dropped, but not forgotten.
                lines.setdefault(ahead.line, history.lines[ahead.line])
        # A target that fails in ever new ways must not fill the memory.
        if forget_others or len(history.lines) > 2 * history.lines_at_last_success + _SPARE_LINES:
            history.lines, history.lines_at_last_success = lines, len(lines)
        else:
            history.lines |= lines
        return added


def _gone(before: list[Series], now: list[Series]) -> list[Series]:
    """Each series of before that now lacks, once."""
    still_there = set(map(id, now))
    gone = {_identity(one): one for one in compress(before, map(not_, map(still_there.__contains__, map(id, before))))}
    if label_keys := {key for _, key in gone}:  # Another line may stand for the same series.
        for one in compress(now, map(label_keys.__contains__, map(_LABEL_KEY, now))):
            gone.pop(_identity(one), None)
    return list(gone.values())


def _identity(series: Series) -> _Identity:
    return series.name, series.labels.key
