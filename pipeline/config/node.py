"""A config as a tree in which each value knows where it was written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from pipeline.errors import ConfigError, SettingError

Path: TypeAlias = Sequence[str | int]

_AFTER_A_NAME = re.compile(r"([:=\s]).+", re.DOTALL)


def first_word(name: str) -> str:
    """What may be shown of a mistyped name: with a space left out, as in `password:abc`, it holds its value."""
    return _AFTER_A_NAME.sub(r"\1...", name)


class HiddenKey(str):
    """A key in a path that finds its line as any other, but may hold a secret."""

    shown: str

    def __new__(cls, key: str, shown: str) -> "HiddenKey":
        hidden = super().__new__(cls, key)
        hidden.shown = shown
        return hidden


@dataclass(frozen=True, slots=True)
class Node:
    value: "dict[str, Node] | list[Node] | str | bool | int | float | None"
    source: str
    line: int
    text: str | None = None  # What a ${reference} gave before it was read as YAML.

    @classmethod
    def of(cls, data: Any, source: str) -> "Node":
        """Plain data that has no lines."""
        if isinstance(data, dict):
            data = {str(key): cls.of(value, source) for key, value in data.items()}
        elif isinstance(data, list):
            data = [cls.of(item, source) for item in data]
        return cls(data, source, 0)

    def holding(self, value: Any) -> "Node":
        return replace(self, value=value)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def find(self, *path: str | int) -> "Node | None":
        node: Node | None = self
        for key in path:
            children: Any = node.value if node else None
            if isinstance(children, list):
                children = dict(enumerate(children))
            node = children.get(key) if isinstance(children, dict) else None
        return node

    def locate(self, path: Path, message: str) -> str:
        """The message behind the file, line and key of path, or of its nearest written ancestor."""
        node = next(found for depth in range(len(path), -1, -1) if (found := self.find(*path[:depth])))
        place = f"{node.source}:{node.line}" if node.line else node.source
        return f"{place}: {key_text(path)}: {message}" if path else f"{place}: {message}"

    def error(self, error: SettingError) -> ConfigError:
        return ConfigError(self.locate(error.at, str(error)))


def key_text(path: Path) -> str:
    keys = (key.shown if isinstance(key, HiddenKey) else key for key in path)
    return "".join(f"[{key}]" if isinstance(key, int) else f"::{key}" for key in keys).removeprefix("::")


def merge(earlier: Node, later: Node) -> Node:
    """Maps merge; anything else, lists and null included, replaces."""
    if not (isinstance(earlier.value, dict) and isinstance(later.value, dict)):
        return later
    merged = dict(earlier.value)
    for key, node in later.value.items():
        merged[key] = merge(merged[key], node) if key in merged else node
    return earlier.holding(merged)


def nest(node: Node) -> Node:
    """Spell out the keys that use `::` for nesting."""
    if not isinstance(node.value, dict):
        return node
    nested: dict[str, Node] = {}
    for key, written in node.value.items():
        first, *inner = key.split("::")
        child = nest(written)
        for name in reversed(inner):
            child = child.holding({name: child})
        nested[first] = merge(nested[first], child) if first in nested else child
    return node.holding(nested)
