"""How large a value may grow. Without this, a few statements that each double one would fill the memory."""

from collections.abc import Iterable, Iterator
from typing import Any

from ottl_grammar.runtime.values import EvaluationError

LARGEST_VALUE = 1 << 20  # In characters or bytes.
DEEPEST_VALUE = 31  # With the attributes' own map. Protobuf readers stop at 100 messages, and a map takes three.
_SIZE_OF_AN_ITEM = 8


def require_room(size: int, room: int = LARGEST_VALUE) -> None:
    if size > room:
        raise EvaluationError(f"the value would be larger than {LARGEST_VALUE >> 20} MiB")


def require_depth(depth: int) -> None:
    if depth > DEEPEST_VALUE:
        raise EvaluationError(f"lists and maps would be nested more than {DEEPEST_VALUE - 1} deep")


def measured(value: Any) -> int:
    """Its levels of lists and maps. Raises if it is too large, before it has looked at much more than the limit."""
    level, size, depth = [value], 0, 0
    while level:
        inner: list[Any] = []
        has_container = False
        for item in level:
            if isinstance(item, str | bytes):
                size += len(item)
            elif isinstance(item, list | dict):
                size, has_container = size + len(item) * _SIZE_OF_AN_ITEM, True
                require_room(size)
                inner += item if isinstance(item, list) else (*item, *item.values())
        level, depth = inner, depth + has_container
    require_room(size)
    return depth


def bounded(value: Any) -> Any:
    if type(value) is str:
        require_room(len(value))
    elif isinstance(value, list | dict):
        measured(value)
    return value


def within_room(texts: Iterable[str]) -> Iterator[str]:
    """The parts of one value, as long as they fit."""
    size = 0
    for text in texts:
        require_room(size := size + len(text))
        yield text
