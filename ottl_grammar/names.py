"""Finds the attribute and metric names in a statement or a condition, for the warnings about misspelt names."""

from dataclasses import replace

from ottl_grammar.contexts import paths
from ottl_grammar.parse import syntax
from ottl_grammar.parse.syntax import Syntax, text_of
from pipeline.processing.step import POINT_LEVELS, Level
from pipeline.rule_stats.names import ANY_NAME, Name, NameKind, WantedName, as_dropped, wanted_by_regex

_NAME_KINDS = dict.fromkeys(POINT_LEVELS.values(), NameKind.POINT) | {Level.RESOURCE: NameKind.RESOURCE}
_TAKE_A_POINT_KEY = ("HasAttrKeyOnDatapoint", "HasAttrOnDatapoint", "aggregate_on_attribute_value")


def names_in(tree: Syntax, level: Level, *, drops: bool = False) -> tuple[list[WantedName], list[Name]]:
    """Return the names that tree reads, and those that it sets. The tree must have compiled without errors."""
    target, sets = None, []
    if isinstance(tree, syntax.Statement) and isinstance(call := tree.editor, syntax.Call) and call.name == "set":
        target, value = _arguments(call)[:2]
        if name := _attribute(target, level):
            sets.append(name)
        elif _is_metric_name(target, level) and (text := text_of(value)):
            sets.append(Name(NameKind.METRIC, text))
    nodes = list(tree.walk())
    for node in nodes:
        if isinstance(node, syntax.Call) and _makes_keys(node) and (kind := _map_of(_arguments(node)[0], level)):
            sets.append(Name(kind, ANY_NAME))
    # A default, as in `set(x, "a") where x == nil`, does not need x to exist.
    defaulted = [path for path in map(_compared_with_nil, nodes) if path and _attribute(path, level) in sets]
    unread = set(map(id, (target, *defaulted)))
    wants = [want for node in nodes if id(node) not in unread for want in _wants(node, level)]
    if drops and not any(map(_negates, nodes)):
        wants = [replace(want, is_dropped=want.kind is NameKind.METRIC) for want in wants]
    return list({(want.kind, want.text, want.pattern): want for want in wants}.values()), sets


def _makes_keys(call: syntax.Call) -> bool:
    """Whether the call may add keys that come from the data to its target map."""
    if call.name == "replace_all_patterns":
        return "key" in map(text_of, _arguments(call))
    return call.name in ("set", "merge_maps", "flatten")


def _compared_with_nil(node: Syntax) -> Syntax | None:
    if isinstance(node, syntax.Comparison) and node.operator == "==":
        for side, other in ((node.left, node.right), (node.right, node.left)):
            if isinstance(other, syntax.Literal) and other.value is None:
                return side
    return None


def _negates(node: Syntax) -> bool:
    if isinstance(node, syntax.Comparison):
        literals = [side for side in (node.left, node.right) if isinstance(side, syntax.Literal)]
        return node.operator == "!=" or any(literal.value is False for literal in literals)
    return isinstance(node, syntax.Not)


def _wants(node: Syntax, level: Level) -> list[WantedName]:
    if name := _attribute(node, level):
        return [WantedName(*name)]
    if isinstance(node, syntax.Comparison) and node.operator in ("==", "!="):
        for side, other in ((node.left, node.right), (node.right, node.left)):
            if _is_metric_name(side, level) and (text := text_of(other)):
                return [WantedName(NameKind.METRIC, text)]
    if not isinstance(node, syntax.Call) or not (arguments := _arguments(node)):
        return []
    first, second = arguments[0], text_of(arguments[1]) if len(arguments) > 1 else None
    if node.name == "IsMatch" and second and _is_metric_name(first, level):
        return wanted_by_regex(NameKind.METRIC, second, anchored=False)
    if node.name in _TAKE_A_POINT_KEY and (key := second if node.name.islower() else text_of(first)):
        return [WantedName(NameKind.POINT, key)]
    if kind := _map_of(first, level):
        if node.name == "delete_key" and second:
            return as_dropped([WantedName(kind, second)])
        if node.name == "keep_keys" and isinstance(keys := arguments[1], syntax.List):
            return [WantedName(kind, key) for key in map(text_of, keys.items) if key]
    return []


def _arguments(call: syntax.Call) -> list[Syntax]:
    """Return the arguments in parameter order. This is only right for the few functions that this module inspects."""
    return [argument.value for argument in sorted(call.arguments, key=lambda given: given.name not in (None, "target"))]


def _field(node: Syntax, level: Level) -> tuple[Level, str, tuple[Syntax, ...]] | None:
    if not isinstance(node, syntax.Path):
        return None
    prefix = paths.prefix_of(node)
    segments = node.segments[1:] if prefix else node.segments
    return prefix or level, ".".join(segment.name for segment in segments), segments[-1].keys


def _is_metric_name(node: Syntax, level: Level) -> bool:
    return _field(node, level) == (Level.METRIC, "name", ())


def _map_of(node: Syntax, level: Level) -> NameKind | None:
    field = _field(node, level)
    return _NAME_KINDS.get(field[0]) if field and field[1:] == ("attributes", ()) else None


def _attribute(node: Syntax, level: Level) -> Name | None:
    match _field(node, level):
        case (owner, "attributes", (key, *_)) if owner in _NAME_KINDS and (text := text_of(key)):
            return Name(_NAME_KINDS[owner], text)
    return None
