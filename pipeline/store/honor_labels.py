"""Under `honor_labels` a page may name its own job and instance. Its `up` then comes under another resource.

When the scrape fails or the target is dropped, both come in one batch with one time. From then on the page's source
takes the health of the target, until that is well again.
"""

from pipeline.store.source import Health, Kind, Source
from pipeline.store.store import Store


class UnwellRounds:
    """Of one batch. Times are as they were sent."""

    def __init__(self, store: Store, now: int) -> None:
        self._store, self._now = store, now
        self._targets: dict[int, list[tuple[Source, Health]]] = {}
        self._pages: list[tuple[Source, int]] = []

    def note_up(self, target: Source, health: Health, time: int) -> None:
        for page in target.pages or ():
            self._pass_on(page, health, time)
        if health is Health.REPORTING:
            target.pages = None
        else:
            self._targets.setdefault(time, []).append((target, health))

    def note_markers(self, page: Source, time: int) -> None:
        """Its chunk has nothing else."""
        if page.group.kind is Kind.TARGET and (page.up_labels is None or page.borrows_up):
            self._pages.append((page, time))

    def link(self) -> None:
        for page, time in self._pages:
            if len(targets := self._targets.get(time, [])) == 1:
                ((target, health),) = targets
                target.pages = target.pages or set()
                target.pages.add(page)
                page.up_labels, page.borrows_up = self._store.point_labels.of({}), True
                self._pass_on(page, health, time)

    def _pass_on(self, page: Source, health: Health, time: int) -> None:
        page.note_arrival(self._now, self._store.limits)
        page.note_health(health, time + page.timeline.shift, self._now)
