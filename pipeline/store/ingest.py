"""The store's entry point. It takes batches, and reports about the targets that this process scrapes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from pipeline.data.batch import Batch, Chunk, Rows, spread
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.store.duplicates import RawPoint
from pipeline.store.honor_labels import HonoredPages
from pipeline.store.identity import SourceIdentity, SourceResolver, SourceRows, identify, record_moved
from pipeline.store.kinds import SeriesKind, skip_reason
from pipeline.store.labels import Labels
from pipeline.store.limits import MAX_INTERVAL, NEVER, SECOND, markers_due_after, microseconds
from pipeline.store.plan import ROWS_PER_STEP, ChunkPlan, Planner, SourcePlan, at_row, live_series
from pipeline.store.source import MAX_SPLIT_DELAY, Health, SampleSource, SourceKind
from pipeline.store.store import Store
from pipeline.store.targets import TargetEvent, TargetReport
from pipeline.store.timeline import FAR_AHEAD
from pipeline.store.write import RoundWriter

_MAX_RESOURCES = 4  # Kept for each source.
_MAX_OVERLAP = 75 * SECOND  # One round at the default scrape interval. A slower job must not stop the rules.


class Arrival(NamedTuple):
    now: int
    wall: int  # Unix time.


def _points(
    chunk: Chunk, shift: int, wall: int, kinds: Iterable[SeriesKind], rows: Rows
) -> Iterator[tuple[Any, int, int, int]]:
    """Give some rows of a chunk as the fields of RawPoints."""
    picked: Iterable[tuple[SeriesKind, Any]] = zip(kinds, rows.pick(chunk.values), strict=False)
    values = [kind.part(value) if kind.part else value for kind, value in picked]
    if isinstance(times := rows.pick_ints(chunk.times), int):
        times = (times // 1000 or wall) + shift
    else:
        times = [(one // 1000 or wall) + shift for one in times]
    starts, flags = rows.pick_ints(chunk.start_times), rows.pick_ints(chunk.flags)
    return zip(values, spread(times), spread(starts), spread(flags), strict=False)


class Ingest:
    def __init__(self, store: Store, on_skip: Callable[[str, int], None]) -> None:
        self._store, self._on_skip = store, on_skip

    def add(self, batch: Batch, arrival: Arrival) -> Iterator[None]:
        """Store a batch in steps. The caller holds the lock for each step, and runs no other batch or sweep between."""
        done = 0
        for rows in self._add(batch, arrival):
            if (done := done + rows) >= ROWS_PER_STEP:
                done = 0
                yield

    def report(self, report: TargetReport, arrival: Arrival) -> None:
        """Record the health of a target that this process scrapes. The caller holds the store's lock."""
        store, sources = self._store, self._store.own_targets.get(report.target)
        if sources is None:
            if report.outcome in (TargetEvent.DROPPED, TargetEvent.GONE):
                return
            names = {"service.name": report.labels.get("job", ""), "service.instance.id": report.labels["instance"]}
            resource = store.resource_labels.of({**report.labels, **names})
            resolver = SourceResolver(store, identify(resource, report.target), resource, arrival.now)
            sources = [resolver.of(SourceRows(None, True, (), (), 0))]
        if report.by_reload:
            self._record_reload(report.outcome, sources, arrival.wall)
        for source in sources:
            if report.outcome is TargetEvent.DROPPED:
                source.rival_seen_at = arrival.now
                continue
            if report.outcome is TargetEvent.GONE:
                source.record_gone(max(source.timeline.newest, source.up_time, source.down_time) + 1, arrival.now)
                continue
            source.up_labels = source.up_labels or store.point_labels.of(report.labels)
            time, delay = report.time_ms * 1000, store.warm_up.delay
            source.record_arrival(arrival.now, store.limits)
            time += source.timeline.place(None, time, *arrival)
            source.timeline.expect(microseconds(report.interval), delay)
            if report.outcome is TargetEvent.UP:
                source.record_up(time, arrival.now, delay)
            else:
                source.record_down(time, arrival.now)
            self._record_request(source, arrival.now)

    def _record_reload(self, outcome: TargetEvent, sources: Sequence[SampleSource], time: int) -> None:
        """Without markers, PromQL would count a target beside its relabelled self for five minutes."""
        store = self._store
        if outcome is TargetEvent.DROPPED:
            store.overlap = time, time + _MAX_OVERLAP
            return
        store.overlap = store.overlap[0], min(store.overlap[1], time + store.warm_up.delay)
        for family in (family for source in sources for family in source.families.values()):
            for series in family.series.values():
                series.archived().add_marker(time, series.last_time)

    def _add(self, batch: Batch, arrival: Arrival) -> Iterator[int]:
        store, chunks = self._store, [chunk for chunk in batch.chunks if chunk.layout.size]
        repeat_counts: dict[int, int] = {}
        honored = HonoredPages(store, arrival.now)
        if len(chunks) > 1:
            yield from self._find_repeats(chunks, repeat_counts)
        for number, chunk in enumerate(chunks):
            memo_key = store, repeat_counts.get(number, 0)
            plan: ChunkPlan | None = chunk.layout.memo.get(memo_key)
            if plan is None or not plan.is_valid_for(chunk, store):
                plan = yield from Planner(store, chunk, memo_key[1], arrival.now).steps()
                self._on_skip("max_series", plan.rejected)
                if plan.generation >= 0:
                    chunk.layout.memoize(memo_key, plan)
            for part in plan.parts:
                yield from self._write(chunk, plan.resource, part, batch.sender, arrival, honored)
        honored.link()

    def _find_repeats(self, chunks: Sequence[Chunk], repeat_counts: dict[int, int]) -> Iterator[int]:
        """Find chunks that repeat an earlier chunk's series and timestamp, and keep their series apart if possible."""
        store, rounds = self._store, dict[tuple[SourceIdentity, int], list[int]]()
        resources = [store.resource_labels.of_attributes(one.layout.resource.attributes) for one in chunks]
        sidecars: dict[tuple[str, int], list[int]] = {}
        for number, (chunk, resource) in enumerate(zip(chunks, resources, strict=True)):
            identity, time = identify(resource, chunk.layout.resource.target), at_row(chunk.times, 0)
            rounds.setdefault((identity, time), []).append(number)
            if identity.kind is SourceKind.SIDECAR:
                sidecars.setdefault((identity.job, time), []).append(number)
            yield 4
        for (job, _), numbers in sidecars.items():
            with_up = [resources[number] for number in numbers if _has_up(chunks[number])]
            for resource in (resources[number] for number in numbers) if len(with_up) == 1 else ():
                if resource.includes(with_up[0]):
                    record_moved(store, job, with_up[0], resource)
        for (identity, _), numbers in rounds.items():
            seen: dict[tuple[str, Labels], list[int]] = {}
            for number in numbers if len(numbers) > 1 else ():
                series = live_series(chunks[number], store)
                earlier = max((seen[one] for one in series if one in seen), key=len, default=[])
                if earlier and identity.kind in (SourceKind.SDK, SourceKind.SIDECAR):
                    # One batch may hold both a request and its retry.
                    is_retry = any(tuple(chunks[one].values) == tuple(chunks[number].values) for one in earlier[:2])
                    repeat_counts[number] = 0 if is_retry else len(earlier)
                # A second `up` means that two collectors scraped the target, not that a processor split the scrape.
                elif earlier and not any(one[0] == "up" and one in seen for one in series):
                    record_moved(store, identity.job, resources[earlier[0]], resources[number])
                for one in series:
                    seen.setdefault(one, []).append(number)
                yield len(series)

    def _write(
        self, chunk: Chunk, resource: Labels, plan: SourcePlan, sender: str, arrival: Arrival, honored: HonoredPages
    ) -> Iterator[int]:
        store, source, now = self._store, plan.source, arrival.now
        time = _time_of(chunk, plan, arrival.wall)
        sender_id = self._sender_id(source, resource, sender)
        is_repeat = source.timeline.is_repeat(sender_id, time, now, SECOND if plan.up_rows else MAX_SPLIT_DELAY)
        if not is_repeat or _has_new_values(chunk, plan, time + source.timeline.shift):
            shift = self._place(source, chunk, resource, sender, time, arrival)
            if plan.up_rows and source.group.kind is not SourceKind.OWN_TARGET:
                source.timeline.record_scrape(time, now)
        elif plan.up_rows and not source.duplicates:  # A retry of a whole scrape.
            self._on_skip("repeated_or_late", sum(len(series) for _, _, series in plan.runs))
            return
        else:  # A retry or a late part of a split scrape. Store its points, but do not count it as a sign of life.
            shift, now = source.timeline.place_repeat(sender_id), source.seen_at
        source.record_chunk(time, chunk.layout.size, now)
        source.record_sender()
        has_only_markers = source.group.kind is SourceKind.TARGET and _has_only_markers(chunk)
        if has_only_markers:
            is_handed_over = not source.timeline.is_backlog and _is_handed_over(source, time + shift, now)
            source.timeline.record_markers()
            if is_handed_over:
                source.job.shared_at = now
                self._record_request(source, now)
                return
        if source.timeline.is_backlog:
            for family in list(source.families.values()):
                family.correct()
                yield len(family.series)
        for family in list(source.families.values()) if source.timeline.offset_drop else ():
            family.backdate(source.timeline.offset_drop)
            yield len(family.series)
        source.record_arrival(now, store.limits, has_only_markers=has_only_markers)

        points = partial(_points, chunk, shift, arrival.wall)
        writer = RoundWriter(store, source, resource, time + shift, now, self._on_skip)
        if chunk.flags and chunk.layout.size > ROWS_PER_STEP:
            # Write markers first, or a query between two steps could count both a series and its replacement.
            for kinds, rows, series in plan.runs:
                for kind, one, point in zip(kinds, series, points(kinds, rows), strict=False):
                    if point[3] & NO_RECORDED_VALUE:
                        writer.write([kind], [one], [point])
                yield len(series) // 2
        for kinds, rows, series in plan.runs:
            writer.write(kinds, series, points(kinds, rows))
            yield len(series)
        for duplicates in plan.duplicates:
            given = points(repeat(duplicates.kind), Rows(duplicates.rows))
            is_one_round = len(plan.up_rows) == 1 or source.group.kind is SourceKind.OWN_TARGET
            yield from writer.write_duplicates(duplicates, list(map(RawPoint._make, given)), is_one_round=is_one_round)
        if not (source.is_outdated_by_other or (has_only_markers and source.timeline.is_backlog)):
            self._record_health(chunk, plan, time, shift, now, honored)
        self._record_request(source, now)

    def _place(
        self, source: SampleSource, chunk: Chunk, resource: Labels, sender: str, time: int, arrival: Arrival
    ) -> int:
        """Record the chunk's sender and time on the source's timeline. Return the shift for its timestamps."""
        now, job, timeline = arrival.now, source.job, source.timeline
        if resource not in source.resources and len(source.resources) >= _MAX_RESOURCES:
            del source.resources[min(source.resources, key=source.resources.__getitem__)]
        source.resources[resource] = now
        if source.group.kind is SourceKind.OWN_TARGET:
            source.resource = resource
            return timeline.shift
        if source.group.kind is not SourceKind.TARGET:
            source.record_address(sender, now)
            # A sidecar sends its final markers whenever it stops, so they say nothing about its interval.
            return timeline.place(None, time, *arrival, is_round=not (_has_only_markers(chunk) and _has_up(chunk)))
        if resource is not source.resource and sender == job.sender and time + timeline.shift == timeline.newest:
            record_moved(self._store, job.name, source.resource, resource, only_labels=True)
        self._store.warm_up.record_sender(source, sender, now)
        shift = timeline.place(self._sender_id(source, resource, sender), time, *arrival)
        if source.is_shared(now) or (sender != job.sender and sender and job.sender):
            job.shared_at = now
        source.resource, job.sender = resource, sender
        return shift

    def _sender_id(self, source: SampleSource, resource: Labels, sender: str) -> Hashable:
        """Identify the collector that sent a chunk. Only a scraped target can have several."""
        if source.group.kind is not SourceKind.TARGET:
            return None
        moved = self._store.moved_attributes.get(source.job.name)
        return sender, tuple([pair for pair in resource.items() if pair[0] not in moved]) if moved else resource

    def _record_health(
        self, chunk: Chunk, plan: SourcePlan, time: int, shift: int, now: int, honored: HonoredPages
    ) -> None:
        source = plan.source
        if time + shift >= max(source.up_time, source.down_time):
            source.reporter = source.timeline.sender
        source.first_time = time + shift if source.first_time == NEVER else source.first_time
        if plan.up_rows and source.group.kind is not SourceKind.OWN_TARGET:
            for row in sorted(plan.up_rows, key=lambda row: at_row(chunk.times, row)):
                at = at_row(chunk.times, row) // 1000 or time
                is_stale = at_row(chunk.flags, row) & NO_RECORDED_VALUE
                health = Health.GONE if is_stale else Health.REPORTING if chunk.values[row] == 1 else Health.FAILING
                source.record_health(health, at + shift, now)
                honored.record_up(source, health, at)
            return
        flags = plan.data_rows.pick_ints(chunk.flags)
        flags = [flags] * bool(plan.data_rows.pick(chunk.values)) if isinstance(flags, int) else flags
        if not all(one & NO_RECORDED_VALUE for one in flags):
            # A scrape has no deltas. They are derived from it, as by `count`, and may describe one that failed.
            if source.up_labels is None or not all(kind.is_delta for run in plan.runs for kind in run.kinds):
                source.record_up(time + shift, now)
            return
        if flags:
            honored.record_markers(source, time)
        if flags and source.up_labels is None:
            # We may already have forgotten a slow target of our own when its final markers arrive.
            health = Health.GONE if source.group.kind is SourceKind.OWN_TARGET else Health.FAILING
            source.record_health(health, time + shift, now)

    def _record_request(self, source: SampleSource, now: int) -> None:
        store, job, timeline = self._store, source.job, source.timeline
        job.interval = min(job.interval, timeline.interval) or job.interval or timeline.interval
        job.longest_cadence = max(job.longest_cadence, timeline.cadence)
        store.warm_up.record(source, now)
        if source.up_time != NEVER:
            store.never_read.discard(source)
        elif source.up_labels is not None:
            source.was_never_read = store.warm_up.includes(source)
            (store.never_read.add if source.was_never_read else store.never_read.discard)(source)


def _has_only_markers(chunk: Chunk) -> bool:
    return all(flags & NO_RECORDED_VALUE for flags in ([chunk.flags] if isinstance(chunk.flags, int) else chunk.flags))


def _is_handed_over(source: SampleSource, time: int, now: int) -> bool:
    """Whether a collector's final markers are for a target that another collector has scraped since."""
    last = max(source.up_time, source.down_time)
    reporter = source.reporter
    if reporter is source.timeline.sender or (reporter and reporter.has_left) or last <= source.gone_time:
        return False
    if source.timeline.is_first_request:  # We cannot tell how late a sender's first request is.
        return now - source.seen_at <= markers_due_after(source.timeline.cadence or MAX_INTERVAL)
    return last >= time - source.interval > source.gone_time


def _has_new_values(chunk: Chunk, plan: SourcePlan, time: int) -> bool:
    """New values rule out a retry. After a clock is set back, the Go Collector repeats one timestamp for a while."""
    if time != plan.source.timeline.newest or plan.source.duplicates:
        return False
    return any(
        one.times and one.times[-1] == time and value != one.values[-1] and not (flags or skip_reason(value, kind))
        for kinds, rows, series in plan.runs
        for kind, one, (value, _, _, flags) in zip(kinds, series, _points(chunk, 0, 0, kinds, rows), strict=False)
        if not (kind.is_counter or kind.is_delta or kind.part)
    )


def _has_up(chunk: Chunk) -> bool:
    return any(metric.descriptor.name == "up" for metric in chunk.layout.metrics())


def _time_of(chunk: Chunk, plan: SourcePlan, wall: int) -> int:
    """Return the timestamp of the chunk's round. Prefer `up`, because other samples may have explicit timestamps."""
    if isinstance(chunk.times, int):
        return chunk.times // 1000 or wall
    if plan.up_rows:
        return max(chunk.times[row] for row in plan.up_rows) // 1000 or wall
    newest, horizon = max(chunk.times), (wall + FAR_AHEAD) * 1000
    if newest > horizon:  # Ignore timestamps that are far in the future.
        newest = max((one for one in chunk.times if one <= horizon), default=newest)
    return newest // 1000 or wall
