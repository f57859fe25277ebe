"""Searches, sorts and pages a long list, without blocking the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

from pipeline.errors import PipelineError

Json: TypeAlias = dict[str, Any]
Parameters: TypeAlias = Mapping[str, str]
_Item = TypeVar("_Item")

_DEFAULT_LIMIT, _MAX_LIMIT = 100, 1000
_ITEMS_PER_SLICE = 200
_ROWS_PER_SLICE = 10  # Rendering a row redacts its labels, which costs far more than visiting it.


class BadRequestError(PipelineError):
    pass


async def in_slices(items: Iterable[_Item], size: int = _ITEMS_PER_SLICE) -> AsyncIterator[_Item]:
    for number, item in enumerate(items, 1):
        yield item
        if number % size == 0:
            await asyncio.sleep(0)


async def page_of(
    items: Iterable[_Item], sort_key: Callable[[_Item], Any], render: Callable[[_Item], Json], parameters: Parameters
) -> Json:
    offset, limit = _number(parameters, "offset", 0), _number(parameters, "limit", _DEFAULT_LIMIT)
    if limit > _MAX_LIMIT:
        raise BadRequestError(f"limit must not be above {_MAX_LIMIT}; use offset for the rest")
    words = parameters.get("search", "").lower().split()
    sliced = in_slices(items, _ROWS_PER_SLICE if words else _ITEMS_PER_SLICE)
    # Search the redacted rows, or repeated searches could reveal a secret.
    keyed = [(sort_key(one), one) async for one in sliced if not words or _has_all(render(one), words)]
    keyed.sort(key=lambda pair: pair[0])
    rows = [render(one) async for _, one in in_slices(keyed[offset : offset + limit], _ROWS_PER_SLICE)]
    return {"total": len(keyed), "items": rows}


def _has_all(row: Json, words: list[str]) -> bool:
    text = "\n".join(_searchable_texts(row)).lower()
    return all(word in text for word in words)


def _searchable_texts(row: Json) -> Iterator[str]:
    for field, value in row.items():
        if isinstance(value, str) and field != "id":
            yield value
        elif isinstance(value, dict) and field.endswith("labels"):
            yield from map("=".join, value.items())


def _number(parameters: Parameters, name: str, default: int) -> int:
    text = parameters.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise BadRequestError(f"{name} must be a whole number, 0 or more")
    return int(text)
