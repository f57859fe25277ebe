"""One target's pages as batches, with staleness markers and the report on each scrape. No I/O, no clock."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, count, repeat
from operator import attrgetter, is_
from typing import Any, NamedTuple

from pipeline.data.batch import Batch
from pipeline.data.layout import MetricType
from pipeline.exposition.folding import FoldingReader
from pipeline.exposition.lines import Format
from pipeline.exposition.read import Page, Reader, Shape
from pipeline.golang import wrap_unsigned
from pipeline.rules.seen import Origin
from receivers.prometheus.arrange import Arrangement
from receivers.prometheus.blocks import Block
from receivers.prometheus.families import REPORTED, Catalogue
from receivers.prometheus.job import Job
from receivers.prometheus.natives import Natives, convert_natives
from receivers.prometheus.series import Dropped, Rejected, Resolved, Resolver, Series
from receivers.prometheus.target import Target

_EXTRA_REPORTED = ("scrape_timeout_seconds", "scrape_sample_limit", "scrape_body_size_bytes")
_FURTHEST_AHEAD_MS = 10 * 60 * 1000
_SPARE_LINES = 1000
_NO_SAMPLES: Shape[Resolved] = Shape()
_LINE, _HITS = attrgetter("line"), attrgetter("hits")
_NO_NATIVES = Natives({}, {}, {})


class Scrape(NamedTuple):
    page: Page[Resolved]
    body_size: int  # -1 if it was over the limit.

    @classmethod
    def failed(cls, error: str, body_size: int = 0) -> "Scrape":
        return cls(Page(_NO_SAMPLES, [], error=error), body_size)


class Outcome(NamedTuple):
    batch: Batch
    error: str | None
    warnings: Collection[str]


@dataclass
class History:
    """What has to outlast a change of the job's settings for series to go stale as they should."""

    live: list[Series] = field(default_factory=list)
    # Each line that is known, with what it was read as under the present settings.
    lines: dict[int, Series | None] = field(default_factory=dict)
    never_used: set[int] = field(default_factory=set)  # Those that were skipped each time.
    lines_at_last_success: int = 0
    catalogue: Catalogue = field(default_factory=Catalogue)


@dataclass
class _Plan:
    """All that follows from which series a page has. It serves until they change."""

    shape: Shape[Resolved]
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
    warnings: set[str] = field(default_factory=set)


class Converter:
    def __init__(self, job: Job, target: Target, history: History, *, remember: bool) -> None:
        self._job, self._target, self._history, self._remember = job, target, history, remember
        history.lines = dict.fromkeys(history.lines)
        self._origin = Origin(target.labels, job.settings.honor_labels)
        job.book.expect(self._origin)
        self._resolver = Resolver(job, target, self._origin)
        self._reader: tuple[Format | None, Callable[[bytes], Page[Resolved]]] | None = None
        self._plan: _Plan | None = None
        names = [*REPORTED, *(_EXTRA_REPORTED if job.settings.extra_scrape_metrics else ())]
        self._reported = [Series(0, name, self._resolver.finished(target.labels)) for name in names]

    def read(self, body: bytes, content_type: str) -> Scrape:
        if not body:
            return Scrape(Page(_NO_SAMPLES, []), 0)
        page_format = self._job.format_of(content_type)
        if not self._remember:
            self._resolver, self._reader = Resolver(self._job, self._target, self._origin), None
        if self._reader is None or self._reader[0] is not page_format:
            self._reader = page_format, self._new_reader(page_format)
        page = self._reader[1](body)
        self._resolver.page_read()
        return Scrape(page, len(body))

    def convert(self, scrape: Scrape, time_ms: int, duration: float) -> Outcome:
        page, settings = scrape.page, self._job.settings
        times_ms = page.times_ms if settings.honor_timestamps else {}
        too_new = {sample for sample, time in times_ms.items() if time > time_ms + _FURTHEST_AHEAD_MS}
        plan = self._plan
        same = plan and plan.shape is page.shape and (plan.timed, plan.too_new) == (times_ms.keys(), too_new)
        natives = convert_natives(page.natives, settings) if page.natives else _NO_NATIVES
        same = plan and same and (plan.native_kinds, plan.refusals) == (natives.kinds, natives.refusals)
        if plan and same and plan.is_settled and self._remember:
            plan.added = 0
        else:
            plan = self._plan = self._make_plan(page, set(times_ms), too_new, natives)
        self._origin.is_scraped = True
        if ledger := self._job.metric_rules.ledger:
            ledger.total += plan.hits
        error = plan.error or page.error
        if not error:
            self._origin.has_answered = True
        if not error and page.values and self._history.catalogue.age():
            plan.is_settled = False
        report = (
            not error,
            duration,
            plan.scraped,
            plan.kept,
            plan.added,
            self._target.timeout,
            settings.sample_limit,
            scrape.body_size,
        )
        samples: list[Any] = [*page.values, *[math.nan] * plan.stale, *map(float, report)]
        for sample, point in natives.points.items():
            samples[sample] = point
        times = {} if error else {sample: wrap_unsigned(time * 10**6) for sample, time in times_ms.items()}
        warnings = set(plan.warnings)
        chunks = (
            block.fill(samples, time_ms * 10**6, times, {} if error else page.exemplars, warnings)
            for block in plan.blocks
        )
        return Outcome(Batch(filter(None, chunks)), error, warnings)

    def farewell(self, time_ms: int) -> Batch:
        """Staleness markers for all that the target has sent, now that it is gone."""
        series = [*self._history.live, *self._reported]
        arrangement = self._arrangement(range(len(series)))
        arrangement.add(enumerate(series), ())
        chunks = (
            block.fill([math.nan] * len(series), time_ms * 10**6, {}, {}, set()) for block in arrangement.blocks(())
        )
        return Batch(filter(None, chunks))

    def _new_reader(self, page_format: Format | None) -> Callable[[bytes], Page[Resolved]]:
        resolve, options, most_lines = self._resolver.resolve, self._target.histograms, self._job.limits.lines
        if page_format is None:
            from pipeline.exposition.protobuf import ProtobufReader  # Few targets need the library.

            return ProtobufReader(resolve, options, most_lines).read
        if options.custom_buckets:
            return FoldingReader(page_format, resolve, most_lines, keep_classic=options.keep_classic).read
        return Reader(page_format, resolve, most_lines).read

    def _make_plan(self, page: Page[Resolved], timed: set[int], too_new: set[int], natives: Natives) -> _Plan:
        history, plan = self._history, _Plan(page.shape, timed, too_new, natives.kinds, natives.refusals)
        accepted = self._accept(plan)
        failed = bool(plan.error or page.error)
        notes = [note for note in page.shape.notes if note[0] < plan.scraped] if plan.is_cut_short else page.shape.notes
        # As in Prometheus, what came before an error is not sent, but does not go stale either.
        tracks_all = self._job.settings.track_timestamps_staleness
        live = {(one.name, one.labels.key): one for sample, one in accepted if tracks_all or sample not in timed}
        stale = [one for one in history.live if (one.name, one.labels.key) not in live]
        plan.stale = len(stale)
        self._resolver.table.trim(one.labels for _, one in accepted)

        first_stale, kinds = len(page.values), natives.kinds
        arrangement = self._arrangement(range(first_stale, first_stale + len(stale)))
        # A page that failed is sorted apart, only to learn its types and which samples are skipped.
        of_page = self._arrangement(range(first_stale, first_stale)) if failed else arrangement
        classic = [pair for pair in accepted if pair[0] not in kinds] if kinds else accepted
        of_page.add(classic if timed or not failed else (), notes)
        skipped = set(of_page.out_of_step(page.times_ms)) if timed else set()
        for sample, one in accepted if kinds and not failed else ():
            if sample in kinds:
                arrangement.add_native(sample, one.name, one.labels, kinds[sample])
        arrangement.add(enumerate([*stale, *self._reported], first_stale), ())
        history.catalogue.now_on_page(note.family for _, note in notes)
        plan.blocks = arrangement.blocks(self._plan.blocks if self._plan and self._remember else ())
        untracked = [live.pop((one.name, one.labels.key), None) for one in self._never_used(accepted, skipped)]
        history.live = list(live.values())
        plan.added = self._count_new(plan, accepted, forget_others=not failed and page.shape is not _NO_SAMPLES)
        plan.warnings |= arrangement.warnings
        plan.is_settled = not stale and not any(untracked) and arrangement.is_settled()
        return plan

    def _arrangement(self, stale_samples: range) -> Arrangement:
        return Arrangement(self._job, self._target, self._history.catalogue, stale_samples)

    def _never_used(self, accepted: list[tuple[int, Series]], skipped: set[int]) -> list[Series]:
        """A line that has been skipped ever since it came does not go stale."""
        history = self._history
        if not skipped and not history.never_used:
            return []
        new = {one.line for _, one in accepted if one.line not in history.lines}
        used = {one.line for sample, one in accepted if sample not in skipped}
        history.never_used = ((history.never_used & history.lines.keys()) | new) - used
        return [one for _, one in accepted if one.line in history.never_used]

    def _accept(self, plan: _Plan) -> list[tuple[int, Series]]:
        """The samples that count, by their numbers."""
        if self._remember and (all_kept := self._accept_all(plan)) is not None:
            return all_kept
        accepted: list[tuple[int, Series]] = []
        seen: dict[int, Series] = {}
        known = self._history.lines
        limit, too_new = self._job.settings.sample_limit, 0
        for sample, series in enumerate(plan.shape.series):
            plan.scraped += 1
            if isinstance(series, Rejected):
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
                plan.warnings.add(f"{series.name}: a series is on the page twice; the first is used")
            elif sample in plan.too_new and not 0 < limit <= len(accepted) + too_new:
                too_new += 1  # It counts towards the limit all the same.
                plan.warnings.add(f"{series.name}: a sample is dropped because its timestamp is over 10 minutes ahead")
            elif sample in plan.refusals:
                if not plan.error:
                    plan.error, plan.counts_as_new = f"{series.name}: {plan.refusals[sample]}", len(accepted)
            elif 0 < limit <= len(accepted) + too_new:
                plan.error = f"the page has more samples than the sample_limit of {limit}"
            else:
                seen[series.line] = series
                accepted.append((sample, series))
        return accepted

    def _accept_all(self, plan: _Plan) -> list[tuple[int, Series]] | None:
        """The same, without a step for each sample. None unless rules are all that leave any out."""
        everything = plan.shape.series
        kinds = list(map(type, everything))
        if plan.too_new or plan.refusals or Rejected in kinds:
            return None
        is_kept = list(map(is_, kinds, repeat(Series)))
        kept: list[Any] = list(compress(everything, is_kept))
        lines = list(map(_LINE, kept))
        if 0 < self._job.settings.sample_limit < len(kept) or len(set(lines)) < len(lines):
            return None
        if not all(map(is_, map(self._history.lines.get, lines, kept), kept)):
            return None
        plan.scraped, plan.kept, plan.hits = len(everything), len(kept), sum(map(_HITS, everything))
        return list(zip(compress(count(), is_kept), kept, strict=True))

    def _count_new(self, plan: _Plan, accepted: list[tuple[int, Series]], *, forget_others: bool) -> int:
        history = self._history
        lines: dict[int, Series | None] = {one.line: one for _, one in accepted[: plan.counts_as_new]}
        added = len(lines.keys() - history.lines.keys())
        for ahead in (plan.shape.series[sample] for sample in plan.too_new):
            if isinstance(ahead, Series) and ahead.line in history.lines:  # It is dropped, but not forgotten.
                lines.setdefault(ahead.line, history.lines[ahead.line])
        # A target that fails in ever new ways must not fill the memory.
        if forget_others or len(history.lines) > 2 * history.lines_at_last_success + _SPARE_LINES:
            history.lines, history.lines_at_last_success = lines, len(lines)
        else:
            history.lines |= lines
        return added
