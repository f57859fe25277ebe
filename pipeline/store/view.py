"""The store as PromQL's engine sees it, for one query. It takes the store's lock in short steps."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from pipeline.data.points import Histogram
from pipeline.promql.ast import METRIC_NAME, VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.labels import Labels
from pipeline.promql.matcher import Matcher
from pipeline.promql.storage import BucketIncreases
from pipeline.promql.values import SampledSeries
from pipeline.store.histograms import HistogramSamples, native_histogram
from pipeline.store.labels import escaped
from pipeline.store.limits import LOOKBACK, NEVER
from pipeline.store.naming import NUMBER_LABEL, bound_texts, shown_labels
from pipeline.store.samples import Reader, Samples, joined, whole_from
from pipeline.store.series import Series, StoredMetric
from pipeline.store.store import Store

_SERIES_PER_STEP = 100
_SAMPLES_PER_STEP = 2_500
_SERIES_EFFORT = 25  # Finding or reading a series takes as long as copying this many samples.
_REWRITTEN = frozenset({METRIC_NAME, NUMBER_LABEL, "job", "le", "quantile"})  # They may differ from what is stored.
_NOTHING: frozenset[str] = frozenset()


class Match(NamedTuple):
    """The stored series that are one series in Prometheus, or one explicit histogram."""

    labels: Labels
    parts: list[Series]


class View:
    def __init__(self, store: Store, budget: Budget, promoted: frozenset[str], *, keeps_labels: bool = True) -> None:
        """`promoted` names the resource attributes that the series show."""
        self._store, self._budget = store, budget
        self._labels_of = store.shown_labels.of if keeps_labels else shown_labels
        self._promoted = promoted - _REWRITTEN - {"instance"}
        self._verdicts: dict[tuple[int, str], bool] = {}
        self._metrics: dict[VectorSelector, list[StoredMetric]] = {}

    def metrics(self, selector: VectorSelector) -> list[StoredMetric]:
        if selector not in self._metrics:
            catalog, on_name = self._store.catalog, [one for one in selector.matchers if one.key == METRIC_NAME]
            with self._store.lock:
                found = catalog.metrics_for(selector.name) if selector.name else []
                named = [] if selector.name else list(catalog.by_name.items())
            for name, some in named:
                self._budget.spend(0, _SERIES_EFFORT)
                found += some if self.admits_all(on_name, {METRIC_NAME: name}.get) else ()
            self._metrics[selector] = list(dict.fromkeys(found))
        return self._metrics[selector]

    def matches(self, selector: VectorSelector, metric: StoredMetric, since: int) -> list[Match]:
        """Ignore retired series that had left by `since`. Leave matchers on a histogram's `le` to `sampled`."""
        store = self._store
        stored = [one for one in selector.matchers if one.key not in _REWRITTEN]
        rewritten = [one for one in selector.matchers if one.key in _REWRITTEN]
        rewritten = [one for one in rewritten if not (one.key == "le" and metric.key.holds_buckets)]
        with store.lock:
            indexed = [one for one in selector.matchers if one.key == "job" or one.key not in _REWRITTEN]
            retired, candidates = metric.retired[:], store.candidates(metric, indexed, self._admits)
            names = self._names(selector, metric)
        horizon = since * 1000 - LOOKBACK
        candidates[:0] = [one for one in self._budget.paced(retired, 2) if one.final_time > horizon]
        found: dict[Labels, Match] = {}
        for start in range(0, len(candidates), _SERIES_PER_STEP):
            some = candidates[start : start + _SERIES_PER_STEP]
            with store.lock:
                for series in some:
                    if series.naming.name not in names or (stored and not self.admits_all(stored, series.label)):
                        continue
                    labels = self._labels_of(series, _NOTHING)
                    if rewritten and not self.admits_all(rewritten, labels.get):
                        continue
                    known = found.get(labels)
                    is_promoted = self._promoted and any(
                        series.label(name) for name in self._promoted if name not in labels
                    )
                    full = self._labels_of(series, self._promoted) if is_promoted else labels
                    found[labels] = Match(full, [*known.parts, series] if known else [series])
            self._budget.spend(0, _SERIES_EFFORT * len(some))
        return list(found.values())

    def whole_from(self, matches: Sequence[Match], until: int, *, is_range: bool) -> int:
        """Return the time from which no dropped sample is needed. Ignore samples after `until`, in microseconds."""
        earliest = NEVER
        for start in range(0, len(matches), _SERIES_PER_STEP):
            with self._store.lock:
                parts = (one for match in matches[start : start + _SERIES_PER_STEP] for one in match.parts)
                times = [whole_from(one, is_range=is_range) for one in parts if NEVER < one.dropped_time < until]
            earliest = max([earliest, *times])
        return earliest

    def sampled(
        self, selector: VectorSelector, matches: Sequence[Match], reader: Reader
    ) -> Iterator[list[SampledSeries]]:
        on_bounds = [one for one in selector.matchers if one.key == "le"]
        for match, samples in self._read(matches, reader):
            if isinstance(samples.values, array):
                yield [SampledSeries(match.labels, *samples)]
                continue
            found = self._of_histograms(match, samples)
            yield [one for one in found if self.admits_all(on_bounds, one.labels.get)] if on_bounds else found

    def bucket_increases(self, matches: Sequence[Match], reader: Reader) -> list[BucketIncreases] | None:
        """Return None unless each is an explicit histogram with one set of distinct bounds."""
        found = []
        for match, (times, values, _) in self._read(matches, reader):
            if values.bounds is None:
                return None
            firsts, increases = values.increases()
            bounds = bound_texts(values.bounds, is_scraped=match.parts[-1].naming.is_scraped)
            if not len(firsts) == len(bounds) == len(set(bounds)):
                return None
            self._budget.spend(0, len(times) * len(bounds) // 4)
            found.append(BucketIncreases(match.labels, bounds, times, firsts, increases))
        return found

    def _read(self, matches: Sequence[Match], reader: Reader) -> Iterator[tuple[Match, Samples]]:
        """Read a few series at a time, so that the caller's budget stops a query before it has copied too much."""
        at = 0
        while at < len(matches):
            read, size = [], 0
            with self._store.lock:
                while at < len(matches) and size < _SAMPLES_PER_STEP:
                    copies = [reader.copy(series) for series in matches[at].parts]
                    read.append((matches[at], copies))
                    at, size = at + 1, size + sum(_SERIES_EFFORT + len(one.times) for one in copies)
            self._budget.spend(0, size)
            for match, copies in read:
                parts = [part for part in map(reader.finish, copies) if part.times or part.markers]
                samples = joined(parts) if len(parts) > 1 else parts[0] if parts else None
                if samples is not None and samples.times:
                    yield match, samples

    def _of_histograms(self, match: Match, samples: Samples) -> list[SampledSeries]:
        (times, values, markers), naming = samples, match.parts[-1].naming
        if naming.name == naming.family:
            native = [
                native_histogram(one, is_scraped=naming.is_scraped)
                for one in self._budget.paced(values, _SERIES_EFFORT)
            ]
            return [SampledSeries(match.labels, times, native, markers)]
        if values.bounds is None:
            return self._of_changing_bounds(match, samples)
        bounds, columns = values.buckets()
        labels = self._store.shown_labels.of_buckets(match.labels, bounds, is_scraped=naming.is_scraped)
        rows: Iterable[tuple[Any, ...]] = zip(labels, repeat(times), columns, repeat(markers))
        if bounds and not (bounds[-1] < float("inf") and len(set(bounds)) == len(bounds)):
            rows = {row[0]: row for row in rows}.values()  # A bound repeats, or is +Inf itself.
        return list(map(tuple.__new__, repeat(SampledSeries), rows))  # Far cheaper than the class's constructor.

    def _of_changing_bounds(self, match: Match, samples: Samples) -> list[SampledSeries]:
        """A bound that leaves a page gets a marker."""
        found: dict[Labels, tuple[list[int], array[float], list[int]]] = {}
        before: dict[Labels, Any] = {}
        for time, sample in zip(samples.times, self._budget.paced(samples.values, 4 * _SERIES_EFFORT), strict=True):
            one = Samples([time], HistogramSamples([sample]))
            buckets = self._of_histograms(match, one) if isinstance(sample, Histogram) else []
            present: dict[Labels, Any] = {bucket.labels: bucket.values[0] for bucket in buckets}
            for labels, count in present.items():
                times, counts, _ = found.setdefault(labels, ([], array("d"), list(samples.markers)))
                times.append(time)
                counts.append(count)
            for labels in before.keys() - present.keys() if match.parts[-1].naming.is_scraped else ():
                found[labels][2].append(time)
            before = present
        return [SampledSeries(labels, times, counts, sorted(ends)) for labels, (times, counts, ends) in found.items()]

    def _names(self, selector: VectorSelector, metric: StoredMetric) -> set[str]:
        """Return those of the metric's names in Prometheus that the selector's name stands for."""
        if not selector.name:
            return set(metric.namings)
        wanted, names = escaped(selector.name), set()
        for name, naming in metric.namings.items():
            suffix = "_bucket" if metric.key.holds_buckets and name != naming.family else ""
            if name == selector.name or wanted == (escaped(name) if naming.is_scraped else metric.key.name + suffix):
                names.add(name)
        return names

    def admits_all(self, matchers: Sequence[Matcher], value_of: Callable[[str], str | None]) -> bool:
        return all(self._admits(one, value_of(one.key) or "") for one in matchers)

    def _admits(self, matcher: Matcher, value: str) -> bool:
        if matcher.regex is None:
            return matcher.admits(value)
        key = id(matcher), value
        if (verdict := self._verdicts.get(key)) is None:
            verdict = self._verdicts[key] = matcher.admits(value)
        return verdict
