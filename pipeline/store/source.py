"""A source is a scrape target or an OTLP sender. Its health decides what becomes of its series."""

import enum
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from pipeline.store.labels import Labels
from pipeline.store.limits import (
    LONGEST_INTERVAL,
    LONGEST_ROUND,
    NEVER,
    SECOND,
    Limits,
    markers_due_after,
    missed_after,
    slightly_over,
)
from pipeline.store.selector import MetricKey, Selector
from pipeline.store.timeline import Sender, Timeline

if TYPE_CHECKING:
    from pipeline.store.series import Family, Metric, Series

REST_OF_A_ROUND = 12 * SECOND  # One scrape may come in several requests, a batch processor's timeout apart.
_BATCH_TIMEOUT = SECOND // 4  # A little more than the batch processor's default.
_SHARED_FOR = 3600 * SECOND  # The other collector may be cut off just when a target moves to it.


class Health(enum.StrEnum):
    REPORTING = "reporting"
    FAILING = "failing"  # `up` is 0.
    GONE = "gone"  # `up` itself went stale.
    SILENT = "silent"


class Kind(enum.Enum):
    """How a source is told from others."""

    OWN_TARGET = enum.auto()  # Scraped in this process, which tells us its health.
    TARGET = enum.auto()  # Its job and instance, whichever collector scraped it.
    SIDECAR = enum.auto()  # A target on loopback: its whole resource, and which label sets come together.
    SDK = enum.auto()  # Its whole resource, and which scopes come together.


class _Turn(NamedTuple):
    """The requests of one sender in a row, for a source that has several."""

    sender: Sender | None
    shift: int  # Of the last.
    others: tuple[int, int, int]  # The source's `healthy`, `failed` and `gone` before the first.


class Job:
    """Sources with one `service.name`. What is unknown of one is guessed from the others."""

    __slots__ = ("interval", "longest_cadence", "metrics", "name", "sender", "shared_at", "sources")

    def __init__(self, name: str) -> None:
        self.name = name
        self.sources: set[Source] = set()
        self.metrics: set[MetricKey] = set()
        self.interval = self.longest_cadence = 0  # The first is the shortest.
        self.sender = ""  # The address of its last request.
        self.shared_at = NEVER  # The last sign that several collectors scrape it.

    def is_shared(self, now: int) -> bool:
        return now - self.shared_at <= max(_SHARED_FOR, 3 * self.longest_cadence)


class Group:
    """The sources that one resource stands for. Nearly always there is one."""

    __slots__ = ("edition", "instance", "key", "kind", "latest", "members", "scope", "sources", "target")

    def __init__(self, key: Hashable, kind: Kind, target: int = 0, instance: tuple[str, str] | None = None) -> None:
        self.key, self.kind, self.target = key, kind, target
        self.instance = instance  # With its job, if those two alone tell which target it is.
        self.sources: set[Source] = set()
        self.members: dict[Hashable, Source] = {}  # By what tells them apart.
        self.latest: Source | None = None
        self.scope: Hashable = None  # The first that was seen. Its series need no scope in their keys.
        self.edition = 0  # Rises when a series or a source leaves, which outdates what is memoized.


class Source:
    __slots__ = (
        "_addresses", "_healthy_before", "_last_chunk", "_previous_healthy", "_settled_at", "_turn", "back_at",
        "borrows_up", "clashed_at", "copies", "doubted_at", "failed", "failing_since", "families", "first_heard",
        "first_time", "gone", "gone_at", "group", "healthy", "healthy_at", "heard", "is_removed", "is_split", "job",
        "may_move", "outage", "pages", "repeated_times", "reporter", "resource", "resources", "resumed_at",
        "sender_age", "timeline", "up_labels", "was_unread",
    )  # fmt: skip

    def __init__(self, group: Group, job: Job, resource: Labels, now: int) -> None:
        self.group, self.job = group, job
        self.resource = resource  # Its newest. Each series has the one that it came under.
        self.resources: dict[Labels, int] = {}  # The last few, with when each was heard.
        self.up_labels: Labels | None = None  # None if it sends no `up`.
        self.borrows_up = False  # Whether that is of the target whose page it is on.
        self.families: dict[Metric, Family] = {}
        self.timeline = Timeline()
        self.first_heard = self.heard = now
        self.first_time = NEVER
        self.sender_age = 0  # In warm-up: for how long its collector had been reporting others when it first came.
        self.resumed_at, self.outage = now, 0  # The end and the length of its last silence.
        # The newest time of each kind of report. Comparing them makes the order of requests irrelevant.
        self.healthy = self.failed = self.gone = NEVER
        self.healthy_at = self.failing_since = self.gone_at = self.back_at = NEVER
        self.doubted_at = NEVER  # When another source turned up that may have taken its place.
        self.clashed_at = NEVER  # When it last came from two addresses in turn.
        self._addresses, self._last_chunk = ("", ""), (NEVER, 0)
        self.may_move = False  # Whether another collector may take it up, once it is gone.
        self.reporter: Sender | None = None  # The sender of its last report.
        self.is_split = False  # Whether its rounds have come in several chunks.
        self.copies: dict[Hashable, list[Series]] = {}  # By metric and identity, where several series have one.
        self.pages: set[Source] | None = None  # While it is unwell: the other jobs and instances that it had served.
        # Series whose timestamps move on less often than its rounds: the last that repeated, and its first round.
        self.repeated_times: dict[Series, tuple[int, int]] | None = None
        self.is_removed = False
        self.was_unread = False  # Whether it failed when the store started.
        self._previous_healthy = NEVER
        self._turn: _Turn | None = None
        self._healthy_before = self._settled_at = NEVER  # Before its last recovery, and when that is complete.

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.job.name, self.instance))) or "a sender with no service.name"

    @property
    def instance(self) -> str:
        """For a sidecar, which shares its instance with all the others, the pod as well."""
        instance = self.label("instance")
        pod = self.group.kind in (Kind.SIDECAR, Kind.SDK) and (self.label("k8s.pod.name") or self.label("pod"))
        return " in ".join(filter(None, (instance, pod or "")))

    @property
    def interval(self) -> int:
        return self.timeline.interval or self.job.interval

    @property
    def cadence(self) -> int:
        return self.timeline.cadence or self.job.longest_cadence

    @property
    def reports_when_idle(self) -> bool:
        """An SDK that has only deltas sends nothing then."""
        return not all(family.is_delta for family in self.families.values())

    @property
    def is_gone(self) -> bool:
        return self.gone > self.healthy and self.gone > self.failed

    @property
    def rest_of_a_round(self) -> int:
        return REST_OF_A_ROUND if self.is_split else _BATCH_TIMEOUT

    @property
    def is_outdated_by_other(self) -> bool:
        """Whether the last request is from a backlog, and the sender that is on time has read a page."""
        return self.timeline.is_behind and self._turn is not None and self._turn.others[0] != NEVER

    def label(self, name: str) -> str:
        return (self.up_labels and self.up_labels.get(name)) or self.resource.get(name)

    def is_shared(self, now: int) -> bool:
        """Whether two collectors scrape it at once."""
        return self.group.kind is Kind.TARGET and now - self.timeline.shared_at <= 3 * self.cadence

    def health(self, now: int, limits: Limits) -> Health:
        if self.is_gone:
            return Health.GONE
        if now - self.heard > limits.stale_after and self._is_silent(now, limits):
            return Health.SILENT
        if self.failed >= self.healthy and self.failed != NEVER and self.up_labels is not None:
            return Health.FAILING
        return Health.REPORTING

    def _is_silent(self, now: int, limits: Limits) -> bool:
        return now - self.heard > min(limits.silent_after(self.cadence), self.leaves_after(limits))

    def leaves_after(self, limits: Limits) -> int:
        """How long it is held beside live sources, once it is silent. Heard only once, it may just be slow."""
        cadence = self.timeline.cadence
        return limits.silent_after(cadence) if cadence else max(limits.stale_after, limits.scaled(2 * LONGEST_INTERVAL))

    def taken_over_by(self, limits: Limits) -> int:
        """Once it is gone. The allocator's collectors ask for targets every 30 s, and scrape within an interval."""
        since = self.gone_at
        if self.group.kind is Kind.OWN_TARGET:
            since = self.doubted_at if self.healthy_at <= self.doubted_at else since
        elif self.healthy == NEVER:  # With no value to hold, waiting for longer than needed only withholds the answer.
            since = self.timeline.taken_at(self.gone, since)
        return since + limits.stale_after + self.cadence

    def is_back(self, now: int, limits: Limits) -> bool:
        """After it was gone: with all of a page, or failing under a collector that has taken it over."""
        if self.healthy > self.gone:
            return now >= self._settled_at
        return (
            self.failed > self.gone and self.back_at <= self.taken_over_by(limits) and self.job.is_shared(self.back_at)
        )

    def might_match(self, selector: Selector) -> bool:
        """As far as its own labels tell."""
        return all(not (value := self.label(one.key)) or one.admits(value) for one in selector.matchers)

    def is_late(self, heard: int, cadence: int, now: int, limits: Limits) -> bool:
        """Heard only once, it may be slower than the others of its job."""
        least = 0 if self.timeline.cadence else limits.stale_after
        return bool(cadence) and now - heard > max(missed_after(cadence), least)

    def vouches_for(self, marker: int, now: int) -> bool:
        """Whether a scrape has succeeded at or after a staleness marker's time, and all of it has come."""
        if marker <= self._healthy_before:
            return True
        if marker == self.healthy:
            return marker != self.failed or self.up_labels is None
        return marker < self.healthy and (marker > max(self.failed, self.gone) or now >= self._settled_at)

    def note_arrival(self, now: int, limits: Limits, *, has_only_markers: bool = False) -> None:
        wait, cadence = now - self.heard, self.timeline.cadence
        if wait > (missed_after(cadence) or limits.scaled(LONGEST_ROUND)):
            is_dropped = has_only_markers and wait <= slightly_over(markers_due_after(cadence))
            self.resumed_at, self.outage = now, 0 if is_dropped else wait
        self.heard = now

    def note_chunk(self, time: int, size: int, now: int) -> None:
        last_time, last_size = self._last_chunk
        self.is_split |= (
            time == last_time and size != last_size and self.group.kind is Kind.TARGET and not self.is_shared(now)
        )
        self._last_chunk = time, size

    def note_repeat(self, series: "Series") -> None:
        """A new round has brought the timestamp that its page gave before."""
        self.repeated_times = self.repeated_times or {}
        if self.repeated_times.get(series, (NEVER,))[0] != series.times[-1]:
            self.repeated_times[series] = series.times[-1], series.round

    def note_address(self, address: str, now: int) -> None:
        before, last = self._addresses
        if address != last:
            self._addresses, self.clashed_at = (last, address), now if address == before else self.clashed_at

    def note_health(self, health: Health, time: int, now: int) -> None:
        """As an `up` gives it."""
        if health is Health.REPORTING:
            self.note_healthy(time, now)
        elif health is Health.FAILING:
            self.note_failure(time, now)
        else:
            self.note_gone(time, now)

    def note_healthy(self, time: int, now: int, delay: int = 0) -> None:
        """delay is how long the scrape's points may take to follow."""
        if time < self.healthy:
            return
        self.back_at = now if self.is_gone else self.back_at
        if self.healthy < max(self.failed, self.gone) < time:
            is_whole = self.group.kind is Kind.OWN_TARGET and not delay  # We are told after its points.
            self._healthy_before, self._settled_at = (
                self.healthy,
                now if is_whole else now + self.rest_of_a_round + delay,
            )
            if self.gone > self.failed and self.group.kind is Kind.TARGET:
                self.job.shared_at = now  # It was handed over.
        if time > self.healthy:
            self._previous_healthy = self.healthy
        self.healthy, self.healthy_at = time, now

    def note_sender(self) -> None:
        """Before a request. If it shows that its sender's reports were older, they give way to the others'."""
        timeline, reports = self.timeline, (self.healthy, self.failed, self.gone)
        if timeline.senders < 2:
            return
        sender, shift, others = self._turn or (None, 0, reports)
        if sender is not timeline.sender:
            others = reports
        elif timeline.is_behind:
            moved = (max(other, own + timeline.shift - shift) for own, other in zip(reports, others, strict=True))
            self.healthy, self.failed, self.gone = moved if others[0] == NEVER else others
            self._healthy_before = min(self._healthy_before, self.healthy)
        self._turn = _Turn(timeline.sender, timeline.shift, others)

    def note_failure(self, time: int, now: int) -> None:
        if time > self.failed:
            self.back_at = now if self.is_gone else self.back_at
            if self.failed <= self.healthy:
                self.failing_since = now
            self.failed = time

    def note_gone(self, time: int, now: int) -> None:
        if time > self.gone:
            # Not again for a second collector's markers, even if they end a backlog that has just brought it back.
            is_backlog = self.gone > self._healthy_before and now < self._settled_at
            if self.gone <= max(self.healthy, self.failed) and not is_backlog:
                is_address = self.group.kind is Kind.TARGET and ":" in self.label("instance")
                self.gone_at, self.may_move = now, is_address and self.job.is_shared(now)
            self.gone = time

    def unseen_before(self, time: int, now: int) -> int:
        """For how long a series that first comes in the round of that time may have been there, unseen."""
        last = self.healthy if self.healthy < time else self._previous_healthy
        if last == NEVER:
            return now - self.first_heard if self.was_unread else 0
        return time - last - self.interval if 0 < missed_after(self.interval) < time - last else 0

    def steady_since(self) -> int:
        """From when on a series that does not come is missing from its page."""
        return max(self.resumed_at, self._settled_at)
