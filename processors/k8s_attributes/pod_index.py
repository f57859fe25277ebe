"""The pods and the objects around them, as the API server has told of them."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pipeline.component import Context
from pipeline.kubernetes import kinds
from pipeline.kubernetes.access import Access
from pipeline.kubernetes.records import ObjectMeta, Pod, Record
from pipeline.kubernetes.watches import Subscription, subscribe
from pipeline.processing.invalidation import Lease, Leases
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


class _Claim(NamedTuple):
    """Several pods may answer to one key: an address is given out again, and a StatefulSet's names are."""

    pod: Pod
    until: float | None = None  # Set once the pod is deleted, or has this key no more.

    @property
    def rank(self) -> tuple[bool, str, bool]:
        """One that runs, or else the last that did: a finished Job's pod may show its old address for days."""
        pod, is_there = self.pod, self.until is None
        return is_there and pod.phase not in {"Succeeded", "Failed"}, pod.started or pod.meta.created, is_there


class Directory:
    """It is changed on the loop, and may be read from any thread. Each read adds its lease to the given set."""

    def __init__(
        self, settings: K8sAttributesSettings, context: Context, keys_of: Callable[[Pod], set[PodKey]]
    ) -> None:
        self._settings, self._context, self._keys_of = settings, context, keys_of
        self._watched = dict(_kinds_to_watch(settings))
        self._subscriptions: dict[str, Subscription[Any]] = {}
        self._claims: dict[PodKey, tuple[_Claim, ...]] = {}
        self._departures: deque[tuple[float, PodKey]] = deque()
        self._objects: dict[tuple[str, str], ObjectMeta] = {}
        self._leases = Leases()
        self._tasks = Tasks(context.log)

    @property
    def knows_only_pods(self) -> bool:
        return not self._watched

    def pod(self, leases: set[Lease], key: PodKey) -> Pod | None:
        leases.add(self._leases.take(key))
        claims = self._claims.get(key)
        return max(reversed(claims), key=lambda claim: claim.rank).pod if claims else None

    def find(self, leases: set[Lease], kind: str, name_or_uid: str) -> ObjectMeta | None:
        if kind not in self._watched or not name_or_uid:
            return None
        leases.add(self._leases.take((kind, name_or_uid)))
        return self._objects.get((kind, name_or_uid))

    def inherit(self, earlier: "Directory") -> None:
        """Deleted pods keep their grace through a reload. The others get one, until the watch confirms them."""
        until = self._context.clock.monotonic() + self._settings.pod_delete_grace_period
        for key, claims in earlier._claims.items():
            self._claims[key] = tuple(_Claim(pod, until if own is None else own) for pod, own in claims)
        self._departures += sorted((one.until or until, key) for key, claims in self._claims.items() for one in claims)

    def start(self, access: Access) -> None:
        chosen = self._settings.filter
        if self._departures:
            self._tasks.spawn(self._expire(), "deleted pods")
        for kind, only in self._watched.items():
            selector = FieldFilter(key="metadata.name", value=only).selector if only else ""
            self._follow(access, _KINDS[kind], partial(self._object_changed, kind), selector)
        self._follow(access, kinds.PODS, self._pod_changed, chosen.field_selector, chosen.label_selector)

    async def listed(self) -> None:
        for subscription in self._subscriptions.values():
            await subscription.listed()

    def unlisted(self) -> list[str]:
        return [resource for resource, subscription in self._subscriptions.items() if not subscription.is_listed]

    async def stop(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.close()
        await self._tasks.cancel()

    def _follow(
        self,
        access: Access,
        kind: kinds.ObjectKind[Any],
        changed: Callable[[Any, Any], None],
        fields: str,
        labels: str = "",
    ) -> None:
        subscription = self._subscriptions[kind.resource] = subscribe(
            self._context,
            access,
            kind,
            namespace=self._settings.filter.namespace,
            label_selector=labels,
            field_selector=fields,
            on_change=changed,
        )
        for record in subscription.objects.values():
            changed(None, record)

    def _object_changed(self, kind: str, old: Record | None, new: Record | None) -> None:
        def key_of(record: Record) -> tuple[str, str]:
            return kind, record.meta.uid if _KINDS[kind].is_namespaced else record.meta.name

        if new and (not old or old.meta != new.meta):
            self._objects[key_of(new)] = new.meta
            self._leases.end(key_of(new))
        if old and (not new or key_of(old) != key_of(new)):
            del self._objects[key_of(old)]
            self._leases.end(key_of(old))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        some = new or old
        if not some or any(one.name.matches(some.meta.name) for one in self._settings.exclude.pods):
            return
        keys = self._keys_of(new) if new else set()
        is_news = not (old and new and old._replace(ready=new.ready) == new)  # No attribute tells of readiness.
        if old and is_news:
            is_same_pod = new and new.meta.uid == old.meta.uid
            for key in self._keys_of(old) - (keys if is_same_pod else set()):
                self._depart(key, old)
        for key in keys:
            self._claim(key, _Claim(some), is_news=is_news)

    def _depart(self, key: PodKey, pod: Pod) -> None:
        until = self._context.clock.monotonic() + self._settings.pod_delete_grace_period
        self._claim(key, _Claim(pod, until))
        if not self._departures:
            self._tasks.spawn(self._expire(), "deleted pods")
        self._departures.append((until, key))

    def _claim(self, key: PodKey, claim: _Claim, *, is_news: bool = True) -> None:
        others = (one for one in self._claims.get(key, ()) if one.pod.meta.uid != claim.pod.meta.uid)
        self._claims[key] = (*others, claim)
        if is_news:
            self._leases.end(key)

    async def _expire(self) -> None:
        clock = self._context.clock
        while self._departures:
            until, key = self._departures[0]
            if (wait := until - clock.monotonic()) > 0:
                await clock.sleep(wait)
            self._departures.popleft()
            claims = self._claims.get(key, ())
            kept = tuple(one for one in claims if one.until is None or one.until > until)
            if len(kept) == len(claims):
                continue
            if kept:
                self._claims[key] = kept
            else:
                del self._claims[key]
            self._leases.end(key)


def _kinds_to_watch(settings: K8sAttributesSettings) -> Iterator[tuple[str, str]]:
    """Each with the name of the only object that is needed, if there is one. Users grant rights for just these."""
    wanted, origins = settings.extract.wanted, settings.extract.origins
    if "k8s.cluster.uid" in wanted and "namespace" not in origins:
        yield "namespace", SYSTEM_NAMESPACE
    if "k8s.node.uid" in wanted or "node" in origins:
        yield "node", settings.filter.node_name
    for child, parent in (("replicaset", "deployment"), ("job", "cronjob")):
        if f"k8s.{parent}.uid" in wanted or parent in origins:
            yield child, ""
    for kind in sorted(origins - {"pod", "node"}):
        yield kind, ""
