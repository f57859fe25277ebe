"""The scrape pool: relabels a job's target groups, and keeps one scrape loop running for each target."""

import asyncio
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from pipeline.component import Consumer, Context
from pipeline.component.description import Health, JobState, TargetState
from pipeline.errors import SettingError
from pipeline.runtime.tasks import Tasks
from pipeline.store.targets import JobTargets, ScrapeTargets
from pipeline.telemetry.log import Sampler
from pipeline.telemetry.redaction import without_password
from receivers.prometheus.convert.scrape_cache import ScrapeCache
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.scrape.client import ScrapeClient
from receivers.prometheus.scrape.dropped_targets import DroppedTarget, DroppedTargets
from receivers.prometheus.scrape.loop import Assignment, ScrapeLoop
from receivers.prometheus.scrape.sidecar import stops_with_collector
from receivers.prometheus.target import Target, key_of, make_target
from receivers.prometheus.target_groups import TargetGroup, count_targets

# Scrape caches from before a reload, by job and target. With them, a series that ends during the reload goes stale.
ScrapeCaches: TypeAlias = dict[tuple[str, Hashable], ScrapeCache]

_POINTS_PER_TARGET = 25  # Relabelling one target costs about as much as processing this many points.
_MAX_LOGGED_REJECTIONS_PER_MINUTE = 10


class _ActiveSource(NamedTuple):
    """The targets of one source that relabelling kept. A source with no such target has no entry."""

    groups: list[TargetGroup]
    targets: dict[Hashable, Target]
    origins: dict[Hashable, tuple[str, Mapping[str, str]]]  # Each target's discovered address and labels.


class ScrapePool:
    def __init__(
        self, job: ScrapeJob, intake: Consumer, context: Context, first_delay: float, caches: ScrapeCaches
    ) -> None:
        self._caches = caches
        self.job, self._intake, self._context, self._first_delay = job, intake, context, first_delay
        self._log = context.log.bind({"job": job.name})
        self._client = ScrapeClient(job.settings, context.clock, self._log)
        self._sources: dict[Hashable, _ActiveSource] = {}
        # By target identity, then by source. As in the Collector, the last duplicate wins and names the container.
        self._candidates: dict[Hashable, dict[Hashable, Target]] = {}
        self._dropped = DroppedTargets()
        self._limit_error: str | None = None
        self._added = self._removed = 0  # Since the last summary in the log.
        self._has_logged_all_dropped = False
        self._rejections = Sampler(context.clock, 60.0, _MAX_LOGGED_REJECTIONS_PER_MINUTE, 0)
        self._loops: dict[Hashable, tuple[ScrapeLoop, asyncio.Task[None]]] = {}
        self._tasks = Tasks(self._log)
        self._old_clients: list[ScrapeClient] = []
        self.targets = JobTargets(ScrapeTargets.shared(context.shared), context.id, job.name)

    @property
    def is_idle(self) -> bool:
        return all(task.done() for _, task in self._loops.values())

    async def change_job(self, job: ScrapeJob) -> None:
        """Apply new settings. Targets that do not change keep running, with no gap and no staleness marker."""
        # A scrape may still be using the current client, so close only the one before it.
        for client in self._old_clients:
            await client.close()
        self._old_clients = [self._client]
        self.job, self._client = job, ScrapeClient(job.settings, self._context.clock, self._log)
        self._has_logged_all_dropped = False
        await self.update(self.groups())

    def groups(self) -> dict[Hashable, Sequence[TargetGroup]]:
        """Return the groups that produced an active target, by source."""
        return {source: kept.groups for source, kept in self._sources.items()}

    async def update(self, changes: Mapping[Hashable, Sequence[TargetGroup]]) -> None:
        """Replace the groups of the changed sources. Other sources are not relabelled again."""
        discovered = sum(map(count_targets, changes.values()))
        kept, dropped, rejections = await self._context.compute(
            discovered * _POINTS_PER_TARGET, _relabel, self.job, changes
        )
        touched: dict[Hashable, None] = {}
        for source in changes:
            touched |= self._replace(source, kept.get(source))
            self._dropped.remove(source)
        self._dropped.update(dropped)
        count, limit = len(self._candidates), self.job.settings.target_limit
        too_many = f"the job has {count} targets, more than its target_limit of {limit}"
        limit_error = too_many if 0 < limit < count else None
        if limit_error != self._limit_error:
            self._limit_error = limit_error
            touched |= dict.fromkeys(self._candidates)
        dropped_keys = [key_of(key) for key in touched if key not in self._candidates]
        for key in touched:
            self._sync_loop(key)
        self.targets.remove(dropped_keys, self._context.clock.monotonic())
        self._log_rejections(discovered, rejections)

    def describe(self) -> JobState:
        return JobState(self.job.name, self._dropped.count, self._target_states())

    def log_summary(self) -> None:
        if self._added or self._removed:
            self._log.info(
                "Scrape targets updated", targets=len(self._candidates), added=self._added, removed=self._removed
            )
            self._added = self._removed = 0

    async def stop(self, *, scrape_once_more: bool = False, is_final: bool = False) -> None:
        """Stop all loops. Their targets still exist, so nothing goes stale, except for targets that stop with us."""
        for loop, task in self._loops.values():
            loop.stop_after_this_scrape()
            if not loop.is_delivering:
                task.cancel()
        await self._tasks.wait()
        if scrape_once_more:
            await asyncio.gather(*(loop.scrape() for loop, _ in self._loops.values() if loop.assignment))
        if is_final:
            await asyncio.gather(*(self._mark_stale_if_sidecar(loop) for loop, _ in self._loops.values()))
        self.targets.close(list(map(key_of, self._candidates)))
        for key, (loop, _) in self._loops.items():
            if loop.assignment and loop.cache.live:
                self._caches[self.job.name, key] = loop.cache
        for client in (self._client, *self._old_clients):
            await client.close()

    async def _mark_stale_if_sidecar(self, loop: ScrapeLoop) -> None:
        """Mark a sidecar's target stale. Nobody else would, and a scaler would keep its last values."""
        if loop.last and await stops_with_collector(loop.target.url):
            last_ms = round(loop.last.time * 1000)
            await loop.mark_stale(max(last_ms + 1, self._context.clock.time_ns() // 10**6))

    def _target_states(self) -> Iterator[TargetState]:
        job = self.job
        for key in list(self._candidates):
            if key in self._candidates:  # The target may have been removed while the caller iterated.
                source, target = next(reversed(self._candidates[key].items()))
                last = self._loops[key][0].last
                health: Health = "pending" if last is None else "down" if last.error else "up"
                before = partial(job.discovered_labels, *self._sources[source].origins[key])
                yield TargetState(job.name, target.url, health, before, target.labels, last, last and last.error)
        for address, labels, error in self._dropped.examples():
            before = partial(job.discovered_labels, address, labels)
            yield TargetState(job.name, address, "dropped", before, {}, error=error)

    def _replace(self, source: Hashable, kept: _ActiveSource | None) -> dict[Hashable, None]:
        """Return the identities of the source's old and new targets."""
        old = self._sources.pop(source).targets if source in self._sources else {}
        new = kept.targets if kept else {}
        if kept:
            self._sources[source] = kept
        for key, target in new.items():
            self._candidates.setdefault(key, {})[source] = target
        for key in old.keys() - new.keys():
            del self._candidates[key][source]
            if not self._candidates[key]:
                del self._candidates[key]
        return dict.fromkeys((*old, *new))

    def _sync_loop(self, key: Hashable) -> None:
        target = next(reversed(self._candidates.get(key, {}).values()), None)
        assignment = Assignment(self.job, target, self._client, self._limit_error) if target else None
        if key in self._loops and not self._loops[key][1].done():
            loop = self._loops[key][0]
            if loop.assignment != assignment:
                if loop.assignment is None:
                    self._added += 1
                    self.targets.add(key_of(key))
                self._removed += assignment is None
                loop.assignment = assignment
        elif assignment:
            self._added += 1
            self.targets.add(key_of(key))
            cache = self._caches.pop((self.job.name, key), None)
            loop = ScrapeLoop(assignment, self._intake, self.targets, self._context, cache)
            self._loops[key] = loop, self._tasks.spawn(self._run(key, loop), f"scrape {self.job.name}")

    async def _run(self, key: Hashable, loop: ScrapeLoop) -> None:
        await loop.run(self._first_delay)
        if loop.assignment is None:
            del self._loops[key]

    def _log_rejections(self, discovered: int, rejections: Sequence[tuple[str, str]]) -> None:
        for address, cause in rejections:
            if self._rejections.admits(None):
                log = self._log.log_only()
                log.warning("A target cannot be scraped", address=without_password(address), error=cause)
        if discovered and not (self._candidates or rejections or self._has_logged_all_dropped):
            self._has_logged_all_dropped = True
            self._log.log_only().warning("relabel_configs dropped every target of this job", discovered=discovered)


def _relabel(
    job: ScrapeJob, sources: Mapping[Hashable, Sequence[TargetGroup]]
) -> tuple[dict[Hashable, _ActiveSource], DroppedTargets, list[tuple[str, str]]]:
    kept: dict[Hashable, _ActiveSource] = {}
    dropped = DroppedTargets()
    rejections: list[tuple[str, str]] = []
    for source, groups in sources.items():
        for group in groups:
            for address in group.targets:
                try:
                    target, cause = make_target(job, address, group.labels), None
                except SettingError as error:
                    target, cause = None, str(error)
                    rejections.append((address, cause))
                if target is None:
                    dropped.add(source, DroppedTarget(address, group.labels, cause))
                    continue
                own = kept.setdefault(source, _ActiveSource([], {}, {}))
                if not own.groups or own.groups[-1] is not group:
                    own.groups.append(group)
                own.targets[target.identity], own.origins[target.identity] = target, (address, group.labels)
    return kept, dropped, rejections
