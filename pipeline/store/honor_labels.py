"""Links a page that sets its own job and instance (`honor_labels`) to the target whose `up` covers it.

The two arrive under different resources. When the scrape fails or the target is dropped, the page's markers and the
target's `up` share a batch and a timestamp. The page then copies the target's health until the target is up again.
"""

from pipeline.store.source import Health, SampleSource, SourceKind
from pipeline.store.store import Store


class HonoredPages:
    """Collects one batch's failed targets and stale pages, by unshifted timestamp."""

    def __init__(self, store: Store, now: int) -> None:
        self._store, self._now = store, now
        self._targets: dict[int, list[tuple[SampleSource, Health]]] = {}
        self._pages: list[tuple[SampleSource, int]] = []

    def record_up(self, target: SampleSource, health: Health, time: int) -> None:
        for page in target.pages or ():
            self._copy_health(page, health, time)
        if health is Health.REPORTING:
            target.pages = None
        else:
            self._targets.setdefault(time, []).append((target, health))

    def record_markers(self, page: SampleSource, time: int) -> None:
        """Record a chunk that holds only markers."""
        if page.group.kind is SourceKind.TARGET and (page.up_labels is None or page.borrows_up):
            self._pages.append((page, time))

    def link(self) -> None:
        for page, time in self._pages:
            if len(targets := self._targets.get(time, [])) == 1:
                ((target, health),) = targets
                target.pages = target.pages or set()
                target.pages.add(page)
                page.up_labels, page.borrows_up = self._store.point_labels.of({}), True
                self._copy_health(page, health, time)

    def _copy_health(self, page: SampleSource, health: Health, time: int) -> None:
        page.record_arrival(self._now, self._store.limits)
        page.record_health(health, time + page.timeline.shift, self._now)
