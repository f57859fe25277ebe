"""The discovery manager: runs a job's discoverers, and passes their changes to its scrape pool."""

import asyncio
import importlib
import operator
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

# The module and class for each setting. A module is imported only if a job uses it.
_DISCOVERERS: dict[str, tuple[str, str]] = {
    "file_sd_configs": ("file_sd", "FileDiscoverer"),
    "http_sd_configs": ("http_sd", "HttpDiscoverer"),
    "dns_sd_configs": ("dns_sd", "DnsDiscoverer"),
    "kubernetes_sd_configs": ("kubernetes.discoverer", "KubernetesDiscoverer"),
}
_STATIC = -1  # The discoverer number of static_configs.
_UPDATE_INTERVAL = 1.0  # After an update, changes are collected for this long.
_STARTUP_PERIOD = 5.0  # For this long after a start, each update is logged at once.
_SUMMARY_INTERVAL = 60.0

_Sources = dict[Hashable, Sequence[TargetGroup]]


class DiscoveredGroups(NamedTuple):
    """One discoverer's active target groups, which are transferred on reload."""

    settings: Settings
    sources: _Sources


class DiscoveryManager:
    """The constructor raises SettingError."""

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
        self._pending: _Sources = {}  # Keyed by (discoverer number, source), as in the pool.
        self._changed = asyncio.Event()
        self._unconfirmed: dict[int, list[Hashable]] = {}  # By discoverer, inherited sources not yet confirmed.
        # (discoverer number, source) pairs that still await their first targets. A source of None means any.
        self._undiscovered: set[tuple[int, Hashable]] = {(number, None) for number in range(len(self._discoverers))}

    async def start(self, pool: ScrapePool, inherited: Sequence[DiscoveredGroups]) -> None:
        """Start discovery. Targets from before a reload are scraped until their discoverer publishes its own."""
        matched = self._match_inherited(inherited)
        self._unconfirmed = {number: list(sources) for number, sources in matched.items()}
        known: _Sources = {
            (number, source): groups for number, sources in matched.items() for source, groups in sources.items()
        }
        pool.targets.is_discovering = bool(self._undiscovered)
        await pool.update({(_STATIC, None): self.job.settings.static_configs, **known})
        pool.log_summary()
        for number, discoverer in enumerate(self._discoverers):
            self._tasks.spawn(discoverer.run(partial(self._publish, number)), f"discover {self.job.name}")
        if self._discoverers:
            self._tasks.spawn(self._update_pool(pool), f"targets of {self.job.name}")
            self._tasks.spawn(self._log_summaries(pool), f"report on {self.job.name}")

    async def stop(self) -> None:
        await self._tasks.cancel()

    def discovered_groups(self, pool: ScrapePool) -> list[DiscoveredGroups]:
        found = [DiscoveredGroups(settings, {}) for settings in self._settings]
        for key, groups in (pool.groups() | self._pending).items():
            number, source = cast(tuple[int, Hashable], key)
            if number != _STATIC and groups:
                found[number].sources[source] = groups
        return found

    def _match_inherited(self, inherited: Sequence[DiscoveredGroups]) -> dict[int, _Sources]:
        """Give each discoverer the groups of an old one with the same settings, or else of one of the same kind."""
        left, matched = list(inherited), {}
        for is_match in (operator.eq, lambda old, new: type(old) is type(new)):
            for number, settings in enumerate(self._settings):
                old = next((one for one in left if is_match(one.settings, settings)), None)
                if old and number not in matched:
                    left.remove(old)
                    matched[number] = old.sources
        return matched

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

    async def _update_pool(self, pool: ScrapePool) -> None:
        clock = self._context.clock
        startup_ends = clock.monotonic() + _STARTUP_PERIOD
        while await self._changed.wait():
            self._changed.clear()
            is_discovering = bool(self._undiscovered)
            try:
                await pool.update(self._take_pending())
            except Exception as error:  # One bad group must not stop the job's discovery.
                log_fault(self._context.log, error)
            pool.targets.is_discovering = is_discovering
            if clock.monotonic() < startup_ends:
                pool.log_summary()
            await clock.sleep(_UPDATE_INTERVAL)

    def _take_pending(self) -> _Sources:
        changes, self._pending = self._pending, {}
        return changes

    async def _log_summaries(self, pool: ScrapePool) -> None:
        """Log a periodic summary instead of each change, because pods come and go all day."""
        while True:
            await self._context.clock.sleep(_SUMMARY_INTERVAL)
            pool.log_summary()
