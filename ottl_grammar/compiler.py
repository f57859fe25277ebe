"""Compiles a syntax tree into getters that take a cursor, and records which parts of the data they read and write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ottl_grammar.calls import find_function, match_arguments
from ottl_grammar.contexts import ENUMS, paths
from ottl_grammar.contexts.fields import Field, Getter
from ottl_grammar.functions.declare import Function, ParameterKind
from ottl_grammar.parse import syntax
from ottl_grammar.parse.syntax import OttlError, Syntax, text_of
from ottl_grammar.runtime import indexing, operators
from ottl_grammar.runtime.inlining import Constant, call, call_unless, inline
from ottl_grammar.runtime.limits import MAX_VALUE_SIZE, size_checked
from ottl_grammar.runtime.values import EvaluationError, expect
from ottl_grammar.staleness import edits_a_value_field, unless_marker
from pipeline.errors import suggestion
from pipeline.processing.step import Cursor, Level, Part

_OPERANDS = (syntax.Path, syntax.Call, syntax.Brackets, syntax.Sign, syntax.Arithmetic)
_VALUES = ("value_double", "value_int")


@dataclass(frozen=True, slots=True)
class _Lazy:
    """The getter of an argument that its function evaluates on demand. value is what is known of it at load."""

    get: Getter
    value: Any

    def __call__(self, at: Cursor) -> Any:
        return self.get(at)


class Compiler:
    """Compiles one group: `reads` and `writes` accumulate over its statements. Raises OttlError."""

    def __init__(self, level: Level, processor: str, *, needs_prefixes: bool) -> None:
        self.level, self._processor, self._needs_prefixes = level, processor, needs_prefixes
        # Span events are stored in their span's value column, so visiting them reads it and may write it.
        self.reads = self.writes = Part.COLUMNS if level == Level.SPANEVENT else Part.NOTHING
        self._column_uses = 0
        self._skips_markers = False
        self._compared_with: list[Any] = []

    @property
    def thresholds(self) -> frozenset[float] | None:
        """The constants that a point's value is compared with. None if the group uses the columns in any other way."""
        if self._column_uses > len(self._compared_with):
            return None
        return frozenset([float(number) for number in self._compared_with if type(number) in (int, float)])

    def statement(self, node: Syntax) -> Getter:
        """Compile a statement. The result returns False if the `where` clause does not match."""
        assert isinstance(node, syntax.Statement)
        editor = node.editor
        if not isinstance(editor, syntax.Call) or editor.name[0].isupper():
            message = "a statement is a call of an editor, such as set(...), and then perhaps `where`"
            raise OttlError(message, editor.span)
        if editor.keys:
            raise OttlError("an editor has no result to index", editor.keys[0].span)
        edit = self._call(editor)
        if node.where is None:
            return edit
        applies = self.rule_condition(node.where, skips_markers=edits_a_value_field(editor))
        return inline("{} if {} else False", edit, applies)

    def rule_condition(self, node: Syntax, *, skips_markers: bool) -> Getter:
        """Compile a whole condition. With skips_markers, tests of value fields never match a staleness marker.

        A statement that sets a label must not skip markers: the marker needs the label too, or it ends no series.
        """
        self._skips_markers = skips_markers and self.level == Level.DATAPOINT
        return self.condition(node)

    def condition(self, node: Syntax, *, is_negated: bool = False) -> Getter:
        match node:
            case syntax.Literal(value=bool()):
                return Constant(node.value)
            case syntax.Brackets():
                return self.condition(node.inner, is_negated=is_negated)
            case syntax.Call():
                holds = call_unless(bool, partial(expect, bool), self.value(node))
                return self._unless_marker(holds, node, is_negated=is_negated)
            case syntax.Not():
                return _fold(lambda holds: not holds, self.condition(node.operand, is_negated=not is_negated))
            case syntax.Comparison():
                return self._unless_marker(self._comparison(node), node, is_negated=is_negated)
            case syntax.Logic():
                operands = [self.condition(operand, is_negated=is_negated) for operand in node.operands]
                return _short_circuit(operands, node.operator == "or")
        raise OttlError("this is a value, not a condition; compare it with something", node.span)

    def _unless_marker(self, holds: Getter, node: Syntax, *, is_negated: bool) -> Getter:
        return unless_marker(holds, node, is_negated=is_negated) if self._skips_markers else holds

    def _comparison(self, node: syntax.Comparison) -> Getter:
        left, right = self.value(node.left), self.value(node.right)
        for side, other in ((node.left, right), (node.right, left)):
            if isinstance(side, syntax.Path) and side.segments[-1].name in _VALUES and isinstance(other, Constant):
                self._compared_with.append(other.value)
        compare = operators.comparison(node.operator)
        if isinstance(right, Constant) and not isinstance(left, Constant) and type(right.value) in operators.ORDERED:
            # Python writes the operators as OTTL does, and means the same for two values of one such type.
            template = f"v {node.operator} {{}} if type(v := {{}}) is {{}} else {{}}(v, {{}})"
            return inline(template, right, left, Constant(type(right.value)), Constant(compare), right)
        return _fold(compare, left, right)

    def value(self, node: Syntax) -> Getter:
        match node:
            case syntax.Literal():
                return Constant(node.value)
            case syntax.Symbol():
                return Constant(self._enum(node))
            case syntax.Path():
                return self._path(node).get
            case syntax.Call():
                return self._converter(node)
            case syntax.List():
                return _size_checked(_list(list(map(self.value, node.items))))
            case syntax.Map():
                if wrong := [key for key in node.keys if not _is_text(key)]:
                    raise OttlError("the key in a map must be a string literal", wrong[0].span)
                keys, getters = list(map(text_of, node.keys)), map(self.value, node.values)
                return _size_checked(_fold(lambda *values: dict(zip(keys, values, strict=True)), *getters))
            case syntax.Brackets():
                return self._operand(node.inner, "round brackets take")
            case syntax.Sign():
                operand = self._operand(node.operand)
                return operand if node.operator == "+" else _fold(operators.negate, operand)
            case syntax.Arithmetic():
                return _chain([self._operand(operand) for operand in node.operands], node.operators)
            case syntax.Lambda():
                raise OttlError("lambdas are not supported: only experimental functions take them", node.span)
        raise OttlError("a condition cannot be used as a value", node.span)

    def _operand(self, node: Syntax, message_start: str = "arithmetic takes") -> Getter:
        if isinstance(node, _OPERANDS) or (isinstance(node, syntax.Literal) and type(node.value) in (int, float)):
            return self.value(node)
        hint = "; join strings with Concat" if _is_text(node) and message_start == "arithmetic takes" else ""
        raise OttlError(f"{message_start} numbers, paths and converters{hint}", node.span)

    def _enum(self, node: syntax.Symbol) -> int:
        known = {name: value for name, (value, level) in ENUMS.items() if self.level.sees(level)}
        if node.name not in known:
            hint = suggestion(node.name, known) or "; text needs double quotes"
            raise OttlError(f"the {self.level.name.lower()} context has no enum {node.name}{hint}", node.span)
        return known[node.name]

    def _path(self, node: syntax.Path, *, is_edited: bool = False) -> Field:
        field, key_nodes = paths.resolve(node, self.level, needs_prefix=self._needs_prefixes)
        self.reads |= field.part
        self._column_uses += Part.COLUMNS in field.part
        if is_edited and field.get_mutable:
            field = field._replace(get=field.get_mutable)
        if not key_nodes:
            return field
        if field.entry:
            return field.entry(_value_at_load(self._keys(key_nodes)))
        container, keys = field.get, self._keys(key_nodes)
        indexed = field._replace(
            get=lambda at: indexing.read(container(at), keys(at)),
            set=lambda at, value: indexing.write(container(at), keys(at), value),
            depth=len(key_nodes),
        )
        match keys:
            # One string key is by far the most common. A log body takes the slow path, as it may not be a map.
            case Constant([str(key)]) if not field.get_mutable:

                def set_entry(at: Cursor, value: Any) -> None:
                    if type(value) is str:
                        container(at)[key] = value
                    else:
                        indexed.set(at, value)

                return indexed._replace(get=inline("{}.get({})", container, Constant(key)), set=set_entry)
        return indexed

    def _keys(self, nodes: Sequence[Syntax]) -> Getter:
        getters = [self.value(node) if _is_text(node) else self._operand(node, "keys are strings,") for node in nodes]
        return _fold(lambda *keys: keys, *getters)

    def _converter(self, node: syntax.Call) -> Getter:
        if not node.name[0].isupper():
            find_function(node.name, node.name_span, self.level, self._processor)
            raise OttlError(f"{node.name} is an editor, so it has no value", node.name_span)
        result = self._call(node)
        if not find_function(node.name, node.name_span, self.level, self._processor).checks_size:
            result = _size_checked(result)
        if not node.keys:
            return result
        keys = self._keys(node.keys)
        return lambda at: indexing.read(result(at), keys(at), missing_is_error=True)

    def _function(self, name: str, span: syntax.TextSpan) -> Function:
        function = find_function(name, span, self.level, self._processor)
        self.reads |= function.reads
        self.writes |= function.writes
        self._column_uses += Part.COLUMNS in function.reads | function.writes
        return function

    def _call(self, node: syntax.Call) -> Getter:
        function = self._function(node.name, node.name_span)
        getters: list[Getter] = [inline("at")] if function.takes_cursor else []
        for parameter, argument in zip(function.parameters, match_arguments(function, node), strict=True):
            get = Constant(parameter.default) if argument is None else self._argument(parameter.kind, argument)
            getters.append(get)
        if function.check:
            known = map(_value_at_load, getters[function.takes_cursor :])
            names = (parameter.name for parameter in function.parameters)
            if problem := function.check(dict(zip(names, known, strict=True))):
                raise OttlError(problem, node.span)
        return call(function.body, *[get.get if isinstance(get, _Lazy) else get for get in getters])

    def _argument(self, kind: ParameterKind, node: Syntax) -> Getter:
        if kind.is_converter:
            if not isinstance(node, syntax.Symbol):
                raise OttlError("this argument must be the bare name of a converter, such as SHA256", node.span)
            return Constant(self._function(node.name, node.span).convert)
        if kind.is_lazy_list:
            if not isinstance(node, syntax.List):
                raise OttlError("this argument must be written as a list: [...]", node.span)
            items = [self.value(item) for item in node.items]
            return _Lazy(lambda at: (item(at) for item in items), tuple(map(_value_at_load, items)))
        if kind.is_deferred:
            deferred = self._argument(kind._replace(is_deferred=False), node)
            if isinstance(deferred, Constant):
                value = deferred.value
                return _Lazy(Constant(lambda: value), value)
            return _Lazy(lambda at: partial(deferred, at), _value_at_load(deferred))
        if kind.is_edited:
            if not isinstance(node, syntax.Path):
                raise OttlError("this argument is changed, so it must be a path", node.span)
            field = self._path(node, is_edited=True)
            self.writes |= field.part
            return _coerced(kind, field.get) if kind.coerce else Constant(field)
        get = self.value(node)
        if kind.is_literal and not isinstance(get, Constant):
            raise OttlError("this argument must be a literal", node.span)
        try:
            if kind.coerce_item and isinstance(node, syntax.List):
                for item in node.items:
                    _fold(kind.coerce_item, self.value(item))
            return _coerced(kind, get)
        except EvaluationError as error:
            raise OttlError(str(error), node.span) from None


def _value_at_load(get: Getter) -> Any:
    return get.value if isinstance(get, Constant | _Lazy) else ...


def _size_checked(get: Getter) -> Getter:
    if isinstance(get, Constant):
        return get
    template = "v if type(v := {}) is str and len(v) <= {} else {}(v)"
    return inline(template, get, Constant(MAX_VALUE_SIZE), Constant(size_checked))


def _coerced(kind: ParameterKind, get: Getter) -> Getter:
    if kind.coerce and kind.exact_type and not isinstance(get, Constant):
        return call_unless(kind.exact_type, kind.coerce, get)
    return _fold(kind.coerce, get) if kind.coerce else get


def _list(items: Sequence[Getter]) -> Getter:
    if all(isinstance(item, Constant) for item in items):
        return Constant(list(map(_value_at_load, items)))
    return inline(f"[{'{}, ' * len(items)}]", *items)


def _is_text(node: Syntax) -> bool:
    return text_of(node) is not None


def _fold(apply: Callable[..., Any], *getters: Getter) -> Getter:
    """Return a getter that calls apply on the getters' values. If all are constants, evaluate it now."""
    constants = [getter.value for getter in getters if isinstance(getter, Constant)]
    if len(constants) == len(getters):
        return Constant(apply(*constants))
    return call(apply, *getters)


def _chain(operands: list[Getter], symbols: Sequence[str]) -> Getter:
    """Compile arithmetic. Constants are not folded, because `error_mode` must handle their errors at run time."""
    first, rest = operands[0], list(zip(map(operators.arithmetic, symbols), operands[1:], strict=True))
    if len(rest) == 1:
        return call(rest[0][0], *operands)

    def calculate(at: Cursor) -> Any:
        result = first(at)
        for apply, operand in rest:
            result = apply(result, operand(at))
        return result

    return calculate


def _short_circuit(operands: list[Getter], decisive: bool) -> Getter:
    """Compile `and` or `or`. A constant that decides the result wins, even if an earlier operand would fail."""
    if any(isinstance(operand, Constant) and operand.value is decisive for operand in operands):
        return Constant(decisive)
    return inline((" or " if decisive else " and ").join(["{}"] * len(operands)), *operands)
