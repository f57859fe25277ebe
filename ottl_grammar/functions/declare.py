"""How a function is declared: once, with its parameter kinds as annotations and examples that run."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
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


class Target:
    """A path that an editor reads and writes."""

    __slots__ = ("_at", "_field")

    def __init__(self, field: Field, at: Cursor) -> None:
        self._field, self._at = field, at

    @property
    def depth(self) -> int:
        return self._field.depth

    def get(self) -> Any:
        return self._field.get(self._at)

    def set(self, value: Any) -> None:
        self._field.set(self._at, value)


class Kind(NamedTuple):
    accept: Callable[[Any], Any] | None = None  # Raises EvaluationError. Runs at load for a literal.
    is_edited: bool = False  # Must be a path.
    is_literal: bool = False
    accept_item: Callable[[Any], Any] | None = None  # Runs at load for the literals in a list.
    is_lazy_list: bool = False  # Must be written as a list; each item is worked out when it is reached.
    is_deferred: bool = False  # Given as a callable, and worked out only if that is called.
    is_converter: bool = False  # Must be the bare name of one.


def as_text(value: Any) -> str | None:
    """For parameters that take any value as text."""
    if value is None or isinstance(value, str):
        return value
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


def _one_of(choices: tuple[str, ...]) -> Kind:
    def accept(value: Any) -> Any:
        if expect(str, value) not in choices:
            raise EvaluationError(f"expected one of {', '.join(choices)}{suggestion(value, choices)}")
        return value

    return Kind(accept, is_literal=True)


def as_regex(value: Any) -> Regex:
    try:
        return compile_regex(expect(str, value))
    except SettingError as error:
        raise EvaluationError(str(error)) from None


Text: TypeAlias = Annotated[str | None, Kind(as_text)]
EditedMap: TypeAlias = Annotated[dict[str, Any], Kind(lambda value: expect(dict, value), is_edited=True)]
Fixed: TypeAlias = Annotated[_Literal, "must be a literal"]
NotNil: TypeAlias = Annotated[_Literal, "nil is no empty list here"]
Each: TypeAlias = Annotated[Iterable[Any], Kind(is_lazy_list=True)]
Converter: TypeAlias = Annotated[Callable[[str], Any], Kind(is_converter=True)]

ABSENT: Any = object()  # The default of a parameter for which nil is an argument.
Arguments: TypeAlias = Mapping[str, Any]  # By parameter, as known at load: `...` for one that is computed.
Check: TypeAlias = Callable[[Arguments], str | None]


def _kind_of(hint: Any) -> Kind:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated and arguments[1] == get_args(NotNil)[1]:
        lenient = _kind_of(arguments[0])
        accept_list = lenient.accept or list
        return lenient._replace(accept=lambda items: accept_list(expect(list, items) if items is None else items))
    if origin is Annotated:
        return arguments[1] if isinstance(arguments[1], Kind) else _kind_of(arguments[0])._replace(is_literal=True)
    if origin is Literal:
        return _one_of(arguments)
    if type(None) in arguments:  # The default of an optional parameter; nil is still no argument for it.
        return _kind_of(arguments[0])
    if origin is list:
        accept = _kind_of(arguments[0]).accept or (lambda item: item)
        return Kind(lambda items: [] if items is None else list(map(accept, expect_list(items))), accept_item=accept)
    special = {Any: Kind(), Target: Kind(is_edited=True), Regex: Kind(as_regex)}
    return special.get(hint) or Kind(lambda value: expect(origin or hint, value))


class Parameter(NamedTuple):
    name: str
    kind: Kind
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
    level: Level | None  # The one context that has it, if not all do.
    processor: str | None  # Likewise.
    reads: Part  # What it touches other than through its arguments.
    writes: Part
    check: Check | None

    def convert(self, text: str) -> Any:
        """Call it as the `function` of an editor."""
        if len(self.parameters) != 1 or self.takes_cursor or self.parameters[0].kind.is_lazy_list:
            raise EvaluationError(f"{self.signature} does not take just a string")
        accept = self.parameters[0].kind.accept
        return self.body(accept(text) if accept else text)

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(one.name + ('' if one.is_required else '?') for one in self.parameters)})"


FUNCTIONS: dict[str, Function] = {}


def function(
    name: str,
    examples: Mapping[str, Any],
    *,
    level: Level | None = None,
    processor: str | None = None,
    reads: Part = Part.NOTHING,
    writes: Part = Part.NOTHING,
    check: Check | None = None,
) -> Callable[[_Body], _Body]:
    """Declare an editor (its name starts in lower case) or a converter.

    A first parameter of type Cursor is given the item that is being visited.
    check runs at load, and says what is wrong with the arguments taken together.
    Examples start from the point that the OTTL page shows. A converter's maps an expression to its value; an editor's
    maps a statement to a condition that holds only after it.
    """

    def declare(body: _Body) -> _Body:
        hints = get_type_hints(body, include_extras=True)
        declared = inspect.signature(body).parameters.values()
        given = [one for one in declared if hints[one.name] is not Cursor]
        parameters = tuple(
            Parameter(one.name.removesuffix("_"), _kind_of(hints[one.name]), one.default) for one in given
        )
        FUNCTIONS[name] = Function(
            name, body, parameters, len(given) < len(declared), examples, level, processor, reads, writes, check
        )
        return body

    return declare
