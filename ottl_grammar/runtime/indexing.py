"""Reading and writing through `[key]`."""

from collections.abc import Sequence
from typing import Any

from ottl_grammar.runtime.limits import check_depth, depth_of
from ottl_grammar.runtime.values import EvaluationError, to_attribute, type_name

_MAX_PADDED_LENGTH = 100_000


def read(value: Any, keys: Sequence[Any], *, missing_is_error: bool = False) -> Any:
    for key in keys:
        _check(value, key)
        if isinstance(value, dict) and key not in value:
            if missing_is_error:
                raise EvaluationError(f'the map has no key "{key}"')
            return None
        value = value[key]
    return value


def write(container: Any, keys: Sequence[Any], value: Any) -> None:
    """Create missing levels: a map for a string key, a list for an int. A failure changes nothing."""
    if len(keys) > 1 or isinstance(value, dict | list):
        check_depth(len(keys) + depth_of(value))
    last = 0  # The last key whose container exists.
    _check(container, keys[0])
    while last + 1 < len(keys) and (inner := read(container, [keys[last]])) is not None:
        container, last = inner, last + 1
        _check(container, keys[last])
    entry = to_attribute(value)
    for key in keys[:last:-1]:
        level = _level_for(key)
        _check(level, key)
        level[key], entry = entry, level
    container[keys[last]] = entry


def _level_for(key: Any) -> Any:
    if type(key) is not int:
        return {}
    if not 0 <= key < _MAX_PADDED_LENGTH:
        raise EvaluationError(f"index {key} is out of bounds")
    return [None] * (key + 1)


def _check(container: Any, key: Any) -> None:
    if not isinstance(container, dict | list) or type(key) is not (str if isinstance(container, dict) else int):
        raise EvaluationError(f"{type_name(container)} cannot be indexed by {type_name(key)}")
    if isinstance(container, list) and key not in range(len(container)):
        raise EvaluationError(f"index {key} is out of bounds")
