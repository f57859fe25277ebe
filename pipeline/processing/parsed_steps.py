"""Runs steps on log records or spans that are still in their messages. It gives the same result as `walk`."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.batch import Batch, Chunk
from pipeline.data.layout import Layout
from pipeline.data.parsed_chunk import CONTAINERS, ParsedChunk, ParsedRecord, ParsedScope, are_flat
from pipeline.data.view import PointView, ResourceView, ScopeView
from pipeline.otlp.passthrough import batch_of, pieces_of
from pipeline.processing.step import Cursor, Level, Part, ProblemCounts, Step, visit_events

_RECORD = Part.POINT_ATTRIBUTES | Part.COLUMNS
_MIN_SHARE_KEPT = 0.25  # Fewer records than this are not worth the memory of their whole request.


class _RecordView(PointView):
    """One view serves for each record in turn. A slot replaces the property, as the attributes are a dict already."""

    __slots__ = ("attributes",)

    def frozen_attributes(self) -> Attributes:
        return Attributes(self.attributes)


def run_on_parsed(steps: Sequence[Step], batch: Batch, problems: ProblemCounts) -> Batch | None:
    """Returns None, having run nothing, if the steps must run on the batch's chunks."""
    pieces = pieces_of(batch)
    chunks = [piece for piece in pieces if isinstance(piece, ParsedChunk)]
    if len(chunks) < len(pieces) or not all(map(_can_run, steps)):
        return None
    for step in steps:
        chunks = [result for chunk in chunks if (result := _run(step, chunk, problems, batch.sender))]
    if sum([chunk.size for chunk in chunks]) < batch.size * _MIN_SHARE_KEPT:
        chunks = [chunk.detached() for chunk in chunks]
    return batch_of(chunks, batch.signal, batch.sender, batch.metadata)


def _can_run(step: Step) -> bool:
    """Whether the step reaches records only through the cursor, one at a time. A tracer needs them decoded."""
    out_of_reach = Part.METRIC | Part.STRUCTURE | (_RECORD if step.level <= Level.SCOPE else Part.NOTHING)
    return not ((step.reads | step.writes) & out_of_reach or (step.rule_group and step.rule_group.tracer))


def _run(step: Step, chunk: ParsedChunk, problems: ProblemCounts, sender: str) -> ParsedChunk | None:
    """Returns None if the resource is dropped."""
    rule_group = step.rule_group
    if rule_group and rule_group.seen.missing:
        points = [one for scope in chunk.scopes for one in scope.attributes]
        rule_group.seen.add_attributes(chunk.resource.attributes.to_dict(), points)
    cursor = Cursor(ResourceView(Chunk(Layout(chunk.resource, ()), (), 0)), problems, sender)
    scopes: Sequence[ParsedScope] | None = chunk.scopes
    if step.level > Level.RESOURCE:
        scopes = [kept for scope in chunk.scopes if (kept := _visit_scope(step, cursor, scope))]
    elif step.visit(cursor):
        scopes = None
    if rule_group:
        rule_group.hits += cursor.hits
    if scopes is None or (step.prunes and not scopes):
        return None
    resource = cursor.resource.layout().resource if Part.RESOURCE in step.writes else chunk.resource
    return ParsedChunk(chunk.descriptor, resource, scopes)


def _visit_scope(step: Step, cursor: Cursor, scope: ParsedScope) -> ParsedScope | None:
    cursor.scope = ScopeView(scope.scope, [])
    _, records, attributes, is_flat = scope
    if step.level > Level.SCOPE:
        records, attributes = _visit_records(step, cursor, scope)
        is_flat = is_flat and Part.POINT_ATTRIBUTES not in step.writes
    elif step.visit(cursor):
        return None
    return ParsedScope(cursor.scope.scope(), records, attributes, is_flat) if records or not step.prunes else None


def _visit_records(step: Step, cursor: Cursor, scope: ParsedScope) -> tuple[list[Any], list[dict[str, Value]]]:
    visit = partial(_visit_events, step.visit) if step.level == Level.SPANEVENT else step.visit
    given = _copies(scope) if Part.POINT_ATTRIBUTES in step.writes else scope.attributes
    cursor.point = view = _RecordView(NO_ATTRIBUTES, 0, (None, 0, 0, 0, ()))
    records, attributes = [], []
    for view.value, view.attributes in zip(scope.records, given, strict=True):
        if not visit(cursor):
            records.append(view.value)
            attributes.append(view.attributes)
    return records, attributes


def _visit_events(visit: Callable[[Cursor], bool | None], cursor: Cursor) -> None:
    if isinstance(span := cursor.point.value, ParsedRecord) and span.message.events:
        cursor.point.value = span.decoded()
    visit_events(visit, cursor)


def _copies(scope: ParsedScope) -> Iterable[dict[str, Value]]:
    maps = scope.attributes
    is_flat = scope.is_flat or are_flat(chain.from_iterable(map(dict.values, maps)))
    return map(dict.copy, maps) if is_flat else map(_deep_copy, maps)


def _deep_copy(value: Any) -> Any:
    if type(value) is dict:
        return {key: _deep_copy(item) if type(item) in CONTAINERS else item for key, item in value.items()}
    return [_deep_copy(item) if type(item) in CONTAINERS else item for item in value]
