"""Picks the metrics that rules select, so that the store holds no others."""

from collections.abc import Hashable, Iterable

from pipeline.connectors.rules.results import selects_name
from pipeline.data.batch import Batch, Chunk, Rows
from pipeline.data.drop_rows import layout_without_rows
from pipeline.data.layout import Descriptor, Layout, MetricType
from pipeline.promql.ast import METRIC_NAME, VectorSelector
from pipeline.store.kinds import Role, kinds_of
from pipeline.store.labels import escaped

_MAX_NAMES = 20_000


def name_condition(selector: VectorSelector) -> Hashable:
    on_name = (matcher for matcher in selector.matchers if matcher.key == METRIC_NAME)
    return escaped(selector.name) or tuple((one.is_negated, one.text, one.regex is None) for one in on_name)


class InputFilter:
    def __init__(self, selectors: Iterable[VectorSelector], memoize: bool) -> None:
        self.selectors = {name_condition(selector): selector for selector in selectors}
        self._unnamed = [selector for selector in self.selectors.values() if not selector.name]
        self._memoize = memoize
        self.seen: set[str] = set()  # The names that have arrived, kept or not, for the near misses.

    def keeps(self, selector: VectorSelector) -> bool:
        """Whether all metrics that the selector can match are kept."""
        return name_condition(selector) in self.selectors or bool(selector.name and self._is_selected(selector.name))

    def apply(self, batch: Batch) -> Batch:
        return batch.with_chunks(filter(None, map(self._filtered, batch.chunks)))

    def _filtered(self, chunk: Chunk) -> Chunk | None:
        known: tuple[Layout | None, Rows | None] | None = chunk.layout.memo.get(self)
        if known is None:
            known = self._plan(chunk.layout)
            if self._memoize:
                chunk.layout.memoize(self, known)
        layout, rows = known
        if layout is None:
            return chunk
        return chunk.with_layout(layout, rows) if layout.size else None

    def _plan(self, layout: Layout) -> tuple[Layout | None, Rows | None]:
        """Return no layout if all is kept, since a layout that its own memo holds would be a reference cycle."""
        dropped, start = list[int](), 0
        for descriptor, points in layout.metrics():
            if not self._is_kept(descriptor):
                dropped += range(start, start + len(points))
            start += len(points)
        return layout_without_rows(layout, dropped) if dropped else (None, None)

    def _is_kept(self, descriptor: Descriptor) -> bool:
        # An SDK's metric has two names: the stored one, and Prometheus's with its unit and `_total`.
        kinds = kinds_of(descriptor, False, True)
        names = {descriptor.name, *(name for kind in kinds for name in (kind.key.name, kind.naming.name) if name)}
        if descriptor.type is MetricType.HISTOGRAM:
            names.add(f"{escaped(descriptor.name)}_bucket")
        elif descriptor.type is MetricType.SUMMARY:
            names |= {escaped(descriptor.name), kinds[0].naming.family}
        if len(self.seen) < _MAX_NAMES:
            self.seen |= names
        # The store knows the health of a source by `up` and `scrape_*`, to which a processor may have added a prefix.
        is_report = descriptor.name.endswith(("_up", ":up")) or any(kind.role is not Role.DATA for kind in kinds)
        return is_report or any(map(self._is_selected, names))

    def _is_selected(self, name: str) -> bool:
        return name in self.selectors or any(selects_name(selector, name) for selector in self._unnamed)
