"""Converters that test and change the type of a value, and those for numbers."""

import math
import struct
from collections.abc import Callable
from typing import Annotated, Any

from ottl_grammar.functions.declare import Arguments, ParameterKind, StringLike, function
from ottl_grammar.runtime.values import Duration, EvaluationError, Id, Opaque, Time, type_name
from pipeline.gocompat import parse_float_literal, parse_int, to_bytes, to_int64

_BOOLS = {
    **dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True),
    **dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False),
}


def _unconvertible(value: Any, goal: str) -> EvaluationError:
    return EvaluationError(f"cannot convert {'this string' if isinstance(value, str) else type_name(value)} to {goal}")


def _conversion(goal: str, from_number: Callable[[Any], Any], parse: Callable[[str], Any]) -> Callable[[Any], Any]:
    """Return a function that converts a number, a bool or a string. parse returns None for an invalid string."""

    def convert(value: Any) -> Any:
        if isinstance(value, int | float):
            return from_number(value)
        if isinstance(value, str) and (parsed := parse(value)) is not None:
            return parsed
        if value is not None:
            raise _unconvertible(value, goal)
        return None

    return convert


_as_int = _conversion("an int", lambda number: to_int64(number) if type(number) is float else int(number), parse_int)
as_double = _conversion("a double", float, parse_float_literal)
_as_bool = _conversion("a bool", bool, _BOOLS.get)


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return to_bytes(value)
    if isinstance(value, int | float):
        return struct.pack({bool: "?", int: ">q", float: ">d"}[type(value)], value)
    if value is None or isinstance(value, bytes):
        return value or b""
    raise _unconvertible(value, "bytes")


@function("Int", {'Int(attributes["gpu"])': 0, "Int(-2.9)": -2})
def int_(target: Annotated[int | None, ParameterKind(_as_int)]) -> int | None:
    """An int from a double, a bool or decimal digits. Nil stays nil."""
    return target


@function("Double", {'Double("1e3")': 1000.0})
def double(target: Annotated[float | None, ParameterKind(as_double)]) -> float | None:
    """A double from an int, a bool or a string. Nil stays nil."""
    return target


@function("Bool", {'Bool(attributes["gpu"])': False, "Bool(0.5)": True})
def bool_(target: Annotated[bool | None, ParameterKind(_as_bool)]) -> bool | None:
    """A bool from a number, or from a string such as `true`, `F` or `1`. Nil stays nil."""
    return target


@function("String", {"String(value_double)": "40", 'String(attributes["ids"])': "[1,2,3]"})
def string(target: StringLike) -> str | None:
    """Any value as text: bytes as hex, the rest as JSON. Nil stays nil."""
    return target


@function("Hex", {"Hex(255)": "00000000000000ff"})
def hex_(target: Annotated[bytes, ParameterKind(_as_bytes)]) -> str:
    """The bytes of a value in hex. A number has eight."""
    return target.hex()


@function("ParseInt", {'ParseInt("ff", 16)': 255, 'ParseInt("0b11", 0)': 3})
def parse_int_(target: str, base: int) -> int:
    """An int from digits in base 2 to 36. With base 0, a prefix such as `0x` decides."""
    if (number := parse_int(target, base)) is None:
        raise _unconvertible(target, f"an int in base {base}")
    return number


@function("Log", {"Log(1)": 0.0})
def log(target: Annotated[float | None, ParameterKind(as_double)]) -> float:
    """The natural logarithm."""
    if target is None or target <= 0:
        raise EvaluationError("Log needs a number above 0")
    return math.log(target)


@function("IsValidLuhn", {'IsValidLuhn("17893729974")': True})
def is_valid_luhn(target: StringLike) -> bool:
    """Whether the last digit is the right Luhn check digit. Spaces are skipped."""
    if target is None or (digits := target.replace(" ", "")).strip("0123456789"):
        raise EvaluationError("IsValidLuhn needs digits")
    sums = (sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return bool(digits) and sum(sums) % 10 == 0


@function("IsEmpty", {'IsEmpty(attributes["missing"])': True, 'IsEmpty(attributes["gpu"])': False})
def is_empty(target: Any) -> bool:
    """Whether target is nil, false, zero, or a string, list or map with nothing in it."""
    if isinstance(target, Opaque) and target.kind in ("events", "links"):
        return False  # As in the Collector, even with no items.
    if isinstance(target, Id | Opaque):
        return not (any(target.content) if isinstance(target, Id) else target.content)
    return not target or target in (Duration(0), Time.zero())


def _declare_type_test(name: str, kind: type, example: str) -> None:
    def is_of_type(target: Any) -> bool:
        return type(target) is kind

    def check(given: Arguments) -> str | None:
        may_match = given["target"] is ... or is_of_type(given["target"])
        return None if may_match else f"this literal can never be {type_name(kind())}"

    # The Collector checks literals for all but IsList.
    is_of_type.__doc__ = f"Whether target is {type_name(kind())}."
    function(name, {f"{name}({example})": True}, check=None if kind is list else check)(is_of_type)


_declare_type_test("IsBool", bool, "false")
_declare_type_test("IsInt", int, "time_unix_nano")
_declare_type_test("IsDouble", float, "value_double")
_declare_type_test("IsString", str, 'attributes["gpu"]')
_declare_type_test("IsList", list, 'attributes["ids"]')
_declare_type_test("IsMap", dict, "attributes")
