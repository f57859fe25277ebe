"""Attributes as a query sees them: text, with empty ones left out."""

import sys
from typing import NamedTuple
from weakref import WeakValueDictionary

from pipeline.data.attributes import Attributes
from pipeline.data.text import value_text
from pipeline.regex import Regex

# Other names for a resource's attributes: Prometheus's two, and kedify's stand-in for the host.
_ALIASES = {"job": "service.name", "instance": "service.instance.id", "host.name": "pod"}


def escaped(name: str) -> str:
    """A metric's name as kedify stores it."""
    return name.replace(".", "_").replace("/", "_")


class Labels:
    """There is one object for each content, so they are hashed and compared by identity."""

    __slots__ = ("__weakref__", "values")

    def __init__(self, values: dict[str, str]) -> None:
        self.values = values


class LabelTable:
    def __init__(self) -> None:
        self._known: WeakValueDictionary[tuple[str, ...], Labels] = WeakValueDictionary()

    def of_point(self, attributes: Attributes) -> Labels:
        labels: Labels | None = attributes.memo.get(self)
        return labels or attributes.remember(self, self._interned(_texts(attributes)))

    def of_resource(self, attributes: Attributes) -> Labels:
        labels: Labels | None = attributes.memo.get((self, "resource"))
        if labels is None:
            values = _texts(attributes)
            aliases = {alias: values[key] for alias, key in _ALIASES.items() if key in values}
            labels = attributes.remember((self, "resource"), self._interned(aliases | values))
        return labels

    def _interned(self, values: dict[str, str]) -> Labels:
        flat = [text for pair in sorted(values.items()) for text in pair]
        labels = self._known.get(tuple(flat))
        if labels is None:
            flat = list(map(sys.intern, flat))
            labels = self._known[tuple(flat)] = Labels(dict(zip(flat[::2], flat[1::2], strict=True)))
        return labels


def _texts(attributes: Attributes) -> dict[str, str]:
    return {key: text for key, value in attributes.to_dict().items() if (text := value_text(value))}


class Matcher(NamedTuple):
    key: str
    is_negated: bool
    text: str
    regex: Regex | None

    def admits(self, value: str, *, if_missing: bool) -> bool:
        """A missing label is the empty text. if_missing is kedify's rule, that it matches whatever is asked."""
        if if_missing and not value and not self.is_negated:
            return True
        return (self.regex.matches(value) if self.regex else value == self.text) != self.is_negated
