"""One source's time: how often it reports, and how its senders' clocks are brought into line.

A target may be scraped by two collectors, or move from one to another, and their clocks may differ or be set.
Each sender's timestamps get a shift, which stays 0 unless its requests show that its clock is off. Being late
shows nothing, unless the sender goes on at the pace of our own clock.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from pipeline.store.limits import NEVER, SECOND

FAR_AHEAD = 60 * SECOND

_TOLERATED_SKEW = SECOND
_JITTER = SECOND // 5
_SAME_ROUND = SECOND // 20  # Parts of one scrape or one export come closer together than this.
_GAPS_KEPT = 4
_MAX_SENDERS = 4


@dataclass(slots=True)
class _Sender:
    time: int  # Of its last request, as it gave it.
    heard: int
    newest: int = NEVER  # On the timeline.
    newest_at: int = NEVER
    shift: int = 0
    steady: int = 0  # Requests in a row that came as far apart as their timestamps.
    is_trusted: bool = False  # Whether its clock has been seen to agree with the timeline.


class Timeline:
    __slots__ = (
        "_arrival_gaps", "_first", "_gaps", "_is_steady", "_last", "_senders", "backlog", "cadence", "consistent_from",
        "interval", "newest", "newest_at", "shared_at",
    )  # fmt: skip

    def __init__(self) -> None:
        self.newest = self.newest_at = NEVER
        self.interval = 0  # Between its rounds; 0 while it is unknown.
        self.cadence = 0  # The same, or the time between its requests if a batch processor makes that longer.
        self.backlog = 0  # How much more time its rounds have covered than has passed since the first came.
        self.consistent_from = NEVER  # Earlier samples may have been stamped by a clock that is off.
        self.shared_at = NEVER  # When two senders last took turns.
        self._senders: dict[Hashable, _Sender] = {}
        self._last: _Sender | None = None
        self._first = 0  # Its first round's time, less that round's arrival.
        self._is_steady = False
        self._gaps: tuple[int, ...] = ()
        self._arrival_gaps: tuple[int, ...] = ()

    @property
    def shift(self) -> int:
        """Of the sender that was heard last."""
        return self._last.shift if self._last else 0

    def place(self, sender_id: Hashable, time: int, now: int, wall: int) -> int:
        """Takes note of a request, and gives what to add to its timestamps."""
        sender = self._senders.get(sender_id)
        if sender is None:
            if len(self._senders) >= _MAX_SENDERS:
                del self._senders[min(self._senders, key=lambda key: self._senders[key].heard)]
            sender = self._senders[sender_id] = _Sender(time, now, is_trusted=not self._senders)
            step = 0
        else:
            step, wait = time - sender.time, now - sender.heard
            if sender is not self._last:
                self.shared_at = now
            if abs(step) >= _SAME_ROUND:
                sender.steady = sender.steady + 1 if step > 0 and abs(step - wait) <= step // 10 + _JITTER else 0
            sender.time, sender.heard = time, now
        self._last = sender
        if self.newest == NEVER:
            self._first = time - now
        else:
            self._align(sender, step, now, wall)
        self._note_gap(sender, now)
        if time + sender.shift > self.newest:
            self.newest, self.newest_at, self._is_steady = time + sender.shift, now, sender.steady > 0
            self.backlog = max(self.backlog, self.newest - now - self._first)
        return sender.shift

    def expect(self, interval: int, delay: int) -> None:
        """For a source whose interval is told to us."""
        self.interval, self.cadence = interval, interval + delay

    def _note_gap(self, sender: _Sender, now: int) -> None:
        step, wait = sender.time + sender.shift - sender.newest, now - sender.newest_at
        if step == 0 and wait > max(SECOND, self.interval // 2):  # A page may give the same timestamp every time.
            step = wait
        if step < _SAME_ROUND:
            return
        if sender.newest != NEVER:
            self._gaps = (*self._gaps[1 - _GAPS_KEPT :], step)
            if wait >= _SAME_ROUND:
                self._arrival_gaps = (*self._arrival_gaps[1 - _GAPS_KEPT :], wait)
            self.interval = _usual(self._gaps)
            self.cadence = max(self.interval, _usual(self._arrival_gaps))
        sender.newest, sender.newest_at = sender.time + sender.shift, now

    def _align(self, sender: _Sender, step: int, now: int, wall: int) -> None:
        time = sender.time + sender.shift
        lag = self.newest + now - self.newest_at - time
        if abs(lag) <= _TOLERATED_SKEW:
            sender.is_trusted = True
            return
        is_behind = time <= self.newest
        if lag < 0:  # Nothing comes from the future. But a backlog catches up, an interval at a time.
            is_off = self._is_steady and (not sender.is_trusted or step > 2 * self.interval + _TOLERATED_SKEW)
        else:
            was_ahead = sender.time - step > wall + FAR_AHEAD > sender.time > wall - FAR_AHEAD
            is_off = is_behind and (was_ahead or sender.steady >= (2 if sender.is_trusted else 1))
        if is_off:
            sender.shift += lag
        if not sender.is_trusted and (is_off or not is_behind):
            sender.is_trusted = True
            if not (is_off and lag < 0):  # Else it was shifted before it wrote anything.
                self.consistent_from = sender.time + sender.shift


def _usual(gaps: tuple[int, ...]) -> int:
    """Not the longest, which may be an outage; nor a short one, which may be a repeat or a second collector."""
    return sorted(gaps)[-2] if len(gaps) == _GAPS_KEPT else max(gaps, default=0)
