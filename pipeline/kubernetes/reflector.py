"""Keeps a copy of the objects that match one query: a list, then a watch from that list's version."""

import asyncio
import random
from collections.abc import Callable
from typing import Any

from pipeline.kubernetes.api import Api, Query, ReadTimeoutError, StatusError
from pipeline.kubernetes.records import Record
from pipeline.net.http.client import HttpError
from pipeline.runtime.clock import Clock

_PAGE = "500"
_WATCH_SECONDS = 300, 600  # Spread, so that the collectors of a cluster do not all come back at once.
_SHORTEST_WATCH = 1.0
_FIRST_DELAY, _LONGEST_DELAY = 0.8, 30.0
_CALM = 120.0  # After this long without a failure, delays start over.
_DELETIONS_PER_TURN = 100
_GONE, _TOO_MANY_REQUESTS = 410, 429


class Reflector:
    """No failure ends it or empties it. on_failure gets the verb that failed."""

    def __init__(
        self,
        api: Api,
        query: Query,
        clock: Clock,
        on_change: Callable[[Any, Any], None],
        on_failure: Callable[[str, HttpError], None],
        on_watching: Callable[[], None],
    ) -> None:
        self._api, self._query, self._clock = api, query, clock
        self._on_change, self._on_failure, self._on_watching = on_change, on_failure, on_watching
        self.objects: dict[str, Record] = {}
        self.listed = asyncio.Event()
        self._version = ""  # Where a watch can go on; empty if a list is due.
        self._delay, self._calm_from, self._was_gone = _FIRST_DELAY, 0.0, False

    async def run(self) -> None:
        while True:
            verb = "watch" if self._version else "list"
            try:
                await (self._watch() if self._version else self._list())
            except HttpError as error:
                await self._recover(verb, error)
            except (LookupError, TypeError, AttributeError, RecursionError) as error:
                self._version = ""
                await self._recover(verb, HttpError(f"the answer is not what a Kubernetes API sends ({error!r})"))

    async def _list(self) -> None:
        # Version 0 is served from the API server's cache, which is cheap but may be behind what we have seen.
        first = {"limit": _PAGE, "resourceVersion": "" if self.listed.is_set() else "0"}
        try:
            await self._list_from(first)
        except StatusError as error:
            if error.status != _GONE:
                raise
            await self._list_from({})  # The next page has expired, and might again.

    async def _list_from(self, parameters: dict[str, str]) -> None:
        absent = set(self.objects)
        while True:
            head: dict[str, Any] = {}
            async with self._api.get(self._query, parameters) as stream:
                async for raw in stream.items(head):
                    absent.discard(self._store(raw))
            if not (next_page := head["metadata"].get("continue")):
                break
            parameters = {"limit": _PAGE, "continue": next_page}
        if not (version := head["metadata"]["resourceVersion"]):
            raise HttpError("the list has no resourceVersion")
        for count, key in enumerate(absent, 1):
            self._remove(key)
            if count % _DELETIONS_PER_TURN == 0:
                await asyncio.sleep(0)
        self._version = version
        self.listed.set()

    async def _watch(self) -> None:
        parameters = {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(*_WATCH_SECONDS)),
        }
        began, version = self._clock.monotonic(), self._version
        proof: asyncio.TimerHandle | None = None
        try:
            async with self._api.get(self._query, parameters) as stream:
                # A 200 proves nothing yet, as a refusal may come as the first event.
                proof = asyncio.get_running_loop().call_later(_SHORTEST_WATCH, self._on_watching)
                async for event in stream.values():
                    self._take(event["type"], event["object"])
        except ReadTimeoutError:
            if proof is None:
                raise
            return  # Dead or only quiet: a new connection will tell.
        finally:
            if proof:
                proof.cancel()
        if self._version == version and self._clock.monotonic() - began < _SHORTEST_WATCH:
            raise HttpError("the watch was closed at once")

    def _take(self, change: str, raw: Any) -> None:
        if change == "ERROR":
            raise StatusError(raw["code"], str(raw.get("message", "")))
        if change == "DELETED":
            self._remove(self._query.kind.read(raw).meta.key)
        elif change != "BOOKMARK":
            self._store(raw)
        self._version = raw["metadata"]["resourceVersion"]

    def _store(self, raw: Any) -> str:
        record: Record = self._query.kind.read(raw)
        key = record.meta.key
        if (old := self.objects.get(key)) != record:
            self.objects[key] = record
            self._on_change(old, record)
        return key

    def _remove(self, key: str) -> None:
        if old := self.objects.pop(key, None):
            self._on_change(old, None)

    async def _recover(self, verb: str, error: HttpError) -> None:
        status, asked = (error.status, error.retry_after or 0.0) if isinstance(error, StatusError) else (0, 0.0)
        if status not in {0, _TOO_MANY_REQUESTS}:  # A server that is away or busy is spared a list.
            self._version = ""
        is_gone = (verb, status) == ("watch", _GONE)  # Routine after a restart, and a sign that the server is back.
        if not is_gone:
            self._on_failure(verb, error)
        if (is_gone and not self._was_gone) or self._clock.monotonic() - self._calm_from >= _CALM:
            self._delay = _FIRST_DELAY
        self._was_gone = is_gone
        await self._clock.sleep(max(self._delay * (1 + random.random()), min(asked, _CALM)))
        self._delay, self._calm_from = min(self._delay * 2, _LONGEST_DELAY), self._clock.monotonic()
