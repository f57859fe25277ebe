"""Parses JSON incrementally. One response may list a whole cluster, so only one object is held at a time."""

import codecs
import json
import re
from collections.abc import AsyncIterator
from typing import Any

_MAX_OBJECT_SIZE = 16 << 20  # etcd allows 1.5 MiB per object, which may be several times larger as JSON.
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder()


class JsonStream:
    """Raises ValueError for invalid or truncated JSON."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks, self._utf8 = chunks, codecs.getincrementaldecoder("utf-8")("replace")
        self._text, self._position = "", 0

    async def values(self) -> AsyncIterator[Any]:
        """Yield the events of a watch response until it ends."""
        while await self._peek():
            yield await self._value()

    async def items(self, head: dict[str, Any]) -> AsyncIterator[Any]:
        """Yield the items of a list response, and put its other fields in `head`."""
        await self._expect("{")
        while not await self._skip("}"):
            name = await self._value()
            await self._expect(":")
            if name == "items" and await self._skip("["):
                while not await self._skip("]"):
                    yield await self._value()
                    await self._skip(",")
            else:
                head[name] = await self._value()
            await self._skip(",")

    async def _value(self) -> Any:
        await self._peek()
        while True:
            try:
                value, self._position = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError:
                if len(self._text) - self._position > _MAX_OBJECT_SIZE or not await self._read():
                    raise ValueError("its JSON is broken or cut short") from None
            else:
                return value

    async def _expect(self, character: str) -> None:
        if not await self._skip(character):
            raise ValueError("it is not a JSON object")

    async def _skip(self, character: str) -> bool:
        if is_next := await self._peek() == character:
            self._position += 1
        return is_next

    async def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._position = len(self._text)
            if not await self._read():
                return ""
        self._position = found.start()
        return found[0]

    async def _read(self) -> bool:
        if (chunk := await anext(self._chunks, None)) is not None:
            self._text, self._position = self._text[self._position :] + self._utf8.decode(chunk), 0
        return chunk is not None
