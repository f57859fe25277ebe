"""The `@function` decorator. Annotations say how arguments are passed, and the examples are run as tests."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

from ottl_grammar.contexts.fields import Field
from ottl_grammar.runtime.time_format import rfc3339_text
from ottl_grammar.runtime.values import Duration, EvaluationError, Id, Time, expect, expect_list, type_name
from pipeline.data.text import json_text
from pipeline.errors import SettingError, suggestion
from pipeline.gocompat.floats import float_text
from pipeline.gocompat.regex import Regex, compile_regex
from pipeline.processing.step import Cursor, Level, Part

_Body = TypeVar("_Body", bound=Callable[..., Any])
_Literal = TypeVar("_Literal")


class ParameterKind(NamedTuple):
    """How the compiler checks an argument and passes it. A parameter's annotation selects it."""

    coerce: Callable[[Any], Any] | None = None  # Raises EvaluationError. Runs at load for a literal.
    is_edited: bool = False  # Must be a path.
    is_literal: bool = False
    coerce_item: Callable[[Any], Any] | None = None  # Runs at load for the literals in a list.
    is_lazy_list: bool = False  # Must be written as a list; items are evaluated on demand.
    is_deferred: bool = False  # Passed as a callable that evaluates the argument.
    is_converter: bool = False  # Must be the bare name of a converter.
    exact_type: type | None = None  # `coerce` returns a value of this type as it is, so it is not called for one.


def as_text(value: Any) -> str | None:
    """Convert any value to a string, as the Collector's StringLikeGetter does."""
    if value is None or isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Time | Duration | Id):
        value = _json_form(value)
    try:
        text = json_text(value, escape_html=True)
    except (ValueError, TypeError):
        raise EvaluationError(f"{type_name(value)} with this value has no text form") from None
    return float_text(value, smallest=-6, largest=20) if isinstance(value, float) else text


def _json_form(value: Time | Duration | Id) -> Any:
    if isinstance(value, Id):
        return list(value.content)
    return rfc3339_text(value) if isinstance(value, Time) else value.nanoseconds


def one_of(choices: Mapping[str, Any]) -> ParameterKind:
    """A string literal that must be a key of choices. The function receives that key's value."""

    def coerce(value: Any) -> Any:
        if expect(str, value) not in choices:
            raise EvaluationError(f"expected one of {', '.join(choices)}{suggestion(value, choices)}")
        return choices[value]

    return ParameterKind(coerce, is_literal=True)


def as_regex(value: Any) -> Regex:
    try:
        return compile_regex(expect(str, value))
    except SettingError as error:
        raise EvaluationError(str(error)) from None


StringLike: TypeAlias = Annotated[str | None, ParameterKind(as_text, exact_type=str)]
EditedMap: TypeAlias = Annotated[dict[str, Any], ParameterKind(partial(expect, dict), is_edited=True, exact_type=dict)]
Const: TypeAlias = Annotated[_Literal, "must be a literal"]
LazyList: TypeAlias = Annotated[Iterable[Any], ParameterKind(is_lazy_list=True)]
ConverterName: TypeAlias = Annotated[Callable[[str], Any], ParameterKind(is_converter=True)]

ABSENT: Any = object()  # The default of a parameter for which nil is a valid argument.
Arguments: TypeAlias = Mapping[str, Any]  # Values at load, by parameter name; `...` if not a constant.


def _list_of(item_kind: ParameterKind) -> ParameterKind:
    coerce_item, exact_type = item_kind.coerce or (lambda item: item), item_kind.exact_type

    def coerce(items: Any) -> list[Any]:
        coerced = []
        for item in items if type(items) is list else () if items is None else expect_list(items):
            coerced.append(item if type(item) is exact_type else coerce_item(item))
        return coerced

    return ParameterKind(coerce, coerce_item=coerce_item)


def _kind_of(hint: Any) -> ParameterKind:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        base, note = arguments[:2]
        return note if isinstance(note, ParameterKind) else _kind_of(base)._replace(is_literal=True)  # Or `Const`.
    if origin is Literal:
        return one_of({choice: choice for choice in arguments})
    if type(None) in arguments:  # None is only the default; an explicit nil is still an error.
        return _kind_of(arguments[0])
    if origin is list:
        return _list_of(_kind_of(arguments[0]))
    special = {Any: ParameterKind(), Field: ParameterKind(is_edited=True), Regex: ParameterKind(as_regex)}
    return special.get(hint) or ParameterKind(partial(expect, origin or hint), exact_type=origin or hint)


class Parameter(NamedTuple):
    name: str
    kind: ParameterKind
    default: Any

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty


@dataclass(frozen=True)
class Function:
    name: str
    body: Callable[..., Any]
    parameters: tuple[Parameter, ...]
    takes_cursor: bool
    examples: Mapping[str, Any]
    level: Level | None = None  # The only context that has the function; None for all.
    processor: str | None = None  # The only processor that has it; None for both.
    reads: Part = Part.NOTHING  # What it accesses through the cursor, apart from its arguments.
    writes: Part = Part.NOTHING
    adds_metrics: bool = False  # It appends to the scope, so the same group goes on to visit the new metric.
    check: Callable[[Arguments], str | None] | None = None  # Returns a message at load if the arguments are invalid.
    checks_size: bool = False  # It keeps its result within the size limit itself.

    def convert(self, text: str) -> Any:
        """Call it as the `function` of an editor."""
        if len(self.parameters) != 1 or self.takes_cursor or self.parameters[0].kind.is_lazy_list:
            raise EvaluationError(f"{self.signature} does not take just a string")
        coerce = self.parameters[0].kind.coerce
        return self.body(coerce(text) if coerce else text)

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(each.name + ('' if each.is_required else '?') for each in self.parameters)})"


FUNCTIONS: dict[str, Function] = {}


def function(name: str, examples: Mapping[str, Any], **options: Any) -> Callable[[_Body], _Body]:
    """Declare an editor (its name starts in lower case) or a converter. options are the last fields of `Function`.

    A first parameter of type Cursor is given the item that is being visited. One of type Field is a path to edit.
    Examples start from the point that the OTTL page shows. For a converter, they map an expression to its value.
    For an editor, they map a statement to a condition that holds only after it has run.
    """

    def declare(body: _Body) -> _Body:
        hints = get_type_hints(body, include_extras=True)
        declared = inspect.signature(body).parameters.values()
        given = [one for one in declared if hints[one.name] is not Cursor]
        parameters = [Parameter(one.name.removesuffix("_"), _kind_of(hints[one.name]), one.default) for one in given]
        FUNCTIONS[name] = Function(name, body, tuple(parameters), len(given) < len(declared), examples, **options)
        return body

    return declare
