"""Warns of series that Prometheus would have had for a selector, and that the store never took."""

from collections.abc import Iterator

from pipeline.promql.ast import VectorSelector
from pipeline.store.labels import escaped
from pipeline.store.limits import LOOKBACK, NEVER
from pipeline.store.naming import selectors_for
from pipeline.store.store import Store

_NO_TARGET_INFO = (
    "there is no target_info; name a resource attribute on the metric itself, as in sum by (k8s_pod_name) (metric)"
)


def omissions(store: Store, selector: VectorSelector, since: int, now: int) -> Iterator[str]:
    """The selector reads from `since`, on our clock. The caller holds the store's lock."""
    if selector.name == "target_info" and not store.catalog.metrics_for(selector.name):
        yield _NO_TARGET_INFO
    rejections, limits = store.rejections, store.limits
    if not rejections.has_ever_rejected:
        return
    for one in selectors_for(store, selector):
        if rejections.might_match(one, now, limits, last_live=NEVER, in_window=False):
            yield f"max_series keeps out series of {one.name} that might match"
        elif rejections.has_any_since(one.key, since) and (
            # The labels of a rejected series are known only for one retention.
            since < now - limits.retention or rejections.might_match(one, now, limits, last_live=NEVER, in_window=True)
        ):
            yield f"max_series has kept out samples of {one.name} that might match"
    if not (selector.name and store.catalog.metrics_for(selector.name)):
        # The catalog lacks a metric that never had room. Its name in Prometheus may have suffixes.
        name, rejected = escaped(selector.name), rejections.metrics_since(since - LOOKBACK)
        if any(key not in store.metrics and (not name or name.startswith(key.name)) for key in rejected):
            yield "max_series has kept out whole metrics that might match"
