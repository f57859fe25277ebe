"""Editors for the entries of a map."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal

from ottl_grammar.contexts.fields import Field
from ottl_grammar.functions.declare import Arguments, Const, EditedMap, ParameterKind, function
from ottl_grammar.runtime.limits import check_depth, check_size, depth_of
from ottl_grammar.runtime.values import expect, expect_list, to_attribute
from pipeline.data.text import value_text
from pipeline.gocompat import from_bytes, to_bytes
from pipeline.gocompat.regex import Regex
from pipeline.processing.step import Cursor

# Unlike other list parameters, nil is an error: as an empty list, it would remove every key.
_KEYS = ParameterKind(lambda keys: [expect(str, key) for key in expect_list(keys)], coerce_item=partial(expect, str))


@function("delete_key", {'delete_key(attributes, "pod")': 'attributes["pod"] == nil'})
def delete_key(target: EditedMap, key: str) -> None:
    """Removes a key, if it is there."""
    if key not in target:
        return
    # The Collector fills the gap with the last entry, and order shows in its output.
    last_key, last_value = target.popitem()
    if last_key != key:
        moved = []
        while (entry := target.popitem())[0] != key:
            moved.append(entry)
        target[last_key] = last_value
        target.update(reversed(moved))


@function("keep_keys", {'keep_keys(attributes, ["gpu", "node"])': 'attributes == {"gpu": "0"}'})
def keep_keys(target: EditedMap, keys: Annotated[list[str], _KEYS]) -> None:
    """Removes all other keys."""
    for key in target.keys() - keys:
        del target[key]


@function("delete_matching_keys", {'delete_matching_keys(attributes, "d")': 'attributes == {"gpu": "0"}'})
def delete_matching_keys(target: EditedMap, pattern: Regex) -> None:
    """Removes the keys in which the pattern is found."""
    for key in [key for key in target if pattern.matches(key)]:
        del target[key]


@function("keep_matching_keys", {'keep_matching_keys(attributes, "^g")': 'attributes == {"gpu": "0"}'})
def keep_matching_keys(target: EditedMap, pattern: Regex) -> None:
    """Removes the keys in which the pattern is not found."""
    keep_keys(target, [key for key in target if pattern.matches(key)])


def _check_limit(given: Arguments) -> str | None:
    least = len(given["priority_keys"])
    return f"limit must be at least {least}, the number of priority keys" if given["limit"] < least else None


@function("limit", {'limit(attributes, 2, ["ids"])': 'Keys(attributes) == ["gpu", "ids"]'}, check=_check_limit)
def limit_(target: EditedMap, limit: Const[int], priority_keys: Const[list[str]]) -> None:
    """Keeps at most limit keys: the priority keys, then the earliest others."""
    if len(target) > limit:
        first = set(priority_keys)
        keep_keys(target, sorted(target, key=lambda key: key not in first)[:limit])


@function("merge_maps", {'merge_maps(attributes, {"gpu": "1", "node": "a"}, "insert")': 'attributes["node"] == "a"'})
def merge_maps(
    at: Cursor, target: Field, source: dict[str, Any], strategy: Literal["insert", "update", "upsert"]
) -> None:
    """Copies entries of source: `insert` those that target lacks, `update` those it has, `upsert` all."""
    entries = expect(dict, target.get(at))
    check_depth(target.depth + depth_of(source))
    copied: Any = to_attribute(source)
    if strategy != "upsert":
        copied = {key: value for key, value in copied.items() if (key in entries) == (strategy == "update")}
    entries.update(copied)


@function("stringify_all", {"stringify_all(attributes)": 'attributes["ids"] == "[1,2,3]"'})
def stringify_all(target: EditedMap) -> None:
    """Turns every value into a string: lists and maps as JSON, bytes as base64."""
    target.update({key: value_text(value) for key, value in target.items()})


def _check_truncation(given: Arguments) -> str | None:
    least = len(to_bytes(given["truncation_marker"]))
    return f"limit must be at least {least}, the length of the marker" if given["limit"] < least else None


@function("truncate_all", {"truncate_all(attributes, 5)": 'attributes["pod"] == "llama"'}, check=_check_truncation)
def truncate_all(
    target: EditedMap, limit: Const[int], utf8_safe: Const[bool] = True, truncation_marker: Const[str] = ""
) -> None:
    """Cuts each string to limit bytes, the marker included, and by default not inside a character."""
    for key, value in target.items():
        if type(value) is not str:
            continue
        if value.isascii() and not truncation_marker:
            if len(value) > limit:
                target[key] = value[:limit]
        elif len(data := to_bytes(value)) > limit:
            end = limit - len(to_bytes(truncation_marker))
            while utf8_safe and end and data[end] & 0xC0 == 0x80:
                end -= 1
            target[key] = from_bytes(data[:end]) + truncation_marker


@function(
    "flatten",
    {'flatten(attributes, "app")': 'attributes["app.ids.0"] == 1'},
    check=lambda given: "depth must be at least 1" if given["depth"] < 1 else None,
)
def flatten(
    target: EditedMap, prefix: Const[str] = "", depth: Const[int] = 2**63 - 1, resolve_conflicts: Const[bool] = False
) -> None:
    """Moves the values of nested maps and lists to the top level, joining keys with dots.

    Of two equal keys the later wins, unless resolve_conflicts numbers them. An empty map or list leaves no key.
    """

    def entries(key: str, value: Any, levels: int) -> Iterator[tuple[str, Any]]:
        if levels and isinstance(value, dict):
            for name, item in value.items():
                yield from entries(f"{key}.{name}" if key else name, item, levels - 1)
        elif levels and isinstance(value, list):
            for index, item in enumerate(value):
                if resolve_conflicts and not (levels > 1 and isinstance(item, dict | list)):
                    yield key, item
                else:
                    yield from entries(f"{key}.{index}", item, levels - 1)
        else:
            yield key, value

    flat: dict[str, Any] = {}
    clashes: Counter[str] = Counter()
    size = 0
    for key, value in entries(prefix, target, depth + 1):
        check_size(size := size + len(key))
        free = key
        while resolve_conflicts and free in flat:  # A numbered key may be taken too.
            free = f"{key}.{clashes[key]}"
            clashes[key] += 1
        flat[free] = value
    target.clear()
    target.update(flat)
