"""Checks the rules of a running collector for mistakes, and logs each warning once."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from weakref import WeakSet

from pipeline.config.node import key_text
from pipeline.rule_stats.advice import advice_for
from pipeline.rule_stats.registry import RuleRegistry
from pipeline.rule_stats.rule import Advice, Rule
from pipeline.rule_stats.seen import ObservedTarget
from pipeline.telemetry.log import Log
from pipeline.telemetry.redaction import rule_text

_IDLE_ROUNDS = 10  # With nothing to check, only a reload or a rule's runtime problem can bring a warning.
_MIN_ROUNDS = 2  # To wait after the last target's scrape, so that other senders can bring the name.
_MAX_ROUNDS = 120  # Stop waiting for a target that is scraped rarely or stays down.


@dataclass(eq=False)
class _PendingWarning:
    first_round: int
    last_waiting_round: int  # The last round that began with a target still awaited.
    awaited: WeakSet[ObservedTarget]  # Targets that have not been scraped yet, and may have the name.


class RuleWatch:
    def __init__(self, registry: RuleRegistry, log: Callable[[], Log], interval: float = 1.0) -> None:
        self._registry, self._log, self._interval = registry, log, interval
        self._pending: dict[Rule, _PendingWarning] = {}
        self._round = 0

    async def run(self, worker: Executor) -> None:
        while True:
            await asyncio.sleep(self._interval)
            if not await self.check(worker):
                await asyncio.sleep(_IDLE_ROUNDS * self._interval)

    async def check(self, worker: Executor | None = None) -> bool:
        """Run one round. Return whether any rule needed checking."""
        rules = self._registry.all()
        if not any(
            rule.group.seen.missing or rule.config_problem or rule.runtime_problem or rule.warning for rule in rules
        ):
            self._pending = {}
            return False
        # Comparing many names may take long.
        found = await asyncio.get_running_loop().run_in_executor(worker, list, advice_for(rules))
        self._warn_or_wait(dict(zip(rules, found, strict=True)))
        return True

    def _warn_or_wait(self, found: dict[Rule, Advice | None]) -> None:
        self._round += 1
        still_pending = {}
        new = _PendingWarning(self._round, self._round, WeakSet())
        for pending in {pending for pending in self._pending.values() if pending.awaited}:
            pending.last_waiting_round = self._round
            pending.awaited.intersection_update(self._registry.pending_targets())
        wait = _MIN_ROUNDS + self._registry.longest_delay() // self._interval
        for rule, advice in found.items():
            if advice is None or rule.warning:
                rule.warning = advice
                continue
            pending = self._pending.get(rule, new)
            if self._round - pending.first_round >= _MAX_ROUNDS or self._round - pending.last_waiting_round >= wait:
                self._warn(rule, advice)
            else:
                still_pending[rule] = pending
        if new in still_pending.values():
            new.awaited.update(self._registry.pending_targets())
        self._pending = still_pending

    def _warn(self, rule: Rule, advice: Advice) -> None:
        rule.warning = advice
        if not rule.has_warned:
            rule.has_warned = True
            owner = rule.owner
            if owner.job or owner.pipeline:
                where = {"job": owner.job} if owner.job else {"otelcol.pipeline.id": owner.pipeline}
            else:
                where = {"otelcol.component.id": owner.component}
            self._log().unsampled().log_only().warning(located(rule, advice.message), rule=rule_text(rule), **where)


def located(rule: Rule, message: str) -> str:
    return f"{rule.place}: {key_text(rule.path)}: {message}"
