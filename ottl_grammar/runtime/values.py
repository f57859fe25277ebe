"""OTTL's value types beyond those that attributes can hold, and checks of a value's type."""

from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any

from pipeline.data.attributes import Value
from pipeline.errors import PipelineError


class EvaluationError(PipelineError):
    """A statement or a condition failed on one item. `error_mode` says what happens next."""


@dataclass(frozen=True, order=True)
class Time:
    nanoseconds: int  # Since the epoch; `datetime` stops at microseconds.
    zone: tzinfo | None = field(default=None, compare=False)  # None means the local time zone.

    @staticmethod
    def zero() -> "Time":
        """Go's zero time: the start of the year 1."""
        return Time(-62_135_596_800 * 10**9, UTC)


@dataclass(frozen=True, order=True)
class Duration:
    nanoseconds: int


@dataclass(frozen=True)
class Id:
    kind: str
    content: bytes


@dataclass(frozen=True)
class Opaque:
    """A part of the data that can be compared with nil, or copied to a field of its kind."""

    kind: str
    content: Any


class BucketCounts(list[int]):
    """Unsigned in the Collector, which therefore cannot store them in an attribute."""


_SCALARS = {str, bool, int, float, bytes}
_TYPE_NAMES = {
    type(None): "nil",
    str: "a string",
    bool: "a bool",
    int: "an int",
    float: "a double",
    bytes: "bytes",
    list: "a list",
    BucketCounts: "bucket counts",
    dict: "a map",
    Id: "an id",
    Time: "a time",
    Duration: "a duration",
}


def type_name(value: Any) -> str:
    return value.kind if isinstance(value, Opaque) else _TYPE_NAMES[type(value)]


def expect(kind: type, value: Any) -> Any:
    """The type must be exact: a bool is no int, and an int is no double."""
    if type(value) is not kind:
        raise EvaluationError(f"expected {_TYPE_NAMES[kind]} but got {type_name(value)}")
    return value


def expect_list(value: Any) -> list[Any]:
    """Like expect(list, value), but also accept bucket counts."""
    return value if isinstance(value, list) else list(expect(list, value))


def is_storable(value: Any) -> bool:
    return value is None or type(value) in _SCALARS or type(value) in (list, dict)


def to_attribute(value: Any) -> Value:
    """Return a deep copy to store in an attribute. Raise if an attribute cannot hold some part of it."""
    kind = type(value)
    if kind is list:
        return [to_attribute(item) for item in value]
    if kind is dict:
        if _SCALARS.issuperset(map(type, value.values())):
            return dict(value)
        return {key: to_attribute(item) for key, item in value.items()}
    if value is not None and kind not in _SCALARS:
        raise EvaluationError(f"an attribute cannot hold {type_name(value)}")
    return value  # type: ignore[no-any-return]
