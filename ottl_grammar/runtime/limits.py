"""Limits on the size and depth of values. Without them, a few statements that double a value would fill the memory."""

from collections.abc import Iterable, Iterator
from typing import Any

from ottl_grammar.runtime.values import EvaluationError

MAX_VALUE_SIZE = 1 << 20  # In characters or bytes.
MAX_VALUE_DEPTH = 31  # Includes the attribute map. Protobuf allows 100 nested messages, and a map takes three.
_SIZE_OF_AN_ITEM = 8
_TEXTS, _CONTAINERS = (str, bytes), (list, dict)
_SIZELESS = frozenset({int, float, bool, type(None)})


def check_size(size: int, limit: int = MAX_VALUE_SIZE) -> None:
    if size > limit:
        raise EvaluationError(f"the value would be larger than {MAX_VALUE_SIZE >> 20} MiB")


def check_depth(depth: int) -> None:
    if depth > MAX_VALUE_DEPTH:
        raise EvaluationError(f"lists and maps would be nested more than {MAX_VALUE_DEPTH - 1} deep")


def depth_of(value: Any) -> int:
    """Return the nesting depth of value. Also check its size, and stop as soon as that is over the limit."""
    if not isinstance(value, _CONTAINERS):
        check_size(len(value) if isinstance(value, _TEXTS) else 0)
        return 0
    size = len(value) * _SIZE_OF_AN_ITEM
    items: Iterable[Any] = value
    if type(value) is dict:
        size, items = size + len("".join(value)), value.values()
    for item in items:
        if type(item) is str:
            size += len(item)
        elif type(item) not in _SIZELESS:
            return _depth_of_any(value)
    if size > MAX_VALUE_SIZE:
        check_size(size)
    return 1


def _depth_of_any(value: Any) -> int:
    """Slower than `depth_of`'s own loop, which takes the usual list or map of strings and numbers."""
    level, size, depth = [value], 0, 0
    while level:
        inner: list[Any] = []
        has_container = False
        for item in level:
            if isinstance(item, _TEXTS):
                size += len(item)
            elif isinstance(item, _CONTAINERS):
                size, has_container = size + len(item) * _SIZE_OF_AN_ITEM, True
                check_size(size)
                inner += item if isinstance(item, list) else (*item, *item.values())
        level, depth = inner, depth + has_container
    check_size(size)
    return depth


def size_checked(value: Any) -> Any:
    if type(value) is str:
        check_size(len(value))
    elif isinstance(value, _CONTAINERS):
        depth_of(value)
    return value


def size_checked_parts(texts: Iterable[str]) -> Iterator[str]:
    """Yield the parts of one value, and raise once their total is over the limit."""
    size = 0
    for text in texts:
        check_size(size := size + len(text))
        yield text
