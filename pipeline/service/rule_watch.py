"""Judges the rules of a running collector, and logs each warning once."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from weakref import WeakSet

from pipeline.config.node import key_text
from pipeline.rules.advice import advice_for
from pipeline.rules.registry import RuleRegistry
from pipeline.rules.rule import Advice, Rule
from pipeline.rules.seen import ObservedTarget
from pipeline.telemetry.log import Log
from pipeline.telemetry.redaction import rule_text

_SECONDS_A_ROUND = 1.0
_CALM_ROUNDS = 10  # With nothing to judge, only a reload or a rule's own finding can bring something.
_FEWEST_ROUNDS = 2  # After the last target's scrape. Other senders get this long to bring the name.
_MAX_ROUNDS = 120  # A target that is scraped more rarely, or stays down, is not waited for.


@dataclass(eq=False)
class _Doubt:
    since: int
    heard_at: int  # The last round that began with a target still awaited.
    awaited: WeakSet[ObservedTarget]  # The targets that had yet to be scraped, any of which may have the name.


class RuleWatch:
    def __init__(self, registry: RuleRegistry, log: Callable[[], Log]) -> None:
        self._registry, self._log = registry, log
        self._doubts: dict[Rule, _Doubt] = {}
        self._round = 0

    async def run(self, worker: Executor) -> None:
        while True:
            await asyncio.sleep(_SECONDS_A_ROUND)
            rules = self._registry.all()
            if any(
                rule.group.seen.missing or rule.config_problem or rule.runtime_problem or rule.warning for rule in rules
            ):
                # Comparing many names may take long.
                found = await asyncio.get_running_loop().run_in_executor(worker, list, advice_for(rules))
                self._settle(dict(zip(rules, found, strict=True)))
            else:
                self._doubts = {}
                await asyncio.sleep(_CALM_ROUNDS * _SECONDS_A_ROUND)

    def _settle(self, found: dict[Rule, Advice | None]) -> None:
        self._round += 1
        doubts = {}
        new = _Doubt(self._round, self._round, WeakSet())
        for doubt in {one for one in self._doubts.values() if one.awaited}:
            doubt.heard_at = self._round
            doubt.awaited.intersection_update(self._registry.pending_targets())
        fewest = _FEWEST_ROUNDS + self._registry.longest_delay() // _SECONDS_A_ROUND
        for rule, advice in found.items():
            if advice is None or rule.warning:
                rule.warning = advice
                continue
            doubt = self._doubts.get(rule, new)
            if self._round - doubt.since >= _MAX_ROUNDS or self._round - doubt.heard_at >= fewest:
                self._warn(rule, advice)
            else:
                doubts[rule] = doubt
        if any(doubt is new for doubt in doubts.values()):
            new.awaited.update(self._registry.pending_targets())
        self._doubts = doubts

    def _warn(self, rule: Rule, advice: Advice) -> None:
        rule.warning = advice
        if not rule.has_warned:
            rule.has_warned = True
            where = {"job": rule.owner.job} if rule.owner.job else {"otelcol.pipeline.id": rule.owner.pipeline}
            message = f"{rule.place}: {key_text(rule.path)}: {advice.message}"
            self._log().unsampled().log_only().warning(message, rule=rule_text(rule), **where)
