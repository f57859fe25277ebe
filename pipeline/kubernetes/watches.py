"""Subscriptions to Kubernetes objects. Equal ones in one collector share a watch and its records."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from yarl import URL

from pipeline.component import Context
from pipeline.kubernetes.access import Access
from pipeline.kubernetes.api import Api, Query, StatusError
from pipeline.kubernetes.kinds import ObjectKind
from pipeline.kubernetes.records import Record
from pipeline.kubernetes.reflector import Reflector
from pipeline.net.http.client import HttpError
from pipeline.runtime.clock import Clock
from pipeline.runtime.tasks import Tasks, log_fault
from pipeline.telemetry.log import Log

_Record = TypeVar("_Record", bound=Record)

_LINGER = 30.0  # At a reload, a component shuts down before its heir subscribes.
_FORBIDDEN = 403


def subscribe(
    context: Context,
    access: Access,
    kind: ObjectKind[_Record],
    *,
    namespace: str = "",
    label_selector: str = "",
    field_selector: str = "",
    on_change: Callable[[_Record | None, _Record | None], None] | None = None,
) -> "Subscription[_Record]":
    """Call it on the loop, from `start` on. No namespace stands for all. Failures are logged and tried again.

    on_change gets the old and the new record, None for one that is not there, just after `objects` has changed.
    It hears of the first list too, but not of what a shared watch holds already: read that from `objects`.
    """
    if _Watches not in context.shared:
        context.shared[_Watches] = _Watches(context.clock, context.log)
    watches = context.shared[_Watches]
    assert isinstance(watches, _Watches)
    query = Query(kind, namespace if kind.is_namespaced else "", label_selector, field_selector)
    return Subscription(watches.find(access, query, context.log), context.log, on_change)


class Subscription(Generic[_Record]):
    def __init__(self, watch: "_Watch", log: Log, on_change: Callable[[Any, Any], None] | None) -> None:
        self._watch, self.log, self.on_change = watch, log, on_change
        watch.add(self)

    @property
    def objects(self) -> Mapping[str, _Record]:
        """By `records.key_of`. It is live, so copy it before a loop that awaits or runs on another thread."""
        objects: Mapping[str, Any] = self._watch.reflector.objects
        return objects

    @property
    def is_listed(self) -> bool:
        """Whether the first list is in. It stays so through any outage."""
        return self._watch.reflector.listed.is_set()

    async def listed(self) -> None:
        await self._watch.reflector.listed.wait()

    def close(self) -> None:
        self._watch.remove(self)


class _Watch:
    """A mirror, those who listen to it, and what they have been told."""

    def __init__(self, access: Access, query: Query, clock: Clock, log: Log, on_unused: Callable[[], None]) -> None:
        self._access, self._query, self._on_unused = access, query, on_unused
        self._api = Api(access, clock)
        self.reflector = Reflector(self._api, query, clock, self._changed, self._failed, self._watching)
        self._subscriptions: list[Subscription[Any]] = []
        self._told: set[tuple[str, int]] = set()
        self._expiry: asyncio.TimerHandle | None = None
        self._tasks = Tasks(log)
        self._tasks.spawn(self.reflector.run(), f"watch {query.kind.resource}")

    def add(self, subscription: Subscription[Any]) -> None:
        self._subscriptions = [*self._subscriptions, subscription]
        if self._expiry:
            self._expiry.cancel()

    def remove(self, subscription: Subscription[Any]) -> None:
        if self._subscriptions == [subscription]:
            self._expiry = asyncio.get_running_loop().call_later(_LINGER, self._on_unused)
        self._subscriptions = [one for one in self._subscriptions if one is not subscription]

    async def close(self) -> None:
        self._subscriptions = []
        if self._expiry:
            self._expiry.cancel()
        await self._tasks.cancel()
        await self._api.close()

    def _changed(self, old: Record | None, new: Record | None) -> None:
        for subscription in self._subscriptions:
            try:
                if subscription.on_change:
                    subscription.on_change(old, new)
            except Exception as error:  # The others still need the watch.
                log_fault(subscription.log, error)

    def _failed(self, verb: str, error: HttpError) -> None:
        """Each kind of failure is told once, until the watch works again."""
        status = error.status if isinstance(error, StatusError) else 0
        if not self._subscriptions:
            return
        log, is_new = self._log(), (verb, status) not in self._told
        self._told.add((verb, status))
        if not is_new:
            log.debug("Still cannot watch Kubernetes", verb=verb, error=str(error))
        log = log.once(is_new=is_new)
        if status == _FORBIDDEN:
            log.error(f"Kubernetes denies access: {_remedy(verb, self._query)}", verb=verb, error=str(error))
        else:
            log.warning("Cannot watch Kubernetes; known objects stay, and we try again", verb=verb, error=str(error))

    def _watching(self) -> None:
        if self._told and self._subscriptions:
            self._log().info("Watching Kubernetes again")
        self._told.clear()

    def _log(self) -> Log:
        query = self._query
        fields = {
            "server": _without_secrets(self._access.server),
            "resource": query.kind.resource,
            "namespace": query.namespace,
            "label_selector": query.label_selector,
            "field_selector": query.field_selector,
        }
        return self._subscriptions[0].log.unsampled().bind({name: value for name, value in fields.items() if value})


class _Watches:
    def __init__(self, clock: Clock, log: Log) -> None:
        self._clock = clock
        self._watches: dict[tuple[Access, Query], _Watch] = {}
        self._closing = Tasks(log)

    def find(self, access: Access, query: Query, log: Log) -> _Watch:
        key = access, query

        def end() -> None:
            self._closing.spawn(self._watches.pop(key).close(), "unused watch")

        if key not in self._watches:
            self._watches[key] = _Watch(access, query, self._clock, log, end)
        return self._watches[key]

    async def close(self) -> None:
        while self._watches:
            await self._watches.popitem()[1].close()
        await self._closing.wait()


def _remedy(verb: str, query: Query) -> str:
    verbs = 'the verbs "list" and "watch"' if verb == "list" else 'the verb "watch"'
    where = f'a Role in the namespace "{query.namespace}"' if query.namespace else "a ClusterRole"
    return f'grant {verbs} on the resource "{query.kind.resource}" in the API group "{query.kind.group}", with {where}'


def _without_secrets(server: str) -> str:
    try:
        return str(URL(server).origin())
    except ValueError:
        return ""
