"""A config as a tree in which each value records its file and line."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, TypeAlias, cast

from pipeline.errors import ConfigError, SettingError
from pipeline.telemetry.redaction import Redactor

KeyPath: TypeAlias = Sequence[str | int]

MAX_DEPTH = 100  # Trees are walked recursively. Levels from aliases, `::` keys and references count too.

_NO_SECRETS = Redactor()
_AFTER_A_NAME = re.compile(r"([:=\s]).+", re.DOTALL)


def first_word(name: str) -> str:
    """Return the part of a mistyped key that is safe to show. With a space missing, `password:abc` is one key."""
    return _AFTER_A_NAME.sub(r"\1...", name)


class RedactedKey(str):
    """A key that may contain a secret. Lookups use the real key, and messages use `shown`."""

    shown: str

    def __new__(cls, key: str, shown: str) -> "RedactedKey":
        hidden = super().__new__(cls, key)
        hidden.shown = shown
        return hidden


@dataclass(frozen=True, slots=True)
class Node:
    value: "dict[str, Node] | list[Node] | str | bool | int | float | None"
    source: str
    line: int
    text: str | None = None  # What was written, or what a ${reference} gave, before it was parsed as YAML.
    is_remote: bool = False  # Whether any part of the value was downloaded.
    redactor: Redactor = _NO_SECRETS  # On the root, it masks the secrets that references expanded to.

    @classmethod
    def of(cls, data: Any, source: str) -> "Node":
        """Build a tree from plain data, with no line numbers."""
        if isinstance(data, dict):
            data = {str(key): cls.of(value, source) for key, value in data.items()}
        elif isinstance(data, list):
            data = [cls.of(item, source) for item in data]
        return cls(data, source, 0)

    def with_value(self, value: Any) -> "Node":
        return replace(self, value=value)

    def map_children(self, change: "Callable[[str | int, Node], Node]") -> "Node":
        """Apply change to each key or index and its child. A scalar stays as it is."""
        if isinstance(self.value, dict):
            return self.with_value({key: change(key, child) for key, child in self.value.items()})
        if isinstance(self.value, list):
            return self.with_value([change(index, child) for index, child in enumerate(self.value)])
        return self

    def as_remote(self) -> "Node":
        return replace(self.map_children(lambda _, child: child.as_remote()), is_remote=True)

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

    def place_of(self, path: KeyPath) -> str:
        """The file and line of path, or of its nearest written ancestor."""
        node = next(found for depth in range(len(path), -1, -1) if (found := self.find(*path[:depth])))
        return f"{node.source}:{node.line}" if node.line else node.source

    def locate(self, path: KeyPath, message: str) -> str:
        """Prefix message with the file, line and key of path."""
        place, message = self.place_of(path), self.redactor.mask(message)
        return f"{place}: {key_text(path)}: {message}" if path else f"{place}: {message}"

    def error(self, error: SettingError) -> ConfigError:
        return ConfigError(self.locate(error.at, str(error)))


def key_text(path: KeyPath) -> str:
    keys = (key.shown if isinstance(key, RedactedKey) else key for key in path)
    return "".join(f"[{key}]" if isinstance(key, int) else f"::{key}" for key in keys).removeprefix("::")


def merge(*nodes: Node) -> Node:
    """Maps merge; anything else, lists and null included, replaces what came before."""
    maps = list(takewhile(lambda node: isinstance(node.value, dict), reversed(nodes)))[::-1]
    if len(maps) < 2:
        return nodes[-1]
    entries = (entry for node in maps for entry in cast(dict[str, Node], node.value).items())
    return maps[0].with_value(_merged(entries))


def nest(node: Node, depth: int = 0) -> Node:
    """Expand `a::b` keys into nested maps."""
    if not isinstance(node.value, dict):
        return node
    entries = []
    for key, written in node.value.items():
        first, *inner = key.split("::")
        if depth + len(inner) >= MAX_DEPTH:
            raise ConfigError(written.locate((), f"more than {MAX_DEPTH} levels"))
        child = nest(written, depth + len(inner) + 1)
        for name in reversed(inner):
            child = child.with_value({name: child})
        entries.append((first, child))
    return node.with_value(_merged(entries))


def _merged(entries: Iterable[tuple[str, Node]]) -> dict[str, Node]:
    by_key: dict[str, list[Node]] = {}
    for key, node in entries:
        by_key.setdefault(key, []).append(node)
    return {key: merge(*nodes) if len(nodes) > 1 else nodes[0] for key, nodes in by_key.items()}
