"""The store's settings, and the timeouts that derive from them."""

from typing import NamedTuple

SECOND = 10**6
NEVER = -(2**62)

MAX_INTERVAL = 300 * SECOND  # The longest interval that we assume for a source whose interval is unknown.
MAX_ROUND = MAX_INTERVAL * 11 // 10
# How long to keep a silent series that no query depends on, in case such a query comes later.
DORMANT_TTL = 24 * 3600 * SECOND

LOOKBACK = 300 * SECOND  # PromQL sees a series for this long after its last sample, unless a marker ends it.
FLOOR_MARGIN = 4 * SECOND  # A range as long as the retention must be whole for a time that is this long ago.
MAX_AHEAD = 600 * SECOND  # Prometheus refuses samples that are further in the future.

_DEFAULT_STALE_AFTER = 30 * SECOND
# gRPC waits up to 144 s between attempts to connect, and the Collector up to 45 s between retries.
_MAX_BACKOFF = 190 * SECOND


def microseconds(seconds: float) -> int:
    return round(seconds * SECOND)


def missed_after(interval: int) -> int:
    """Return the delay after which a round counts as missed rather than late."""
    return interval * 3 // 2


def with_jitter(interval: int) -> int:
    """Return the interval plus a margin for the jitter of a scrape and its request."""
    return interval * 11 // 10


def markers_due_after(interval: int) -> int:
    """Return the time from a dropped target's last scrape to its staleness markers: 2.1 intervals."""
    return interval * 21 // 10


class Limits(NamedTuple):
    retention: int = 120 * SECOND
    stale_after: int = _DEFAULT_STALE_AFTER
    max_series: int = 200_000
    max_hold: int | None = None
    warm_up: int | None = None
    min_history: int = 0
    max_history: int = 4200 * SECOND  # Enough for an hour's graph of a rate over 5 minutes.
    max_history_samples: int = 5_000_000  # Beyond the floor, for all metrics together.

    @property
    def floor(self) -> int:
        """The history that every metric keeps."""
        return max(self.retention, self.min_history)

    @property
    def ceiling(self) -> int:
        return max(self.floor, self.max_history)

    def scaled(self, wait: int) -> int:
        """Shorten a wait in proportion to stale_after, because a short stale_after means that senders are quick."""
        return min(wait, wait * self.stale_after // _DEFAULT_STALE_AFTER)

    def longest_round(self) -> int:
        """Return how long to wait for the next round of a source whose interval is unknown."""
        return self.scaled(MAX_ROUND)

    def backoff_after(self, outage: int) -> int:
        """Return how far apart senders may reconnect after an outage of this length."""
        return min(outage, self.scaled(_MAX_BACKOFF))

    def silent_after(self, interval: int) -> int:
        return max(self.stale_after, markers_due_after(interval))
