"""Keeps a local copy of the objects that match a query, as client-go's reflector does: list, then watch."""

import asyncio
import random
from collections.abc import Callable
from typing import Any

from pipeline.kubernetes.api import ApiClient, ReadTimeoutError, StatusError, WatchQuery
from pipeline.kubernetes.records import Record
from pipeline.net.http.client import HttpError
from pipeline.runtime.clock import Clock

_PAGE_SIZE = "500"
_WATCH_SECONDS = 300, 600  # Randomized, so that a cluster's collectors do not all reconnect at once.
_MIN_WATCH_SECONDS = 1.0
_INITIAL_BACKOFF, _MAX_BACKOFF = 0.8, 30.0
_BACKOFF_RESET = 120.0  # The backoff resets after this many seconds without a failure.
_DELETIONS_PER_TURN = 100
_GONE, _TOO_MANY_REQUESTS = 410, 429


class Reflector:
    """Retries forever, and keeps its objects through failures. `on_failure` gets the verb that failed."""

    def __init__(
        self,
        api: ApiClient,
        query: WatchQuery,
        clock: Clock,
        on_change: Callable[[Any, Any], None],
        on_failure: Callable[[str, HttpError], None],
        on_watching: Callable[[], None],
    ) -> None:
        self._api, self._query, self._clock = api, query, clock
        self._on_change, self._on_failure, self._on_watching = on_change, on_failure, on_watching
        self.objects: dict[str, Record] = {}
        self.listed = asyncio.Event()
        self._resource_version = ""  # Where the next watch resumes. Empty if a list must come first.
        self._backoff, self._last_retry, self._was_gone = _INITIAL_BACKOFF, 0.0, False

    async def run(self) -> None:
        while True:
            verb = "watch" if self._resource_version else "list"
            try:
                await (self._watch() if self._resource_version else self._list())
            except HttpError as error:
                await self._back_off(verb, error)
            except (LookupError, TypeError, AttributeError, RecursionError) as error:
                self._resource_version = ""
                await self._back_off(verb, HttpError(f"the answer is not what a Kubernetes API sends ({error!r})"))

    async def _list(self) -> None:
        # Version 0 is served from the API server's cache, which is cheap but may be behind what we have seen.
        first = {"limit": _PAGE_SIZE, "resourceVersion": "" if self.listed.is_set() else "0"}
        try:
            await self._list_from(first)
        except StatusError as error:
            if error.status != _GONE:
                raise
            await self._list_from({})  # The continue token expired and might again, so list without paging.

    async def _list_from(self, parameters: dict[str, str]) -> None:
        absent = set(self.objects)
        while True:
            head: dict[str, Any] = {}
            async with self._api.get(self._query, parameters) as stream:
                async for raw in stream.items(head):
                    absent.discard(self._store(raw))
            if not (next_page := head["metadata"].get("continue")):
                break
            parameters = {"limit": _PAGE_SIZE, "continue": next_page}
        if not (version := head["metadata"]["resourceVersion"]):
            raise HttpError("the list has no resourceVersion")
        for count, key in enumerate(absent, 1):
            self._remove(key)
            if count % _DELETIONS_PER_TURN == 0:
                await asyncio.sleep(0)
        self._resource_version = version
        self.listed.set()

    async def _watch(self) -> None:
        parameters = {
            "watch": "true",
            "resourceVersion": self._resource_version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(*_WATCH_SECONDS)),
        }
        started, version = self._clock.monotonic(), self._resource_version
        healthy_timer: asyncio.TimerHandle | None = None
        try:
            async with self._api.get(self._query, parameters) as stream:
                # A 200 is not enough, as the first event may be an error.
                healthy_timer = asyncio.get_running_loop().call_later(_MIN_WATCH_SECONDS, self._on_watching)
                async for event in stream.values():
                    self._apply_event(event["type"], event["object"])
        except ReadTimeoutError:
            if healthy_timer is None:
                raise
            return  # The connection is dead or just idle. Reconnect to find out.
        finally:
            if healthy_timer:
                healthy_timer.cancel()
        if self._resource_version == version and self._clock.monotonic() - started < _MIN_WATCH_SECONDS:
            raise HttpError("the watch was closed at once")

    def _apply_event(self, event_type: str, raw: Any) -> None:
        if event_type == "ERROR":
            raise StatusError(raw["code"], str(raw.get("message", "")))
        if event_type == "DELETED":
            self._remove(self._query.kind.read(raw).meta.key)
        elif event_type != "BOOKMARK":
            self._store(raw)
        self._resource_version = raw["metadata"]["resourceVersion"]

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

    async def _back_off(self, verb: str, error: HttpError) -> None:
        status, retry_after = (error.status, error.retry_after or 0.0) if isinstance(error, StatusError) else (0, 0.0)
        if status not in {0, _TOO_MANY_REQUESTS}:  # Do not burden an unreachable or throttling server with a list.
            self._resource_version = ""
        is_gone = (verb, status) == ("watch", _GONE)  # Routine after a restart, and a sign that the server is back.
        if not is_gone:
            self._on_failure(verb, error)
        if (is_gone and not self._was_gone) or self._clock.monotonic() - self._last_retry >= _BACKOFF_RESET:
            self._backoff = _INITIAL_BACKOFF
        self._was_gone = is_gone
        await self._clock.sleep(max(self._backoff * (1 + random.random()), min(retry_after, _BACKOFF_RESET)))
        self._backoff, self._last_retry = min(self._backoff * 2, _MAX_BACKOFF), self._clock.monotonic()
