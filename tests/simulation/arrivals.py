"""What one run of the scaler can know of its sources as a whole, and how long it may take to warm up."""

from itertools import pairwise
from math import inf

from tests.simulation.collectors import MARKER_DELAY, Report
from tests.simulation.excuses import Excuse
from tests.simulation.world import History, Pod, Span, Target

STALE_AFTER = 30
SLOWEST_INTERVAL = 300

# The scaler's documented limits behind OTLP.
WARM_UP_WITHOUT_MATCH = 65
WARM_UP_AFTER_BACKLOG = 190
WARM_UP_IF_HEARD_ONCE = 330
COMMON_OUTAGE_HOLD = 190


class Arrivals:
    def __init__(self, history: History, scaler: Span, reports: list[Report]) -> None:
        self.history, self.scaler, self._reports, self._setup = history, scaler, reports, history.setup
        self.polls = [at for at in history.polls if scaler.start < at < scaler.end]
        self.markers = [report for report in reports if report.status == "gone"]
        self._intervals = {target.node: target.interval for target in history.targets}
        self.slowest = max(self._intervals.values())
        self._by_target: dict[Target, list[Report]] = {}
        for report in reports:
            self._by_target.setdefault(report.target, []).append(report)
        self._first = reports[0].arrived if reports else inf
        self._first_page = {
            target: next((one.arrived for one in found if one.rows), inf) for target, found in self._by_target.items()
        }
        self._metrics_since = next((one.arrived for one in reports if self._has_both_metrics(one)), inf)
        # When a source was heard again, after it had missed a turn.
        self.comebacks = [
            one.arrived
            for target, found in self._by_target.items()
            for before, one in pairwise(found)
            if one.status != "gone" and one.arrived - before.arrived > 1.5 * target.interval
        ]
        for process in {one.process.address for one in reports}:  # Or a collector, with other targets than before.
            own = pairwise(one for one in reports if one.process.address == process)
            self.comebacks += [
                b.arrived for a, b in own if b.arrived - a.arrived > 1.5 * a.target.interval and a.rows and b.rows
            ]
        self.warm_at = self._end_of_warm_up()

    def interval(self, pod: Pod) -> float:
        return self._intervals[pod.node]

    def about(self, pod: Pod) -> list[Report]:
        return [one for one in self._reports if _serves(one.target, pod)]

    def is_heard_once(self, target: Target, at: float) -> bool:
        """By any one collector: two collectors' clocks say nothing of an interval."""
        gaps, newest = 0, {}
        for one in self._by_target[target]:
            if one.arrived <= at and one.status != "gone":
                # Nor does an outage that is longer than any interval, or a request that was overtaken.
                gaps += 0 < one.taken - newest.get(one.process, inf) <= 1.1 * SLOWEST_INTERVAL
                newest[one.process] = max(one.taken, newest.get(one.process, -inf))
        return not self._setup.in_process and not gaps

    def lacks_interval(self, target: Target, at: float) -> bool:
        """Two rounds with an outage between them look just like two rounds of a slower source."""
        taken = {one.taken for one in self._by_target[target] if one.arrived <= at and one.status != "gone"}
        gap = max(taken) - min(taken) if len(taken) == 2 else 0
        is_due = at > max(taken, default=0) + (1 + MARKER_DELAY) * (gap + self._setup.delay) + self._setup.delay
        return self.is_heard_once(target, at) or (gap > 1.5 * target.interval and not is_due)

    def looks_late(self, report: Report, at: float) -> bool:
        """Whether its source, whose own interval is not known yet, is late by the interval of the job's others."""
        if at <= report.arrived + STALE_AFTER or not self.is_heard_once(report.target, at):
            return False
        known = [one.interval for one in self._by_target if one.end > at and not self.is_heard_once(one, at)]
        return report.target.interval > min(known, default=0)

    def is_metric_held(self, at: float) -> bool:
        """Whether no source has a live series, and some source is failing or silent."""
        heard = ([one for one in found if one.arrived <= at] for found in self._by_target.values())
        lasts = [max(found, key=lambda one: one.taken) for found in heard if found]
        present = [one for one in lasts if one.status != "gone" or not self._setup.shows_up]
        return bool(present) and not any(
            one.rows and at < one.arrived + one.target.interval + self._setup.delay for one in present
        )

    def hold_after(self, markers: Report) -> float:
        """How long a gone target's series are held."""
        senders = {one.process.address for one in self._reports if one.arrived <= markers.arrived}
        may_move = len(senders) > 1 and self._setup.layout != "per pod"
        return STALE_AFTER + markers.target.interval if may_move or self._setup.labels == "UUID" else 0

    def why_unread(self, pod: Pod, at: float, *, has_match: bool) -> Excuse | None:
        """The excuse for leaving out a pod that is older than the scaler, and has not been read."""
        heard = [target for target, found in self._by_target.items() if found[0].arrived <= at]
        own = [one for target in heard if _serves(target, pod) for one in self._by_target[target] if one.arrived <= at]
        if any(one.status == "up" for one in own):
            # A queue can begin with pages from before the pod.
            return Excuse.NEVER_HAD_ROW if max(one.taken for one in own) > pod.start else Excuse.STARTED_UNSEEN
        if own and self._setup.shows_up:
            if max(own, key=lambda one: one.taken).status == "gone" or all(one.target.end < at for one in own):
                return Excuse.LOOKS_GONE
            if has_match and at > own[-1].arrived + max(STALE_AFTER, 2 * self.interval(pod)):
                return Excuse.SILENT_LEFT
            if not self._setup.in_process and own[0].arrived > self._first + STALE_AFTER:
                return Excuse.UNHEARD_CUT_OFF  # First heard after warm-up, it looks like a new pod that is loading.
            failing = sum(self._first_page[target] > at and target.end > at for target in heard)
            must_refuse = not has_match or self._setup.labels in {"target", "point", "resource"}
            return None if must_refuse or 2 * failing > len(heard) else Excuse.FAILING_AT_START
        if not any(_serves(one, pod) and one.start <= self.scaler.start < one.end for one in self.history.targets):
            return Excuse.LOOKS_GONE  # The scaler started between two exporters.
        interval = self.interval(pod)
        if self._setup.in_process:
            is_dropped = any(_serves(one, pod) and self.scaler.start < one.end < at for one in self.history.targets)
            return Excuse.LOOKS_GONE if is_dropped else None
        if at < self._first + STALE_AFTER:
            return None
        if at > self.scaler.start + interval + self._setup.delay:
            return Excuse.UNHEARD_CUT_OFF
        # One that is first heard after warm-up shows its interval only when the round is over.
        early = [one.interval for one in heard if self._by_target[one][0].arrived < self._first + STALE_AFTER]
        known = max(STALE_AFTER if has_match else WARM_UP_WITHOUT_MATCH, *early)
        return Excuse.UNHEARD_SLOW if interval > known else None

    def is_settled(self, at: float) -> bool:
        """A fault is over when its last markers have come, and a source that it left silent has had its time."""
        settling = (1 + MARKER_DELAY) * self.slowest + STALE_AFTER
        return not any(start <= at < end + settling for start, end in self.history.faults)

    def can_answer(self, at: float) -> bool:
        """Whether warm-up is over, the metrics exist, and every target that was heard has given a page or gone."""
        if at < self.warm_at or at < self._metrics_since or self._setup.max_series:
            return False
        return not any(
            found[0].arrived <= at < self._first_page[target]
            and not (found[-1].status == "gone" and found[-1].arrived < at and self._setup.shows_up)
            for target, found in self._by_target.items()
        )

    def _has_both_metrics(self, report: Report) -> bool:
        if self._setup.is_delta:
            return report.target.pod.work(report.taken - report.target.interval, report.taken) > 0
        return bool(report.rows)

    def _end_of_warm_up(self) -> float:
        if self._setup.in_process:
            # The first round is of the targets that are known by the time of the first scrape.
            start, targets = self.scaler.start, self.history.targets
            turns = [
                max(start, one.start) + one.interval for one in targets if one.start <= self._first and start < one.end
            ]
            return max([start + STALE_AFTER, *turns]) + 1
        end = self._first + WARM_UP_WITHOUT_MATCH
        for found in self._by_target.values():
            if (first := found[0]).arrived > end:
                break
            # A source's interval is known from its second report, and a round takes that long.
            second = next(
                (
                    one
                    for one in found
                    if one.process is first.process and one.taken > first.taken and one.status != "gone"
                ),
                None,
            )
            known = min(second.arrived if second else inf, first.arrived + WARM_UP_IF_HEARD_ONCE)
            measured = min(second.taken - first.taken, SLOWEST_INTERVAL) if second else 0
            end = max(end, known, self._first + STALE_AFTER + 1.1 * measured + self._setup.delay)
            early = (one for one in found if one.arrived < end and one.status != "gone")
            if any(one.arrived - one.taken > self._setup.delay + 0.01 for one in early):
                end = max(end, first.arrived + WARM_UP_AFTER_BACKLOG)
        return end + 1


def _serves(target: Target, pod: Pod) -> bool:
    return target.pod is pod if target.pod else target.node == pod.node
