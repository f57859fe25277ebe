"""The actions by which the `attributes` and `resource` processors edit a set of attributes."""

import copy
import hashlib
import re
import struct
from collections.abc import Callable, Sequence
from functools import partial
from operator import delitem
from typing import Annotated, Any, Literal, TypeAlias

from pipeline import gocompat
from pipeline.config.settings import ANY_CASE, Settings, require
from pipeline.data.attributes import Value
from pipeline.data.batch import Batch
from pipeline.data.metadata import AUTH_PREFIX
from pipeline.data.text import value_text
from pipeline.errors import SettingError, within
from pipeline.gocompat.regex import Regex, compile_regex
from pipeline.processing.step import RequestStep, Step

Edit: TypeAlias = Callable[[dict[str, Value]], None]

_INTEGER = re.compile(r"([-+]?)0*([0-9]{1,19})")
_DIGIT_SEPARATOR = re.compile(r"(?<=[0-9])_(?=[0-9])")
_SOURCES = ("value", "from_attribute", "from_context")
_WRITES = ("insert", "update", "upsert")
_KEYS_BY_ACTION = {
    **dict.fromkeys(_WRITES, _SOURCES),
    **dict.fromkeys(("delete", "hash"), ("pattern", "from_context")),  # The Collector ignores from_context here.
    "extract": ("pattern",),
    "convert": ("converted_type",),
}


class Action(Settings):
    action: Annotated[Literal["insert", "update", "upsert", "delete", "hash", "extract", "convert"], ANY_CASE]
    key: str = ""
    value: Any = None
    from_attribute: str = ""
    from_context: str = ""
    default_value: Any = None
    pattern: str = ""
    converted_type: Literal["", "int", "double", "string"] = ""

    def __post_init__(self) -> None:
        given = [key for key in ("from_attribute", "from_context", "pattern", "converted_type") if getattr(self, key)]
        given += ["value"] if self.value is not None else []
        for key in given:
            require(key in _KEYS_BY_ACTION[self.action], f"is not used by the action {self.action}", key)
        if self.action in {"delete", "hash"}:
            require(self.key or self.pattern, f"{self.action} needs a key or a pattern")
            return
        require(self.key, "is required", "key")
        if self.action in {"extract", "convert"}:
            require(given, "is required", *_KEYS_BY_ACTION[self.action])
        elif len(given) > 1:
            raise SettingError(f"cannot be set together with {given[1]}", given[0])
        elif not given and self.default_value is None:
            raise SettingError("needs value, from_attribute, from_context or default_value")


def compile_actions(actions: Sequence[Action], step_for: Callable[[Edit], Step]) -> Step | RequestStep:
    """step_for builds the step that applies an edit to the right attributes."""
    require(actions, "must hold at least one action")
    edits = []
    for index, action in enumerate(actions):
        with within(index):
            edits.append(_compile(action))
    from_context = {index: one for index, one in enumerate(actions) if one.from_context and one.action in _WRITES}
    if not from_context:
        return step_for(_in_order(edits))

    def read(batch: Batch) -> tuple[str | None, ...]:
        return tuple(_context_value(batch, action.from_context) for action in from_context.values())

    def step_for_values(values: tuple[str | None, ...]) -> Step:
        bound = edits.copy()
        for (index, action), value in zip(from_context.items(), values, strict=True):
            bound[index] = partial(_write, action, value)
        return step_for(_in_order(bound))

    return RequestStep(read, step_for_values)


def _context_value(batch: Batch, source: str) -> str | None:
    if source == "client.address":
        return batch.sender
    key = AUTH_PREFIX + source.removeprefix("auth.") if source.startswith("auth.") else source.removeprefix("metadata.")
    return ";".join(batch.metadata[key]) if key in batch.metadata else None


def _in_order(edits: Sequence[Edit]) -> Edit:
    def edit_all(attributes: dict[str, Value]) -> None:
        for edit in edits:
            edit(attributes)

    return edit_all


def _compile(action: Action) -> Edit:
    with within("pattern"):
        pattern = compile_regex(action.pattern) if action.pattern else None
        if pattern and action.action == "extract":
            names = pattern.group_names[1:]
            require(names and all(names), "needs groups, and each must have a name, as in (?P<name>...)")
            return partial(_extract, action.key, pattern)
    if action.action in {"delete", "hash"}:
        return partial(_for_matching_keys, action.key, pattern, delitem if action.action == "delete" else _hash)
    if action.action == "convert":
        return partial(_convert, action.key, _CONVERSIONS[action.converted_type])
    for key in ("value", "default_value"):
        require(_fits_int64(getattr(action, key)), "holds a whole number that does not fit in 64 bits", key)
    return partial(_write, action, action.value)


def _fits_int64(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_fits_int64, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int) or gocompat.wrap_signed(value) == value


def _write(action: Action, value: Value, attributes: dict[str, Value]) -> None:
    if action.action == ("insert" if action.key in attributes else "update"):
        return
    if action.from_attribute and action.from_attribute in attributes:
        attributes[action.key] = copy.deepcopy(attributes[action.from_attribute])
    elif value is not None or action.default_value is not None:
        attributes[action.key] = copy.deepcopy(action.default_value if value is None else value)


def _for_matching_keys(
    key: str, pattern: Regex | None, change: Callable[[dict[str, Value], str], None], attributes: dict[str, Value]
) -> None:
    if key in attributes:
        change(attributes, key)
    if pattern:
        for name in list(filter(pattern.matches, attributes)):
            change(attributes, name)


def _hash(attributes: dict[str, Value], key: str) -> None:
    value = attributes[key]
    if isinstance(value, str):
        data = value.encode(errors="surrogateescape")
    elif isinstance(value, int | float):
        data = struct.pack({bool: "?", int: "<q", float: "<d"}[type(value)], value)
    else:
        attributes[key] = ""
        return
    attributes[key] = hashlib.sha256(data).hexdigest()


def _extract(key: str, pattern: Regex, attributes: dict[str, Value]) -> None:
    if isinstance(text := attributes.get(key), str) and (groups := pattern.search(text)):
        attributes.update(zip(pattern.group_names[1:], (group or "" for group in groups[1:]), strict=True))


def _convert(key: str, conversion: Callable[[Value], Value], attributes: dict[str, Value]) -> None:
    if key in attributes and (converted := conversion(attributes[key])) is not None:
        attributes[key] = converted


def _to_int(value: Value) -> int | None:
    if isinstance(value, str):
        if not (parts := _INTEGER.fullmatch(value)):
            return None
        number = int(parts[1] + parts[2])
        return number if gocompat.wrap_signed(number) == number else None
    if isinstance(value, float):
        return gocompat.to_int64(value)
    return int(value) if isinstance(value, int) else None


def _to_double(value: Value) -> float | None:
    if isinstance(value, str):
        return gocompat.parse_float(_DIGIT_SEPARATOR.sub("", value))
    return float(value) if isinstance(value, int | float) else None


_CONVERSIONS: dict[str, Callable[[Value], Value]] = {"int": _to_int, "double": _to_double, "string": value_text}
