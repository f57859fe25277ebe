"""What one run of the scaler can know of each pod, given the reports that have reached it."""

from bisect import bisect_right
from enum import Enum, auto
from itertools import pairwise
from math import inf
from typing import NamedTuple

from tests.simulation.arrivals import COMMON_OUTAGE_HOLD, SLOWEST_INTERVAL, STALE_AFTER, Arrivals
from tests.simulation.collectors import MARKER_DELAY, Report
from tests.simulation.excuses import Excuse
from tests.simulation.world import SERVICE, Pod

SILENT_INTERVALS = 1 + MARKER_DELAY
_MOMENT = 0.001


class Seen(Enum):
    READ = auto()
    FAILING = auto()  # `up` is 0, or its GPU's row is missing.
    STALE = auto()  # All its target's series went stale, and there is no `up` to say why.
    GONE = auto()
    ENDED = auto()


class Sighting(NamedTuple):
    arrived: float
    taken: float
    seen: Seen
    report: Report


class View(NamedTuple):
    """One pod at one moment. With nothing set, the scaler has no series of it that counts."""

    is_live: bool = False  # Every scaler must take it as live.
    may_be_held: bool = False
    is_held: bool = False  # Every scaler must take it as held.
    may_have_rate: bool = False  # It is live, and has two samples in a row.
    lacks_rate: bool = False  # Its rate cannot be known yet.
    read_at: float = inf  # When the oldest value that may still count was read,
    old_value: Excuse | None = None  # and the excuse for counting it.
    left_out: Excuse | None = None  # The excuse for not counting it at all.


class Evidence:
    """For the gauge or the counter. `views` has each pod's view at each of `moments`."""

    def __init__(self, arrivals: Arrivals, *, is_counter: bool) -> None:
        self.arrivals, self._setup, self._is_counter = arrivals, arrivals.history.setup, is_counter
        scaler, self.polls = arrivals.scaler, set(arrivals.polls)
        self.pods = [pod for pod in arrivals.history.pods if pod.service == SERVICE and pod.start < scaler.end]
        self._sightings = {pod: self._sightings_of(pod) for pod in self.pods}
        self._times = {pod: [one.arrived for one in found] for pod, found in self._sightings.items()}
        self._reads = {
            pod: [one.arrived for one in found if one.seen is Seen.READ] for pod, found in self._sightings.items()
        }
        self._gaps: dict[Pod, float] = {}  # When each pod's source was last read without it.
        self.moments = sorted({scaler.start, *self.polls, *self._changes()})
        self._left: set[Sighting] = set()  # The last sightings of silent pods that have had to leave.
        self.views = [self._views_at(at) for at in self.moments]

    def lag(self, pod: Pod) -> float:
        """The age that the newest value can reach with no fault."""
        return self.arrivals.interval(pod) + self._setup.delay + _MOMENT

    def may_await_markers(self, pod: Pod, at: float) -> bool:
        return self._setup.kind == "direct" and pod.end <= at < pod.end + self.marker_lag(pod)

    def marker_lag(self, pod: Pod) -> float:
        return self.lag(pod) + MARKER_DELAY * self.arrivals.interval(pod)

    def has_match(self, at: float) -> bool:
        return any(reads and reads[0] <= at for reads in self._reads.values())

    def last_read(self, pod: Pod, at: float) -> float:
        count = bisect_right(self._reads[pod], at)
        return self._reads[pod][count - 1] if count else -inf

    def gap_at(self, pod: Pod, at: float) -> list[float]:
        """When the pod was last read, and when it is read again; or nothing."""
        count = bisect_right(self._reads[pod], at)
        return self._reads[pod][count - 1 : count + 1] if 0 < count < len(self._reads[pod]) else []

    def _last_new_read(self, pod: Pod, at: float) -> float:
        """A request that comes again says nothing new."""
        reads = [one for one in self._sightings[pod][: bisect_right(self._times[pod], at)] if one.seen is Seen.READ]
        return max(reads[-8:], key=_taken).arrived if reads else -inf

    def first_read_after_gap(self, pod: Pod, at: float) -> float | None:
        """When the pod was first read, if its source was not read from `at` until then, and missed a turn."""
        if not self._reads[pod] or (read := self._reads[pod][0]) < at:
            return None
        if pod not in self._gaps:
            pages = [one.arrived for one in self.arrivals.about(pod) if one.rows and one.arrived < read]
            self._gaps[pod] = max(pages, default=inf)
        return read if self._gaps[pod] <= at and read - self._gaps[pod] > 1.5 * self.arrivals.interval(pod) else None

    def is_just_read(self, pod: Pod, at: float) -> bool:
        """Whether a pod that started unseen has only just been read, as a mean lags by the delay of a request."""
        reads = self._reads[pod]
        return bool(reads) and pod.start + self.lag(pod) < reads[0] <= at < reads[0] + self._setup.delay

    def is_heard_once(self, pod: Pod, at: float) -> bool:
        count = bisect_right(self._times[pod], at)
        return bool(count) and self.arrivals.is_heard_once(self._sightings[pod][count - 1].report.target, at)

    def _timeout(self, pod: Pod) -> tuple[float, float]:
        """The least and the most that "30 s or two intervals" can be, where intervals are measured on arrival.

        A scaler may wait for a dropped target's markers, which take a little more than two intervals.
        """
        interval, delay = self.arrivals.interval(pod), self._setup.delay
        least, most = 2 * (interval - delay), SILENT_INTERVALS * (interval + delay)
        return max(STALE_AFTER, least) - delay, max(STALE_AFTER, most) + delay

    def _sightings_of(self, pod: Pod) -> list[Sighting]:
        found: list[Sighting] = []
        read_from, last_read, uuid = set(), -inf, f"GPU-{pod.node}-{pod.gpu}"
        for report in self._reports_about(pod):
            if any(row.pod is pod for row in report.rows):
                since = report.taken - report.target.interval
                if not found and self._is_counter and self._setup.is_delta and not pod.work(since, report.taken):
                    continue
                read_from.add(report.target)
                seen, last_read = Seen.READ, max(last_read, report.arrived)
            elif not found or report.taken < pod.start:
                continue
            elif self._setup.labels == "UUID" and any(row.uuid == uuid for row in report.rows):
                seen = Seen.ENDED
            elif report.target not in read_from:
                continue
            elif report.status == "up" and self._setup.labels == "UUID":
                seen = Seen.FAILING
            elif report.status == "up":
                # With no marker, the row could be in another request, until it has been missing for long.
                is_marked = found[-1].seen in {Seen.FAILING, Seen.STALE}
                is_sure = self._setup.in_process or is_marked or any(row.pod is pod for row in report.stale)
                if not is_sure and report.arrived < last_read + self._timeout(pod)[1]:
                    continue
                seen = Seen.ENDED
            elif report.status == "gone" and self._is_scraped_elsewhere(pod, report, found):
                continue
            elif not self._setup.shows_up:
                seen = Seen.STALE
            else:
                seen = Seen.GONE if report.status == "gone" else Seen.FAILING
            found.append(Sighting(report.arrived, report.taken, seen, report))
        return found

    def _reports_about(self, pod: Pod) -> list[Report]:
        """Those that overtook its first reading say something of it only once that has come."""
        reports = self.arrivals.about(pod)
        at = next((at for at, one in enumerate(reports) if any(row.pod is pod for row in one.rows)), 0)
        ahead = [one for one in reports[:at] if one.taken > reports[at].taken and one.process is reports[at].process]
        return [*reports[: at + 1], *(one._replace(arrived=reports[at].arrived) for one in ahead), *reports[at + 1 :]]

    def _is_scraped_elsewhere(self, pod: Pod, markers: Report, found: list[Sighting]) -> bool:
        """Whether another collector or exporter has reported the pod since this one last could."""
        since = markers.taken - markers.target.interval
        # A collector's first request may be late, and nothing shows by how much.
        firsts = {one.report[:2]: one for one in reversed(found)}
        lasts = {one.report[:2]: one for one in found}
        feeds = {feed for feed, one in lasts.items() if one is firsts[feed] and one.arrived >= since}
        feeds |= {one.report[:2] for one in found if one.taken >= since}
        gone = {(one.target, one.process) for one in self.arrivals.markers if one.arrived <= markers.arrived}
        return bool(feeds - gone)

    def _changes(self) -> list[float]:
        """The moments around each change of state, as a short one could fall between two polls."""
        times = []
        for pod, found in self._sightings.items():
            lag = self.lag(pod)
            times += [one.arrived for one in found[:1]]
            for before, one in pairwise(found):
                if one.seen is not before.seen or (one.seen is not Seen.ENDED and one.arrived - before.taken > lag):
                    times.append(one.arrived)
        start = self.arrivals.scaler.start
        return [at for time in times for at in (time - _MOMENT, time + _MOMENT) if at > start]

    def _views_at(self, at: float) -> list[View]:
        views = [self._view(pod, at) for pod in self.pods]
        if any(view.is_live for view in views):
            return [self._beside_live(pod, view, at) for pod, view in zip(self.pods, views, strict=True)]
        return views

    def _view(self, pod: Pod, at: float) -> View:
        count = bisect_right(self._times[pod], at)
        if not count:
            return View(left_out=self._why_unread(pod, at) if pod.start <= at else None)
        found, lag = self._sightings[pod][:count], self.lag(pod)
        recent = found[bisect_right(self._times[pod], at - lag) :]
        last = max(found[-8:], key=_taken)
        if last.seen is Seen.ENDED or (pod.end < at and any(one.seen is Seen.ENDED for one in found)):
            view = View()
        else:
            view = self._unended_view(pod, at, found, recent, last)
        late = [one.taken for one in recent if one.taken < at - lag and one.report.process is not last.report.process]
        if late and min(late) < view.read_at:
            read_at = min(late) - self._is_counter * self.arrivals.interval(pod)
            return view._replace(is_live=False, may_be_held=True, is_held=False, read_at=read_at, old_value=Excuse.LATE)
        return view

    def _unended_view(self, pod: Pod, at: float, found: list[Sighting], recent: list[Sighting], last: Sighting) -> View:
        lag, interval = self.lag(pod), self.arrivals.interval(pod)
        reads = [one for one in found if one.seen is Seen.READ]
        read = max(reads[-8:], key=_taken)
        read_at, left_out, has_pair = read.taken, None, False
        if self._is_counter:
            # A rate takes two samples, and only one collector's clock tells how far apart they are.
            earlier = [one for one in reads[-8:] if one.taken < read.taken - interval + _MOMENT]
            own = [one.taken for one in earlier if one.report.process is read.report.process]
            has_pair = bool(own) and max(own) > read.taken - interval - _MOMENT
            read_at = max(own) if own else max([one.taken for one in earlier], default=read.taken) - interval
            if not own and len({one.report.process for one in reads}) == len({one.taken for one in reads}):
                left_out = self._why_unread(pod, reads[0].arrived - _MOMENT)
        # One sample gives no rate. That may stop the answer, unless the pod is plainly new.
        first_turn = self.arrivals.scaler.start + lag
        may_be_old = reads[0].arrived < max(self.arrivals.warm_at, first_turn) or not self.arrivals.is_settled(
            reads[0].arrived
        )
        # A new exporter's counters start anew.
        is_replaced = any(one.report.target is not read.report.target for one in reads)
        has_own = any(one.taken < read.taken and one.report[:2] == read.report[:2] for one in reads)
        lacks_rate = self._is_counter and (not has_own if is_replaced else not own and may_be_old)
        view = View(
            may_be_held=True, lacks_rate=lacks_rate, read_at=read_at, old_value=Excuse.CHANGED_UNSEEN, left_out=left_out
        )
        if last.seen is Seen.GONE:
            hold = self.arrivals.hold_after(last.report)
            # In process the hold counts from when discovery dropped the target, which is before its markers.
            since = last.report.target.end if self._setup.in_process else last.arrived
            left_out = Excuse.LOOKS_GONE if at > since + hold - 2 * self._setup.delay else left_out
            if at > last.arrived + hold + 2 * self._setup.delay:
                return View(left_out=left_out)
            return view._replace(old_value=Excuse.GONE_HELD, left_out=left_out)
        if self._setup.in_process and (target := last.report.target).end < at:
            # The scaler may hear of it from discovery, before the markers come.
            is_over = at > target.end + self.arrivals.hold_after(last.report)
            return view._replace(left_out=Excuse.LOOKS_GONE if is_over else left_out)
        if read.taken >= at - lag:
            is_live = all(one.seen is Seen.READ for one in recent) and not self.arrivals.looks_late(read.report, at)
            may_be_held = not is_live or (self._is_counter and not has_pair and len(reads) > 1)
            return view._replace(is_live=is_live, may_be_held=may_be_held, may_have_rate=is_live and has_pair)
        if found[-1] in self._left:
            return View(left_out=Excuse.SILENT_LEFT)
        least, most = self._timeout(pod)
        heard = max([one for one in found if one.seen is not Seen.STALE][-8:], key=_taken)
        if at > (due := heard.arrived + least) and self._was_another_live(pod, due, at):
            return view._replace(left_out=Excuse.SILENT_LEFT)
        if last.report[:2] != read.report[:2] and at <= read.arrived + most:
            return view  # One exporter or collector has no reading, and the other's is not yet too old.
        if last.seen is Seen.READ and self.is_heard_once(pod, at) and at < last.arrived + 2 * SLOWEST_INTERVAL:
            return view  # It may only be slow.
        return view._replace(is_held=last.seen is not Seen.READ or at > found[-1].arrived + most)

    def _beside_live(self, pod: Pod, view: View, at: float) -> View:
        """A silent pod must leave once its time is up."""
        if not view.may_be_held or view.old_value is not Excuse.CHANGED_UNSEEN:
            return view
        last = self._sightings[pod][bisect_right(self._times[pod], at) - 1]
        if at <= last.arrived + self._timeout(pod)[1]:
            return view
        hold = max(COMMON_OUTAGE_HOLD, 1.1 * (self.arrivals.slowest + self._setup.delay))  # Or a round of the others.
        if any(last.arrived < back <= at < back + hold for back in self.arrivals.comebacks):
            return view._replace(old_value=Excuse.COMMON_OUTAGE)
        # Those that still look live may be in the same outage, unless one has been read since this one was due.
        due = last.arrived + self.lag(pod) + self._setup.delay
        if not any(other is not pod and self._last_new_read(other, at) > due for other in self.pods):
            return view._replace(old_value=Excuse.COMMON_OUTAGE)
        if self.arrivals.lacks_interval(last.report.target, at) and at < last.arrived + 2 * SLOWEST_INTERVAL:
            return view._replace(old_value=Excuse.HEARD_ONCE)
        if at in self.polls:
            self._left.add(last)
        return View(left_out=Excuse.SILENT_LEFT)

    def _was_another_live(self, pod: Pod, start: float, end: float) -> bool:
        for other, reads in self._reads.items():
            if other is not pod and (count := bisect_right(reads, end)):
                lag = self.marker_lag(other) if self.may_await_markers(other, start) else self.lag(other)
                if reads[count - 1] + lag >= start:
                    return True
        return False

    def _why_unread(self, pod: Pod, at: float) -> Excuse | None:
        if pod.start >= self.arrivals.scaler.start:
            return Excuse.STARTED_UNSEEN
        return self.arrivals.why_unread(pod, at, has_match=self.has_match(at))


def _taken(sighting: Sighting) -> float:
    return sighting.taken
