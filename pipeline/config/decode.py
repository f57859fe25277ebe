"""Turns nodes into typed settings. There is no weak typing: "5" is no number, and 5 is no text."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from pipeline.config.node import KeyPath, Node, RedactedKey, first_word
from pipeline.config.settings import ANY_CASE, Codec, Settings
from pipeline.errors import SettingError, suggestion, within
from pipeline.gocompat.floats import float_text

_Settings = TypeVar("_Settings", bound=Settings)

_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number", list: "a list", dict: "a map"}
_FIELDS: dict[type, dict[str, tuple[dataclasses.Field[Any], Any]]] = {}
_OFF_VALUES: tuple[object, ...] = (None, False, "", "0", "0s", [], {})


def fields_of(block: type) -> dict[str, tuple[dataclasses.Field[Any], Any]]:
    """Map each YAML key to its dataclass field and type."""
    if block not in _FIELDS:
        hints = get_type_hints(block, include_extras=True)
        _FIELDS[block] = {one.name.removesuffix("_"): (one, hints[one.name]) for one in dataclasses.fields(block)}
    return _FIELDS[block]


@dataclasses.dataclass(frozen=True)
class Decoder:
    """Decodes nodes by their type hints. Raises SettingError with the full path of the bad key."""

    warn: Callable[[KeyPath, str], None]
    unknown_keys_warn: bool = False
    loose_scalars: bool = False

    def block(self, kind: type[_Settings], node: Node, path: KeyPath) -> _Settings:
        if kind.LOOSE_SCALARS and not self.loose_scalars:
            return dataclasses.replace(self, loose_scalars=True).block(kind, node, path)
        fields, values = fields_of(kind), {}
        for key, child in self.entries(node, path).items():
            if key not in fields:
                self._other_key(kind, key, child, (*path, RedactedKey(key, _shown_key(kind, node, key))))
                continue
            field, hint = fields[key]
            if child.value is not None or not is_block(hint):  # An empty block keeps its defaults.
                values[field.name] = self.value(hint, child, (*path, key))
        for key, (field, _) in fields.items():
            if field.name not in values and field.default is field.default_factory is dataclasses.MISSING:
                raise SettingError("is required", *path, key)
        with within(*path):
            return kind(**values)

    def entries(self, node: Node, path: KeyPath) -> dict[str, Node]:
        if not isinstance(node.value, dict | None):
            raise _mismatch("a map", node, path)
        return node.value or {}

    def value(self, hint: Any, node: Node, path: KeyPath) -> Any:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint is Any or hint is Node:
            return node if hint is Node else node.plain()
        if origin is Annotated:
            if arguments[1] is ANY_CASE:
                return self.value(arguments[0], node.with_value(self.value(str, node, path).lower()), path)
            written = self.value(arguments[1].written, node, path)
            with within(*path):
                return arguments[1].read(written)
        if origin in (Union, UnionType):
            return self._union(arguments, node, path)
        if origin is Literal:
            return _choice(self.value(str, node, path), arguments, path)
        if origin is tuple:
            items = enumerate(self._items(node, path))
            return tuple(self.value(arguments[0], item, (*path, index)) for index, item in items)
        if origin is Mapping:
            entries = self.entries(node, path).items()
            return {key: self.value(arguments[1], child, (*path, key)) for key, child in entries}
        return self.block(hint, node, path) if is_block(hint) else self._scalar(hint, node, path)

    def _other_key(self, kind: type[Settings], key: str, node: Node, path: KeyPath) -> None:
        if key in kind.UNSUPPORTED or key in kind.WITHOUT_EFFECT:
            switch = node.find("enabled")
            if node.plain() in _OFF_VALUES or (switch and switch.value is False):
                return
            if key in kind.UNSUPPORTED:
                reason = kind.UNSUPPORTED[key]
                raise SettingError("this setting is not supported" + (f"; {reason}" if reason else ""), *path)
            self.warn(path, "this setting has no effect here")
            return
        known = [*fields_of(kind), *kind.UNSUPPORTED, *kind.WITHOUT_EFFECT]
        message = f"unknown setting{suggestion(key, known)}"
        if not self.unknown_keys_warn:
            raise SettingError(message, *path)
        self.warn(path, message)

    def _union(self, members: tuple[Any, ...], node: Node, path: KeyPath) -> Any:
        choices = [member for member in members if member is not NoneType]
        if node.value is None and NoneType in members and not getattr(choices[0], "ON_WHEN_NULL", False):
            return None
        fitting = (member for member in choices if type(node.value) is _written_as(member))
        return self.value(next(fitting, choices[0]), node, path)

    def _items(self, node: Node, path: KeyPath) -> list[Node]:
        if isinstance(node.value, str) and not self.loose_scalars:
            return [node.with_value(item) for item in node.value.split(",")] if node.value else []
        if not isinstance(node.value, list | None):
            raise _mismatch("a list", node, path)
        return node.value or []

    def _scalar(self, kind: type, node: Node, path: KeyPath) -> Any:
        value: Any = node.value
        if kind is str and node.text is not None:
            return node.text
        if value is None:
            return kind()
        if type(value) is kind:
            return value
        if kind in (int, float) and type(value) in (int, float) and math.isfinite(value):
            return kind(value)
        if kind is str and isinstance(value, int | float) and self.loose_scalars:
            return float_text(value) if isinstance(value, float) else str(value).lower()
        needs_quotes = kind is str and isinstance(value, int | float)
        raise _mismatch(_NAMES[kind], node, path, "; put it in quotes" if needs_quotes else "")


def _shown_key(kind: type[Settings], block: Node, key: str) -> str:
    """Return an unknown key as messages may show it. In `{password: a,b}`, the rest of the secret parses as a key."""
    entries = cast(dict[str, Node], block.value)
    on_same_line = (
        hint
        for name, (_, hint) in fields_of(kind).items()
        if name in entries and entries[name].line == entries[key].line
    )
    is_a_remainder = entries[key].value is None and entries[key].line and any(map(_is_secret, on_same_line))
    return "..." if is_a_remainder else first_word(key)


def _is_secret(hint: Any) -> bool:
    return hint.is_secret if isinstance(hint, Codec) else any(map(_is_secret, get_args(hint)))


def is_block(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Settings)


def _written_as(hint: Any) -> Any:
    origin = get_origin(hint)
    if origin is Annotated and isinstance(codec := get_args(hint)[1], Codec):
        return _written_as(codec.written)
    return dict if origin is Mapping or is_block(hint) else list if origin is tuple else hint


def _choice(given: str, choices: tuple[str, ...], path: KeyPath) -> str:
    if given not in choices:
        listed = ", ".join(filter(None, choices))
        raise SettingError(f'"{given}" is not one of {listed}{suggestion(given, choices)}', *path)
    return given


def _mismatch(expected: str, node: Node, path: KeyPath, hint: str = "") -> SettingError:
    # The value itself stays out of the message, as it may be a secret.
    return SettingError(f"expected {expected}, found {_NAMES[type(node.value)]}{hint}", *path)
