"""Attribute sets: immutable inside a layout, a plain dict inside a view."""

import struct
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from pipeline.data.memo import EMPTY_MEMO, Memoizing
from pipeline.runtime.cache import BoundedCache

# None is OTLP's Empty value.
Value: TypeAlias = "str | bool | int | float | bytes | list[Value] | dict[str, Value] | None"

_DOUBLE = struct.Struct("<d")
_ONLY_STR = {str}

# Many sets have the same keys, so they share one tuple of them.
_interned_keys = BoundedCache[tuple[str, ...], tuple[str, ...]](1024)
_MAX_INTERNED_LENGTH = 1024  # Characters in all the keys of one set.


class _FrozenValues(tuple[Any, ...]):
    """Marks a tuple of values in which some are not strings, and so went through `freeze`."""

    __slots__ = ()


class Attributes(Memoizing):
    """An immutable attribute set. There may be one for each series, so it is kept small.

    Two sets are equal only if their keys, order, values and types are: 1, 1.0 and True all differ.
    """

    __slots__ = ("_keys", "_values", "as_otlp")

    def __init__(self, values: Mapping[str, Value]) -> None:
        keys = tuple(values)
        self._keys = _interned_keys.get(keys) or _intern(keys)
        self._values: tuple[Any, ...] = tuple(values.values())
        if not _ONLY_STR.issuperset(map(type, self._values)):
            self._values = _FrozenValues([one if type(one) is str else freeze(one) for one in self._values])
        self.memo = EMPTY_MEMO
        self.as_otlp: bytes | None = None  # Cached by the encoder. With this slot, most sets need no memo dict.

    @classmethod
    def of_texts(cls, keys: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> "list[Attributes]":
        """Returns a set for each row, which has a string for each of the distinct keys. It skips the checks."""
        keys, made = _interned_keys.get(keys) or _intern(keys), []
        for row in rows:
            one = object.__new__(cls)
            one._keys, one._values, one.memo, one.as_otlp = keys, row, EMPTY_MEMO, None
            made.append(one)
        return made

    def to_dict(self) -> dict[str, Value]:
        """Returns a deep copy that the caller may change."""
        values = self._values
        plain = values if type(values) is tuple else [one if type(one) is str else _unfreeze(one) for one in values]
        return dict(zip(self._keys, plain))  # noqa: B905  A keyword argument makes the call slower.

    def updated(self, values: Mapping[str, Value]) -> "Attributes":
        """Returns a set with these values. If nothing changed that is self, which keeps its memoized results."""
        changed = Attributes(values)
        return self if changed._values == self._values and changed._keys == self._keys else changed

    def __len__(self) -> int:
        return len(self._keys)

    def __hash__(self) -> int:
        return hash((self._keys, self._values))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attributes) and self._values == other._values and self._keys == other._keys

    def __repr__(self) -> str:
        return f"Attributes({self.to_dict()})"


def _intern(keys: tuple[str, ...]) -> tuple[str, ...]:
    return _interned_keys.put(keys, keys) if sum(map(len, keys)) <= _MAX_INTERNED_LENGTH else keys


def freeze(value: Value) -> Any:
    """Returns a hashable form of value that preserves its type, and a float's exact bits."""
    if type(value) is int:
        return int, value
    if value is None or isinstance(value, str | bytes):
        return value
    if isinstance(value, float):
        return float, _DOUBLE.pack(value)
    if isinstance(value, list):
        return list, tuple(map(freeze, value))
    if isinstance(value, dict):
        return dict, tuple((key, freeze(item)) for key, item in value.items())
    return bool if isinstance(value, bool) else int, value


def _unfreeze(frozen: Any) -> Any:
    if not isinstance(frozen, tuple):
        return frozen
    kind, content = frozen
    if kind is float:
        return _DOUBLE.unpack(content)[0]
    if kind is list:
        return [_unfreeze(item) for item in content]
    if kind is dict:
        return {key: _unfreeze(item) for key, item in content}
    return content


NO_ATTRIBUTES = Attributes({})
