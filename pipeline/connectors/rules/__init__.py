"""Evaluates Prometheus's recording and alerting rules on the metrics that it is sent.

`files` and `rule_set` load the rules. `inputs` picks the metrics that they select, and a store keeps those. At each
interval, `readiness` says whether the store holds enough, and `evaluation` runs a group. Its series go to `results`
for other rules, and to `output` for the pipeline. `alerting` tracks the alerts, and `notifier` sends them.
"""

import asyncio
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress

from pipeline.component import Connector, Context
from pipeline.component.description import Description
from pipeline.connectors.rules.alerting import AlertingRule
from pipeline.connectors.rules.evaluation import Memory, RuleEvaluator
from pipeline.connectors.rules.files import read_files
from pipeline.connectors.rules.inputs import InputFilter
from pipeline.connectors.rules.notifier import Notifier
from pipeline.connectors.rules.output import OutputQueue
from pipeline.connectors.rules.readiness import Readiness
from pipeline.connectors.rules.report import FEED_TELEMETRY, RuleReport
from pipeline.connectors.rules.results import Results
from pipeline.connectors.rules.rule import Group, RecordingRule, Rule
from pipeline.connectors.rules.rule_set import RuleSet
from pipeline.connectors.rules.settings import RulesSettings
from pipeline.data.batch import Batch
from pipeline.errors import SettingError
from pipeline.runtime.tasks import log_fault
from pipeline.runtime.threads import ThreadPool
from pipeline.store.feed import Feed
from pipeline.store.limits import MAX_ROUND

_WARM_UP_POLL = 1000  # In milliseconds, like all times here.
_RESTART_TIME = MAX_ROUND // 1000  # The longest usual warm-up.
_BEFORE_A_SCALER = (
    "its results reach a scaler, which cannot see the sources behind them. So KEDA cannot scale down while one fails. "
    "It is better to send the scaler the scraped metrics, and to put the expression in metricQuery"
)


class RulesConnector(Connector):
    Settings = RulesSettings
    NEEDS_OUTPUT = False
    NEEDS_FRESH_DATA = True
    EVALUATES_RULES = True
    SIMULATED_BY = "pipeline.simulation.rules:SimulatedRules"
    DELAY = 2e-6  # Seconds. On a simulated clock, this lets rules see the scrapes of the same moment.

    def __init__(self, settings: RulesSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._rules = self._load()
        selectors = (one for rule in self._rules.rules for one, _ in rule.all_history(self._time()))
        self._inputs = InputFilter(selectors, context.memoize)
        self._feed = Feed(context, settings.limits(), FEED_TELEMETRY._replace(labels={"connector": context.id}))
        results = Results()
        self._use(Memory(self._feed.store, results, Readiness(self._feed.store, results)))
        self._notifier = Notifier(settings.alerting, settings.external_labels, context)
        self._report, self._output = RuleReport(self._rules, context), OutputQueue(context)
        pipelines, exporters_of = self.outputs.pipelines, context.topology().exporters_fed_by
        scaled = [name for name in pipelines if any(one.ANSWERS_QUERIES for one in exporters_of([name]).values())]
        self._to_scalers = self.outputs.select(scaled)
        self._to_others = self.outputs.select([name for name in pipelines if name not in scaled])
        # A slow rule would hold up large scrapes on the collector's own worker thread.
        self._thread: Executor = ThreadPool(1, "pipeline-rules")
        self._predecessor: RulesConnector | None = None
        self._has_successor = False
        self._schedule: asyncio.Task[None] | None = None
        self._is_evaluating = False
        self._warm_up = ""  # Why no rule is evaluated yet.

    def _load(self) -> RuleSet:
        own = self.context.rules
        return RuleSet(self._settings, lambda path: own.place_of((*own.path, *path)), self._time())

    def _use(self, memory: Memory) -> None:
        self._memory = memory
        self._evaluator = RuleEvaluator(self._rules, self._inputs, memory, self._settings, self.context.clock)

    def config_warnings(self) -> Iterator[str]:
        yield from self._rules.warnings
        kinds = {type(rule) for rule in self._rules.rules}
        if not kinds and not self._rules.warnings:
            yield "it has no rule"
        if kinds == {RecordingRule} and not self.outputs.pipelines:
            yield "no pipeline has it as a receiver, so what its rules record goes nowhere"
        if RecordingRule in kinds and self._to_scalers.pipelines:
            yield _BEFORE_A_SCALER

    def describe(self) -> Description:
        warnings = self._report.warnings(self._warm_up)
        return Description(self._output.points, rules=self._report.describe(), warnings=warnings)

    def is_outdated(self) -> bool:
        """A file that has gone bad since the reload checked it must not stop the rules that run."""
        with suppress(SettingError):
            return read_files(self._settings.rule_files, []) != self._rules.files and bool(self._load())
        return False

    def transfer_state(self, successor: "RulesConnector") -> None:
        """The successor takes the rules' state when it starts, because an evaluation may still be running now."""
        self._has_successor, successor._predecessor = True, self._predecessor or self
        self._feed.transfer_state(successor._feed)
        self._notifier.transfer_state(successor._notifier)
        successor._use(self._memory)

    def can_stop_in_background(self) -> bool:
        return False

    async def start(self) -> None:
        await self._notifier.start()
        self._feed.start(before_sweep=self._evaluator.ask_history)
        self._evaluator.ask_history()
        if old := self._predecessor:
            self._predecessor, self._inputs.seen = None, old._inputs.seen
            self._memory.readiness.select(old._inputs, self._inputs, self._time())
            self._send_markers(old._evaluator.relabel(self._settings, self._time()))
            self._end(self._rules.inherit(old._rules, self._time()))
        self._report.start()
        self.tasks.spawn(self._output.run(), "results of rules")

    def ready(self) -> None:
        self._feed.sync_receivers()  # Only now is the whole graph running.
        self._schedule = self.tasks.spawn(self._run(), "rules")

    async def consume(self, batch: Batch) -> None:
        if (selected := await self.context.compute(batch.size, self._inputs.apply, batch)).size:
            await self._feed.add(selected)

    async def shutdown(self) -> None:
        self._evaluator.is_stopped = True
        if self._schedule:
            if not self._is_evaluating:  # An evaluation ends by itself, and what it has found is still sent.
                self._schedule.cancel()
            await asyncio.wait([self._schedule])
        await self._feed.stop()
        if self.context.is_shutting_down():
            self._outlast_restart()
        elif not self._has_successor:
            self._rules.writers.clear()
            self._end(self._rules.rules)
        await asyncio.gather(self._output.close(self.tasks), self._notifier.stop())
        self._report.close()
        self._thread.shutdown(wait=False)

    def _outlast_restart(self) -> None:
        """A new process knows no alerts. Alertmanager must not resolve one while that process finds it again."""
        time = self._time()
        for rule in (rule for rule in self._rules.rules if isinstance(rule, AlertingRule)):
            history = self._rules.longest_history(rule)
            self._notifier.send(rule.last_notifications(time, _RESTART_TIME + history))

    async def _run(self) -> None:
        clock, groups = self.context.clock, self._rules.groups
        await clock.sleep(self.DELAY / 2)
        while groups and not self._evaluator.is_stopped:
            now = self._time()
            if step := self._memory.readiness.clock_step(now, self._feed.now()):
                self._report.clock_set(step)
                self._rules.follow_clock(step)
            cause, self._warm_up = self._warm_up, self._memory.readiness.warm_up(now, self._feed.now())
            if bool(cause) != bool(self._warm_up):
                self._report.warm_up_changed(self._warm_up)
            for group in groups:
                if self._warm_up:
                    group.due_at = now + _WARM_UP_POLL
                    for rule in group.rules:
                        rule.waiting = f"the connector is warming up: {self._warm_up}"
                elif self._evaluator.is_stopped:
                    return
                elif group.due_at is None or cause or not now < group.due_at <= now + group.interval:
                    await self._run_due(group, now if cause else group.due_at)
            if not self._evaluator.is_stopped:
                wait = min(group.due_at or now for group in groups) * 10**6 - clock.time_ns()
                longest = min(group.interval for group in groups) * 10**6  # The clock may just have been set back.
                await clock.sleep(max(0, min(wait, max(longest, _WARM_UP_POLL * 10**6))) / 1e9 + self.DELAY / 2)

    async def _run_due(self, group: Group, due_at: int | None) -> None:
        """Evaluations are whole intervals apart, or `for` would take an interval more now and then."""
        now = self._time()
        if due_at is None or due_at > now:  # It is new, or the clock was set back.
            due_at = now
        if missed := (now - due_at) // group.interval:
            self._report.missed(group, missed)
        time = due_at + missed * group.interval
        group.due_at = time + group.interval
        await self._evaluate(group, time)

    async def _evaluate(self, group: Group, time: int) -> None:
        self._is_evaluating = True
        try:
            loop = asyncio.get_running_loop()
            feeds_scaler = bool(self._to_scalers.pipelines)
            outcome = await loop.run_in_executor(self._thread, self._evaluator.evaluate, group, time, feeds_scaler)
        except Exception as error:  # A bug that one group meets must not end all alerting.
            log_fault(self.context.log, error, group=group.name)
            return
        finally:
            self._is_evaluating = False
        self._notifier.send(outcome.alerts)
        self._output.add(self._to_scalers, outcome.batch_for_scaler)
        self._output.add(self._to_others, outcome.batch)
        if outcome.unexportable:
            self._output.count_dropped(outcome.unexportable, "fractional_histogram")
        self._report.evaluated(group, time)

    def _end(self, removed: Iterable[Rule]) -> None:
        self._send_markers(self._evaluator.end(removed, self._time()))

    def _send_markers(self, batches: Iterable[Batch]) -> None:
        for markers in batches:
            self._output.add(self.outputs.select(self.outputs.pipelines), markers)

    def _time(self) -> int:
        return self.context.clock.time_ns() // 10**6
