"""Decides whether a series is live, held or ended. This runs at query time, so request order does not matter."""

import enum
from bisect import bisect_left

from pipeline.store.gpus import Gpu, gpu_of, workload_of
from pipeline.store.limits import NEVER, SECOND, Limits
from pipeline.store.series import Series
from pipeline.store.source import Health, SourceKind
from pipeline.store.store import Store

_DEFAULT_INTERVAL = 60 * SECOND  # The default of Prometheus, and of the SDKs.
_MIN_INTERVAL = SECOND


class State(enum.Enum):
    LIVE = "live"
    # It missed a round. Its value still counts, but must not be added to that of a replacement.
    OVERDUE = "overdue"
    FAILING = "failing"
    UNREADABLE = "unreadable"  # Its source reports, but without a usable value for it.
    SILENT = "silent"
    UNCONFIRMED = "unconfirmed"  # It stopped arriving, and we do not know yet whether it has ended.
    ENDED = "ended"


CURRENT = (State.LIVE, State.OVERDUE)


def state_of(series: Series, now: int, store: Store) -> State:
    """Return the state, and record on the series when it was found to be ended or held."""
    if series.ended_at != NEVER:
        source = series.source
        ended_while_gone = NEVER < source.gone_at <= series.ended_at <= source.returned_at
        if not (ended_while_gone and source.has_returned(now, store.limits)):
            return State.ENDED
        series.ended_at = NEVER  # Its source only seemed gone.
    state = _own_state(series, now, store)
    is_due = series.round_time < series.family.round_time or now - series.seen_at > series.family.source.cadence > 0
    if (state is not State.LIVE or is_due) and (gpu := gpu_of(series)):
        state = _gpu_state(series, gpu, state, now, store)
    if state is State.ENDED:
        series.ended_at = now  # From now on, only a new sample revives it.
    elif state is not State.LIVE and _is_held_for_a_fault(series, state):
        series.held_at = now
    return state


def _is_held_for_a_fault(series: Series, state: State) -> bool:
    if state is State.UNCONFIRMED:
        return series.was_held or gpu_of(series) is not None
    return state in (State.FAILING, State.UNREADABLE)


def due_at(series: Series, limits: Limits) -> int:
    """Return the last moment at which a series that is no longer live still counted as on time."""
    source, family = series.source, series.family
    due = series.sampled_at + max(source.cadence * 19 // 20, 0 if source.timeline.cadence else limits.stale_after)
    missed = [at for at in (series.blank_at, source.rival_seen_at, family.seen_at) if at > series.seen_at]
    missed += [series.stale_at] if series.stale_at != NEVER else []
    return min([due, *missed])


def _own_state(series: Series, now: int, store: Store) -> State:
    """Return the state that follows from the series and its source alone, ignoring other series of its GPU."""
    family, limits = series.family, store.limits
    source = family.source
    health, is_stale = source.health(now, limits), series.stale_at != NEVER
    if is_stale and source.confirms_end(series.stale_time, now):
        return State.ENDED
    if is_stale and not series.times and source.group.kind is SourceKind.OWN_TARGET and source.up_labels is None:
        return State.ENDED  # These are the final markers of a target that is long gone.
    if health is Health.GONE:
        if source.group.kind is SourceKind.OWN_TARGET:  # The points of its replacement may still be in the pipeline.
            return State.UNCONFIRMED if now - source.gone_at < store.warm_up.delay else State.ENDED
        return State.UNCONFIRMED if source.may_move and now <= source.handover_deadline(limits) else State.ENDED
    if health is Health.SILENT:
        return State.SILENT
    cadence = source.cadence
    if health is Health.FAILING:
        # `up` itself stays live during failed scrapes, and another collector may still reach the target.
        may_be_live = not is_stale and (series.round_time >= source.down_time or source.is_shared(now))
        if not may_be_live or source.is_late(series.seen_at, cadence, now, limits):
            return State.FAILING
    if is_stale:
        return State.UNCONFIRMED if source.up_labels is not None or source.up_time > series.stale_time else State.SILENT
    if family.is_delta:  # A delta series sends nothing while there is nothing to count.
        is_late = source.is_late(source.seen_at, cadence, now, limits)
        return State.UNREADABLE if not series.times else State.OVERDUE if is_late else State.LIVE
    has_missed_a_round = family.round_time > series.round_time and _has_missed_a_round(series)
    has_rival = source.rival_seen_at > series.seen_at
    if not (has_missed_a_round or has_rival or source.is_late(series.seen_at, cadence, now, limits)):
        return State.LIVE if series.times else State.UNREADABLE
    if not has_missed_a_round and source.up_at > series.seen_at:  # The source may send this metric less often.
        cadence = max(cadence, series.own_interval or limits.scaled(_DEFAULT_INTERVAL))
        if not (has_rival or source.is_late(series.seen_at, cadence, now, limits)):
            return State.LIVE if series.times else State.UNREADABLE
    # Without a marker, only elapsed time shows that the series has left a source that still reports.
    is_page = source.up_labels is not None or source.group.kind is SourceKind.TARGET
    is_whole_page = is_page and not source.is_split and now >= source.resumed_at + source.split_delay
    has_left_page = is_whole_page and has_missed_a_round
    since = series.last_point_at if has_left_page else max(series.last_point_at, source.steady_since())
    if source.up_at - since > limits.silent_after(cadence):
        return State.ENDED
    if series.times and now - series.seen_at <= limits.silent_after(cadence):
        return State.OVERDUE
    return State.UNREADABLE if series.blank_at >= series.seen_at else State.UNCONFIRMED


def _has_missed_a_round(series: Series) -> bool:
    return series.family.round_time - series.round_time > (series.source.cadence or _MIN_INTERVAL) // 2


def was_absent(series: Series, now: int, store: Store) -> bool:
    """Whether the series really ended, as opposed to moving to another exporter or collector."""
    gpu, source = gpu_of(series), series.source
    ended_after_return = NEVER < source.returned_at < series.ended_at
    has_moved = source.gone_at > series.seen_at and (gpu or source.may_move) and not ended_after_return
    if has_moved or (series.was_held and not series.has_ended):
        return False
    reports = store.with_label(series.family.metric, gpu.label, gpu.uuid) if gpu else ()
    return state_of(series, now, store) is State.ENDED and all(one.source is series.source for one in reports)


def _gpu_state(series: Series, gpu: Gpu, state: State, now: int, store: Store) -> State:
    """Adjust the state of a GPU's series. A GPU stays on its node, so the series ends only if another replaces it."""
    source = series.source
    others = [one for one in store.with_label(series.family.metric, gpu.label, gpu.uuid) if one is not series]
    of_instance = [one for one in others if one.label("GPU_I_ID") == gpu.instance]
    newer = [one for one in of_instance if _was_reported_after(one, series)]
    elsewhere = [one for one in newer if one.source is not source and _own_state(one, now, store) is State.LIVE]
    # Keep the series while its exporter exists, as it may outlast the other. A query counts only one of the two.
    is_gone = source.health(now, store.limits) is Health.GONE
    is_exporter_present = not is_gone and now - source.seen_at <= source.max_silence(store.limits)
    if any(not is_exporter_present or workload_of(one) != workload_of(series) for one in elsewhere):
        return State.ENDED
    if _was_released_elsewhere(series, of_instance):
        return State.ENDED
    has_all_parts = not source.is_split or now - series.family.seen_at >= source.split_delay
    is_missing = has_all_parts or series.stale_at != NEVER
    if is_missing and any(one.source is source and _came_after(one, series) for one in newer):
        return State.ENDED  # The GPU now has another pod, or none. The marker may have been lost.
    if store.rejections.has_other(series, gpu.label):
        return State.ENDED  # max_series rejected the series that replaces it.
    if state is State.OVERDUE and _has_missed_a_round(series) and not source.is_split:
        return State.UNREADABLE
    if state is not State.ENDED:
        return state
    known = {gpu.instance} | {one.label("GPU_I_ID") for one in others if one.began_at <= series.seen_at}
    is_repartitioned = any(one.label("GPU_I_ID") not in known and _was_reported_after(one, series) for one in others)
    if is_repartitioned or any(one.source is source for one in newer):
        return State.ENDED
    match source.health(now, store.limits):
        case Health.GONE:  # A new exporter may be about to replace this one.
            return State.UNCONFIRMED if now <= source.handover_deadline(store.limits) else State.ENDED
        case Health.SILENT:
            return State.SILENT
    return State.UNREADABLE


def _was_released_elsewhere(series: Series, reports: list[Series]) -> bool:
    """Whether the GPU's newest reading comes from another exporter, even one that is now down, and lacks the pod."""
    read = [one for one in reports if one.source is not series.source and one.times]
    newest = max(read, key=lambda one: one.sampled_at, default=series)
    last_round = (one for one in read if newest.sampled_at - one.sampled_at <= one.source.interval // 2)
    return newest.sampled_at > series.sampled_at and all(workload_of(one) != workload_of(series) for one in last_round)


def _came_after(other: Series, series: Series) -> bool:
    """Whether `other` is on the page now, but was not in the last round that had `series`."""
    half_round = min(series.source.interval, _MIN_INTERVAL) // 2
    at = bisect_left(other.times, series.round_time - half_round)
    return at < len(other.times) and other.times[at] > series.round_time + half_round


def _was_reported_after(other: Series, series: Series) -> bool:
    if other.source is not series.source:
        return other.seen_at >= series.seen_at
    return other.round_time > series.round_time or other.blank_at > series.seen_at
