"""Finds the fields that a rule reads and writes. This is finer than a step's parts, so it can tell what may move."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from ottl_grammar.calls import find_function, match_arguments
from ottl_grammar.contexts import paths
from ottl_grammar.functions.declare import Function
from ottl_grammar.parse import syntax
from ottl_grammar.parse.syntax import Syntax, text_of
from pipeline.processing.step import Level, Part

CACHE = Part.NOTHING  # The part that `cache` is declared in.

_SAME_COLUMN = {"time_unix_nano": "time", "start_time_unix_nano": "start_time"}
_INT_COLUMNS = {"time", "start_time", "flags"}


class Place(NamedTuple):
    part: Part
    names: tuple[str, ...] = ()  # The field, and then its key. With fewer names, it stands for all that is below.

    def overlaps(self, other: "Place") -> bool:
        return self.part == other.part and all(one == two for one, two in zip(self.names, other.names, strict=False))


Places: TypeAlias = frozenset[Place]


def overlap(some: Iterable[Place], others: Places) -> bool:
    return any(place.overlaps(other) for place in some for other in others)


class Access(NamedTuple):
    reads: Places = frozenset()  # Whatever is written counts as read too.
    writes: Places = frozenset()
    adds_metrics: bool = False

    def joined(self, other: "Access") -> "Access":
        return Access(self.reads | other.reads, self.writes | other.writes, self.adds_metrics or other.adds_metrics)

    def touches(self, parts: Part) -> bool:
        return any(place.part & parts for place in self.reads)

    def only(self, parts: Part) -> "Access":
        reads = frozenset(place for place in self.reads if place.part & parts)
        return Access(reads, self.writes & reads)

    def conflicts_with(self, other: "Access") -> bool:
        """Whether their order matters. It does for two keys of one map too, because keys keep their order."""
        maps = (Place(place.part, place.names[:1]) for place in self.writes)
        return overlap(self.writes, other.reads) or overlap(other.writes, self.reads) or overlap(maps, other.writes)

    @property
    def ignores_values(self) -> bool:
        """Whether it uses no column but the times and the flags."""
        return all(one.names and one.names[0] in _INT_COLUMNS for one in self.reads if one.part == Part.COLUMNS)


def access_of(tree: Syntax, level: Level) -> Access:
    """The tree is all or part of a rule of the transform or the filter processor, which has compiled."""
    reads: set[Place] = set()
    writes: set[Place] = set()
    adds_metrics = False
    for node in tree.walk():
        if isinstance(node, syntax.Path):
            reads |= _places_of(node, level)
        elif isinstance(node, syntax.Call):
            function = find_function(node.name, node.name_span, level, None)
            called, adds_metrics = [function], adds_metrics or function.adds_metrics
            for parameter, argument in zip(function.parameters, match_arguments(function, node), strict=True):
                if parameter.kind.is_edited and isinstance(argument, syntax.Path):
                    writes |= _places_of(argument, level)
                elif parameter.kind.is_converter and isinstance(argument, syntax.Symbol):
                    called.append(find_function(argument.name, argument.span, level, None))
            reads.update(Place(part) for one in called for part in one.reads)
            writes.update(Place(part) for one in called for part in _writes_of(one))
    if Place(Part.STRUCTURE) in writes:  # An aggregation keeps its state by resource and scope.
        reads |= {Place(Part.RESOURCE), Place(Part.SCOPE)}
    return Access(frozenset(reads | writes), frozenset(writes), adds_metrics)


def _writes_of(function: Function) -> Part:
    """A plug-in's function may keep state, so the order of its calls matters."""
    return function.writes | function.reads & Part.EXTERNAL


def _places_of(path: syntax.Path, level: Level) -> set[Place]:
    field, keys = paths.resolve(path, level, needs_prefix=False)
    name = path.segments[1 if paths.prefix_of(path) else 0].name
    if Part.COLUMNS in field.part:
        name = _SAME_COLUMN.get(name, name)
        # A value stands for all columns, because a test of it also reads the flags, to skip markers.
        return {Place(part, (name,) if name in _INT_COLUMNS else ()) for part in field.part}
    key = text_of(keys[0]) if keys else None
    return {Place(field.part, (name,) if key is None else (name, key))}
