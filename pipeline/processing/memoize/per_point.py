"""What a step does to each point, worked out once for an attribute set and whatever the step reads around it.

The step is shown the point without its numbers. If it asks for them, the answer is left open, and by_value.py settles
it for each batch. So `metric.name == "a" and value_double > 5` costs a steady scrape nothing for other metrics.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import is_
from typing import Any, NamedTuple, TypeAlias

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Scope, ScopeLayout
from pipeline.data.memo import Memoizing
from pipeline.data.view import MetricView, PointView, ResourceView, ScopeView
from pipeline.errors import ConsumeError
from pipeline.processing.invalidation import has_lapsed
from pipeline.processing.memoize.side_effects import Effect, effect_at
from pipeline.processing.step import Cursor, Part, Step, new_problem_counts

# The attributes are None if unchanged: a set that remembered itself would never be freed.
Answer: TypeAlias = tuple[Attributes | None, Effect]
Place: TypeAlias = tuple[Scope, Descriptor]

_NO_FIELDS = (None, 0, 0, 0, ())
_MAX_SURROUNDINGS = 16384


class Open(Effect):
    """Stands for an answer that goes by the point's numbers. Those that have been found are kept by band of values."""

    __slots__ = ("by_band",)

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.by_band: list[Answer | None] = [None] * bands


_ALWAYS_OPEN: Answer = None, Open(0)


class _NumbersNeededError(Exception):
    """It must pass through the step, so no step that declares COLUMNS may catch every exception."""


def _refuse(*_: object) -> Any:
    raise _NumbersNeededError


class _Numberless(PointView):
    """To read or write any of its numbers ends the visit."""

    __slots__ = ()

    value = time = start_time = flags = exemplars = property(_refuse, _refuse)

    def __init__(self, attributes: Attributes) -> None:
        self.original_attributes, self._edited, self.row = attributes, None, 0


def move_to(place: Place, cursor: Cursor, chunk: Chunk) -> None:
    """For a step that changes nothing around its point, and looks at no other."""
    scope, descriptor = place
    cursor.scope, cursor.metric = ScopeView(scope, []), MetricView(MetricLayout(descriptor, ()), chunk, 0)


class Visitor:
    """Takes a step to single points of one chunk, in any order."""

    def __init__(self, step: Step, chunk: Chunk, sender: str) -> None:
        self._visit, self._chunk, self._sender = step.visit, chunk, sender
        self._place: Place | None = None

    def answer(self, place: Place, attributes: Attributes, point: PointView) -> Answer:
        """attributes are those that point was made with."""
        if self._place is None:  # Most visitors are never asked, and need no cursor.
            self._cursor = Cursor(ResourceView(self._chunk), new_problem_counts(), self._sender)
        cursor = self._cursor
        if place is not self._place:
            self._place = place
            move_to(place, cursor, self._chunk)
        cursor.point, cursor.problems, cursor.leases, cursor.hits = point, new_problem_counts(), set(), 0
        effect = effect_at(cursor, drops=bool(self._visit(cursor)))
        if not effect.drops and (changed := point.frozen_attributes()) is not attributes:
            return changed, effect
        return (None, effect) if effect.leases or effect.problems else _unchanged(effect)


@lru_cache(256)
def _unchanged(effect: Effect) -> Answer:
    """One tuple for the many attribute sets that have this answer."""
    return None, effect


class _Surroundings(Memoizing):
    """A cheap stand-in for all that a step reads around a point. It holds the answer if that goes by nothing else."""

    __slots__ = ("question",)

    def __init__(self) -> None:
        self.memo = {}
        self.question = object()  # What attribute sets file their answers under. Unlike self, it keeps nothing alive.


class Survey(NamedTuple):
    layout: Layout  # It still has every row. The source itself if nothing has changed.
    effects: list[Effect]  # By row.

    def dropped(self) -> set[int]:
        """The rows that go whatever their numbers are."""
        return {row for row, effect in enumerate(self.effects) if effect.drops}


class PointMemory:
    """Finds a step's answer for each point of a layout: on its attribute set if that has one, else by a visit."""

    def __init__(self, step: Step, bands: int) -> None:
        self._step, self._bands, touched = step, bands, step.reads | step.writes
        self._by_attributes, self._by_numbers = Part.POINT_ATTRIBUTES in touched, Part.COLUMNS in touched
        self._by_resource, self._by_scope, self._by_metric, self._by_sender = (
            part in touched for part in (Part.RESOURCE, Part.SCOPE, Part.METRIC, Part.SENDER)
        )
        self._surroundings: Callable[..., _Surroundings] = lru_cache(_MAX_SURROUNDINGS)(lambda *_: _Surroundings())
        self._takes_leases = False  # Until it does, no answer has to be checked.

    def survey(self, chunk: Chunk, sender: str) -> Survey:
        source, prunes, visitor = chunk.layout, self._step.prunes, Visitor(self._step, chunk, sender)
        scopes: list[ScopeLayout] = []
        effects: list[Effect] = []
        last_points, last_around = None, None  # Neighbouring metrics often have the same points.
        # Each stand-in is found by the one around it, so that a large resource is hashed only once.
        of_resource = self._surroundings(self._by_resource and source.resource, self._by_sender and sender)
        for scope in source.scopes:
            metrics = []
            around = of_scope = self._surroundings(of_resource, scope.scope) if self._by_scope else of_resource
            for metric in scope.metrics:
                descriptor, points = metric
                if not points:
                    if not prunes or descriptor.type == MetricType.NONE:
                        metrics.append(metric)
                    continue
                if self._by_metric:
                    around = self._surroundings(of_scope, descriptor)
                elif self._by_numbers:  # Which numbers a point has goes by its metric's type.
                    around = self._surroundings(of_scope, descriptor.type)
                if around is not last_around or points != last_points:
                    last_points, last_around = points, around
                    answers = self._answers(points, around, (scope.scope, descriptor), visitor)
                    changed, own = _changed(points, answers), [effect for _, effect in answers]
                effects += own
                metrics.append(metric if changed is None else MetricLayout(descriptor, changed))
            if metrics or not prunes:
                scopes.append(scope if _same(metrics, scope.metrics) else ScopeLayout(scope.scope, tuple(metrics)))
        return Survey(source if _same(scopes, source.scopes) else Layout(source.resource, tuple(scopes)), effects)

    def _answers(
        self, points: Sequence[Attributes], around: _Surroundings, place: Place, visitor: Visitor
    ) -> list[Answer]:
        question = around.question

        def renewed(holder: Memoizing, attributes: Attributes) -> Answer:
            old: Answer | None = holder.memo.get(question)
            if old and not has_lapsed(old[1].leases):
                return old
            changed, effect = new = self._work_out(attributes, place, visitor)
            if effect.leases:
                self._takes_leases = True
            if old and changed is not None and old[0] == changed:
                new = old[0], effect  # With all that later steps remember on it.
            return holder.memoize(question, new)

        if not self._by_attributes:
            return [renewed(around, points[0])] * len(points)
        if self._takes_leases:
            return [
                old if (old := point.memo.get(question)) and not has_lapsed(old[1].leases) else renewed(point, point)
                for point in points
            ]
        return [point.memo.get(question) or renewed(point, point) for point in points]

    def _work_out(self, attributes: Attributes, place: Place, visitor: Visitor) -> Answer:
        if not self._by_numbers:
            return visitor.answer(place, attributes, PointView(attributes, 0, _NO_FIELDS))
        try:
            return visitor.answer(place, attributes, _Numberless(attributes))
        except (_NumbersNeededError, ConsumeError):  # A failure must wait its turn: an earlier point may fail first.
            return (None, Open(self._bands)) if self._bands else _ALWAYS_OPEN


def _changed(points: Sequence[Attributes], answers: list[Answer]) -> tuple[Attributes, ...] | None:
    """None if all stay as they are."""
    changed = [old if new is None else new for old, (new, _) in zip(points, answers)]  # noqa: B905  It is quicker.
    return None if _same(changed, points) else tuple(changed)


def _same(ones: Sequence[object], others: Sequence[object]) -> bool:
    return len(ones) == len(others) and all(map(is_, ones, others))
