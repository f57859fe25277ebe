"""Reduces the batches that reached an exporter to the latest point of each series."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk, Row
from pipeline.data.layout import Layout
from pipeline.data.points import NO_RECORDED_VALUE, PointValue
from pipeline.data.text import value_text


class ExportedSeries(NamedTuple):
    metric: str
    attributes: dict[str, str]
    resource: dict[str, str]
    value: PointValue
    is_stale: bool

    def text(self, resource_keys: Iterable[str]) -> str:
        resource = {key: self.resource.get(key) for key in resource_keys}
        value = "has gone stale" if self.is_stale else f"= {number_text(self.value)}"
        return f"{selection_text(self.metric, self.attributes, resource)} {value}"


def latest_series(batches: Iterable[Batch]) -> list[ExportedSeries]:
    # A later chunk with the same layout has the same series, and a long test has thousands of them.
    chunks: dict[Layout, Chunk] = {}
    for chunk in (chunk for batch in batches for chunk in batch.chunks):
        chunks.pop(chunk.layout, None)
        chunks[chunk.layout] = chunk
    found: dict[object, ExportedSeries] = {}
    for layout, chunk in chunks.items():
        resource, rows = _texts(layout.resource.attributes), map(Row._make, chunk.rows(0, layout.size))
        for scope in layout.scopes:
            owner = frozenset(resource.items()), scope.scope
            for metric in scope.metrics:
                for attributes, row in zip(map(_texts, metric.points), rows, strict=False):
                    name, is_stale = metric.descriptor.name, bool(row.flags & NO_RECORDED_VALUE)
                    key = owner, name, frozenset(attributes.items())
                    found[key] = ExportedSeries(name, attributes, resource, row.value, is_stale)
    return list(found.values())


def selection_text(metric: str, attributes: Mapping[str, str | None], resource: Mapping[str, str | None]) -> str:
    return metric + _pairs_text(attributes) + (f" of {_pairs_text(resource)}" if resource else "")


def number_text(value: object) -> str:
    if isinstance(value, tuple):
        return f"a {'summary' if hasattr(value, 'quantiles') else 'histogram'}, whose numbers a query can give"
    return "no value" if value is None else str(value).removesuffix(".0")


def _pairs_text(pairs: Mapping[str, str | None]) -> str:
    listed = (
        f"no {key}" if text is None else f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in pairs.items()
    )
    return f"{{{', '.join(listed)}}}" if pairs else ""


def _texts(attributes: Attributes) -> dict[str, str]:
    return {key: value_text(value) for key, value in attributes.to_dict().items()}
