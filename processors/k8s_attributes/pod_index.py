"""Indexes the watched pods by association key, and keeps the metadata of namespaces, nodes and workloads."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pipeline.component import Context
from pipeline.kubernetes import kinds
from pipeline.kubernetes.access import Access
from pipeline.kubernetes.records import ObjectMeta, Pod, Record
from pipeline.kubernetes.watches import Subscription, subscribe
from pipeline.processing.invalidation import Dependency, DependencyTracker
from pipeline.runtime.tasks import Tasks
from processors.k8s_attributes.association import PodKey
from processors.k8s_attributes.extraction import SYSTEM_NAMESPACE
from processors.k8s_attributes.settings import FieldFilter, K8sAttributesSettings

_KINDS: dict[str, kinds.ObjectKind[Any]] = {
    "namespace": kinds.NAMESPACES,
    "node": kinds.NODES,
    "deployment": kinds.DEPLOYMENTS,
    "replicaset": kinds.REPLICA_SETS,
    "statefulset": kinds.STATEFUL_SETS,
    "daemonset": kinds.DAEMON_SETS,
    "job": kinds.JOBS,
    "cronjob": kinds.CRON_JOBS,
}


class _IndexEntry(NamedTuple):
    """Several pods may have the same key, because IP addresses and a StatefulSet's pod names are reused."""

    pod: Pod
    expires: float | None = None  # Set once the pod is deleted or no longer has this key.

    @property
    def rank(self) -> tuple[bool, str, bool]:
        """Prefer a running pod, then the latest to start: a finished Job's pod may keep its old IP for days."""
        pod, exists = self.pod, self.expires is None
        return exists and pod.phase not in {"Succeeded", "Failed"}, pod.started or pod.meta.created, exists


class PodIndex:
    """The event loop updates it, and any thread may read it. Each lookup adds a Dependency to the given set."""

    def __init__(
        self, settings: K8sAttributesSettings, context: Context, keys_of: Callable[[Pod], set[PodKey]]
    ) -> None:
        self._settings, self._context, self._keys_of = settings, context, keys_of
        self._watched = dict(_kinds_to_watch(settings))
        self._subscriptions: dict[str, Subscription[Any]] = {}
        self._entries: dict[PodKey, tuple[_IndexEntry, ...]] = {}
        self._delete_queue: deque[tuple[float, PodKey]] = deque()
        self._objects: dict[tuple[str, str], ObjectMeta] = {}
        self._tracker = DependencyTracker()
        self._tasks = Tasks(context.log)

    @property
    def watches_only_pods(self) -> bool:
        return not self._watched

    def pod(self, dependencies: set[Dependency], key: PodKey) -> Pod | None:
        dependencies.add(self._tracker.track(key))
        entries = self._entries.get(key)
        return max(reversed(entries), key=lambda entry: entry.rank).pod if entries else None

    def find(self, dependencies: set[Dependency], kind: str, name_or_uid: str) -> ObjectMeta | None:
        if kind not in self._watched or not name_or_uid:
            return None
        dependencies.add(self._tracker.track((kind, name_or_uid)))
        return self._objects.get((kind, name_or_uid))

    def copy_from(self, previous: "PodIndex") -> None:
        """Copy the pods on reload. Deleted pods keep their expiry; others expire unless the watch confirms them."""
        expires = self._context.clock.monotonic() + self._settings.pod_delete_grace_period
        for key, entries in previous._entries.items():
            self._entries[key] = tuple(_IndexEntry(pod, expires if due is None else due) for pod, due in entries)
        queue = [(one.expires or expires, key) for key, entries in self._entries.items() for one in entries]
        self._delete_queue += sorted(queue)

    def start(self, access: Access) -> None:
        pods = self._settings.filter

        def watch(kind: kinds.ObjectKind[Any], changed: Callable[[Any, Any], None], **selectors: str) -> None:
            watched = subscribe(self._context, access, kind, namespace=pods.namespace, on_change=changed, **selectors)
            self._subscriptions[kind.resource] = watched
            for record in watched.objects.values():
                changed(None, record)

        if self._delete_queue:
            self._tasks.spawn(self._expire(), "deleted pods")
        for kind, only_name in self._watched.items():
            selector = FieldFilter(key="metadata.name", value=only_name).selector if only_name else ""
            watch(_KINDS[kind], partial(self._object_changed, kind), field_selector=selector)
        watch(kinds.PODS, self._pod_changed, field_selector=pods.field_selector, label_selector=pods.label_selector)

    async def listed(self) -> None:
        for subscription in self._subscriptions.values():
            await subscription.listed()

    def unlisted(self) -> list[str]:
        return [resource for resource, subscription in self._subscriptions.items() if not subscription.is_listed]

    async def stop(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.close()
        await self._tasks.cancel()

    def _object_changed(self, kind: str, old: Record | None, new: Record | None) -> None:
        def key_of(record: Record) -> tuple[str, str]:
            return kind, record.meta.uid if _KINDS[kind].is_namespaced else record.meta.name

        if new and (not old or old.meta != new.meta):
            self._objects[key_of(new)] = new.meta
            self._tracker.invalidate(key_of(new))
        if old and (not new or key_of(old) != key_of(new)):
            del self._objects[key_of(old)]
            self._tracker.invalidate(key_of(old))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if not pod or any(one.name.matches(pod.meta.name) for one in self._settings.exclude.pods):
            return
        keys = self._keys_of(new) if new else set()
        # Ignore readiness, which no attribute depends on.
        has_changed = not (old and new and old._replace(ready=new.ready) == new)
        if old and has_changed:
            is_same_pod = new and new.meta.uid == old.meta.uid
            for key in self._keys_of(old) - (keys if is_same_pod else set()):
                self._schedule_delete(key, old)
        for key in keys:
            self._put(key, _IndexEntry(pod), has_changed=has_changed)

    def _schedule_delete(self, key: PodKey, pod: Pod) -> None:
        expires = self._context.clock.monotonic() + self._settings.pod_delete_grace_period
        self._put(key, _IndexEntry(pod, expires))
        if not self._delete_queue:
            self._tasks.spawn(self._expire(), "deleted pods")
        self._delete_queue.append((expires, key))

    def _put(self, key: PodKey, entry: _IndexEntry, *, has_changed: bool = True) -> None:
        others = (one for one in self._entries.get(key, ()) if one.pod.meta.uid != entry.pod.meta.uid)
        self._entries[key] = (*others, entry)
        if has_changed:
            self._tracker.invalidate(key)

    async def _expire(self) -> None:
        clock = self._context.clock
        while self._delete_queue:
            expires, key = self._delete_queue[0]
            if (wait := expires - clock.monotonic()) > 0:
                await clock.sleep(wait)
            self._delete_queue.popleft()
            entries = self._entries.get(key, ())
            kept = tuple(one for one in entries if one.expires is None or one.expires > expires)
            if len(kept) == len(entries):
                continue
            if kept:
                self._entries[key] = kept
            else:
                del self._entries[key]
            self._tracker.invalidate(key)


def _kinds_to_watch(settings: K8sAttributesSettings) -> Iterator[tuple[str, str]]:
    """Yield each kind, with an object's name if only that one is needed. Users grant RBAC rights for just these."""
    enabled, origins = settings.extract.enabled, settings.extract.origins
    if "k8s.cluster.uid" in enabled and "namespace" not in origins:
        yield "namespace", SYSTEM_NAMESPACE
    if "k8s.node.uid" in enabled or "node" in origins:
        yield "node", settings.filter.node_name
    for child, parent in (("replicaset", "deployment"), ("job", "cronjob")):
        if f"k8s.{parent}.uid" in enabled or parent in origins:
            yield child, ""
    for kind in sorted(origins - {"pod", "node"}):
        yield kind, ""
