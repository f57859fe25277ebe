"""Editors for single values and lists."""

from typing import Any

from ottl_grammar.contexts.fields import Field
from ottl_grammar.functions.declare import ABSENT, Arguments, LazyList, function
from ottl_grammar.runtime.values import Duration, EvaluationError, Id, Opaque, Time, expect_list, type_name
from pipeline.processing.step import Cursor

_APPENDABLE = (str, bool, int, float, bytes, list)


@function("set", {'set(attributes["svc"], attributes["pod"])': 'attributes["svc"] == "llama-6c9f7d8b4-k2x7p"'})
def set_(at: Cursor, target: Field, value: Any) -> None:
    """Writes a copy of value. Nil leaves an attribute there, with an empty value."""
    target.set(at, value)


@function("clear", {'clear(attributes["pod"])': 'attributes["pod"] == ""'})
def clear(at: Cursor, target: Field) -> None:
    """Writes the empty value of the type that target has now. The key stays."""
    value = target.get(at)
    if isinstance(value, Time | Duration):
        target.set(at, Time.zero() if isinstance(value, Time) else Duration(0))
    elif isinstance(value, Id):
        target.set(at, Id(value.kind, bytes(len(value.content))))
    else:
        target.set(at, None if isinstance(value, Opaque) else type(value)())


def _check_append(given: Arguments) -> str | None:
    return "append needs value or values" if given["value"] is ABSENT and given["values"] is None else None


@function(
    "append",
    {
        'append(attributes["all"], attributes["ids"])': 'attributes["all"] == [[1, 2, 3]]',
        'append(attributes["gpu"], values = ["1", 2])': 'attributes["gpu"] == ["0", "1", 2]',
    },
    check=_check_append,
)
def append(at: Cursor, target: Field, value: Any = ABSENT, values: LazyList | None = None) -> None:
    """Adds value, then each of values. A target that is no list yet becomes the first item of one."""
    present = target.get(at)
    if not (present is None or isinstance(present, _APPENDABLE)):
        raise EvaluationError(f"cannot append to {type_name(present)}")
    added = [*([] if value is ABSENT else [value]), *(values or ())]
    for item in added:
        if not (item is None or isinstance(item, _APPENDABLE)):
            raise EvaluationError(f"cannot append {type_name(item)}")
    target.set(at, [*(present if isinstance(present, list) else [] if present is None else [present]), *added])


@function("delete_index", {'delete_index(attributes["ids"], 0, 2)': 'attributes["ids"] == [3]'})
def delete_index(at: Cursor, target: Field, start_index: int, end_index: int | None = None) -> None:
    """Removes one item of a list, or those from start_index up to but not including end_index."""
    items = expect_list(target.get(at))
    end = start_index + 1 if end_index is None else end_index
    if not (0 <= start_index < len(items) and start_index <= end <= len(items)):
        raise EvaluationError(f"{start_index} to {end} is out of bounds")
    target.set(at, items[:start_index] + items[end:])
