"""Generates, plays and judges one history."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.simulation.collectors import Report, reports_to
from tests.simulation.driver import play
from tests.simulation.generate import generate
from tests.simulation.oracle import Oracle, Violation
from tests.simulation.promql import with_promql
from tests.simulation.world import Answer, History, Span

Player = Callable[[History, Span, list[Report]], list[Answer]]


@dataclass
class Outcome:
    seed: int
    answers: list[Answer] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    checks: Counter[str] = field(default_factory=Counter)
    excused: Counter[str] = field(default_factory=Counter)


def simulate(seed: int, player: Player = play, *, promql: bool = False) -> Outcome:
    return judge(with_promql(generate(seed)) if promql else generate(seed), player)


def judge(history: History, player: Player = play) -> Outcome:
    outcome = Outcome(history.seed)
    for scaler in history.scalers:
        reports = reports_to(history, scaler)
        oracle, answers = Oracle(history, scaler, reports), player(history, scaler, reports)
        outcome.answers += answers
        outcome.violations += filter(None, map(oracle.judge, answers))
        outcome.checks += oracle.checks
        outcome.excused += oracle.excused
    return outcome
