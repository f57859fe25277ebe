"""Ends an SDK's series for PromQL when the SDK goes on under another resource.

A restart changes `process.pid`, and `k8sattributes` may find a pod only after its first export. Prometheus has one
series across such a change. The store has two, and the old one would count for five more minutes.
"""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from pipeline.store.limits import LOOKBACK, NEVER, missed_after
from pipeline.store.peers import Peers
from pipeline.store.source import SampleSource, SourceKind
from pipeline.store.store import Store

_FIRST_SEEN = attrgetter("first_seen_at")
_MAX_CANDIDATES = 20


def end_replaced(store: Store, now: int) -> Iterator[None]:
    """The caller holds the store's lock for each step. The scaler does not read the markers that this adds."""
    by_instance: dict[Peers, list[SampleSource]] = {}
    for source in [one for one in store.sources if one.group.peers.differing and now - one.seen_at < 2 * LOOKBACK]:
        if source.group.kind is SourceKind.SDK and source.resource.get("instance") and source.first_time != NEVER:
            by_instance.setdefault(source.group.peers, []).append(source)
    for sources in by_instance.values():
        sources.sort(key=_FIRST_SEEN)
        for source in sources:
            first = bisect_right(sources, source.seen_at, key=_FIRST_SEEN)
            if (time := _replaced_at(source, sources[first : first + _MAX_CANDIDATES], now)) is not None:
                for family in list(source.families.values()):
                    for series in family.series.values():
                        series.archived().add_marker(time, series.last_time)
                    yield


def _replaced_at(source: SampleSource, later: list[SampleSource], now: int) -> int | None:
    """Several workers may share an instance. So a source must have missed a round, unless it only gained attributes."""
    is_overdue = now - source.seen_at > missed_after(source.cadence) > 0
    others = (one for one in later if one.group is not source.group)
    successors = (one for one in others if is_overdue or one.resource.includes(source.resource))
    return min((one.first_time - one.timeline.shift for one in successors), default=None)
