"""A source is a scrape target or an OTLP sender. Its health decides the state of its series."""

import enum
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from pipeline.store.labels import Labels
from pipeline.store.limits import MAX_INTERVAL, NEVER, SECOND, Limits, markers_due_after, missed_after, with_jitter
from pipeline.store.selector import MetricKey, Selector
from pipeline.store.timeline import Sender, Timeline

if TYPE_CHECKING:
    from pipeline.store.peers import Peers
    from pipeline.store.series import Series, SeriesFamily, StoredMetric

MAX_SPLIT_DELAY = 12 * SECOND  # A batch processor may split one scrape into requests that are a timeout apart.
_BATCH_TIMEOUT = SECOND // 4  # A little more than the batch processor's default.
_SHARED_FOR = 3600 * SECOND  # Long, because the other collector may be cut off just when a target moves to it.


class Health(enum.StrEnum):
    REPORTING = "reporting"
    FAILING = "failing"  # `up` is 0.
    GONE = "gone"  # `up` itself went stale.
    SILENT = "silent"


class SourceKind(enum.Enum):
    """How a source is identified."""

    OWN_TARGET = enum.auto()  # A target that this process scrapes. The receiver reports its health directly.
    TARGET = enum.auto()  # A remote collector's target, identified by job and instance.
    SIDECAR = enum.auto()  # A target on loopback, identified by its resource and the label sets that arrive together.
    SDK = enum.auto()  # Any other sender, identified by its resource and the scopes that arrive together.


class _SenderTurn(NamedTuple):
    """Consecutive requests from one sender, for a source that has several senders."""

    sender: Sender | None
    shift: int  # The clock shift of the last request.
    others: tuple[int, int, int]  # The source's up_time, down_time and gone_time before the first request.


class SourceJob:
    """The sources with one `service.name`. A new source takes its interval from the others."""

    __slots__ = ("interval", "longest_cadence", "metrics", "name", "sender", "shared_at", "sources")

    def __init__(self, name: str) -> None:
        self.name = name
        self.sources: set[SampleSource] = set()
        self.metrics: set[MetricKey] = set()
        self.interval = self.longest_cadence = 0  # `interval` is the shortest among its sources.
        self.sender = ""  # The address of its last request.
        self.shared_at = NEVER  # When we last saw evidence that several collectors scrape this job.

    def is_shared(self, now: int) -> bool:
        return now - self.shared_at <= max(_SHARED_FOR, 3 * self.longest_cadence)


class SourceGroup:
    """The sources that share one identity key. There is nearly always just one."""

    __slots__ = ("generation", "instance", "key", "kind", "latest", "members", "peers", "scope", "sources", "target")

    def __init__(self, key: Hashable, kind: SourceKind, target: int, instance: tuple[str, str] | None) -> None:
        self.key, self.kind, self.target = key, kind, target
        self.instance = instance  # (job, instance), if that pair alone identifies the target.
        self.sources: set[SampleSource] = set()
        self.members: dict[Hashable, SampleSource] = {}  # Keyed by label set (sidecars) or by scope (SDKs).
        self.latest: SampleSource | None = None
        self.scope: Hashable = None  # The first scope seen. Its series omit the scope from their keys.
        self.generation = 0  # Incremented to invalidate memoized plans, as when a series or source is removed.
        self.peers: Peers  # The store sets it when the group gets its first source.


class SampleSource:
    """Ingestion calls the `record_*` methods, and queries derive its health from what they recorded."""

    __slots__ = (
        "_addresses", "_last_chunk", "_previous_up_time", "_settled_at", "_turn", "_up_before_outage", "borrows_up",
        "collided_at", "down_time", "duplicates", "failing_since", "families", "first_seen_at", "first_time", "gone_at",
        "gone_time", "group", "is_removed", "is_split", "job", "may_move", "outage", "pages", "repeated_times",
        "reporter", "resource", "resources", "resumed_at", "returned_at", "rival_seen_at", "seen_at", "sender_age",
        "timeline", "up_at", "up_labels", "up_time", "was_never_read",
    )  # fmt: skip

    def __init__(self, group: SourceGroup, job: SourceJob, resource: Labels, now: int) -> None:
        self.group, self.job = group, job
        self.resource = resource  # The newest resource. Each series keeps the one that it arrived under.
        self.resources: dict[Labels, int] = {}  # The last few resources, and when each arrived.
        self.up_labels: Labels | None = None  # None if it sends no `up`.
        self.borrows_up = False  # Whether it takes its health from another target; see `honor_labels`.
        self.families: dict[StoredMetric, SeriesFamily] = {}
        self.timeline = Timeline()
        self.first_seen_at = self.seen_at = now
        self.first_time = NEVER
        self.sender_age = 0  # In the warm-up: how long its collector had been reporting other targets before this one.
        self.resumed_at, self.outage = now, 0  # The end and the length of its last silence.
        # The newest timestamp of `up` at 1, at 0 and stale. Comparing them makes the order of requests irrelevant.
        self.up_time = self.down_time = self.gone_time = NEVER
        self.up_at = self.failing_since = self.gone_at = self.returned_at = NEVER
        self.rival_seen_at = NEVER  # When a source appeared that may have replaced this one.
        self.collided_at = NEVER  # When its requests last alternated between two addresses.
        self._addresses, self._last_chunk = ("", ""), (NEVER, 0)
        self.may_move = False  # Whether another collector may take it over once it is gone.
        self.reporter: Sender | None = None  # The sender of its last report.
        self.is_split = False  # Whether its rounds have come in several chunks.
        self.duplicates: dict[Hashable, list[Series]] = {}  # Series that share an identity, by metric and identity.
        self.pages: set[SampleSource] | None = None  # While it is down: the `honor_labels` pages that copy its health.
        # For series that repeat an explicit timestamp: that timestamp, and the first round that had it.
        self.repeated_times: dict[Series, tuple[int, int]] | None = None
        self.is_removed = False
        self.was_never_read = False  # Whether it was down when the store started.
        self._previous_up_time = NEVER
        self._turn: _SenderTurn | None = None
        self._up_before_outage = self._settled_at = NEVER  # up_time before the last outage; the end of the recovery.

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.job.name, self.instance))) or "a sender with no service.name"

    @property
    def instance(self) -> str:
        """The instance for messages. Sidecars all have the same one, so add the pod."""
        needs_pod = self.group.kind in (SourceKind.SIDECAR, SourceKind.SDK)
        pod = (self.label("k8s.pod.name") or self.label("pod")) if needs_pod else ""
        return " in ".join(filter(None, (self.label("instance"), pod)))

    @property
    def interval(self) -> int:
        return self.timeline.interval or self.job.interval

    @property
    def cadence(self) -> int:
        return self.timeline.cadence or self.job.longest_cadence

    @property
    def reports_when_idle(self) -> bool:
        """False for an SDK that has only delta metrics, because it sends nothing while idle."""
        return not all(family.is_delta for family in self.families.values())

    @property
    def is_gone(self) -> bool:
        return self.gone_time > self.up_time and self.gone_time > self.down_time

    @property
    def split_delay(self) -> int:
        return MAX_SPLIT_DELAY if self.is_split else _BATCH_TIMEOUT

    @property
    def counted_until(self) -> int:
        """The newest round in which a missing delta means 0. A failed scrape does not show that nothing happened."""
        return self.up_time if self.up_labels is not None and self.down_time > self.up_time else self.timeline.newest

    @property
    def is_outdated_by_other(self) -> bool:
        """Whether the last request came from a backlog, and a sender that is on time has scraped the target."""
        return self.timeline.is_backlog and self._turn is not None and self._turn.others[0] != NEVER

    def label(self, name: str) -> str:
        return (self.up_labels and self.up_labels.get(name)) or self.resource.get(name)

    def is_shared(self, now: int) -> bool:
        """Whether two collectors scrape it at once."""
        return self.group.kind is SourceKind.TARGET and now - self.timeline.shared_at <= 3 * self.cadence

    def health(self, now: int, limits: Limits) -> Health:
        if self.is_gone:
            return Health.GONE
        silence = now - self.seen_at
        if silence > limits.stale_after and silence > min(limits.silent_after(self.cadence), self.max_silence(limits)):
            return Health.SILENT
        if self.down_time >= self.up_time and self.down_time != NEVER and self.up_labels is not None:
            return Health.FAILING
        return Health.REPORTING

    def max_silence(self, limits: Limits) -> int:
        """How long a silent source is held while other matches are live. With no known cadence, it may just be slow."""
        cadence = self.timeline.cadence
        return limits.silent_after(cadence) if cadence else max(limits.stale_after, limits.scaled(2 * MAX_INTERVAL))

    def handover_deadline(self, limits: Limits) -> int:
        """When another collector should have taken over a gone target. The target allocator is polled every 30 s."""
        since = self.gone_at
        if self.group.kind is SourceKind.OWN_TARGET:
            since = self.rival_seen_at if self.up_at <= self.rival_seen_at else since
        elif self.up_time == NEVER:  # There is no value to hold, so a longer wait would only delay the answer.
            since = self.timeline.taken_at(self.gone_time, since)
        return since + limits.stale_after + self.cadence

    def has_returned(self, now: int, limits: Limits) -> bool:
        """Whether a gone source is back: with a complete page, or failing under the collector that took it over."""
        if self.up_time > self.gone_time:
            return now >= self._settled_at
        is_failing_elsewhere = self.down_time > self.gone_time and self.job.is_shared(self.returned_at)
        return is_failing_elsewhere and self.returned_at <= self.handover_deadline(limits)

    def might_match(self, selector: Selector) -> bool:
        """Whether the source's own labels allow a match."""
        return all(not (value := self.label(one.key)) or one.admits(value) for one in selector.matchers)

    def is_late(self, seen_at: int, cadence: int, now: int, limits: Limits) -> bool:
        """Whether a round is overdue. A source with no known cadence may be slower than the rest of its job."""
        grace = 0 if self.timeline.cadence else limits.stale_after
        return bool(cadence) and now - seen_at > max(missed_after(cadence), grace)

    def confirms_end(self, stale_time: int, now: int) -> bool:
        """Whether a complete, successful scrape at or after a marker's timestamp confirms that the series ended."""
        if stale_time <= self._up_before_outage:
            return True
        if stale_time == self.up_time:
            return stale_time != self.down_time or self.up_labels is None
        is_after_outage = stale_time > max(self.down_time, self.gone_time)
        return stale_time < self.up_time and (is_after_outage or now >= self._settled_at)

    def record_arrival(self, now: int, limits: Limits, *, has_only_markers: bool = False) -> None:
        wait, cadence = now - self.seen_at, self.timeline.cadence
        if wait > (missed_after(cadence) or limits.longest_round()):
            is_dropped = has_only_markers and wait <= with_jitter(markers_due_after(cadence))
            self.resumed_at, self.outage = now, 0 if is_dropped else wait
        self.seen_at = now

    def record_chunk(self, time: int, size: int, now: int) -> None:
        last_time, last_size = self._last_chunk
        is_next_part = time == last_time and size != last_size
        self.is_split |= is_next_part and self.group.kind is SourceKind.TARGET and not self.is_shared(now)
        self._last_chunk = time, size

    def record_repeat(self, series: "Series") -> None:
        """Record that a new round repeated the series' explicit timestamp."""
        self.repeated_times = self.repeated_times or {}
        if self.repeated_times.get(series, (NEVER,))[0] != series.times[-1]:
            self.repeated_times[series] = series.times[-1], series.round_time

    def record_address(self, address: str, now: int) -> None:
        before, last = self._addresses
        if address != last:
            self._addresses, self.collided_at = (last, address), now if address == before else self.collided_at

    def record_health(self, health: Health, time: int, now: int) -> None:
        """Record the health that an `up` point reports."""
        if health is Health.REPORTING:
            self.record_up(time, now)
        elif health is Health.FAILING:
            self.record_down(time, now)
        else:
            self.record_gone(time, now)

    def record_up(self, time: int, now: int, delay: int = 0) -> None:
        """Record a successful round. `delay` is how long its points may take to follow."""
        if time < self.up_time:
            return
        self.returned_at = now if self.is_gone else self.returned_at
        if self.up_time < max(self.down_time, self.gone_time) < time:
            is_whole = self.group.kind is SourceKind.OWN_TARGET and not delay  # Its points preceded the report.
            self._up_before_outage = self.up_time
            self._settled_at = now if is_whole else now + self.split_delay + delay
            if self.gone_time > self.down_time and self.group.kind is SourceKind.TARGET:
                self.job.shared_at = now  # Another collector took it over.
        if time > self.up_time:
            self._previous_up_time = self.up_time
        self.up_time, self.up_at = time, now

    def record_sender(self) -> None:
        """Call before each request. If the sender turns out to be behind, restore the other senders' health reports."""
        timeline, reports = self.timeline, (self.up_time, self.down_time, self.gone_time)
        if timeline.senders < 2:
            return
        sender, shift, others = self._turn or (None, 0, reports)
        if sender is not timeline.sender:
            others = reports
        elif timeline.is_backlog:
            moved = (max(other, own + timeline.shift - shift) for own, other in zip(reports, others, strict=True))
            self.up_time, self.down_time, self.gone_time = moved if others[0] == NEVER else others
            self._up_before_outage = min(self._up_before_outage, self.up_time)
        self._turn = _SenderTurn(timeline.sender, timeline.shift, others)

    def record_down(self, time: int, now: int) -> None:
        if time > self.down_time:
            self.returned_at = now if self.is_gone else self.returned_at
            if self.down_time <= self.up_time:
                self.failing_since = now
            self.down_time = time

    def record_gone(self, time: int, now: int) -> None:
        if time > self.gone_time:
            # A second collector's markers do not restart the wait, even after its backlog briefly revived the source.
            is_backlog = self.gone_time > self._up_before_outage and now < self._settled_at
            if self.gone_time <= max(self.up_time, self.down_time) and not is_backlog:
                is_address = self.group.kind is SourceKind.TARGET and ":" in self.label("instance")
                self.gone_at, self.may_move = now, is_address and self.job.is_shared(now)
            self.gone_time = time

    def unseen_before(self, time: int, now: int) -> int:
        """Return how long a series that first appears in the round at `time` may have existed unseen."""
        last = self.up_time if self.up_time < time else self._previous_up_time
        if last == NEVER:
            return now - self.first_seen_at if self.was_never_read else 0
        return time - last - self.interval if 0 < missed_after(self.interval) < time - last else 0

    def steady_since(self) -> int:
        """Return the time after which a series that does not arrive is really missing from the page."""
        return max(self.resumed_at, self._settled_at)
