"""The store's settings, and the waits that follow from them."""

from typing import NamedTuple

SECOND = 10**6
NEVER = -(2**62)

LONGEST_INTERVAL = 300 * SECOND  # That we allow for, when nothing says what a source's is.
LONGEST_ROUND = LONGEST_INTERVAL * 11 // 10
# A silent series that no query depends on is kept this long, in case one that does is asked later.
DORMANT_FOR = 24 * 3600 * SECOND

_DEFAULT_STALE_AFTER = 30 * SECOND
# gRPC waits up to 144 s between attempts to connect, and the Collector up to 45 s between retries.
_LONGEST_BACKOFF = 190 * SECOND


def microseconds(seconds: float) -> int:
    return round(seconds * SECOND)


def missed_after(interval: int) -> int:
    """The longest wait for a round that is only late."""
    return interval * 3 // 2


def slightly_over(interval: int) -> int:
    """With room for the jitter of a scrape and its request."""
    return interval * 11 // 10


def markers_due_after(interval: int) -> int:
    """From a dropped target's last scrape to its staleness markers: two intervals and a tenth."""
    return interval * 21 // 10


class Limits(NamedTuple):
    retention: int = 120 * SECOND
    stale_after: int = _DEFAULT_STALE_AFTER
    max_series: int = 200_000
    max_hold: int | None = None
    warm_up: int | None = None

    def scaled(self, wait: int) -> int:
        """A shorter stale_after says that senders are quick, so it shortens our other waits in proportion."""
        return min(wait, wait * self.stale_after // _DEFAULT_STALE_AFTER)

    def backoff_after(self, outage: int) -> int:
        """How far apart senders may come back after an outage of this length."""
        return min(outage, self.scaled(_LONGEST_BACKOFF))

    def silent_after(self, interval: int) -> int:
        return max(self.stale_after, markers_due_after(interval))
