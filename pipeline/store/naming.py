"""Gives a stored series the name and labels that it would have in Prometheus, and finds series by those."""

import contextlib
import math
from functools import lru_cache
from typing import TYPE_CHECKING

from pipeline.gocompat.floats import float_text, plain_float_text
from pipeline.prometheus.translate import merge_colliding
from pipeline.promql.ast import METRIC_NAME, VectorSelector
from pipeline.promql.labels import Labels
from pipeline.promql.matcher import Matcher
from pipeline.runtime.cache import BoundedCache
from pipeline.store.labels import escaped, underscored
from pipeline.store.limits import NEVER, SECOND
from pipeline.store.peers import identifying_attributes, job_of, number_of
from pipeline.store.selector import Selector
from pipeline.store.series import Series

if TYPE_CHECKING:
    from pipeline.store.store import Store

NUMBER_LABEL = "otel_duplicate"

_MAX_CACHED = 25_000  # Each takes about 1 KB with what queries derive from it.
_FORGET_AFTER = 600 * SECOND
_MAX_REMOVALS = 2_000


class ShownLabels:
    """Keeps Labels between queries, because the engine memoizes on them."""

    def __init__(self) -> None:
        self._of_series = BoundedCache[tuple[Series, frozenset[str]], tuple[object, object, Labels]](_MAX_CACHED)
        self._of_buckets = BoundedCache[tuple[Labels, tuple[float, ...], bool], list[Labels]](_MAX_CACHED)
        self._is_used, self._used_at, self._removals = False, NEVER, 0

    def of(self, series: Series, promoted: frozenset[str]) -> Labels:
        """The caller holds the store's lock."""
        self._is_used, differing = True, series.family.source.group.peers.differing
        known = self._of_series.get((series, promoted))
        if known is None or known[0] is not series.resource or known[1] is not differing:
            known = self._of_series.put(
                (series, promoted), (series.resource, differing, shown_labels(series, promoted))
            )
        return known[2]

    def of_buckets(self, labels: Labels, bounds: tuple[float, ...], *, is_scraped: bool) -> list[Labels]:
        """Return the labels of each bound's series, and then those of +Inf."""
        key = labels, bounds, is_scraped
        if (known := self._of_buckets.get(key)) is None:
            known = [Labels({**labels, "le": bound_text(one, is_scraped=is_scraped)}) for one in (*bounds, math.inf)]
            self._of_buckets.put(key, known, len(known))
        return known

    def record_removal(self) -> None:
        self._removals += 1

    def forget_unused(self, now: int) -> None:
        """The cache keeps removed series alive, with their samples. So churn empties it, as idleness does."""
        if self._is_used:
            self._is_used, self._used_at = False, now
        if now - self._used_at > _FORGET_AFTER or self._removals > _MAX_REMOVALS:
            self._removals = 0
            self._of_series.clear()
            self._of_buckets.clear()


def labels_of(store: "Store", series: Series, promoted: frozenset[str] = frozenset()) -> Labels:
    """`promoted` names resource attributes to add. An explicit histogram is named `_bucket`, and has no `le`."""
    return store.shown_labels.of(series, promoted)


def selectors_for(store: "Store", selector: VectorSelector) -> list[Selector]:
    """Return a Selector for each stored metric that the name, or the patterns on it, stand for."""
    matchers = tuple(_as_stored(one) for one in selector.matchers if one.key != METRIC_NAME)
    if selector.name and not all(one.admits(selector.name) for one in selector.matchers if one.key == METRIC_NAME):
        return []
    found = [
        Selector(name, tuple(one for one in matchers if not (holds_buckets and one.key == "le")), holds_buckets)
        for name, holds_buckets in (metric.key for metric in store.catalog.metrics_for(subject_of(selector)))
    ]
    return found if found or not selector.name else [Selector(escaped(selector.name), matchers)]


def subject_of(selector: VectorSelector) -> str | tuple[Matcher, ...]:
    """Return the selector's name, or else its matchers on the name."""
    return selector.name or tuple(one for one in selector.matchers if one.key == METRIC_NAME)


@lru_cache(maxsize=4096)
def bound_text(bound: float, *, is_scraped: bool) -> str:
    """Write `le` or `quantile` as Prometheus 3 does. `series.naming.is_scraped` tells which form applies."""
    if not is_scraped:
        return plain_float_text(bound)
    text = float_text(bound + 0.0)
    return f"{text}.0" if text.lstrip("-").isdigit() else text


@lru_cache(maxsize=1024)
def bound_texts(bounds: tuple[float, ...], *, is_scraped: bool) -> tuple[str, ...]:
    """Return each `le` of a histogram, with +Inf last."""
    return tuple(bound_text(bound, is_scraped=is_scraped) for bound in (*bounds, math.inf))


def _as_stored(matcher: Matcher) -> Matcher:
    """A summary's quantile is stored as `1`, where a scraped one shows `1.0`."""
    if matcher.key == "quantile" and matcher.text in ("0.0", "1.0") and matcher.regex is None:
        return matcher._replace(text=matcher.text[0])
    return matcher


def shown_labels(series: Series, promoted: frozenset[str]) -> Labels:
    """Like `labels_of`, without the cache."""
    naming, resource, group = series.naming, series.resource, series.source.group
    if naming.is_scraped:
        own = series.labels.to_dict()
    else:
        own = merge_colliding([(underscored(name), value) for name, value in series.labels.items()])
    if naming.type == "summary" and naming.name == naming.family:
        with contextlib.suppress(KeyError, ValueError):
            own["quantile"] = bound_text(float(own["quantile"]), is_scraped=naming.is_scraped)
    pairs = {name: series.label(name) for name in promoted}
    if group.peers.differing:
        identifying = identifying_attributes(group.key, group.kind)
        pairs |= {underscored(name): identifying[name] for name in sorted(group.peers.differing & identifying.keys())}
    pairs |= {"job": job_of(resource, group.kind), "instance": resource.get("instance"), **own}
    pairs[METRIC_NAME] = naming.name or series.family.metric.key.name
    if number := number_of(series):
        pairs[NUMBER_LABEL] = str(number)
    return Labels({name: value for name, value in pairs.items() if value})
