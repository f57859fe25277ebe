"""`sum` and `count`: an outage must not lower a total, and a replacement must not be added to what it replaces."""

from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import TypeAlias

from exporters.keda_scaler.evaluation.selection import GroupTotals, LastTotals, Matches
from exporters.keda_scaler.evaluation.terms import Reading, Term
from exporters.keda_scaler.evaluation.window_mean import TotalParts, added
from pipeline.promql.errors import ExecutionError, LimitError
from pipeline.store.limits import NEVER, Limits
from pipeline.store.series import Series
from pipeline.store.state import due_at
from pipeline.store.store import Store

_MAX_PAST_OUTAGES = 20
_MAX_OUTAGES_BACK = 3  # The total before a past outage may itself have held the series of an earlier one.

Levels: TypeAlias = Mapping[Term, Mapping[Series, float]]
AddUp: TypeAlias = Callable[[Levels, int], GroupTotals]  # Evaluates the aggregation on these levels, at a moment.


class Total:
    """The rules apply to whatever the aggregation holds, because `add_up` evaluates it on any set of series."""

    def __init__(self, terms: Sequence[Term], add_up: AddUp, store: Store, now: int) -> None:
        self._terms, self._add_up, self._store, self._now = terms, add_up, store, now
        self._matches = Matches.merged([term.matches for term in terms])
        self._retention = store.limits.retention

    def of_current(self) -> GroupTotals:
        """Return the total without the held series, for a ratio."""
        parts = {term: term.parts(term.matches.current, []) for term in self._terms}
        return self._without_held(parts, LastTotals())[1]

    def value(self, last: LastTotals) -> GroupTotals:
        """max(live, min(live + held, the last total that had nothing held)), for each outage and those after it."""
        last = self.memoize(last)
        parts = {term: term.parts(term.matches.live, _among(term, last.held)) for term in self._terms}
        mean, total = self._without_held(parts, last)
        cut = {group: mean[group] - live for group, live in total.items() if live < mean[group]}
        for began, before in last.before.items():
            levels = {
                term: added(own.levels, {one: level for one, level in own.held.items() if last.held[one][1] >= began})
                for term, own in parts.items()
            }
            filled = {group: value - cut.get(group, 0) for group, value in self._try(levels, self._now).items()}
            total = _highest([total, _capped(filled, before)])
        return total

    def value_at(self, moment: int, last: LastTotals | None, outages_back: int = _MAX_OUTAGES_BACK) -> GroupTotals:
        """Apply the same rule at a past moment, from samples. Without `last`, leave the held series out."""
        readings = {term: term.readings_at(moment) for term in self._terms}

        def levels(is_counted: Callable[[Reading], bool]) -> Levels:
            return {
                term: {
                    series: level
                    for series, reading in own.items()
                    if (level := term.past_level(reading, moment, is_counted=is_counted(reading))) is not None
                }
                for term, own in readings.items()
            }

        every = [reading for own in readings.values() for reading in own.values() if not reading.has_ended]
        outages = {reading.held_since for reading in every} - {NEVER}
        if not every:
            return {}
        live = self._add_up(levels(lambda one: one.is_live), moment)
        if not outages or (last is None and any(one.is_live for one in every)):
            return live
        last = last or LastTotals()
        caps = [total for began, total in last.before.items() if began <= moment]
        caps += [total for began, ended, total in last.over if began <= moment < ended]
        for began in {min(outages), max(outages)}:
            has_samples = all(self._now - began < one.series.family.metric.window for one in every)
            is_known = outages_back and has_samples and began < moment
            caps.append(self.value_at(began, last, outages_back - 1) if is_known else self._total_at(began, last))
        filled = self._try(levels(lambda one: not one.has_ended), moment)
        return _highest([live, *(_capped(filled, cap) for cap in caps)])

    def memoize(self, stored: LastTotals) -> LastTotals:
        """Compute the total before each outage from samples, so that it does not depend on when KEDA polled.

        It works on a copy, and returns that, because a heavy query may be stopped, or let another poll run meanwhile.
        """
        known, missing = stored.held, self._held()
        held = {one: known[one] for one in missing if one in known and known[one][0] == one.seen_at}
        new = {series: self._missed_at(series) for series in missing if series not in held}
        fresh = {series: series for series in self._matches.all()} if len(held) < len(known) else {}
        over = {fresh.get(series, series): times for series, times in known.items() if series not in held}
        first = min(new.values(), default=self._now)
        goes_on = held or any(series.has_gap_at(first) for series in over if new)
        before = dict(stored.before) if goes_on else {}
        last = LastTotals(held=held | {series: (series.seen_at, due) for series, due in new.items()})
        # A series that ended without being held had no outage. One that began in its last round may have replaced it.
        ended = (times for series, times in over.items() if series.has_ended and not series.was_held)
        for due, seen_at in {due: seen_at for seen_at, due in ended if due in before}.items():
            if seen_at > self._now - self._retention:
                before[due] = _capped(self._total_at(seen_at, last), before[due])
        for began in self._outage_starts(first, max(new.values())) if new else ():
            were_held = {series for series in over if series.has_gap_at(began)}  # They pass on their old total.
            before[began] = None if self._has_no_cap(began) else self._total_at(began, last, were_held)
        last.before = _ongoing_outages(before, sorted(due for _, due in last.held.values()))
        past = ((began, self._now, total) for began, total in stored.before.items() if began not in last.before)
        last.over = (*stored.over, *past)[-_MAX_PAST_OUTAGES:]
        stored.held, stored.before, stored.over = last.held, last.before, last.over
        return last

    def _try(self, levels: Levels, moment: int) -> GroupTotals:
        """A held series and its replacement may both match in a join. Then only the live series count."""
        try:
            return self._add_up(levels, moment)
        except LimitError:
            raise
        except ExecutionError:
            return {}

    def _without_held(self, parts: Mapping[Term, TotalParts], last: LastTotals) -> tuple[GroupTotals, GroupTotals]:
        """Return the live total, and the same with a cap on its estimates, so that no series meets its replacement."""
        mean = self._add_up({term: own.levels for term, own in parts.items()}, self._now)
        gaps = [
            moment
            for term, own in parts.items()
            if any(own.estimated.values()) and max(own.turnover_at + 1, self._now - term.window) > min(own.gaps)
            for moment in (min(own.gaps), max(own.gaps))
        ]
        if not gaps:
            return mean, mean
        totals = [self._total_at(moment, last, only_read=True) for moment in {*gaps, self._now}]
        caps = [*totals, *last.before.values()]
        sampled = self._add_up({term: own.sampled for term, own in parts.items()}, self._now)
        capped = _highest([sampled, *(_capped(mean, cap) for cap in caps)])
        return mean, {group: capped.get(group, value) for group, value in mean.items()}

    def _total_at(
        self, moment: int, last: LastTotals, without: Container[Series] = (), *, only_read: bool = False
    ) -> GroupTotals:
        """Return the total at a past moment. `only_read` omits the series that were in a gap then."""
        matches, limits = self._matches, self._store.limits
        present = [*matches.live, *(series for series, (_, due) in last.held.items() if due >= moment)]
        present += [one for one in matches.ended if one.times and due_at(one, limits) >= moment]
        present = [one for one in present if one not in matches.returned and one not in without]
        present = [one for one in present if self._existed_at(one, moment)]
        counted = dict.fromkeys(one for one in present if not only_read or self._was_read_at(one, moment))
        means = {term: {one: term.level_at(one, moment) for one in _among(term, counted)} for term in self._terms}
        newest = dict(means)
        for term in (term for term in self._terms if term.is_share and term.operation == "rate"):
            means[term] = {one: level * term.presence(one, moment) for one, level in means[term].items()}
            newest[term] = {
                one: term.level_at(one, moment, of_one_round=True) if one.source.reports_when_idle else mean
                for one, mean in means[term].items()
            }
        # Take the larger: one round's rate is noisy, but the mean lags behind a load that has just risen.
        return _highest([self._try(levels, moment) for levels in ([means] if newest == means else [means, newest])])

    def _was_read_at(self, series: Series, moment: int) -> bool:
        times, window = series.times, series.family.metric.window
        may_have_expired = bool(times) and times[-1] - times[0] >= window - series.interval
        reports = series, *self._matches.redundant.get(series, ())
        has_sample = may_have_expired or series.family.is_delta or any(one.count_until(moment) for one in reports)
        return has_sample and not series.has_gap_at(moment)

    def _existed_at(self, series: Series, moment: int) -> bool:
        """A series that was first read later, after an outage of its source, was not part of the total then."""
        if series.began_at > moment:
            return self._store.warm_up.may_predate(series)
        if series.source.steady_since() <= moment or series.seen_at - moment >= series.family.metric.window:
            return True
        has_sample = series.count_until(moment) > 0 or series in self._matches.redundant
        return has_sample or self._store.warm_up.may_predate(series)

    def _missed_at(self, series: Series) -> int:
        due = due_at(series, self._store.limits)
        return max(due, series.source.resumed_at) if series in self._matches.returned else due

    def _has_no_cap(self, began: int) -> bool:
        """There is no earlier total if the outage began in the warm-up and kept a source from ever being read."""
        return any(began <= self._store.warm_up.ended_for(source) for source in self._matches.never_read)

    def _outage_starts(self, first: int, last: int) -> set[int]:
        """A series that has since ended may have been held when the first was missed. Then the outage began earlier."""
        limits = self._store.limits
        ended = (one for one in self._matches.ended if one.times and _held_until(one, limits) > first)
        return {first, last, min([first, *(due_at(one, limits) for one in ended)])}

    def _held(self) -> list[Series]:
        return [one for one in (*self._matches.overdue, *self._matches.held) if one.times and not _came_late(one)]


def _among(term: Term, series: Mapping[Series, object]) -> list[Series]:
    return [one for one in term.matches.all() if one in series] if series else []


def _highest(totals: Iterable[GroupTotals]) -> GroupTotals:
    highest: GroupTotals = {}
    for group, value in chain.from_iterable(total.items() for total in totals):
        highest[group] = max(highest.get(group, value), value)
    return highest


def _capped(total: GroupTotals, cap: GroupTotals | None) -> GroupTotals:
    """A group that the cap lacks did not exist then."""
    return total if cap is None else {group: min(value, cap[group]) for group, value in total.items() if group in cap}


def _ongoing_outages(before: dict[int, GroupTotals | None], missed: list[int]) -> dict[int, GroupTotals | None]:
    """Keep the ongoing outages. A finished one passes its total to the next, whose own lacks the series held then."""
    lasting: dict[int, GroupTotals | None] = {}
    inherited: GroupTotals | None = None
    for began, following in pairwise([*sorted(before), -NEVER]):
        own = before[began]
        inherited = None if own is None else _highest([inherited or {}, own])
        if bisect_left(missed, following) > bisect_left(missed, began):
            lasting[began], inherited = inherited, None
    return lasting


def _held_until(series: Series, limits: Limits) -> int:
    """Return when the hold ended, for a series that has ended or whose hold has expired."""
    if not series.has_ended:
        return series.source.seen_at + series.source.max_silence(limits)
    return series.ended_at if series.was_held else NEVER


def _came_late(series: Series) -> bool:
    """Whether the series' only sample came in an out-of-order request, so that it was never part of a total."""
    family = series.family
    is_new = series.stale_at == NEVER and len(series.times) == 1
    return is_new and series.round_time < family.round_time and series.seen_at >= family.seen_at
