"""Takes batches, and reports on this process's own targets, into the store."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from pipeline.data.batch import Batch, Chunk, IntColumn, Rows, spread
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.store.duplicates import Point
from pipeline.store.honor_labels import UnwellRounds
from pipeline.store.identity import Origin, Part, Sources, note_moved_attributes, origin_of
from pipeline.store.kinds import flaw_of
from pipeline.store.labels import Labels
from pipeline.store.limits import LONGEST_INTERVAL, NEVER, SECOND, markers_due_after, microseconds
from pipeline.store.plan import ROWS_PER_STEP, Plan, Planner, SourcePlan, at_row, live_series
from pipeline.store.source import REST_OF_A_ROUND, Health, Kind, Source
from pipeline.store.store import Store
from pipeline.store.targets import TargetEvent, TargetReport
from pipeline.store.timeline import FAR_AHEAD
from pipeline.store.write import Round

_MAX_RESOURCES = 4  # Of one source, that are remembered.


class Arrival(NamedTuple):
    now: int
    wall: int  # Since 1970.


class Ingest:
    def __init__(self, store: Store, on_skip: Callable[[str, int], None]) -> None:
        self._store, self._on_skip = store, on_skip

    def add(self, batch: Batch, moment: Arrival) -> Iterator[None]:
        """The caller holds the store's lock for each step, and lets no other batch and no sweep in between."""
        done = 0
        for rows in self._add(batch, moment):
            if (done := done + rows) >= ROWS_PER_STEP:
                done = 0
                yield

    def report(self, report: TargetReport, moment: Arrival) -> None:
        """The caller holds the store's lock."""
        store, sources = self._store, self._store.own_targets.get(report.target)
        if sources is None:
            if report.outcome in (TargetEvent.DROPPED, TargetEvent.GONE):
                return
            names = {"service.name": report.labels.get("job", ""), "service.instance.id": report.labels["instance"]}
            resource = store.resource_labels.of({**report.labels, **names})
            finder = Sources(store, origin_of(resource, report.target), resource, moment.now)
            sources = [finder.of(Part(None, True, (), (), 0))]
        for source in sources:
            if report.outcome is TargetEvent.DROPPED:
                source.doubted_at = moment.now
                continue
            if report.outcome is TargetEvent.GONE:
                source.note_gone(max(source.timeline.newest, source.healthy, source.failed) + 1, moment.now)
                continue
            source.up_labels = source.up_labels or store.point_labels.of(report.labels)
            time, delay = report.time_ms * 1000, store.warm_up.delay
            source.note_arrival(moment.now, store.limits)
            time += source.timeline.place(None, time, *moment)
            source.timeline.expect(microseconds(report.interval), delay)
            if report.outcome is TargetEvent.UP:
                source.note_healthy(time, moment.now, delay)
            else:
                source.note_failure(time, moment.now)
            self._note_heard(source, moment.now)

    def _add(self, batch: Batch, moment: Arrival) -> Iterator[int]:
        store, chunks = self._store, [chunk for chunk in batch.chunks if chunk.layout.size]
        copies: dict[int, int] = {}
        unwell = UnwellRounds(store, moment.now)
        if len(chunks) > 1:
            yield from self._compare(chunks, copies)
        for number, chunk in enumerate(chunks):
            question = store, copies.get(number, 0)
            plan: Plan | None = chunk.layout.memo.get(question)
            if plan is None or not plan.fits(chunk, store):
                plan = yield from Planner(store, chunk, question[1], moment.now).steps()
                self._on_skip("max_series", plan.refused)
                if plan.edition >= 0:
                    chunk.layout.memoize(question, plan)
            for part in plan.parts:
                yield from self._write(chunk, plan.resource, part, batch.sender, moment, unwell)
        unwell.link()

    def _compare(self, chunks: Sequence[Chunk], copies: dict[int, int]) -> Iterator[int]:
        """Finds chunks that have series of an earlier one, with the same time. They count too, if they can."""
        store, rounds = self._store, dict[tuple[Origin, int], list[int]]()
        resources = [store.resource_labels.of_attributes(one.layout.resource.attributes) for one in chunks]
        sidecars: dict[tuple[str, int], list[int]] = {}
        for number, (chunk, resource) in enumerate(zip(chunks, resources, strict=True)):
            origin, time = origin_of(resource, chunk.layout.resource.target), at_row(chunk.times, 0)
            rounds.setdefault((origin, time), []).append(number)
            if origin.kind is Kind.SIDECAR:
                sidecars.setdefault((origin.job, time), []).append(number)
            yield 4
        for (job, _), numbers in sidecars.items():
            with_up = [resources[number] for number in numbers if _has_up(chunks[number])]
            for resource in (resources[number] for number in numbers) if len(with_up) == 1 else ():
                if resource.includes(with_up[0]):
                    note_moved_attributes(store, job, with_up[0], resource)
        for (origin, _), numbers in rounds.items():
            seen: dict[tuple[str, Labels], list[int]] = {}
            for number in numbers if len(numbers) > 1 else ():
                series = live_series(chunks[number], self._store)
                earlier = max((seen[one] for one in series if one in seen), key=len, default=[])
                if earlier and origin.kind in (Kind.SDK, Kind.SIDECAR):
                    # A request and its retry may be in one batch.
                    is_retry = any(tuple(chunks[one].values) == tuple(chunks[number].values) for one in earlier[:2])
                    copies[number] = 0 if is_retry else len(earlier)
                elif earlier and not any(one[0] == "up" and one in seen for one in series):  # Else two collectors.
                    note_moved_attributes(self._store, origin.job, resources[earlier[0]], resources[number])
                for one in series:
                    seen.setdefault(one, []).append(number)
                yield len(series)

    def _write(
        self, chunk: Chunk, resource: Labels, plan: SourcePlan, sender: str, moment: Arrival, unwell: UnwellRounds
    ) -> Iterator[int]:
        store, source, now = self._store, plan.source, moment.now
        time = _time_of(chunk, plan, moment.wall)
        sender_id = self._sender_id(source, resource, sender)
        is_repeat = source.timeline.is_repeat(sender_id, time, now, SECOND if plan.up_rows else REST_OF_A_ROUND)
        if not is_repeat or _has_new_values(chunk, plan, time + source.timeline.shift):
            shift = self._place(source, chunk, resource, sender, time, moment)
            if plan.up_rows and source.group.kind is not Kind.OWN_TARGET:
                source.timeline.note_scrape(time, now)
        elif plan.up_rows and not source.copies:  # A retry.
            self._on_skip("repeated_or_late", sum(len(series) for _, _, series in plan.runs))
            return
        else:  # Or a late part of a split scrape. Its points may be new, but it is no sign of life.
            shift, now = source.timeline.place_repeat(sender_id), source.heard
        source.note_chunk(time, chunk.layout.size, now)
        source.note_sender()
        has_only_markers = source.group.kind is Kind.TARGET and _has_only_markers(chunk)
        if has_only_markers:
            is_handed_over = not source.timeline.is_behind and _is_handed_over(source, time + shift, now)
            source.timeline.note_markers()
            if is_handed_over:
                source.job.shared_at = now
                self._note_heard(source, now)
                return
        if source.timeline.is_behind:
            for family in list(source.families.values()):
                family.correct()
                yield len(family.series)
        for family in list(source.families.values()) if source.timeline.offset_drop else ():
            family.shift_born(source.timeline.offset_drop)
            yield len(family.series)
        source.note_arrival(now, store.limits, has_only_markers=has_only_markers)

        def placed(times: IntColumn) -> Any:
            if isinstance(times, int):
                return repeat((times // 1000 or moment.wall) + shift)
            return [(one // 1000 or moment.wall) + shift for one in times]

        def points(rows: Rows, part: Callable[[Any], Any] | None) -> Iterator[tuple[Any, int, int, int]]:
            values = rows.pick(chunk.values)
            columns = (spread(rows.pick_ints(column)) for column in (chunk.start_times, chunk.flags))
            return zip(
                map(part, values) if part else values, placed(rows.pick_ints(chunk.times)), *columns, strict=False
            )

        writer = Round(store, source, resource, time + shift, now, self._on_skip)
        if chunk.flags and chunk.layout.size > ROWS_PER_STEP:
            # Markers go first, or a query between two steps could count a series beside the one that replaces it.
            for kind, rows, series in plan.runs:
                for one, point in zip(series, points(rows, None), strict=False):
                    if point[3] & NO_RECORDED_VALUE:
                        writer.write(kind, [one], [point])
                yield len(series) // 2
        for kind, rows, series in plan.runs:
            writer.write(kind, series, points(rows, kind.part))
            yield len(series)
        for duplicates in plan.duplicates:
            given = points(Rows(duplicates.rows), duplicates.kind.part)
            is_one_round = len(plan.up_rows) == 1 or source.group.kind is Kind.OWN_TARGET
            yield from writer.write_copies(duplicates, list(map(Point._make, given)), is_one_round=is_one_round)
        if not (source.is_outdated_by_other or (has_only_markers and source.timeline.is_behind)):
            self._note_health(chunk, plan, time, shift, now, unwell)
        self._note_heard(source, now)

    def _place(self, source: Source, chunk: Chunk, resource: Labels, sender: str, time: int, moment: Arrival) -> int:
        """Notes who sent it and when, and gives the shift of its times."""
        now, job, timeline = moment.now, source.job, source.timeline
        if resource not in source.resources and len(source.resources) >= _MAX_RESOURCES:
            del source.resources[min(source.resources, key=source.resources.__getitem__)]
        source.resources[resource] = now
        if source.group.kind is Kind.OWN_TARGET:
            source.resource = resource
            return timeline.shift
        if source.group.kind is not Kind.TARGET:
            source.note_address(sender, now)
            # A sidecar sends its last markers when it stops, so they say nothing of its interval.
            return timeline.place(None, time, *moment, is_round=not (_has_only_markers(chunk) and _has_up(chunk)))
        if resource is not source.resource and sender == job.sender and time + timeline.shift == timeline.newest:
            note_moved_attributes(self._store, job.name, source.resource, resource, only_labels=True)
        self._store.warm_up.note_sender(source, sender, now)
        shift = timeline.place(self._sender_id(source, resource, sender), time, *moment)
        if source.is_shared(now) or (sender != job.sender and sender and job.sender):
            job.shared_at = now
        source.resource, job.sender = resource, sender
        return shift

    def _sender_id(self, source: Source, resource: Labels, sender: str) -> Hashable:
        """Only a target can have several senders."""
        if source.group.kind is not Kind.TARGET:
            return None
        moved = self._store.moved_attributes.get(source.job.name)
        return sender, tuple([pair for pair in resource.items() if pair[0] not in moved]) if moved else resource

    def _note_health(
        self, chunk: Chunk, plan: SourcePlan, time: int, shift: int, now: int, unwell: UnwellRounds
    ) -> None:
        source = plan.source
        if time + shift >= max(source.healthy, source.failed):
            source.reporter = source.timeline.sender
        source.first_time = time + shift if source.first_time == NEVER else source.first_time
        if plan.up_rows and source.group.kind is not Kind.OWN_TARGET:
            for row in sorted(plan.up_rows, key=lambda row: at_row(chunk.times, row)):
                at = at_row(chunk.times, row) // 1000 or time
                is_stale = at_row(chunk.flags, row) & NO_RECORDED_VALUE
                health = Health.GONE if is_stale else Health.REPORTING if chunk.values[row] == 1 else Health.FAILING
                source.note_health(health, at + shift, now)
                unwell.note_up(source, health, at)
            return
        flags = plan.data_rows.pick_ints(chunk.flags)
        flags = [flags] * bool(plan.data_rows.pick(chunk.values)) if isinstance(flags, int) else flags
        if not all(one & NO_RECORDED_VALUE for one in flags):
            source.note_healthy(time + shift, now)
            return
        if flags:
            unwell.note_markers(source, time)
        if flags and source.up_labels is None:
            # A slow target of our own may have been forgotten by the time of its last markers.
            (source.note_gone if source.group.kind is Kind.OWN_TARGET else source.note_failure)(time + shift, now)

    def _note_heard(self, source: Source, now: int) -> None:
        store = self._store
        job, timeline = source.job, source.timeline
        job.interval = min(job.interval, timeline.interval) or job.interval or timeline.interval
        job.longest_cadence = max(job.longest_cadence, timeline.cadence)
        store.warm_up.note(source, now)
        if source.healthy != NEVER:
            store.never_read.discard(source)
        elif source.up_labels is not None:
            source.was_unread = store.warm_up.includes(source)
            (store.never_read.add if source.was_unread else store.never_read.discard)(source)


def _has_only_markers(chunk: Chunk) -> bool:
    return all(flags & NO_RECORDED_VALUE for flags in ([chunk.flags] if isinstance(chunk.flags, int) else chunk.flags))


def _is_handed_over(source: Source, time: int, now: int) -> bool:
    """Whether a collector's last markers are for a target that another has scraped since it last did."""
    last = max(source.healthy, source.failed)
    reporter = source.reporter
    if reporter is source.timeline.sender or (reporter and reporter.has_left) or last <= source.gone:
        return False
    if source.timeline.is_first_request:  # Then nothing tells how late they are.
        return now - source.heard <= markers_due_after(source.timeline.cadence or LONGEST_INTERVAL)
    return last >= time - source.interval > source.gone


def _has_new_values(chunk: Chunk, plan: SourcePlan, time: int) -> bool:
    """Then it is no retry: the Go Collector gives every scrape one time while a clock that was set back catches up."""
    if time != plan.source.timeline.newest or plan.source.copies:
        return False
    return any(
        one.times and one.times[-1] == time and value != one.values[-1] and not (flags or flaw_of(value, kind))
        for kind, rows, series in plan.runs
        if not (kind.is_counter or kind.is_delta or kind.part)
        for one, value, flags in zip(series, rows.pick(chunk.values), spread(rows.pick_ints(chunk.flags)), strict=False)
    )


def _has_up(chunk: Chunk) -> bool:
    return any(metric.descriptor.name == "up" for metric in chunk.layout.metrics())


def _time_of(chunk: Chunk, plan: SourcePlan, wall: int) -> int:
    """When its round was. A sample may bring a time of its own, but `up` does not."""
    if isinstance(chunk.times, int):
        return chunk.times // 1000 or wall
    if plan.up_rows:
        return max(chunk.times[row] for row in plan.up_rows) // 1000 or wall
    newest, horizon = max(chunk.times), (wall + FAR_AHEAD) * 1000
    if newest > horizon:  # One time far ahead says nothing of the others.
        newest = max((one for one in chunk.times if one <= horizon), default=newest)
    return newest // 1000 or wall
