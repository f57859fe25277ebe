"""Converters for lists and maps."""

import math
from typing import Annotated, Any, Literal, TypeAlias

from ottl_grammar.functions.declare import Const, LazyList, ParameterKind, function
from ottl_grammar.runtime import indexing
from ottl_grammar.runtime.operators import comparison
from ottl_grammar.runtime.values import EvaluationError, Opaque, expect, expect_list, to_attribute, type_name
from pipeline.data.text import value_text
from pipeline.gocompat import to_bytes

_List: TypeAlias = Annotated[list[Any], ParameterKind(expect_list)]  # Unlike other list parameters, nil is an error.
_equal = comparison("==")


@function("Len", {"Len(attributes)": 3, 'Len("é")': 2})
def len_(target: Any) -> int:
    """The items in a list or a map, or the bytes in a string."""
    if isinstance(target, Opaque) and target.kind not in ("buckets", "status"):
        return len(target.content)
    if not isinstance(target, str | bytes | list | dict):
        raise EvaluationError(f"{type_name(target)} has no length")
    return len(to_bytes(target) if isinstance(target, str) else target)


@function("Index", {'Index(attributes["pod"], "-")': 5, 'Index(attributes["ids"], 9)': -1})
def index(target: Any, value: Any) -> int:
    """Where value first is in a list, or at which byte of a string; -1 if nowhere."""
    if isinstance(target, str):
        return to_bytes(target).find(to_bytes(expect(str, value)))
    if not isinstance(target, list):
        raise EvaluationError(f"expected a string or a list but got {type_name(target)}")
    return next((position for position, item in enumerate(target) if _equal(item, value)), -1)


@function("ContainsValue", {'ContainsValue(["0", "1"], attributes["gpu"])': True})
def contains_value(target: _List, item: Any) -> bool:
    """Whether the list has an item that equals this one."""
    return index(target, item) >= 0


@function(
    "Coalesce",
    {'Coalesce([attributes["missing"], attributes["gpu"]])': "0"},
    check=lambda given: "Coalesce needs at least one value" if given["values"] == () else None,
)
def coalesce(values: LazyList) -> Any:
    """The first value that is not nil. Later ones are not evaluated."""
    return next((value for value in values if value is not None), None)


@function("Keys", {"Keys(attributes)": ["gpu", "pod", "ids"]})
def keys(target: dict[str, Any]) -> list[str]:
    """The keys of a map."""
    return list(target)


@function("Values", {'Values({"a": 1})': [1]})
def values_(target: dict[str, Any]) -> list[Any]:
    """The values of a map."""
    return list(target.values())


@function("Sort", {'Sort(attributes["ids"], "desc")': [3, 2, 1], 'Sort([9, "10"])': ["10", 9]})
def sort(target: Any, order: Literal["asc", "desc"] = "asc") -> list[Any]:
    """A sorted copy: by value if all are numbers, otherwise as text, with lists and maps as JSON."""
    items = [to_attribute(item) for item in expect(list, target)]
    key: Any = _nan_first if set(map(type, items)) <= {int, float} else value_text
    return sorted(items, key=key, reverse=order == "desc")


def _nan_first(number: float) -> tuple[bool, float]:
    """Every comparison with NaN is false, which would leave the numbers around it unsorted."""
    return not math.isnan(number), number


@function("SliceToMap", {'SliceToMap([{"name": "a", "n": 1}], ["name"], ["n"])': {"a": 1}})
def slice_to_map(
    target: _List, key_path: Const[list[str]] | None = None, value_path: Const[list[str]] | None = None
) -> dict[str, Any]:
    """A map of the items. The paths lead to each one's key and value; by default, its position and itself."""
    entries = {}
    for position, item in enumerate(target):
        key = expect(str, indexing.read(item, key_path, missing_is_error=True)) if key_path else str(position)
        entries[key] = to_attribute(indexing.read(item, value_path or [], missing_is_error=True))
    return entries
