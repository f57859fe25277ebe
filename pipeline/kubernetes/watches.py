"""Subscriptions to Kubernetes objects. Equal subscriptions in one collector share a watch and its records."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from yarl import URL

from pipeline.component import Context
from pipeline.kubernetes.access import Access
from pipeline.kubernetes.api import ApiClient, StatusError, WatchQuery
from pipeline.kubernetes.kinds import ObjectKind
from pipeline.kubernetes.records import Record
from pipeline.kubernetes.reflector import Reflector
from pipeline.net.http.client import HttpError
from pipeline.runtime.clock import Clock
from pipeline.runtime.tasks import Tasks, log_fault
from pipeline.telemetry.log import Log

_Record = TypeVar("_Record", bound=Record)

_UNUSED_WATCH_TIMEOUT = 30.0  # On reload, a component shuts down before its replacement subscribes.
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
    """Call it on the event loop, in `start` or later. An empty namespace means all. Failures are logged and retried.

    `on_change` gets the old and the new record (None if absent) just after `objects` has changed. It is called for the
    first list too, but not for objects that a shared watch already holds: read those from `objects`.
    """
    if not isinstance(watches := context.shared.get(_WatchRegistry), _WatchRegistry):
        watches = context.shared[_WatchRegistry] = _WatchRegistry(context.clock, context.log)
    query = WatchQuery(kind, namespace if kind.is_namespaced else "", label_selector, field_selector)
    return Subscription(watches.find(access, query, context.log), context.log, on_change)


class Subscription(Generic[_Record]):
    def __init__(self, watch: "_SharedWatch", log: Log, on_change: Callable[[Any, Any], None] | None) -> None:
        self._watch, self.log, self.on_change = watch, log, on_change
        watch.add(self)

    @property
    def objects(self) -> Mapping[str, _Record]:
        """Keyed by `records.key_of`. It is live, so copy it before iterating across an await or on another thread."""
        objects: Mapping[str, Any] = self._watch.reflector.objects
        return objects

    @property
    def is_listed(self) -> bool:
        """Whether the first list has completed. It stays true through any outage."""
        return self._watch.reflector.listed.is_set()

    async def listed(self) -> None:
        await self._watch.reflector.listed.wait()

    def close(self) -> None:
        self._watch.remove(self)


class _SharedWatch:
    """A reflector and its subscribers."""

    def __init__(self, access: Access, query: WatchQuery, clock: Clock, log: Log, on_idle: Callable[[], None]) -> None:
        self._access, self._query, self._clock, self._on_idle = access, query, clock, on_idle
        self._api = ApiClient(access, clock)
        self.reflector = Reflector(self._api, query, clock, self._changed, self._failed, self._watching)
        self._subscriptions: list[Subscription[Any]] = []
        self._logged_failures: set[tuple[str, int]] = set()
        self._expiry: asyncio.Task[None] | None = None
        self._tasks = Tasks(log)
        self._tasks.spawn(self.reflector.run(), f"watch {query.kind.resource}")

    def add(self, subscription: Subscription[Any]) -> None:
        self._subscriptions = [*self._subscriptions, subscription]
        if self._expiry:
            self._expiry.cancel()

    def remove(self, subscription: Subscription[Any]) -> None:
        if self._subscriptions == [subscription]:
            self._expiry = self._tasks.spawn(self._expire(), "watch expiry")
        self._subscriptions = [one for one in self._subscriptions if one is not subscription]

    async def close(self) -> None:
        self._subscriptions = []
        await self._tasks.cancel()
        await self._api.close()

    async def _expire(self) -> None:
        await self._clock.sleep(_UNUSED_WATCH_TIMEOUT)
        self._on_idle()

    def _changed(self, old: Record | None, new: Record | None) -> None:
        for subscription in self._subscriptions:
            try:
                if subscription.on_change:
                    subscription.on_change(old, new)
            except Exception as error:  # The others still need the watch.
                log_fault(subscription.log, error)

    def _failed(self, verb: str, error: HttpError) -> None:
        """Log each kind of failure once, until the watch works again."""
        status = error.status if isinstance(error, StatusError) else 0
        if not self._subscriptions:
            return
        log, is_new = self._log(), (verb, status) not in self._logged_failures
        self._logged_failures.add((verb, status))
        if not is_new:
            log.debug("Still cannot watch Kubernetes", verb=verb, error=str(error))
        log = log.once(is_new=is_new)
        if status == _FORBIDDEN:
            log.error(f"Kubernetes denies access: {_rbac_advice(verb, self._query)}", verb=verb, error=str(error))
        else:
            log.warning("Cannot watch Kubernetes; keeping known objects and retrying", verb=verb, error=str(error))

    def _watching(self) -> None:
        if self._logged_failures and self._subscriptions:
            self._log().info("Watching Kubernetes again")
        self._logged_failures.clear()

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


class _WatchRegistry:
    def __init__(self, clock: Clock, log: Log) -> None:
        self._clock = clock
        self._watches: dict[tuple[Access, WatchQuery], _SharedWatch] = {}
        self._closing = Tasks(log)

    def find(self, access: Access, query: WatchQuery, log: Log) -> _SharedWatch:
        key = access, query

        def end() -> None:
            self._closing.spawn(self._watches.pop(key).close(), "unused watch")

        if key not in self._watches:
            self._watches[key] = _SharedWatch(access, query, self._clock, log, end)
        return self._watches[key]

    async def close(self) -> None:
        while self._watches:
            await self._watches.popitem()[1].close()
        await self._closing.wait()


def _rbac_advice(verb: str, query: WatchQuery) -> str:
    verbs = 'the verbs "list" and "watch"' if verb == "list" else 'the verb "watch"'
    where = f'a Role in the namespace "{query.namespace}"' if query.namespace else "a ClusterRole"
    return f'grant {verbs} on the resource "{query.kind.resource}" in the API group "{query.kind.group}", with {where}'


def _without_secrets(server: str) -> str:
    try:
        return str(URL(server).origin())
    except ValueError:
        return ""
