"""Memoizes a step per point: by attribute set, and by whichever of resource, scope and metric the step reads.

The step first sees the point without its numbers. If it tries to read them, the point is marked value-dependent, and
value_dependent.py evaluates it in each batch. So `metric.name == "a" and value_double > 5` costs nothing per scrape for
the points of other metrics.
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
from pipeline.processing.invalidation import any_changed
from pipeline.processing.memoize.side_effects import SideEffects, side_effects_of
from pipeline.processing.step import Cursor, Part, ProblemCounts, Step

# The new attributes are None if unchanged, as a set that referred to itself would never be freed.
PointResult: TypeAlias = tuple[Attributes | None, SideEffects]
Parents: TypeAlias = tuple[Scope, Descriptor]

_NO_FIELDS = (None, 0, 0, 0, ())
_MAX_PARENT_KEYS = 16384


class ValueDependent(SideEffects):
    """A placeholder for a result that depends on the point's numbers. It caches the results by value range."""

    __slots__ = ("by_range",)

    def __init__(self, range_count: int) -> None:
        super().__init__()
        self.by_range: list[PointResult | None] = [None] * range_count


_ALWAYS_VISIT: PointResult = None, ValueDependent(0)
FAILS = ValueDependent(0)


class NumbersNeededError(Exception):
    """Aborts a visit. A step that declares COLUMNS must not catch it."""


def raise_numbers_needed(*_: object) -> Any:
    raise NumbersNeededError


class CursorWithoutClock(Cursor):
    """Reading the clock aborts the visit."""

    now = raise_numbers_needed


class PointWithoutNumbers(PointView):
    """Reading or writing any of its numbers aborts the visit."""

    __slots__ = ()

    value = time = start_time = flags = exemplars = property(raise_numbers_needed, raise_numbers_needed)

    def __init__(self, attributes: Attributes) -> None:
        self.original_attributes, self._edited, self.row = attributes, None, 0


def move_to(parents: Parents, cursor: Cursor, chunk: Chunk) -> None:
    """Point the cursor at a scope and metric. The views hold no points, so the step can see only its own."""
    scope, descriptor = parents
    cursor.scope, cursor.metric = ScopeView(scope, []), MetricView(MetricLayout(descriptor, ()), chunk, 0)


class PointVisitor:
    """Runs a step on individual points of one chunk, in any order."""

    def __init__(self, step: Step, chunk: Chunk, sender: str, cursor_type: type[Cursor] = Cursor) -> None:
        self._visit, self._chunk, self._sender, self._cursor_type = step.visit, chunk, sender, cursor_type
        self._parents: Parents | None = None

    def visit(self, parents: Parents, attributes: Attributes, point: PointView) -> PointResult:
        """`attributes` is the set that `point` was created with."""
        if self._parents is None:  # Create the cursor lazily, as most instances never visit a point.
            self._cursor = self._cursor_type(ResourceView(self._chunk), ProblemCounts(), self._sender)
        cursor = self._cursor
        if parents is not self._parents:
            self._parents = parents
            move_to(parents, cursor, self._chunk)
        cursor.point, cursor.problems, cursor.dependencies, cursor.hits = point, ProblemCounts(), set(), 0
        effect = side_effects_of(cursor, drops=bool(self._visit(cursor)))
        if not effect.drops and (changed := point.frozen_attributes()) is not attributes:
            return changed, effect
        return (None, effect) if effect.dependencies or effect.problems else _unchanged_result(effect)


@lru_cache(256)
def _unchanged_result(effect: SideEffects) -> PointResult:
    """Share one tuple among the many attribute sets that have this result."""
    return None, effect


class _ParentKey(Memoizing):
    """An interned, cheaply hashed token for all that a step reads above a point.

    If the step ignores the point's attributes, the result is stored on this token.
    """

    __slots__ = ("memo_key",)

    def __init__(self) -> None:
        self.memo = {}
        self.memo_key = object()  # The key for results stored on attribute sets. Unlike self, it keeps nothing alive.


class PointResults(NamedTuple):
    layout: Layout  # No row is dropped yet. This is the input layout if nothing changed.
    effects: list[SideEffects]  # By row.

    def dropped(self) -> set[int]:
        """The rows that are dropped regardless of their numbers."""
        return {row for row, effect in enumerate(self.effects) if effect.drops}


class PointMemoizer:
    """Finds a step's result for each point of a layout, and visits only the points that have none stored."""

    def __init__(self, step: Step, range_count: int) -> None:
        self._step, self._range_count, touched = step, range_count, step.reads | step.writes
        self._uses_attributes, self._uses_numbers = Part.POINT_ATTRIBUTES in touched, bool(touched & Part.CHANGING)
        self._uses_resource, self._uses_scope, self._uses_metric, self._uses_sender = (
            part in touched for part in (Part.RESOURCE, Part.SCOPE, Part.METRIC, Part.SENDER)
        )
        self._parent_key: Callable[..., _ParentKey] = lru_cache(_MAX_PARENT_KEYS)(lambda *_: _ParentKey())
        self._has_dependencies = False  # Until a result has dependencies, none needs checking.

    def results_for(self, chunk: Chunk, sender: str) -> PointResults:
        source, prunes = chunk.layout, self._step.prunes
        visitor = PointVisitor(self._step, chunk, sender, CursorWithoutClock)
        scopes: list[ScopeLayout] = []
        effects: list[SideEffects] = []
        last_points, last_key = None, None  # Neighbouring metrics often have the same points.
        # Each key is looked up through its parent's, so that a large resource is hashed only once.
        resource_key = self._parent_key(self._uses_resource and source.resource, self._uses_sender and sender)
        for scope in source.scopes:
            metrics = []
            parent_key = scope_key = self._parent_key(resource_key, scope.scope) if self._uses_scope else resource_key
            for metric in scope.metrics:
                descriptor, points = metric
                if not points:
                    if not prunes or descriptor.type == MetricType.NONE:
                        metrics.append(metric)
                    continue
                if self._uses_metric:
                    parent_key = self._parent_key(scope_key, descriptor)
                elif self._uses_numbers:  # The metric's type determines which numbers a point has.
                    parent_key = self._parent_key(scope_key, descriptor.type)
                if parent_key is not last_key or points != last_points:
                    last_points, last_key = points, parent_key
                    results = self._point_results(points, parent_key, (scope.scope, descriptor), visitor)
                    changed, metric_effects = _changed_attributes(points, results), [effect for _, effect in results]
                effects += metric_effects
                metrics.append(metric if changed is None else MetricLayout(descriptor, changed))
            if metrics or not prunes:
                scopes.append(scope if _identical(metrics, scope.metrics) else ScopeLayout(scope.scope, tuple(metrics)))
        layout = source if _identical(scopes, source.scopes) else Layout(source.resource, tuple(scopes))
        return PointResults(layout, effects)

    def _point_results(
        self, points: Sequence[Attributes], parent_key: _ParentKey, parents: Parents, visitor: PointVisitor
    ) -> list[PointResult]:
        key = parent_key.memo_key

        def refresh(owner: Memoizing, attributes: Attributes) -> PointResult:
            old: PointResult | None = owner.memo.get(key)
            if old and not any_changed(old[1].dependencies):
                return old
            changed, effect = new = self._compute(attributes, parents, visitor)
            if effect.dependencies:
                self._has_dependencies = True
            if old and changed is not None and old[0] == changed:
                new = old[0], effect  # Keep the old object, which holds the results of later steps.
            return owner.memoize(key, new)

        if not self._uses_attributes:
            return [refresh(parent_key, points[0])] * len(points)
        if self._has_dependencies:
            return [
                old if (old := point.memo.get(key)) and not any_changed(old[1].dependencies) else refresh(point, point)
                for point in points
            ]
        return [point.memo.get(key) or refresh(point, point) for point in points]

    def _compute(self, attributes: Attributes, parents: Parents, visitor: PointVisitor) -> PointResult:
        if not self._uses_numbers:
            return visitor.visit(parents, attributes, PointView(attributes, 0, _NO_FIELDS))
        try:
            return visitor.visit(parents, attributes, PointWithoutNumbers(attributes))
        except (NumbersNeededError, ConsumeError) as error:
            # Defer a failure to the batch, where an earlier point may fail first.
            if self._step.map_values and isinstance(error, ConsumeError):
                return None, FAILS
            if (
                self._step.ignores_values and not self._range_count
            ):  # A placeholder of its own tells which rows look the same to the step.
                return None, ValueDependent(0)
            return (None, ValueDependent(self._range_count)) if self._range_count else _ALWAYS_VISIT


def _changed_attributes(points: Sequence[Attributes], results: list[PointResult]) -> tuple[Attributes, ...] | None:
    """Returns None if no point's attributes changed."""
    changed = [old if new is None else new for old, (new, _) in zip(points, results)]  # noqa: B905  It is quicker.
    return None if _identical(changed, points) else tuple(changed)


def _identical(left: Sequence[object], right: Sequence[object]) -> bool:
    return len(left) == len(right) and all(map(is_, left, right))
