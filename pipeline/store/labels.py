"""Attributes as a query sees them: interned text labels, without the empty ones."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from weakref import WeakValueDictionary

from pipeline.data.attributes import Attributes
from pipeline.data.text import value_text

# Aliases of resource attributes: Prometheus's job and instance, and kedify's use of the host name as the pod.
_ALIASES = {"job": "service.name", "instance": "service.instance.id", "host.name": "pod"}
_MAX_EMPTY_NAMES = 1_000
_NOT_IN_A_LABEL = re.compile(r"[^a-zA-Z0-9_]")


def escaped(name: str) -> str:
    """Return the metric name as kedify stores it."""
    return name.replace(".", "_").replace("/", "_")


def underscored(name: str) -> str:
    """Return the label name that Prometheus's OTLP receiver makes of an attribute's key."""
    name = _NOT_IN_A_LABEL.sub("_", name)
    if name[:1].isdigit():
        return f"key_{name}"
    return f"key{name}" if name.startswith("_") and not name.startswith("__") else name


class LabelNames:
    """The names that many label sets share, so that each set stores only its values."""

    __slots__ = ("__weakref__", "positions", "sets", "spellings")

    def __init__(self, names: Iterable[str]) -> None:
        self.positions = {name: position for position, name in enumerate(names)}
        # A query may also use an attribute's underscored name.
        self.spellings = {underscored(name): at for name, at in self.positions.items()} | self.positions
        self.sets: WeakValueDictionary[tuple[str, ...], Labels] = WeakValueDictionary()


class Labels:
    """An interned label set. Equal sets are one object, so they hash and compare by identity."""

    __slots__ = ("__weakref__", "members", "names", "values")

    def __init__(self, names: LabelNames, values: tuple[str, ...]) -> None:
        self.names, self.values = names, values
        self.members: list[Any] | None = None  # The series with these labels. LabelIndex maintains it.

    def get(self, name: str) -> str:
        position = self.names.spellings.get(name)
        return "" if position is None else self.values[position]

    def items(self) -> Iterator[tuple[str, str]]:
        return zip(self.names.positions, self.values, strict=True)

    def spelled_items(self) -> list[tuple[str, str]]:
        return [(name, self.values[position]) for name, position in self.names.spellings.items()]

    def to_dict(self) -> dict[str, str]:
        return dict(self.items())

    def includes(self, other: "Labels") -> bool:
        return all(self.get(name) == value for name, value in other.items())


class LabelTable:
    def __init__(self) -> None:
        self._names: WeakValueDictionary[tuple[str, ...], LabelNames] = WeakValueDictionary()

    def of(self, values: Mapping[str, str]) -> Labels:
        keys = tuple(sorted(values))
        names = self._names.get(keys)
        if names is None:
            names = self._names[keys] = LabelNames(keys)
        texts = tuple([sys.intern(values[key]) for key in keys])
        labels = names.sets.get(texts)
        if labels is None:
            labels = names.sets[texts] = Labels(names, texts)
        return labels


class PointLabels(LabelTable):
    def __init__(self) -> None:
        super().__init__()
        self.empty_names: set[str] = set()  # Attributes that have arrived with an empty value.

    def of_attributes(self, attributes: Attributes) -> Labels:
        labels: Labels | None = attributes.memo.get(self)
        if labels is None:
            values = _texts(attributes)
            if len(values) < len(attributes) and len(self.empty_names) < _MAX_EMPTY_NAMES:
                self.empty_names.update(attributes.to_dict().keys() - values.keys())
            labels = attributes.memoize(self, self.of(values))
        return labels


class ResourceLabels(LabelTable):
    def of_attributes(self, attributes: Attributes) -> Labels:
        labels: Labels | None = attributes.memo.get(self)
        if labels is None:
            values = _texts(attributes)
            aliases = {alias: values[key] for alias, key in _ALIASES.items() if key in values}
            labels = attributes.memoize(self, self.of(aliases | values))
        return labels


def _texts(attributes: Attributes) -> dict[str, str]:
    return {key: text for key, value in attributes.to_dict().items() if (text := value_text(value))}
