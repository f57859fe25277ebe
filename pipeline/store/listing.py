"""Lists the series, labels and metrics that Prometheus would show, without reading their samples."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import merge, nsmallest
from itertools import islice
from typing import Any, NamedTuple

from pipeline.data.points import Histogram
from pipeline.promql.ast import METRIC_NAME, VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.labels import Labels
from pipeline.store.histograms import HistogramSamples
from pipeline.store.history import duration_text
from pipeline.store.ingest import Arrival
from pipeline.store.limits import NEVER
from pipeline.store.naming import bound_text
from pipeline.store.omissions import omissions
from pipeline.store.samples import time_span
from pipeline.store.series import Series, StoredMetric
from pipeline.store.store import Store
from pipeline.store.view import View

_EVERYTHING = VectorSelector("")
_SERIES_PER_STEP = 100
_SORTED_PER_STEP = 1_000
_SERIES_EFFORT = 20  # In samples.


class Metadata(NamedTuple):
    type: str
    help: str
    unit: str


class Listing:
    """The series that match any of the selectors, or all if there are none, and existed from `start` to `end`."""

    def __init__(self, store: Store, selectors: Sequence[VectorSelector], start: int, end: int, budget: Budget) -> None:
        self._store, self._selectors, self._budget = store, selectors, budget
        self._low, self._high = start * 1000, (end + 1) * 1000
        self._oldest, self._newest = -NEVER, NEVER
        self._dropped_until = NEVER  # The newest sample of a match that may be left out.

    def warnings(self, now: Arrival) -> list[str]:
        """Say what the last list may lack. With no start, it is a list of what is held."""
        store, has_start, found = self._store, self._low > 0, []
        if has_start and self._dropped_until >= self._low:
            ago = duration_text(now.wall - self._dropped_until)
            found.append(f"series that ended more than {ago} ago are left out; min_history keeps them for longer")
        since = now.now - max(0, now.wall - self._low) if has_start else now.now
        for selector in self._budget.paced(self._selectors or [_EVERYTHING], _SERIES_EFFORT):
            with store.lock:
                found += islice(omissions(store, selector, since, now.now), 1)
        return list(dict.fromkeys(found))

    def series(self) -> list[Labels]:
        found: dict[str, Labels] = {}
        for labels, bounds in self._found():
            for one in [labels.with_values({"le": bound}) for bound in bounds] or [labels]:
                self._budget.spend(len(one), _SERIES_EFFORT)
                found["\0".join(map("\0".join, sorted(one.items())))] = one
        return [found[key] for key in self._sorted(found)]

    def label_names(self) -> list[str]:
        names: set[str] = set()
        for labels, bounds in self._found():
            names.update(labels, ["le"] if bounds else ())
        return self._sorted(names)

    def label_values(self, name: str) -> list[str]:
        """The name may be that of a resource attribute."""
        if name == METRIC_NAME and not self._selectors:
            return self._sorted(self._metric_names())
        values: set[str] = set()
        for labels, bounds in self._found(frozenset({name})):
            values.update(bounds if bounds and name == "le" else [labels.get(name, "")])
        return self._sorted(values - {""})

    def metadata(self) -> dict[str, list[Metadata]]:
        with self._store.lock:
            namings = [one for metric in self._store.metrics.values() if metric.size for one in metric.namings.values()]
        found: dict[str, list[Metadata]] = {}
        for naming in namings:
            known = found.setdefault(naming.family, [])
            if (entry := Metadata(naming.type, naming.help, naming.unit)) not in known:
                known.append(entry)
        return found

    def cardinality(self, limit: int) -> dict[str, Any]:
        pairs, total = Counter[tuple[str, str]](), 0
        for labels, bounds in self._found():
            total += len(bounds) or 1
            pairs.update(dict.fromkeys(labels.items(), len(bounds) or 1))
            pairs.update(("le", bound) for bound in bounds)
        by_metric, values, sizes, by_pair = (Counter[str]() for _ in range(4))
        for (name, value), count in self._budget.paced(pairs.items()):
            values[name] += 1
            sizes[name] += (len(name.encode()) + len(value.encode(errors="replace"))) * count
            by_pair[f"{name}={value}"] = count
            if name == METRIC_NAME:
                by_metric[value] = count

        def top(counts: Counter[str]) -> list[dict[str, Any]]:
            largest = nsmallest(limit, self._budget.paced(counts.items()), key=lambda pair: (-pair[1], pair[0]))
            return [{"name": name, "value": count} for name, count in largest]

        head = {"numSeries": total, "numLabelPairs": len(pairs), "chunkCount": total}
        times = {"minTime": self._oldest // 1000 if total else 0, "maxTime": self._newest // 1000 if total else 0}
        return {
            "headStats": head | times,
            "seriesCountByMetricName": top(by_metric),
            "labelValueCountByLabelName": top(values),
            "memoryInBytesByLabelName": top(sizes),
            "seriesCountByLabelValuePair": top(by_pair),
        }

    def _found(self, promoted: frozenset[str] = frozenset()) -> Iterator[tuple[Labels, Sequence[str]]]:
        """Yield each series' labels. An explicit histogram comes once, with the `le` of each matching bucket."""
        view = View(self._store, self._budget, promoted, keeps_labels=False)
        for selector in self._selectors or [_EVERYTHING]:
            on_bounds = [one for one in selector.matchers if one.key == "le"]
            for metric in view.metrics(selector):
                matches = view.matches(selector, metric, self._low // 1000)
                self._record_dropped(metric, metric.forgotten_time)
                for start in range(0, len(matches), _SERIES_PER_STEP):
                    with self._store.lock:
                        some = matches[start : start + _SERIES_PER_STEP]
                        present = [(labels, list(filter(self._existed, parts))) for labels, parts in some]
                        found = [(labels, _bounds(parts[-1])) for labels, parts in present if parts]
                        for match, (_, parts) in zip(some, present, strict=True):
                            if not parts:
                                self._record_dropped(metric, max(one.dropped_time for one in match.parts))
                    for labels, bounds in found:
                        self._budget.spend(1, _SERIES_EFFORT + 2 * len(bounds))
                        texts = bounds or [labels.get("le", "")]
                        if admitted := [text for text in texts if view.admits_all(on_bounds, {"le": text}.get)]:
                            yield labels, admitted if bounds else ()

    def _metric_names(self) -> set[str]:
        """Grafana asks for these often, so stop at the first series of each."""
        with self._store.lock:
            metrics = list(self._store.metrics.values())
        names: set[str] = set()
        for metric in self._budget.paced(metrics):
            with self._store.lock:
                missing = metric.namings.keys() - names
                newest = islice((one for family in reversed(metric.families) for one in family.series.values()), 3)
                names.update(one.naming.name for one in newest if self._existed(one))
                every = [*metric.series(), *metric.retired] if missing - names else []
            for start in range(0, len(every), _SERIES_PER_STEP):
                with self._store.lock:
                    some = every[start : start + _SERIES_PER_STEP]
                    names.update(one.naming.name for one in some if self._existed(one))
                self._budget.spend(0, _SERIES_EFFORT * len(some))
            if missing - names - {""}:
                self._record_dropped(metric, max([metric.forgotten_time, *(one.dropped_time for one in every)]))
        return names - {""}

    def _record_dropped(self, metric: StoredMetric, time: int) -> None:
        if metric.first_time < self._high:
            self._dropped_until = max(self._dropped_until, time)

    def _existed(self, series: Series) -> bool:
        first, last = time_span(series)
        self._oldest, self._newest = min(self._oldest, first), max(self._newest, last)
        first = min(first, series.family.metric.first_time) if series.dropped_time != NEVER else first
        return last != NEVER and first < self._high and last >= self._low

    def _sorted(self, texts: Iterable[str]) -> list[str]:
        """Sort in runs, because one large sort cannot pause."""
        every, runs = list(texts), []
        for start in range(0, len(every), _SORTED_PER_STEP):
            runs.append(sorted(every[start : start + _SORTED_PER_STEP]))
            self._budget.spend(0, 4 * _SORTED_PER_STEP)
        return [text for text, _ in zip(merge(*runs), self._budget.paced(every), strict=True)]


def _bounds(series: Series) -> list[str]:
    values = series.values or (series.archive.values if series.archive else ())
    if not (isinstance(values, HistogramSamples) and values):
        return []
    bounds = (
        values.bounds if values.bounds is not None else values[-1].bounds if isinstance(values[-1], Histogram) else None
    )
    return (
        [] if bounds is None else [bound_text(one, is_scraped=series.naming.is_scraped) for one in (*bounds, math.inf)]
    )
