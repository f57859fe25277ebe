"""Watches the cluster for one entry in `kubernetes_sd_configs`."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack, closing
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

_LONGEST_RETRY = 60.0
_STRAGGLERS = 5.0  # A namespace that cannot be listed holds the others up for this long.
_QUIET = 0.25  # A rollout changes many pods behind one Service; it is rebuilt once for all that come meanwhile.
_TARGETS_PER_TURN = 200  # Of the loop.


class KubernetesDiscoverer:
    def __init__(self, settings: KubernetesSdSettings, context: Context) -> None:
        self._settings, self._context = settings, context

    async def run(self, publish: Publish) -> None:
        clock, log = self._context.clock, self._context.log
        selects_nodes = any(selector.role == "node" for selector in self._settings.selectors)
        if self._settings.role == "pod" and selects_nodes and not self._settings.attach_metadata.node:
            log.warning("A selector of nodes has no effect on pods without attach_metadata: {node: true}")
        await refresh_loop(
            partial(self._follow, publish), _LONGEST_RETRY, clock, log, "Cannot discover Kubernetes targets"
        )

    async def _follow(self, publish: Publish) -> None:
        """Ends only if it cannot begin, as the watches see to their own failures."""
        access, changed = access_of(self._settings, self._context.log), asyncio.Event()
        with ExitStack() as stack:
            scopes = [
                stack.enter_context(
                    closing(_NamespaceWatches(self._settings, self._context, access, namespace, changed.set))
                )
                for namespace in self._namespaces()
            ]
            async with asyncio.TaskGroup() as tasks:
                lists = [tasks.create_task(scope.begin()) for scope in scopes]
                await changed.wait()
                await asyncio.wait(lists, timeout=_STRAGGLERS)
                await self._publish_changes(scopes, changed, publish)

    async def _publish_changes(
        self, scopes: Sequence["_NamespaceWatches"], changed: asyncio.Event, publish: Publish
    ) -> None:
        were_late: set[str] | None = None
        while await changed.wait():
            changed.clear()
            # Before the rebuild, which may miss a list that comes in meanwhile.
            late = {scope.namespace for scope in scopes if not scope.sources}
            if (changes := await _rebuilt(scopes)) or late != were_late:
                publish(changes, partial(_is_in, late) if late else None)
            were_late = late
            await self._context.clock.sleep(_QUIET)

    def _namespaces(self) -> set[str]:
        """The empty name stands for all."""
        if not ROLES[self._settings.role].kind.is_namespaced:
            return {""}
        wanted = self._settings.namespaces
        names = {*wanted.names, *([own_namespace()] if wanted.own_namespace else ())}
        return names if names and "" not in names else {""}


class _NamespaceWatches:
    """The watches that one namespace needs, or all of them together."""

    def __init__(
        self, settings: KubernetesSdSettings, context: Context, access: Access, namespace: str, wake: Callable[[], None]
    ) -> None:
        self._settings, self.namespace, self._wake = settings, namespace, wake
        self.sources: TargetGroupBuilder | None = None  # Until every list is in, targets would lack labels.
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

    async def begin(self) -> None:
        for subscription in self._subscriptions.values():
            await subscription.listed()
        self.sources = TargetGroupBuilder(self._settings, lambda kind: self._subscriptions[kind].objects)
        self._wake()

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.close()

    def _changed(self, kind: ObjectKind[Any], old: Record | None, new: Record | None) -> None:
        if self.sources and (record := new or old):
            self.sources.note_change(kind, record.meta.key)
            self._wake()


def _is_in(namespaces: set[str], source: Hashable) -> bool:
    return str(source).partition("/")[0] in namespaces


async def _rebuilt(scopes: Sequence[_NamespaceWatches]) -> dict[Hashable, Sequence[TargetGroup]]:
    changes: dict[Hashable, Sequence[TargetGroup]] = {}
    work = 0
    for scope in scopes:
        for key, groups in scope.sources.rebuild() if scope.sources else ():
            changes[key] = groups
            if (work := work + 1 + len(groups)) > _TARGETS_PER_TURN:
                work = 0
                await asyncio.sleep(0)
    return changes
