"""Scrapes Prometheus targets.

For each `job`, `discovery` finds target groups and `target` relabels them into targets. `scrape` runs a loop for
each target, and `convert` turns each response into a batch. `config` has the settings.
"""

import asyncio
import glob
import os
from collections.abc import Sequence

from pipeline.component import Context, Intake, Source
from pipeline.component.description import Description
from pipeline.config.decode import Decoder
from pipeline.config.providers import read_file
from pipeline.config.settings import require
from pipeline.config.yaml_reader import read_documents
from pipeline.errors import SettingError, within
from pipeline.rule_stats.registry import RuleLocation
from pipeline.store.targets import ScrapeTargets
from receivers.prometheus.config.settings import JobFile, JobSettings, PrometheusSettings
from receivers.prometheus.discovery.manager import DiscoveredGroups, DiscoveryManager
from receivers.prometheus.discovery.target_allocator import Allocation, TargetAllocatorClient
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.scrape.pool import ScrapeCaches, ScrapePool


class PrometheusReceiver(Source):
    Settings = PrometheusSettings
    REPORTS_TARGETS = True
    SIMULATED_BY = "pipeline.simulation.targets:SimulatedPrometheus"

    def __init__(self, settings: PrometheusSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._intake = Intake(self, "http")
        self._managers: dict[str, DiscoveryManager] = {}
        self._warnings: list[str] = []
        with within("config"):
            self._add_jobs(settings.config.scrape_configs, context.rules.under("config"))
            for index, pattern in enumerate(settings.config.scrape_config_files):
                with within("scrape_config_files", index):
                    self._add_job_files(pattern)
        self._pools: dict[str, ScrapePool] = {}
        self._inherited: dict[str, list[DiscoveredGroups]] = {}
        self._allocator: TargetAllocatorClient | None = None
        self._allocations: dict[str, Allocation] = {}  # Transferred on reload, like _inherited.
        self._caches: ScrapeCaches = {}

    def is_outdated(self) -> bool:
        return bool(self._settings.config.scrape_config_files)

    def describe(self) -> Description:
        pools = [*self._pools.values(), *(self._allocator.pools.values() if self._allocator else ())]
        return Description(jobs=[pool.describe() for pool in pools])

    def transfer_state(self, successor: "PrometheusReceiver") -> None:
        if self._pools or self._allocator:
            self._caches.clear()  # Whatever is left belongs to targets that the last reload removed.
        successor._caches = self._caches
        successor._allocations = self._allocator.allocations() if self._allocator else self._allocations
        successor._inherited = self._inherited | {
            name: self._managers[name].discovered_groups(pool) for name, pool in self._pools.items()
        }

    async def start(self) -> None:
        for warning in self._warnings:
            self.context.log.warning(warning)
        for name, manager in self._managers.items():
            self._pools[name] = self._new_pool(manager.job)
            await manager.start(self._pools[name], self._inherited.get(name, ()))
        if self._settings.target_allocator:
            self._allocator = TargetAllocatorClient(
                self._settings.target_allocator, self._settings, self._managers, self._new_pool, self.context
            )
            await self._allocator.start(self._allocations)
        self._inherited, self._allocations = {}, {}
        ScrapeTargets.shared(self.context.shared).started.add(self.context.id)

    def ready(self) -> None:
        ScrapeTargets.shared(self.context.shared).end_reload()

    async def shutdown(self) -> None:
        ScrapeTargets.shared(self.context.shared).started.discard(self.context.id)
        await asyncio.gather(*(manager.stop() for manager in self._managers.values()))
        pools = list(self._pools.values())
        if self._allocator:
            await self._allocator.stop()
            pools += self._allocator.pools.values()
        once_more, is_final = self._settings.scrape_on_shutdown, self.context.is_shutting_down()
        await asyncio.gather(*(pool.stop(scrape_once_more=once_more, is_final=is_final) for pool in pools))

    def _new_pool(self, job: ScrapeJob) -> ScrapePool:
        return ScrapePool(job, self._intake, self.context, self._settings.initial_scrape_offset, self._caches)

    def _add_jobs(self, jobs: Sequence[JobSettings], location: RuleLocation) -> None:
        for index, job_settings in enumerate(jobs):
            with within("scrape_configs", index):
                name = job_settings.job_name
                require(name not in self._managers, f'another job is named "{name}" too', "job_name")
                for path, keys in job_settings.required_files():
                    require(not path or os.path.exists(path), f"there is no file {path}", *keys)  # noqa: PTH110
                job = ScrapeJob(job_settings, self._settings, location.under("scrape_configs", index))
                self._managers[name] = DiscoveryManager(job, self.context)

    def _add_job_files(self, pattern: str) -> None:
        paths = sorted(glob.glob(pattern))  # noqa: PTH207  Path.glob takes no absolute pattern.
        if not paths:
            self._warnings.append(f"no file matches {pattern} in scrape_config_files")
        for path in paths:
            self._add_job_file(path)

    def _add_job_file(self, path: str) -> None:
        if root := next(read_documents(read_file(path), path), None):
            decoder = Decoder(warn=lambda at, message: self._warnings.append(root.locate(at, message)))
            try:
                jobs = decoder.block(JobFile, root, ()).scrape_configs
                self._add_jobs(jobs, self.context.rules.in_other_source(root.place_of))
            except SettingError as error:
                raise root.error(error) from None
