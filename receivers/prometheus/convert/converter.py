"""Converts one target's pages to batches, adding staleness markers, `up` and the `scrape_*` series."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch
from pipeline.data.packed import PackedValues
from pipeline.prometheus.classic_to_native import ClassicToNativeReader
from pipeline.prometheus.lines import TextFormat
from pipeline.prometheus.page import ParsedPage
from pipeline.prometheus.read import TextReader
from pipeline.prometheus.report import EXTRA_REPORT_METRICS, REPORT_METRICS
from pipeline.protobuf.wire import UINT64
from pipeline.rule_stats.seen import ObservedTarget
from receivers.prometheus.convert.exemplars import convert_exemplars
from receivers.prometheus.convert.native_histograms import NativePoints, convert_natives, reduces_resolution
from receivers.prometheus.convert.scrape_cache import NO_SAMPLES, ConversionPlan, ConversionPlanner, ScrapeCache
from receivers.prometheus.convert.series import Resolved, ScrapedSeries, SeriesResolver
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.losses import LossReason, SampleLosses
from receivers.prometheus.target import Target

_MAX_AHEAD_MS = 10 * 60 * 1000
_POINTS_PER_SCOPE = 3  # Planning a scope takes far longer than planning a point.
_NO_NATIVES = NativePoints({}, {}, {})


class ParsedScrape(NamedTuple):
    page: ParsedPage[Resolved]
    body_size: int  # -1 if it was over the limit.

    @classmethod
    def failed(cls, error: str, body_size: int = 0) -> "ParsedScrape":
        return cls(ParsedPage(NO_SAMPLES, [], error=error), body_size)


class ConvertedScrape(NamedTuple):
    batch: Batch
    error: str | None
    losses: SampleLosses


class ScrapeConverter:
    def __init__(
        self, job: ScrapeJob, target: Target, cache: ScrapeCache, *, memoize: bool, reports: bool = True
    ) -> None:
        self._job, self._target, self._cache, self._memoize = job, target, cache, memoize
        self._observed = ObservedTarget(target.labels, job.settings.honor_labels)
        job.registry.add_target(self._observed)
        self._resolver = SeriesResolver(job, target, self._observed)
        self._reader: tuple[TextFormat | None, Callable[[bytes], ParsedPage[Resolved]]] | None = None
        names = [*REPORT_METRICS, *(EXTRA_REPORT_METRICS if job.settings.extra_scrape_metrics else ())]
        labels = self._resolver.final_label_set(target.labels)
        reported = [ScrapedSeries(0, name, labels) for name in names] if reports else []
        self._planner = ConversionPlanner(job, target, cache, reported, memoize=memoize)
        self._plan: ConversionPlan | None = None

    def read(self, body: bytes, content_type: str) -> ParsedScrape:
        if not body:
            return ParsedScrape(ParsedPage(NO_SAMPLES, []), 0)
        page_format = self._job.format_of(content_type)
        if not self._memoize:
            self._resolver, self._reader = SeriesResolver(self._job, self._target, self._observed), None
        if self._reader is None or self._reader[0] is not page_format:
            self._reader = page_format, self._new_reader(page_format)
        page = self._reader[1](body)
        self._resolver.end_page()
        return ParsedScrape(page, len(body))

    def cost_of(self, scrape: ParsedScrape) -> int:
        """Estimate the work of `convert`, in points."""
        points = max(len(scrape.page.values), len(self._cache.live))
        if self._plan and self._plan.is_stable and self._plan.shape is scrape.page.shape:
            return points
        return points + _POINTS_PER_SCOPE * self._resolver.table.count_scopes()

    def convert(self, scrape: ParsedScrape, time_ms: int, duration: float) -> ConvertedScrape:
        page, settings = scrape.page, self._job.settings
        times_ms = page.times_ms if settings.honor_timestamps else {}
        natives = convert_natives(page.natives, settings) if page.natives else _NO_NATIVES
        plan = self._plan_for(page, times_ms, time_ms + _MAX_AHEAD_MS, natives)
        self._observed.is_scraped = True
        if rule_group := self._job.metric_rules.rule_group:
            rule_group.hits += plan.hits
        error = plan.error or page.error
        if not error:
            self._observed.has_answered = True
        if not error and page.values and self._cache.metadata.age():
            plan.is_stable = False
        report = (  # In the order of REPORT_METRICS and EXTRA_REPORT_METRICS.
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
        times = {sample: time * 10**6 & UINT64 for sample, time in times_ms.items()} if times_ms and not error else {}
        now, losses = time_ms * 10**6, SampleLosses()
        exemplars = convert_exemplars(page.exemplars, now, times) if page.exemplars and not error else None
        if not error:
            losses.update(plan.losses)
            for name, labels, size in page.broken_histograms:
                losses.add(LossReason.INVALID_HISTOGRAM, name, Attributes(dict(labels)), size)
            for sample, size in page.duplicates.items():
                if isinstance(series := page.shape.series[sample], ScrapedSeries):  # Otherwise a rule dropped it.
                    losses.add(LossReason.DUPLICATE_IN_HISTOGRAM, series.name, series.labels.attributes, size)
        elif plan.kept:
            losses.add(LossReason.SCRAPE_FAILED, "", Attributes({}), plan.kept)
        chunks = [
            chunk for template in plan.templates if (chunk := template.fill(samples, now, times, exemplars, losses))
        ]
        if natives.has_packed:
            chunks = [chunk._replace(values=PackedValues(chunk.values)) for chunk in chunks]
        return ConvertedScrape(Batch(chunks, "metrics"), error, losses)

    def end_of_run_staleness(self, time_ms: int) -> Batch:
        """Return staleness markers for all live series of a target that was removed."""
        templates, size = self._planner.end_of_run_staleness()
        samples, now = [math.nan] * size, time_ms * 10**6
        chunks = (template.fill(samples, now, {}, None, SampleLosses()) for template in templates)
        return Batch(filter(None, chunks), "metrics")

    def _plan_for(
        self, page: ParsedPage[Resolved], times_ms: dict[int, int], latest_ms: int, natives: NativePoints
    ) -> ConversionPlan:
        has_too_new = times_ms and max(times_ms.values()) > latest_ms
        too_new = {sample for sample, time in times_ms.items() if time > latest_ms} if has_too_new else set()
        last = self._plan if self._memoize else None
        if last and last.matches(page.shape, times_ms.keys(), too_new, natives):
            last.added = 0
            return last
        self._plan = self._planner.plan(page, set(times_ms), too_new, natives, last.templates if last else ())
        known = (one.labels for one in self._cache.lines.values() if one)
        self._resolver.table.trim(known, is_smaller=self._plan.stale > self._plan.added)
        if self._plan.is_stable:
            self._cache.compact()
        return self._plan

    def _new_reader(self, page_format: TextFormat | None) -> Callable[[bytes], ParsedPage[Resolved]]:
        resolve, options, max_lines = self._resolver.resolve, self._target.histograms, self._job.limits.lines
        if page_format is None:
            from pipeline.prometheus.protobuf.reader import ProtobufReader  # Late: few targets need it.

            is_reduced = reduces_resolution(self._job.settings)
            return ProtobufReader(resolve, options, max_lines, memoize=self._memoize, keeps_fractions=is_reduced).read
        if options.custom_buckets:
            return ClassicToNativeReader(
                page_format, resolve, max_lines, keep_classic=options.keep_classic, memoize=self._memoize
            ).read
        return TextReader(page_format, resolve, max_lines).read
