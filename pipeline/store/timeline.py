"""One source's time: how often it reports, and how the clocks of its senders are brought into line.

A target may be scraped by two collectors, or move from one to another, and their clocks may differ or be set. The
least delay that a sender's requests have had tells how far its clock is from ours, and gives a shift for its
timestamps. That is good enough to put samples in order. It is not good enough for a rate, so each sample keeps its
clock, and a rate compares only samples of one clock, without their shifts.
"""

from array import array
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pipeline.store.limits import LONGEST_ROUND, NEVER, SECOND, missed_after, slightly_over

FAR_AHEAD = 60 * SECOND

_TOLERATED_SKEW = SECOND // 2
_SAME_ROUND = SECOND // 20  # Parts of one scrape or one export come closer together than this.
_GAPS_KEPT = 4
_WAITS_KEPT = 6
_LONGEST_USUAL_BATCH = 65 * SECOND  # Two bursts that are further apart may be the backlogs of two outages.
_WHOLE_NUMBER = 0.05
_MAX_SENDERS = 4
_DRIFT = 2_000  # A clock may lose one part in this many, which NTP also allows for.
_STEADY_REQUESTS = 2
_SCRAPES_KEPT = 128  # A sending queue retries ten requests at once by default, and each may have several scrapes.


class Clock(NamedTuple):
    number: int = 0
    shift: int = 0


_UNSHIFTED = Clock()


@dataclass(slots=True, eq=False)
class Sender:
    time: int  # Of its last request, as it gave it.
    heard: int
    newest: int
    newest_at: int
    offset: int  # The least of arrival minus time.
    first_offset: int
    clock: Clock
    has_own_clock: bool = False  # Else it has the number of the sender before it, whose clock seemed the same.
    has_left: bool = False  # Whether its last request had only staleness markers.
    steady: int = 0  # Requests in a row that came as far apart as their times.
    repeats: int = 0  # Requests in a row with the same time.
    step: int = 0  # Between its last two rounds.
    waits: tuple[int, ...] = ()  # Between its last few requests. 0 stands for rounds that came together.
    scrapes: "array[int]" = field(default_factory=lambda: array("q"))  # The times of its last `up`s, as they came.
    latest_scrape: int = NEVER  # The highest ever, which spares a new one the search.
    scraped_at: int = NEVER  # When the last of them came.


class Timeline:
    __slots__ = (
        "_clocks", "_gaps", "_kept", "_last", "_offset", "_reference", "_senders", "backlog", "cadence", "interval",
        "is_behind", "is_first_request", "newest", "offset_drop", "shared_at", "unbroken_from",
    )  # fmt: skip

    def __init__(self) -> None:
        self.newest = NEVER
        self.unbroken_from = NEVER  # Its first round, or the first after the last one that never came.
        self.interval = 0  # Between its rounds; 0 while it is unknown.
        self.cadence = 0  # The same, or the time between its requests if a batch processor makes that longer.
        self.backlog = 0  # How late a sender's first request has turned out to be.
        self.offset_drop = 0  # By how much the last request lowered the offset, as each of a backlog does.
        self.shared_at = NEVER  # When two senders last took turns.
        self.is_behind = False  # Whether the last request is from the backlog of a sender beside one that is on time.
        self.is_first_request = False  # Of its sender.
        self._senders: dict[Hashable, Sender] = {}
        self._last: Sender | None = None
        self._reference: Sender | None = None  # The timeline follows its clock.
        self._offset = self._clocks = 0
        self._gaps: tuple[int, ...] = ()
        self._kept = 0, 0  # The gap that has come twice in a row, or the longest of irregular ones; and when.

    @property
    def shift(self) -> int:
        """Of the sender that was heard last."""
        return self.clock.shift

    @property
    def sender(self) -> Sender | None:
        """The one that was heard last."""
        return self._last

    @property
    def senders(self) -> int:
        return len(self._senders)

    @property
    def clock(self) -> Clock:
        return self._last.clock if self._last else _UNSHIFTED

    @property
    def reference_round(self) -> int:
        """The time of the last round of the sender whose clock it follows."""
        return self._reference.newest + self._reference.clock.shift if self._reference else NEVER

    def place(self, sender_id: Hashable, time: int, now: int, wall: int, *, is_round: bool = True) -> int:
        """Takes note of a request, and gives what to add to its times."""
        sender, self.is_behind, self.offset_drop = self._senders.get(sender_id), False, 0
        self.is_first_request = sender is None
        if sender is None:
            sender, is_set = self._add(sender_id, time, now), False
        else:
            gain, sender.has_left = sender.offset - (now - time), sender.has_left and time <= sender.newest
            self.shared_at = self.shared_at if sender is self._last else now
            is_set = self._follow(sender, time, now, wall, is_round=is_round)
            catches_up = gain > max(_TOLERATED_SKEW, self.interval // 2) and not is_set
            self.is_behind = catches_up and self._is_beside_reference(sender, now)
        self._last = sender
        self._align(sender, now, is_set=is_set)
        if (placed := time + sender.clock.shift) > self.newest:
            if self.newest == NEVER or 0 < missed_after(self.interval) < placed - self.newest:
                self.unbroken_from = placed
            self.newest = placed
        return sender.clock.shift

    def is_repeat(self, sender_id: Hashable, time: int, now: int, parts_within: int) -> bool:
        """Whether that sender has given an `up` of that time, and this is not just the rest of its last scrape."""
        sender = self._senders.get(sender_id)
        if sender is None or time > sender.latest_scrape:
            return False
        return now - sender.scraped_at >= parts_within if time == sender.scrapes[-1] else time in sender.scrapes

    def place_repeat(self, sender_id: Hashable) -> int:
        """Gives what to add to its times. It says nothing of its sender's clock or interval."""
        sender = self._senders[sender_id]
        self.is_behind = self.is_behind if sender is self._last else self._is_beside_reference(sender, sender.heard)
        self._last, self.offset_drop, self.is_first_request = sender, 0, False
        return sender.clock.shift

    def note_scrape(self, time: int, now: int) -> None:
        """The last request had an `up`, whose time is always that of its scrape."""
        if (sender := self._last) and not (sender.scrapes and sender.scrapes[-1] == time):
            sender.scrapes.append(time)
            del sender.scrapes[:-_SCRAPES_KEPT]
            sender.latest_scrape, sender.scraped_at = max(sender.latest_scrape, time), now

    @property
    def has_usual_interval(self) -> bool:
        """A single gap may be an outage."""
        return len(self._gaps) > 1

    def taken_at(self, time: int, heard: int) -> int:
        """When a round that we heard then was taken, by our clock. It was earlier only if it waited in a queue."""
        return taken if heard - (taken := time + self._offset) > (self.interval // 2 or _TOLERATED_SKEW) else heard

    def note_markers(self) -> None:
        """The last request had nothing else."""
        if self._last:
            self._last.has_left = True

    def note_delta(self, start: int, last_round: int, this_round: int) -> None:
        """One that starts well after the last round shows that a round is missing, unless its sender only restarted."""
        is_on_time = self.has_usual_interval and this_round - last_round <= missed_after(self.interval)
        if (
            last_round != NEVER
            and not is_on_time
            and 2 * (start + self.shift - last_round) > this_round - start - self.shift > 0
        ):
            self.unbroken_from = max(self.unbroken_from, this_round)

    def expect(self, interval: int, delay: int) -> None:
        """For a source whose interval is told to us."""
        self.interval, self.cadence, self._gaps = interval, interval + delay, (interval, interval)

    def _add(self, sender_id: Hashable, time: int, now: int) -> Sender:
        if len(self._senders) >= _MAX_SENDERS:
            del self._senders[min(self._senders, key=lambda key: self._senders[key].heard)]
        sender = self._senders[sender_id] = Sender(time, now, time, now, now - time, now - time, self.clock)
        return sender

    def _follow(self, sender: Sender, time: int, now: int, wall: int, *, is_round: bool) -> bool:
        """Gives whether its clock has been set."""
        step, wait, was_steady = time - sender.time, now - sender.heard, sender.steady > 0
        if abs(step) >= _SAME_ROUND:
            sender.steady = sender.steady + 1 if step > 0 and abs(step - wait) <= _TOLERATED_SKEW else 0
        if time < sender.newest:
            was_ahead = sender.newest > wall + FAR_AHEAD > time > wall - FAR_AHEAD
            # Behind a batch processor its requests are never steady. But old requests do not keep coming alone.
            is_stuck = wait >= SECOND and sender.time < sender.newest and now - sender.newest_at > LONGEST_ROUND
            is_set = was_ahead or ((is_stuck or sender.steady >= _STEADY_REQUESTS) and step >= _SAME_ROUND)
        elif sender.time < sender.newest and sender.steady:  # It was set back, and has caught up since.
            is_set = True
        else:  # Nothing comes from the future. But a backlog catches up, an interval at a time.
            interval = self.interval or wait
            is_set = was_steady and now - time < sender.offset - interval - _TOLERATED_SKEW and step > 2 * interval
        if is_set:
            sender.offset = sender.first_offset = now - time
            sender.newest, sender.newest_at = time, now
        else:
            sender.offset = min(sender.offset + wait // _DRIFT, now - time)
            self.backlog = max(self.backlog, sender.first_offset - sender.offset)
            if is_round:
                self._note_gap(sender, time, now)
        sender.time, sender.heard = time, now
        return is_set

    def _note_gap(self, sender: Sender, time: int, now: int) -> None:
        step, wait = time - sender.newest, now - sender.newest_at
        if step == 0 and now - sender.heard >= SECOND:  # A retry, or a page that gives the same timestamp every time.
            sender.repeats += 1
            step = wait = now - sender.heard if sender.repeats >= _STEADY_REQUESTS else 0
        elif step > 0:
            sender.repeats = 0
        if step < _SAME_ROUND:
            return
        is_again = abs(step - sender.step) <= step // 10
        sender.newest, sender.newest_at, sender.step = time, now, step
        if step > LONGEST_ROUND and not is_again:  # An outage, unless it comes again.
            return
        self._gaps = gaps = (*self._gaps[1 - _GAPS_KEPT :], step)
        self.interval = _usual(gaps)
        # Only now is the first known to have been too long.
        if len(gaps) == 2 and gaps[0] > missed_after(self.interval):
            self.unbroken_from = max(self.unbroken_from, time + sender.clock.shift - step)
        kept = self._kept_gap(step, now, is_again=is_again)
        if irregular := _longest_of_irregular(gaps):
            self._kept = (kept := max(kept, irregular)), now
        self.cadence = max(self.interval, kept, _batched_wait(sender, wait))

    def _kept_gap(self, step: int, now: int, *, is_again: bool) -> int:
        """A sender that has kept an interval is not hurried by a few requests in between, as when an SDK flushes."""
        kept, kept_at = self._kept
        kept = kept if now - kept_at <= 2 * kept else 0
        if (is_again and kept <= step <= missed_after(self.interval)) or abs(step - kept) <= kept // 10:
            self._kept = step, now
            return step
        return kept

    def _align(self, sender: Sender, now: int, *, is_set: bool) -> None:
        reference = self._reference
        if reference is None or (sender is reference and not is_set):
            offset = sender.offset - sender.clock.shift
            self.offset_drop = self._offset - offset if reference and self._offset - offset > _TOLERATED_SKEW else 0
            self._reference, self._offset = sender, offset
            return
        shift = sender.offset - self._offset
        if sender.has_own_clock and not is_set and abs(shift - reference.clock.shift) <= _TOLERATED_SKEW:
            sender.clock = sender.clock._replace(shift=reference.clock.shift)  # Only its first requests were late.
        elif is_set or abs(shift - sender.clock.shift) > _TOLERATED_SKEW:
            if sender.time == sender.newest and now - sender.time == sender.offset:  # As far as we know, it is fresh.
                shift = max(shift, self.newest + 1 - sender.time)
            if is_set or not sender.has_own_clock:
                self._clocks += 1
                sender.clock, sender.has_own_clock = Clock(self._clocks), True
            sender.clock = sender.clock._replace(shift=shift)
        if self.cadence and not self._is_beside_reference(sender, now):
            self._reference = sender

    def _is_beside_reference(self, sender: Sender, now: int) -> bool:
        reference = self._reference
        if reference is None or reference is sender or reference.has_left:
            return False
        return now - reference.newest_at <= missed_after(self.cadence)


def _batched_wait(sender: Sender, wait: int) -> int:
    """The time between its requests, if they bring several rounds each."""
    wait = wait if wait >= _SAME_ROUND else 0
    if wait or sender.waits[-1:] != (0,):
        sender.waits = (*sender.waits[1 - _WAITS_KEPT :], wait)
    bursts, shortest = sender.waits.count(0), min(filter(None, sender.waits), default=0)
    return shortest if bursts > (1 if shortest <= _LONGEST_USUAL_BATCH else 2) else 0


def _longest_of_irregular(gaps: tuple[int, ...]) -> int:
    """An SDK that flushes between its exports has no two gaps alike."""
    ordered = sorted(gaps)
    is_irregular = len(gaps) == _GAPS_KEPT and all(longer > slightly_over(one) for one, longer in pairwise(ordered))
    return ordered[-1] if is_irregular else 0


def _usual(gaps: tuple[int, ...]) -> int:
    """Not the longest, which may be an outage; nor a short one, which may be a second collector's."""
    ordered = sorted(gaps)
    shortest, usual = ordered[0], ordered[-2 if len(gaps) > 2 else -1]
    # An outage is a whole number of intervals. A single short gap has to fit closely, as it may be a stray one.
    recurs = len(ordered) == 2 or ordered[min(1, len(gaps) - 1)] - shortest <= shortest // 10
    is_multiple = abs(usual / shortest - round(usual / shortest)) < (_WHOLE_NUMBER if recurs else _WHOLE_NUMBER / 10)
    return shortest if shortest >= SECOND and is_multiple and usual > missed_after(shortest) else usual
