"""Runs a job's discoverers, and hands what they find to its pool."""

import asyncio
import importlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

from pipeline.component import Context
from pipeline.config.settings import Settings
from pipeline.errors import within
from pipeline.runtime.tasks import Tasks, log_fault
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.scrape.pool import ScrapePool
from receivers.prometheus.target_groups import Discoverer, TargetGroup

# A job's key, with the module in this package and the class that serve it. A module is imported only if it is used.
_DISCOVERERS: dict[str, tuple[str, str]] = {
    "file_sd_configs": ("file_sd", "FileDiscoverer"),
    "http_sd_configs": ("http_sd", "HttpDiscoverer"),
    "dns_sd_configs": ("dns_sd", "DnsDiscoverer"),
    "kubernetes_sd_configs": ("kubernetes.discoverer", "KubernetesDiscoverer"),
}
_STATIC = -1  # In place of a discoverer's number.
_QUIET = 1.0  # After an update, changes are gathered for this long.
_SETTLING = 5.0  # For this long after a start, each update is logged at once.
_REPORT_INTERVAL = 60.0

_Sources = dict[Hashable, Sequence[TargetGroup]]


class DiscoveredGroups(NamedTuple):
    """What is scraped on one discoverer's word."""

    settings: Settings
    sources: _Sources


class DiscoveryManager:
    """Raises SettingError."""

    def __init__(self, job: ScrapeJob, context: Context) -> None:
        self.job = job
        self._context = replace(context, log=context.log.bind({"job": job.name}))
        self._settings: list[Settings] = []
        self._discoverers: list[Discoverer] = []
        for key, (module, name) in _DISCOVERERS.items():
            for index, settings in enumerate(getattr(job.settings, key)):
                kind = getattr(importlib.import_module(f"{__package__}.{module}"), name)
                with within(key, index):
                    self._discoverers.append(kind(settings, self._context))
                self._settings.append(settings)
        self._tasks = Tasks(self._context.log)
        self._pending: _Sources = {}  # By the discoverer's number and its source, as in the pool.
        self._changed = asyncio.Event()
        self._unconfirmed: dict[int, list[Hashable]] = {}  # By discoverer, inherited sources that it has yet to judge.
        # By discoverer, the sources whose first targets are yet to come. None stands for any.
        self._undiscovered: set[tuple[int, Hashable]] = {(number, None) for number in range(len(self._discoverers))}

    async def start(self, pool: ScrapePool, inherited: Sequence[DiscoveredGroups]) -> None:
        """What was found before a reload is scraped until its discoverer has had a look of its own."""
        shares = self._share_out(inherited)
        self._unconfirmed = {number: list(sources) for number, sources in shares.items()}
        known: _Sources = {
            (number, source): groups for number, sources in shares.items() for source, groups in sources.items()
        }
        pool.targets.is_discovering = bool(self._undiscovered)
        await pool.update({(_STATIC, None): self.job.settings.static_configs, **known})
        pool.report()
        for number, discoverer in enumerate(self._discoverers):
            self._tasks.spawn(discoverer.run(partial(self._publish, number)), f"discover {self.job.name}")
        if self._discoverers:
            self._tasks.spawn(self._hand_on(pool), f"targets of {self.job.name}")
            self._tasks.spawn(self._report(pool), f"report on {self.job.name}")

    async def stop(self) -> None:
        await self._tasks.cancel()

    def discovered_groups(self, pool: ScrapePool) -> list[DiscoveredGroups]:
        found = [DiscoveredGroups(settings, {}) for settings in self._settings]
        for key, groups in (pool.groups() | self._pending).items():
            number, source = cast(tuple[int, Hashable], key)
            if number != _STATIC and groups:
                found[number].sources[source] = groups
        return found

    def _share_out(self, inherited: Sequence[DiscoveredGroups]) -> dict[int, _Sources]:
        """Each discoverer follows one with the same settings, or else one of its kind that is left over."""
        left, shares = list(inherited), {}
        for fits in (lambda old, new: old == new, lambda old, new: type(old) is type(new)):
            for number, settings in enumerate(self._settings):
                if number not in shares and (
                    match := next((one for one in left if fits(one.settings, settings)), None)
                ):
                    left.remove(match)
                    shares[number] = match.sources
        return shares

    def _publish(
        self,
        number: int,
        changes: Mapping[Hashable, Sequence[TargetGroup] | None],
        is_awaited: Callable[[Hashable], bool] | None = None,
    ) -> None:
        for source in self._unconfirmed.pop(number, ()):
            if source in changes:
                continue
            if is_awaited and is_awaited(source):
                self._unconfirmed.setdefault(number, []).append(source)
            else:
                self._pending[number, source] = ()
        if (number, None) in self._undiscovered:
            self._undiscovered |= {(number, source) for source, groups in changes.items() if groups is None}
        self._undiscovered -= {(number, source) for source, groups in changes.items() if groups is not None}
        if not is_awaited:
            self._undiscovered.discard((number, None))
        self._pending.update({(number, source): groups for source, groups in changes.items() if groups is not None})
        self._changed.set()

    async def _hand_on(self, pool: ScrapePool) -> None:
        clock = self._context.clock
        settled_at = clock.monotonic() + _SETTLING
        while await self._changed.wait():
            self._changed.clear()
            is_discovering = bool(self._undiscovered)
            try:
                await pool.update(self._take_pending())
            except Exception as error:  # One bad group must not end the job's discovery.
                log_fault(self._context.log, error)
            pool.targets.is_discovering = is_discovering
            if clock.monotonic() < settled_at:
                pool.report()
            await clock.sleep(_QUIET)

    def _take_pending(self) -> _Sources:
        changes, self._pending = self._pending, {}
        return changes

    async def _report(self, pool: ScrapePool) -> None:
        """Pods come and go all day, so the log gets a summary."""
        while True:
            await self._context.clock.sleep(_REPORT_INTERVAL)
            pool.report()
