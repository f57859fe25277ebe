"""Reading and writing through `[key]`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ottl_grammar.limits import measured, require_depth
from ottl_grammar.values import EvaluationError, is_storable, stored, type_name

_LONGEST_PADDING = 100_000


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
    """Levels that are missing are made: a map for a string key, a list for an int."""
    if len(keys) > 1 or isinstance(value, dict | list):  # Before anything is changed.
        require_depth(len(keys) + measured(value))
    for key, following in pairwise(keys):
        _check(container, key)
        if (container.get(key) if isinstance(container, dict) else container[key]) is None:
            container[key] = _level_for(following)
        container = container[key]
    _check(container, keys[-1])
    if not is_storable(value):
        if isinstance(container, dict):
            container.setdefault(keys[-1], None)  # The Collector makes the key before it looks at the value.
        raise EvaluationError(f"an attribute cannot hold {type_name(value)}")
    if isinstance(value, dict | list) and not isinstance(read(container, keys[-1:]), type(value)):
        container[keys[-1]] = type(value)()  # As in the Collector, one that is copied into itself finds this there.
    container[keys[-1]] = stored(value)


def _level_for(key: Any) -> Any:
    if type(key) is not int:
        return {}
    if not 0 <= key < _LONGEST_PADDING:
        raise EvaluationError(f"index {key} is out of bounds")
    return [None] * (key + 1)


def _check(container: Any, key: Any) -> None:
    if not isinstance(container, dict | list) or type(key) is not (str if isinstance(container, dict) else int):
        raise EvaluationError(f"{type_name(container)} cannot be indexed by {type_name(key)}")
    if isinstance(container, list) and key not in range(len(container)):
        raise EvaluationError(f"index {key} is out of bounds")
