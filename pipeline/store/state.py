"""Whether a series is live, held or ended. It is worked out when asked, so the order of requests does not matter."""

import enum
from bisect import bisect_left
from typing import TYPE_CHECKING

from pipeline.store.gpus import Gpu, gpu_of, workload_of
from pipeline.store.limits import NEVER, SECOND, Limits
from pipeline.store.series import Series
from pipeline.store.source import Health, Kind

if TYPE_CHECKING:
    from pipeline.store.store import Store

_USUAL_INTERVAL = 60 * SECOND  # The default of Prometheus, and of the SDKs.
_SHORTEST_ROUND = SECOND


class State(enum.Enum):
    LIVE = "live"
    # It has missed its turn. Its value is still good, but a series that replaces it must not be added on top.
    OVERDUE = "overdue"
    FAILING = "failing"
    UNREADABLE = "unreadable"  # Its source reports, but has no value for it.
    SILENT = "silent"
    UNCONFIRMED = "unconfirmed"  # It has stopped, and the next moments will show whether it has ended.
    ENDED = "ended"

    @property
    def word(self) -> str:
        """As users are told."""
        return "live" if self in CURRENT else "ended" if self is State.ENDED else "held"


CURRENT = (State.LIVE, State.OVERDUE)


def state_of(series: Series, now: int, store: "Store") -> State:
    if series.ended_at != NEVER:
        source = series.source
        if not (NEVER < source.gone_at <= series.ended_at <= source.back_at and source.is_back(now, store.limits)):
            return State.ENDED
        series.ended_at = NEVER  # Its source only seemed gone.
    state = _own_state(series, now, store)
    is_due = series.round < series.family.round or now - series.heard > series.family.source.cadence > 0
    if (state is not State.LIVE or is_due) and (gpu := gpu_of(series)):
        state = _gpu_state(series, gpu, state, now, store)
    if state is State.ENDED:
        series.ended_at = now  # What its source does later does not bring it back; only a sample does.
    elif state is not State.LIVE and _is_held_for_a_fault(series, state):
        series.held_at = now
    return state


def _is_held_for_a_fault(series: Series, state: State) -> bool:
    if state is State.UNCONFIRMED:
        return series.was_held or gpu_of(series) is not None
    return state in (State.FAILING, State.UNREADABLE)


def due_at(series: Series, limits: Limits) -> int:
    """The last moment before a series that is not live was missed."""
    source, family = series.source, series.family
    due = series.sampled_at + max(source.cadence * 19 // 20, 0 if source.timeline.cadence else limits.stale_after)
    missed = [at for at in (series.blanked, source.doubted_at, family.heard) if at > series.heard]
    missed += [series.marked] if series.marked != NEVER else []
    return min([due, *missed])


def _own_state(series: Series, now: int, store: "Store") -> State:
    family, limits = series.family, store.limits
    source = family.source
    health, is_marked = source.health(now, limits), series.marked != NEVER
    if is_marked and source.vouches_for(series.marker, now):
        return State.ENDED
    if is_marked and not series.times and source.group.kind is Kind.OWN_TARGET and source.up_labels is None:
        return State.ENDED  # The last markers of a target that is long gone.
    if health is Health.GONE:
        if source.group.kind is Kind.OWN_TARGET:  # The points of one that replaces it may be on their way.
            return State.UNCONFIRMED if now - source.gone_at < store.warm_up.delay else State.ENDED
        return State.UNCONFIRMED if source.may_move and now <= source.taken_over_by(limits) else State.ENDED
    if health is Health.SILENT:
        return State.SILENT
    cadence = source.cadence
    if health is Health.FAILING:
        # `up` itself comes with each failed scrape, and another collector may still get through.
        may_be_live = not is_marked and (series.round >= source.failed or source.is_shared(now))
        if not may_be_live or source.is_late(series.heard, cadence, now, limits):
            return State.FAILING
    if is_marked:
        return State.UNCONFIRMED if source.up_labels is not None or source.healthy > series.marker else State.SILENT
    if family.is_delta:  # It sends nothing while there is nothing to count.
        is_late = source.is_late(source.heard, cadence, now, limits)
        return State.UNREADABLE if not series.times else State.OVERDUE if is_late else State.LIVE
    has_missed_a_round = family.round > series.round and _has_missed_a_round(series)
    if (
        not has_missed_a_round
        and source.doubted_at <= series.heard
        and not source.is_late(series.heard, cadence, now, limits)
    ):
        return State.LIVE if series.times else State.UNREADABLE
    if not has_missed_a_round and source.healthy_at > series.heard:  # Its source may send this metric less often.
        cadence = max(cadence, series.own_interval or limits.scaled(_USUAL_INTERVAL))
        if source.doubted_at <= series.heard and not source.is_late(series.heard, cadence, now, limits):
            return State.LIVE if series.times else State.UNREADABLE
    # With no marker, only time tells that it has left a source that goes on.
    is_page = source.up_labels is not None or source.group.kind is Kind.TARGET
    is_whole_page = is_page and not source.is_split and now >= source.resumed_at + source.rest_of_a_round
    since = series.last_seen if is_whole_page and has_missed_a_round else max(series.last_seen, source.steady_since())
    if source.healthy_at - since > limits.silent_after(cadence):
        return State.ENDED
    if series.times and now - series.heard <= limits.silent_after(cadence):
        return State.OVERDUE
    return State.UNREADABLE if series.blanked >= series.heard else State.UNCONFIRMED


def _has_missed_a_round(series: Series) -> bool:
    return series.family.round - series.round > (series.source.cadence or _SHORTEST_ROUND) // 2


def was_absent(series: Series, now: int, store: "Store") -> bool:
    """Whether it has ended; and not only because another exporter or collector took over."""
    gpu, source = gpu_of(series), series.source
    has_moved = (
        source.gone_at > series.heard and (gpu or source.may_move) and not NEVER < source.back_at < series.ended_at
    )
    if has_moved or (series.was_held and not series.has_ended):
        return False
    reports = store.with_label(series.family.metric, gpu.label, gpu.uuid) if gpu else ()
    return state_of(series, now, store) is State.ENDED and all(one.source is series.source for one in reports)


def _gpu_state(series: Series, gpu: Gpu, state: State, now: int, store: "Store") -> State:
    """A GPU does not leave its node. So its series ends only when the GPU is reported otherwise."""
    source = series.source
    others = [one for one in store.with_label(series.family.metric, gpu.label, gpu.uuid) if one is not series]
    of_instance = [one for one in others if one.label("GPU_I_ID") == gpu.instance]
    same = [one for one in of_instance if _was_reported_after(one, series)]
    elsewhere = [one for one in same if one.source is not source and _own_state(one, now, store) is State.LIVE]
    # An exporter that is still there may outlast the other. Until then a query counts only one of the two.
    is_gone = source.health(now, store.limits) is Health.GONE
    is_there = not is_gone and now - source.heard <= source.leaves_after(store.limits)
    if any(not is_there or workload_of(one) != workload_of(series) for one in elsewhere):
        return State.ENDED
    if _was_released_elsewhere(series, of_instance):
        return State.ENDED
    is_whole = not source.is_split or now - series.family.heard >= source.rest_of_a_round or series.marked != NEVER
    if is_whole and any(one.source is source and _came_after(one, series) for one in same):
        return State.ENDED  # It has another pod, or none. The marker may have been lost.
    if store.refusals.has_other(series, gpu.label):
        return State.ENDED  # max_series keeps out its next row.
    if state is State.OVERDUE and _has_missed_a_round(series) and not source.is_split:
        return State.UNREADABLE
    if state is not State.ENDED:
        return state
    known = {gpu.instance} | {one.label("GPU_I_ID") for one in others if one.born <= series.heard}
    is_repartitioned = any(one.label("GPU_I_ID") not in known and _was_reported_after(one, series) for one in others)
    if is_repartitioned or any(one.source is source for one in same):
        return State.ENDED
    match source.health(now, store.limits):
        case Health.GONE:  # Its exporter may only be being replaced.
            return State.UNCONFIRMED if now <= source.taken_over_by(store.limits) else State.ENDED
        case Health.SILENT:
            return State.SILENT
    return State.UNREADABLE


def _was_released_elsewhere(series: Series, reports: list[Series]) -> bool:
    """Whether the GPU's newest reading is another exporter's, and lacks the pod. That one may have failed since."""
    read = [one for one in reports if one.source is not series.source and one.times]
    newest = max(read, key=lambda one: one.sampled_at, default=series)
    last_round = (one for one in read if newest.sampled_at - one.sampled_at <= one.source.interval // 2)
    return newest.sampled_at > series.sampled_at and all(workload_of(one) != workload_of(series) for one in last_round)


def _came_after(other: Series, series: Series) -> bool:
    """Whether it is on the page now, and was not in the last round that had the series."""
    half_round = min(series.source.interval, _SHORTEST_ROUND) // 2
    at = bisect_left(other.times, series.round - half_round)
    return at < len(other.times) and other.times[at] > series.round + half_round


def _was_reported_after(other: Series, series: Series) -> bool:
    if other.source is not series.source:
        return other.heard >= series.heard
    return other.round > series.round or other.blanked > series.heard
