"""The real rules connector, with no thread of its own and no Alertmanager."""

from collections.abc import Callable, Iterable

from pipeline.connectors.rules import RulesConnector
from pipeline.store.limits import MAX_ROUND, SECOND


class SimulatedRules(RulesConnector):
    def prepare_simulation(self) -> Iterable[str]:
        self._thread = self.context.worker
        return self._notifier.prepare_simulation()

    def run_each_group(self, advance: Callable[[float], None]) -> None:
        """Advance the clock until the warm-up is over, and each group has run on all that has arrived."""
        began, deadline = self._time(), self.context.clock.monotonic() + 2 * MAX_ROUND / SECOND
        advance(self.DELAY)
        while self._warm_up and self.context.clock.monotonic() < deadline:
            advance(1)
        groups = (group for group in self._rules.groups if group.due_at and group.due_at - group.interval < began)
        advance((max((group.due_at or 0 for group in groups), default=0) - self._time()) / 1000)

    async def evaluate_at_once(self) -> None:
        self._evaluator.waits = False
        for group in self._rules.groups:
            await self._evaluate(group, self._time())
