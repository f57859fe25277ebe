"""Estimates a source's interval, and aligns the clocks of its senders.

Two collectors may scrape one target, or hand it over, and their clocks may differ or jump. The smallest delay seen in a
sender's requests estimates its offset from our clock, which gives a shift for its timestamps. The shift is accurate
enough to order samples, but not for a rate. So each sample records its clock, and a rate compares only unshifted
samples from one clock.
"""

from array import array
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pipeline.store.limits import MAX_ROUND, NEVER, SECOND, missed_after, with_jitter

FAR_AHEAD = 60 * SECOND

_TOLERATED_SKEW = SECOND // 2
_SAME_ROUND = SECOND // 20  # The parts of one round arrive closer together than this.
_GAPS_KEPT = 4
_WAITS_KEPT = 6
_MAX_BATCH_WAIT = 65 * SECOND  # Bursts that are further apart may be the backlogs of two outages.
_WHOLE_NUMBER = 0.05  # A ratio of two gaps this close to a whole number counts as one.
_MAX_SENDERS = 4
_DRIFT = 2_000  # A clock may drift by one part in this many, as NTP assumes.
_STEADY_REQUESTS = 2
_SCRAPES_KEPT = 128  # A sending queue retries ten requests at once by default, and each may have several scrapes.


class SenderClock(NamedTuple):
    number: int = 0
    shift: int = 0


_UNSHIFTED = SenderClock()


@dataclass(slots=True, eq=False)
class Sender:
    time: int  # The unshifted timestamp of its last request.
    seen_at: int
    newest: int
    newest_at: int
    offset: int  # The minimum of arrival minus timestamp.
    first_offset: int
    clock: SenderClock
    has_own_clock: bool = False  # If false, it shares the previous sender's clock, which seemed the same.
    has_left: bool = False  # Whether its last request had only staleness markers.
    steady: int = 0  # Consecutive requests whose arrivals were as far apart as their timestamps.
    repeats: int = 0  # Consecutive requests with the same timestamp.
    step: int = 0  # The time between its last two rounds.
    waits: tuple[int, ...] = ()  # The times between its last few requests; 0 for rounds that arrived together.
    scrapes: "array[int]" = field(default_factory=lambda: array("q"))  # Timestamps of recent `up`s, in arrival order.
    latest_scrape: int = NEVER  # The highest timestamp so far. A newer scrape skips the search.
    scraped_at: int = NEVER  # When the last `up` arrived.


class Timeline:
    __slots__ = (
        "_clocks", "_established", "_gaps", "_offset", "_reference", "_senders", "backlog", "cadence", "gapless_from",
        "interval", "is_backlog", "is_first_request", "newest", "offset_drop", "sender", "shared_at",
    )  # fmt: skip

    def __init__(self) -> None:
        self.newest = NEVER
        self.gapless_from = NEVER  # The first round since the last missing one.
        self.interval = 0  # 0 while it is unknown.
        self.cadence = 0  # The interval, or the time between requests if batching makes that longer.
        self.backlog = 0  # How late a sender's first request has turned out to be.
        self.offset_drop = 0  # How much the last request lowered the clock offset, as each request of a backlog does.
        self.shared_at = NEVER  # When two senders last alternated.
        self.is_backlog = False  # Whether the last request is from a backlog, while another sender is on time.
        self.is_first_request = False  # Whether the last request was its sender's first.
        self.sender: Sender | None = None  # The most recent sender.
        self._senders: dict[Hashable, Sender] = {}
        self._reference: Sender | None = None  # The timeline follows its clock.
        self._offset = self._clocks = 0
        self._gaps: tuple[int, ...] = ()
        self._established = 0, 0  # A gap seen twice in a row, or the longest irregular gap; and when it was seen.

    @property
    def shift(self) -> int:
        """The clock shift of the most recent sender."""
        return self.clock.shift

    @property
    def senders(self) -> int:
        return len(self._senders)

    @property
    def clock(self) -> SenderClock:
        return self.sender.clock if self.sender else _UNSHIFTED

    @property
    def reference_round(self) -> int:
        """The timestamp of the reference sender's last round."""
        return self._reference.newest + self._reference.clock.shift if self._reference else NEVER

    def place(self, sender_id: Hashable, time: int, now: int, wall: int, *, is_round: bool = True) -> int:
        """Record a request, and return the shift to add to its timestamps."""
        sender, self.is_backlog, self.offset_drop = self._senders.get(sender_id), False, 0
        self.is_first_request = sender is None
        if sender is None:
            sender, clock_jumped = self._add(sender_id, time, now), False
        else:
            gain, sender.has_left = sender.offset - (now - time), sender.has_left and time <= sender.newest
            self.shared_at = self.shared_at if sender is self.sender else now
            clock_jumped = self._track_clock(sender, time, now, wall, is_round=is_round)
            catches_up = gain > max(_TOLERATED_SKEW, self.interval // 2) and not clock_jumped
            self.is_backlog = catches_up and self._has_active_reference(sender, now)
        self.sender = sender
        self._align(sender, now, clock_jumped=clock_jumped)
        if (placed := time + sender.clock.shift) > self.newest:
            if self.newest == NEVER or 0 < missed_after(self.interval) < placed - self.newest:
                self.gapless_from = placed
            self.newest = placed
        return sender.clock.shift

    def is_repeat(self, sender_id: Hashable, time: int, now: int, parts_within: int) -> bool:
        """Whether the sender already sent an `up` with this timestamp, and this is not the rest of its last scrape."""
        sender = self._senders.get(sender_id)
        if sender is None or time > sender.latest_scrape:
            return False
        return now - sender.scraped_at >= parts_within if time == sender.scrapes[-1] else time in sender.scrapes

    def place_repeat(self, sender_id: Hashable) -> int:
        """Return the shift for a repeated request, without updating the estimates of clock and interval."""
        sender = self._senders[sender_id]
        if sender is not self.sender:
            self.is_backlog = self._has_active_reference(sender, sender.seen_at)
        self.sender, self.offset_drop, self.is_first_request = sender, 0, False
        return sender.clock.shift

    def record_scrape(self, time: int, now: int) -> None:
        """Record that the last request had an `up`, whose timestamp is always that of the scrape."""
        if (sender := self.sender) and not (sender.scrapes and sender.scrapes[-1] == time):
            sender.scrapes.append(time)
            del sender.scrapes[:-_SCRAPES_KEPT]
            sender.latest_scrape, sender.scraped_at = max(sender.latest_scrape, time), now

    @property
    def is_interval_confirmed(self) -> bool:
        """It takes two gaps, because a single one may be an outage."""
        return len(self._gaps) > 1

    def taken_at(self, time: int, seen_at: int) -> int:
        """Return when a round was taken, on our clock. That is its arrival, unless it waited in a queue."""
        return taken if seen_at - (taken := time + self._offset) > (self.interval // 2 or _TOLERATED_SKEW) else seen_at

    def record_markers(self) -> None:
        """Record that the last request had only staleness markers."""
        if self.sender:
            self.sender.has_left = True

    def record_delta(self, start: int, last_round: int, this_round: int) -> None:
        """Detect a lost round: a delta that starts well after the last round, unless its sender just restarted."""
        is_on_time = self.is_interval_confirmed and this_round - last_round <= missed_after(self.interval)
        starts_late = 2 * (start + self.shift - last_round) > this_round - start - self.shift > 0
        if last_round != NEVER and not is_on_time and starts_late:
            self.gapless_from = max(self.gapless_from, this_round)

    def expect(self, interval: int, delay: int) -> None:
        """Set the interval of a target that this process scrapes."""
        self.interval, self.cadence, self._gaps = interval, interval + delay, (interval, interval)

    def _add(self, sender_id: Hashable, time: int, now: int) -> Sender:
        if len(self._senders) >= _MAX_SENDERS:
            del self._senders[min(self._senders, key=lambda key: self._senders[key].seen_at)]
        sender = self._senders[sender_id] = Sender(time, now, time, now, now - time, now - time, self.clock)
        return sender

    def _track_clock(self, sender: Sender, time: int, now: int, wall: int, *, is_round: bool) -> bool:
        """Update the sender's offset and interval. Return whether its clock has jumped."""
        step, wait, was_steady = time - sender.time, now - sender.seen_at, sender.steady > 0
        if abs(step) >= _SAME_ROUND:
            sender.steady = sender.steady + 1 if step > 0 and abs(step - wait) <= _TOLERATED_SKEW else 0
        if time < sender.newest:
            was_ahead = sender.newest > wall + FAR_AHEAD > time > wall - FAR_AHEAD
            # Batched requests are never steady. If only old timestamps arrive for this long, the clock was set back.
            is_stuck = wait >= SECOND and sender.time < sender.newest and now - sender.newest_at > MAX_ROUND
            clock_jumped = was_ahead or ((is_stuck or sender.steady >= _STEADY_REQUESTS) and step >= _SAME_ROUND)
        elif sender.time < sender.newest and sender.steady:  # The clock was set back, and has caught up since.
            clock_jumped = True
        else:  # An early request means a jump forward, unless a backlog is catching up, one interval at a time.
            interval = self.interval or wait
            is_from_the_future = now - time < sender.offset - interval - _TOLERATED_SKEW
            clock_jumped = was_steady and is_from_the_future and step > 2 * interval
        if clock_jumped:
            sender.offset = sender.first_offset = now - time
            sender.newest, sender.newest_at = time, now
        else:
            sender.offset = min(sender.offset + wait // _DRIFT, now - time)
            self.backlog = max(self.backlog, sender.first_offset - sender.offset)
            if is_round:
                self._record_gap(sender, time, now)
        sender.time, sender.seen_at = time, now
        return clock_jumped

    def _record_gap(self, sender: Sender, time: int, now: int) -> None:
        step, wait = time - sender.newest, now - sender.newest_at
        if step == 0 and now - sender.seen_at >= SECOND:  # A retry, or a page that gives the same timestamp every time.
            sender.repeats += 1
            step = wait = now - sender.seen_at if sender.repeats >= _STEADY_REQUESTS else 0
        elif step > 0:
            sender.repeats = 0
        if step < _SAME_ROUND:
            return
        is_again = abs(step - sender.step) <= step // 10
        sender.newest, sender.newest_at, sender.step = time, now, step
        if step > MAX_ROUND and not is_again:  # Treat it as an outage, unless it repeats.
            return
        self._gaps = gaps = (*self._gaps[1 - _GAPS_KEPT :], step)
        self.interval = _usual_gap(gaps)
        # The second gap shows that the first was too long.
        if len(gaps) == 2 and gaps[0] > missed_after(self.interval):
            self.gapless_from = max(self.gapless_from, time + sender.clock.shift - step)
        kept = self._established_gap(step, now, is_again=is_again)
        if irregular := _longest_of_irregular(gaps):
            self._established = (kept := max(kept, irregular)), now
        self.cadence = max(self.interval, kept, _batched_wait(sender, wait))

    def _established_gap(self, step: int, now: int, *, is_again: bool) -> int:
        """Keep an established interval despite a few extra requests, as when an SDK flushes."""
        kept, kept_at = self._established
        kept = kept if now - kept_at <= 2 * kept else 0
        if (is_again and kept <= step <= missed_after(self.interval)) or abs(step - kept) <= kept // 10:
            self._established = step, now
            return step
        return kept

    def _align(self, sender: Sender, now: int, *, clock_jumped: bool) -> None:
        reference = self._reference
        if reference is None or (sender is reference and not clock_jumped):
            offset = sender.offset - sender.clock.shift
            self.offset_drop = self._offset - offset if reference and self._offset - offset > _TOLERATED_SKEW else 0
            self._reference, self._offset = sender, offset
            return
        shift = sender.offset - self._offset
        if sender.has_own_clock and not clock_jumped and abs(shift - reference.clock.shift) <= _TOLERATED_SKEW:
            sender.clock = sender.clock._replace(shift=reference.clock.shift)  # Same clock; it only began late.
        elif clock_jumped or abs(shift - sender.clock.shift) > _TOLERATED_SKEW:
            if sender.time == sender.newest and now - sender.time == sender.offset:  # The request looks fresh.
                shift = max(shift, self.newest + 1 - sender.time)
            if clock_jumped or not sender.has_own_clock:
                self._clocks += 1
                sender.clock, sender.has_own_clock = SenderClock(self._clocks), True
            sender.clock = sender.clock._replace(shift=shift)
        if self.cadence and not self._has_active_reference(sender, now):
            self._reference = sender

    def _has_active_reference(self, sender: Sender, now: int) -> bool:
        reference = self._reference
        if reference is None or reference is sender or reference.has_left:
            return False
        return now - reference.newest_at <= missed_after(self.cadence)


def _batched_wait(sender: Sender, wait: int) -> int:
    """Return the time between requests if each brings several rounds, else 0."""
    wait = wait if wait >= _SAME_ROUND else 0
    if wait or sender.waits[-1:] != (0,):
        sender.waits = (*sender.waits[1 - _WAITS_KEPT :], wait)
    bursts, shortest = sender.waits.count(0), min(filter(None, sender.waits), default=0)
    return shortest if bursts > (1 if shortest <= _MAX_BATCH_WAIT else 2) else 0


def _longest_of_irregular(gaps: tuple[int, ...]) -> int:
    """Return the longest gap if no two are alike, as when an SDK flushes between exports. Else return 0."""
    ordered = sorted(gaps)
    is_irregular = len(gaps) == _GAPS_KEPT and all(longer > with_jitter(one) for one, longer in pairwise(ordered))
    return ordered[-1] if is_irregular else 0


def _usual_gap(gaps: tuple[int, ...]) -> int:
    """Pick the interval. The longest gap may be an outage, and a short one may come from a second collector."""
    ordered = sorted(gaps)
    shortest, usual = ordered[0], ordered[-2 if len(gaps) > 2 else -1]
    # An outage is a whole number of intervals. A single short gap must fit closely, because it may be a stray.
    recurs = len(ordered) == 2 or ordered[min(1, len(gaps) - 1)] - shortest <= shortest // 10
    is_multiple = abs(usual / shortest - round(usual / shortest)) < (_WHOLE_NUMBER if recurs else _WHOLE_NUMBER / 10)
    return shortest if shortest >= SECOND and is_multiple and usual > missed_after(shortest) else usual
