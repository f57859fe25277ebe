"""Attribute sets: immutable inside a layout, a plain dict inside a view."""

import struct
from collections.abc import Mapping
from typing import Any, TypeAlias

from pipeline.data.memo import EMPTY_MEMO, Memoizing

# None is OTLP's Empty value.
Value: TypeAlias = "str | bool | int | float | bytes | list[Value] | dict[str, Value] | None"

_DOUBLE = struct.Struct("<d")
_ONLY_TEXT = {str}

# Many sets have the same keys, and share one tuple of them.
_known_keys: dict[tuple[str, ...], tuple[str, ...]] = {}
_MAX_KNOWN_KEYS = 1024
_LONGEST_KNOWN_KEYS = 1024  # In characters, together.


class _Frozen(tuple[Any, ...]):
    """Values of which not all are text."""

    __slots__ = ()


class Attributes(Memoizing):
    """Equal only when keys, order, values and types all are: 1, 1.0 and True differ here.

    There may be one for each series, so it is kept small.
    """

    __slots__ = ("_keys", "_values", "as_otlp")

    def __init__(self, values: Mapping[str, Value]) -> None:
        keys = tuple(values)
        self._keys = _known_keys.get(keys) or _now_known(keys)
        self._values: tuple[Any, ...] = tuple(values.values())
        if not _ONLY_TEXT.issuperset(map(type, self._values)):
            self._values = _Frozen([one if type(one) is str else freeze(one) for one in self._values])
        self.memo = EMPTY_MEMO
        self.as_otlp: bytes | None = None  # The encoder's. Most sets remember nothing else, and so need no memo.

    def to_dict(self) -> dict[str, Value]:
        """A deep copy that the caller may change."""
        values = self._values
        thawed = values if type(values) is tuple else [one if type(one) is str else _thaw(one) for one in values]
        return dict(zip(self._keys, thawed))  # noqa: B905  A keyword makes the call slower.

    def updated(self, values: Mapping[str, Value]) -> "Attributes":
        """This very object if values are unchanged, so that what it remembers stays of use."""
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


def _now_known(keys: tuple[str, ...]) -> tuple[str, ...]:
    if sum(map(len, keys)) <= _LONGEST_KNOWN_KEYS:
        if len(_known_keys) >= _MAX_KNOWN_KEYS:
            _known_keys.clear()
        _known_keys[keys] = keys
    return keys


def freeze(value: Value) -> Any:
    """A hashable form that keeps the type, and a float's exact bits."""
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


def _thaw(frozen: Any) -> Any:
    if not isinstance(frozen, tuple):
        return frozen
    kind, content = frozen
    if kind is float:
        return _DOUBLE.unpack(content)[0]
    if kind is list:
        return [_thaw(item) for item in content]
    if kind is dict:
        return {key: _thaw(item) for key, item in content}
    return content


NO_ATTRIBUTES = Attributes({})
