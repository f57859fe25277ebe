"""Watches the cluster for one entry in `kubernetes_sd_configs`."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from pipeline.component import Context
from pipeline.kubernetes.access import Access, own_namespace
from pipeline.kubernetes.kinds import ObjectKind
from pipeline.kubernetes.records import Record
from pipeline.kubernetes.watches import Subscription, subscribe
from receivers.prometheus.config.kubernetes_settings import KubernetesSdSettings
from receivers.prometheus.discovery.kubernetes.access import access_of
from receivers.prometheus.discovery.kubernetes.group_builder import TargetGroupBuilder
from receivers.prometheus.discovery.kubernetes.roles import ROLES, watched_kinds
from receivers.prometheus.discovery.refresh import refresh_loop
from receivers.prometheus.target_groups import Publish, TargetGroup

_MAX_RETRY_INTERVAL = 60.0
_INITIAL_LIST_TIMEOUT = 5.0  # A namespace that cannot be listed delays the others this long.
_REBUILD_INTERVAL = 0.25  # Collect changes this long, so that a rollout rebuilds a Service once for many pods.
_TARGETS_PER_YIELD = 200  # Yield to the event loop after this many.


class KubernetesDiscoverer:
    def __init__(self, settings: KubernetesSdSettings, context: Context) -> None:
        self._settings, self._context = settings, context

    async def run(self, publish: Publish) -> None:
        clock, log = self._context.clock, self._context.log
        selects_nodes = any(selector.role == "node" for selector in self._settings.selectors)
        if self._settings.role == "pod" and selects_nodes and not self._settings.attach_metadata.node:
            log.warning("A selector of nodes has no effect on pods without attach_metadata: {node: true}")
        await refresh_loop(
            partial(self._watch, publish), _MAX_RETRY_INTERVAL, clock, log, "Cannot discover Kubernetes targets"
        )

    async def _watch(self, publish: Publish) -> None:
        """Run until cancelled. It raises only at the start, because the watches retry their own failures."""
        access, changed = access_of(self._settings, self._context.log), asyncio.Event()
        with ExitStack() as stack:
            watches = []
            for namespace in self._namespaces():
                watches.append(_NamespaceWatches(self._settings, self._context, access, namespace, changed.set))
                stack.callback(watches[-1].close)
            async with asyncio.TaskGroup() as tasks:
                lists = [tasks.create_task(watch.wait_for_lists()) for watch in watches]
                await changed.wait()
                await asyncio.wait(lists, timeout=_INITIAL_LIST_TIMEOUT)
                await self._publish_changes(watches, changed, publish)

    async def _publish_changes(
        self, watches: Sequence["_NamespaceWatches"], changed: asyncio.Event, publish: Publish
    ) -> None:
        were_unlisted: set[str] | None = None
        while await changed.wait():
            changed.clear()
            # Check before the rebuild, which may miss a list that arrives while it runs.
            unlisted = {watch.namespace for watch in watches if not watch.builder}
            if (changes := await _rebuild(watches)) or unlisted != were_unlisted:
                publish(changes, partial(_is_in, unlisted) if unlisted else None)
            were_unlisted = unlisted
            await self._context.clock.sleep(_REBUILD_INTERVAL)

    def _namespaces(self) -> set[str]:
        """Return the namespaces to watch. The empty name means all."""
        if not ROLES[self._settings.role].kind.is_namespaced:
            return {""}
        wanted = self._settings.namespaces
        names = {*wanted.names, *([own_namespace()] if wanted.own_namespace else ())}
        return names if names and "" not in names else {""}


class _NamespaceWatches:
    """The watches for one namespace, or for all namespaces."""

    def __init__(
        self, settings: KubernetesSdSettings, context: Context, access: Access, namespace: str, wake: Callable[[], None]
    ) -> None:
        self._settings, self.namespace, self._wake = settings, namespace, wake
        self.builder: TargetGroupBuilder | None = None  # None until all lists arrive, or targets would lack labels.
        selectors = {ROLES[selector.role].kind: selector for selector in settings.selectors}
        self._subscriptions: dict[ObjectKind[Any], Subscription[Any]] = {
            kind: subscribe(
                context,
                access,
                kind,
                namespace=namespace,
                label_selector=selectors[kind].label if kind in selectors else "",
                field_selector=selectors[kind].field if kind in selectors else "",
                on_change=partial(self._changed, kind),
            )
            for kind in watched_kinds(settings)
        }

    async def wait_for_lists(self) -> None:
        for subscription in self._subscriptions.values():
            await subscription.listed()
        self.builder = TargetGroupBuilder(self._settings, lambda kind: self._subscriptions[kind].objects)
        self._wake()

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.close()

    def _changed(self, kind: ObjectKind[Any], old: Record | None, new: Record | None) -> None:
        if self.builder and (record := new or old):
            self.builder.note_change(kind, record.meta.key)
            self._wake()


def _is_in(namespaces: set[str], source: Hashable) -> bool:
    return str(source).partition("/")[0] in namespaces


async def _rebuild(watches: Sequence[_NamespaceWatches]) -> dict[Hashable, Sequence[TargetGroup]]:
    changes: dict[Hashable, Sequence[TargetGroup]] = {}
    work = 0
    for watch in watches:
        for key, groups in watch.builder.rebuild() if watch.builder else ():
            changes[key] = groups
            if (work := work + 1 + len(groups)) > _TARGETS_PER_YIELD:
                work = 0
                await asyncio.sleep(0)
    return changes
