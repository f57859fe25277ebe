"""The least and the most that an answer can be: the true load, over the time that sampling can lag behind it."""

from math import inf
from typing import NamedTuple

from tests.simulation.arrivals import STALE_AFTER
from tests.simulation.evidence import Evidence, View
from tests.simulation.excuses import Excuse
from tests.simulation.world import CLOCK_ERROR, Pod, Query


class Range(NamedTuple):
    low: float
    high: float


def _union(ranges: list[Range]) -> Range:
    return Range(min(one.low for one in ranges), max(one.high for one in ranges))


def _sum(ranges: list[Range]) -> Range:
    return Range(sum(one.low for one in ranges), sum(one.high for one in ranges))


class Bounds:
    """Of one query, where the given excuses are accepted. An index is one into the evidence's moments.

    A step is the time from the moment before up to that moment.
    """

    def __init__(self, evidence: Evidence, query: Query, excuses: frozenset[Excuse]) -> None:
        self._evidence, self._query, self._excuses = evidence, query, excuses
        self._steps: dict[tuple[int, float], list[Range]] = {}
        self._step_totals: dict[tuple[int, float], Range] = {}

    def at(self, index: int, answering_since: float) -> Range:
        if self._query.operation != "last_one":
            return self._mean_total(index, answering_since)
        if self._query.aggregate in {"max", "avg"}:
            return self._of_live(index)
        return self._total(index, self._parts(index), self._evidence.views[index])

    def _part(self, pod: Pod, view: View, start: float, end: float, ahead: float, *, is_count: bool) -> Range:
        """What a pod can add to a total at any time from start to end.

        In a mean, a sample may stand for the interval before it. One may be read up to `ahead` after `end`.
        """
        evidence, measure = self._evidence, pod.count_range if is_count else pod.load_range
        interval = evidence.arrivals.interval(pod)
        extra = interval if self._query.operation == "rate" else 0  # A rate's older sample is one more interval back.
        since, until = start - evidence.lag(pod) - extra, end + min(ahead, interval)
        low, high = measure(since, until)
        if Excuse.HEARD_ONCE in self._excuses and ahead and evidence.is_heard_once(pod, end + ahead):
            high = measure(since, end + ahead)[1]  # Its sample may stand for an interval of the job's others.
        if evidence.may_await_markers(pod, max(start, min(end, pod.end))):
            high = measure(start - evidence.marker_lag(pod) - extra, until)[1]
        if view.old_value in self._excuses:
            # The last value of a held rate is a mean over the window.
            read_at = view.read_at - (self._query.window if extra and view.may_be_held else 0)
            if read_at < since:
                old = measure(read_at, end)
                low, high = min(low, old[0]), max(high, old[1])
        if Excuse.STARTED_UNSEEN in self._excuses and ahead and (read := evidence.first_read_after_gap(pod, end)):
            high = max(high, measure(read - evidence.lag(pod), read)[1])  # It may have been there all through the gap.
        if Excuse.CHANGED_UNSEEN in self._excuses and ahead and view.left_out and (gap := evidence.gap_at(pod, end)):
            # Once it is read again, a mean knows that it was there in between, but not with what load.
            high = max(high, min(measure(read - evidence.lag(pod) - extra, read)[1] for read in gap))
        if Excuse.STARTED_UNSEEN in self._excuses and start < end and evidence.is_just_read(pod, start):
            low = 0
        return Range(0 if view.left_out in self._excuses else low, high)

    def _parts(self, index: int, *, is_count: bool = False) -> list[Range]:
        evidence, is_count = self._evidence, is_count or self._query.aggregate == "count"
        at, views = evidence.moments[index], evidence.views[index]
        return [self._part(*one, at, at, 0, is_count=is_count) for one in zip(evidence.pods, views, strict=True)]

    def _step_parts(self, index: int, ahead: float = 0) -> list[Range]:
        if (index, ahead) not in self._steps:
            evidence, is_count = self._evidence, self._query.aggregate == "count"
            start, end = evidence.moments[index - 1 : index + 1]
            self._steps[index, ahead] = parts = []
            for pod, before, after in zip(evidence.pods, *evidence.views[index - 1 : index + 1], strict=True):
                part = self._part(pod, after, start, end, ahead, is_count=is_count)
                if self._excuses:
                    part = _union([part, self._part(pod, before, start, end, ahead, is_count=is_count)])
                parts.append(part)
        return self._steps[index, ahead]

    def _step_views(self, index: int) -> list[View]:
        return [
            View(
                may_be_held=before.may_be_held or after.may_be_held,
                is_held=before.is_held and after.is_held,
                read_at=min(before.read_at, after.read_at),
            )
            for before, after in zip(*self._evidence.views[index - 1 : index + 1], strict=True)
        ]

    def _total(self, index: int, parts: list[Range], views: list[View]) -> Range:
        """max(live, min(live + held, the last total that had nothing held))"""
        low, high = _sum(parts)
        if not self._excuses or not any(view.may_be_held for view in views):
            return Range(low, high)
        cap, pairs = self._last_whole_total(index), list(zip(parts, views, strict=True))
        if Excuse.HELD_IN_WARM_UP in self._excuses and any(
            view.may_be_held and view.read_at < self._evidence.arrivals.warm_at for view in views
        ):
            cap = cap._replace(high=high)
        if Excuse.CAPPED in self._excuses:
            low = max(sum(part.low for part, view in pairs if not view.may_be_held), min(low, cap.low))
        return Range(low, max(sum(part.high for part, view in pairs if not view.is_held), min(high, cap.high)))

    def _last_whole_total(self, index: int) -> Range:
        """It is from the last poll with nothing held, or from any time since at which nothing need have been."""
        evidence, totals, grown = self._evidence, [], 0.0
        for step in range(index, 0, -1):
            # A later outage must not lower what the live matches had reached by then.
            pairs = zip(self._step_parts(step), self._step_views(step), strict=True)
            grown = max(grown, sum(part.high for part, view in pairs if not view.is_held))
            if not any(view.is_held for view in self._step_views(step)):
                totals.append(_sum(self._step_parts(step)))
            is_whole = not any(view.may_be_held for view in evidence.views[step - 1])
            if is_whole and evidence.moments[step - 1] in evidence.polls:
                break
        if self._query.operation == "rate":  # The last total that a rate gave was its mean over the window before.
            totals.append(totals[0]._replace(high=self._highest_mean(step, index)))
        low, high = _union(totals)
        is_second = any(
            len({one.read_at for one in views if one.may_be_held}) > 1 for views in evidence.views[step : index + 1]
        )
        return Range(low, max(high, grown) if is_second else high)

    def _highest_mean(self, first: int, last: int) -> float:
        """Of the total over a window that ends at one of those moments, while nothing need have been held."""
        moments, means = self._evidence.moments, [0.0]
        for index in range(max(1, first - 1), last + 1):
            if any(view.is_held for view in self._step_views(index)):
                break
            start = max(moments[0], moments[index] - self._query.window)
            steps = (step for step in range(1, index + 1) if moments[step] > start)
            area = sum(
                _sum(self._step_parts(one)).high * (moments[one] - max(start, moments[one - 1])) for one in steps
            )
            means.append(area / (moments[index] - start))
        return max(means)

    def _mean_total(self, index: int, answering_since: float) -> Range:
        evidence, presence = self._evidence, _sum(self._parts(index, is_count=True))
        if not presence.high and not any(view.may_be_held for view in evidence.views[index]):
            return Range(0, 0)
        start = evidence.moments[index] - self._query.window
        totals, weights, is_whole = [], [], start >= answering_since
        # A source that has left takes the time for which it was held with it.
        left_at = [
            evidence.last_read(pod, evidence.moments[index]) - evidence.lag(pod)
            if view.left_out is Excuse.SILENT_LEFT and view.left_out in self._excuses
            else inf
            for pod, view in zip(evidence.pods, evidence.views[index], strict=True)
        ]
        for step in range(index, 0, -1):
            before, after = evidence.moments[step - 1 : step + 1]
            if after <= start:
                break
            ahead = min(evidence.moments[index] - after, evidence.arrivals.slowest)
            if (step, ahead) not in self._step_totals:
                parts = self._step_parts(step, ahead)
                self._step_totals[step, ahead] = self._total(step, parts, self._step_views(step))
            totals.append(total := self._step_totals[step, ahead])
            if min(left_at, default=inf) < after:
                pairs = zip(self._step_parts(step, ahead), left_at, strict=True)
                kept = sum(part.low for part, at in pairs if after <= at)
                totals[-1] = total._replace(low=min(total.low, kept))
            weights.append((after - max(before, start)) / self._query.window)
            views = zip(evidence.pods, evidence.views[step], strict=True)
            is_whole &= not any(view.may_be_held and not evidence.may_await_markers(pod, after) for pod, view in views)
        if start < evidence.moments[0]:  # A queue may have brought samples from before the scaler started.
            parts = [self._part(pod, View(), start, evidence.moments[0], 0, is_count=False) for pod in evidence.pods]
            totals.append(_sum(parts))
        if is_whole:
            low, high = _sum([Range(one.low * w, one.high * w) for one, w in zip(totals, weights, strict=True)])
        else:  # The mean may be over only a part of the window: after warm-up, or around an outage.
            low, high = _union(totals)
        error = self._rate_error()
        return Range(low * (1 - error) if presence.low else 0, high * (1 + error))

    def _rate_error(self) -> float:
        """Behind OTLP, a sample's time is known only to within its delay, and the error of a synchronised clock."""
        setup = self._evidence.arrivals.history.setup
        if setup.in_process or self._query.operation != "rate":
            return 0
        return 2 * (setup.delay + CLOCK_ERROR) / max(STALE_AFTER, setup.interval)

    def _of_live(self, index: int) -> Range:
        sure, optional = [], []
        views = self._evidence.views[index]
        for part, count, view in zip(self._parts(index), self._parts(index, is_count=True), views, strict=True):
            if count.low and not (view.may_be_held and Excuse.LIVE_ALONE in self._excuses):
                sure.append(part)
            elif count.high:
                optional.append(part)
        lows, highs = sorted(one.low for one in optional), sorted((one.high for one in optional), reverse=True)
        combine = max if self._query.aggregate == "max" else lambda values: sum(values) / len(values)
        low, high = inf, 0.0
        for count in range(0 if sure else 1, len(optional) + 1):
            low = min(low, combine([one.low for one in sure] + lows[:count]))
            high = max(high, combine([one.high for one in sure] + highs[:count]))
        return Range(min(low, high), high)
