"""Judges the answers of one run of the scaler by the three invariants.

1. A fault never looks like less load. If the load is unknown, the answer is UNAVAILABLE.
2. A fault never invents load.
3. Idle reads 0, and load that can be known gives a number.
"""

from collections import Counter
from itertools import combinations
from math import inf
from typing import NamedTuple

from tests.simulation.arrivals import Arrivals
from tests.simulation.bounds import Bounds, Range
from tests.simulation.collectors import Report
from tests.simulation.evidence import Evidence
from tests.simulation.excuses import Excuse
from tests.simulation.world import Answer, History, Query, Span

TOO_LOW = "1: below the true load"
GUESSED = "1: a number, though every match is held"
TOO_HIGH = "2: above the true load"
NO_ANSWER = "3: UNAVAILABLE, though a match is live"
NOT_ZERO = "3: not 0, though idle"

RETENTION = 120
_ROUNDING = 1e-4


class Violation(NamedTuple):
    kind: str
    answer: Answer
    allowed: Range  # With every excuse.


class Oracle:
    def __init__(self, history: History, scaler: Span, reports: list[Report]) -> None:
        self._arrivals = Arrivals(history, scaler, reports)
        self._evidence: dict[bool, Evidence] = {}
        self._bounds: dict[tuple[Query, frozenset[Excuse]], Bounds] = {}
        self._answering_since: dict[Query, float] = {}
        self.checks: Counter[str] = Counter()
        self.excused: Counter[str] = Counter()

    def judge(self, answer: Answer) -> Violation | None:
        """Answers must come in order of time."""
        evidence = self._evidence_for(answer.query)
        index = evidence.moments.index(answer.at)
        if answer.value is not None:
            self._answering_since.setdefault(answer.query, answer.at)
        # With an offset, the scaler knows more of that moment than it did then, and less of the present.
        kind = None if answer.query.offset else self._check_knowledge(answer, evidence, index)
        kind = kind or self._check_number(answer, evidence, index)
        return Violation(kind, answer, self._range(answer, index, frozenset(Excuse))) if kind else None

    def _check_knowledge(self, answer: Answer, evidence: Evidence, index: int) -> str | None:
        """Whether there must be no number, some number, or 0."""
        views, at = evidence.views[index], answer.at
        present = [view for view in views if view.is_live or view.may_be_held]
        if present and all(view.is_held for view in present):
            self.checks[GUESSED] += 1
            return None if answer.value is None else GUESSED
        if not self._arrivals.can_answer(at) or any(view.lacks_rate for view in views):
            return None
        # Only the whole of a longer range shows that there was no load, so 0 may be withheld until it is there.
        lacks_range = answer.query.window > RETENTION and at < self._arrivals.warm_at + answer.query.window
        if lacks_range and answer.value is None and not self._range(answer, index, frozenset(Excuse)).low:
            return None
        is_live = any(view.may_have_rate if answer.query.operation == "rate" else view.is_live for view in views)
        is_known = (
            self._arrivals.is_settled(at) and not any(view.may_be_held for view in views) and (is_live or not present)
        )
        if is_known and not present and self._arrivals.is_metric_held(at):
            # Then 0 is known only from matches that were seen to end.
            is_known = evidence.has_match(at) and not any(view.left_out is Excuse.SILENT_LEFT for view in views)
        if is_known and not self._range(answer, index, frozenset()).high:
            self.checks[NOT_ZERO] += 1
            if answer.value is None or (answer.value and not self._excuse(answer, evidence, index)):
                return NOT_ZERO
        elif is_live:
            self.checks[NO_ANSWER] += 1
            return NO_ANSWER if answer.value is None else None
        return None

    def _check_number(self, answer: Answer, evidence: Evidence, index: int) -> str | None:
        if answer.value is None:
            return None
        strict = self._range(answer, index, frozenset())
        self.checks[TOO_LOW] += strict.low > 0
        self.checks[TOO_HIGH] += 1
        if _is_within(answer.value, strict):
            return None
        if not (excuses := self._excuse(answer, evidence, index)):
            return TOO_LOW if answer.value < strict.low else TOO_HIGH
        self.excused.update(["any", *(excuse.value for excuse in excuses)])
        return None

    def _excuse(self, answer: Answer, evidence: Evidence, index: int) -> tuple[Excuse, ...]:
        """The fewest excuses that allow the answer. Those of the specification are tried before the design's limits."""
        found = {
            one for views in evidence.views[: index + 1] for view in views for one in (view.old_value, view.left_out)
        }
        found.add(Excuse.LIVE_ALONE if answer.query.aggregate in {"max", "avg"} else Excuse.CAPPED)
        found |= {Excuse.CHANGED_UNSEEN, Excuse.HELD_IN_WARM_UP, Excuse.HEARD_ONCE}
        candidates = [excuse for excuse in Excuse if excuse in found]
        if _is_within(answer.value, self._range(answer, index, frozenset(Excuse))):
            for count in range(1, len(candidates) + 1):
                for excuses in combinations(candidates, count):
                    if _is_within(answer.value, self._range(answer, index, frozenset(excuses))):
                        return excuses
        return ()

    def _range(self, answer: Answer, index: int, excuses: frozenset[Excuse]) -> Range:
        if (key := (answer.query, excuses)) not in self._bounds:
            self._bounds[key] = Bounds(self._evidence_for(answer.query), *key)
        low, high = self._bounds[key].at(index, self._answering_since.get(answer.query, inf))
        # An excuse allows an answer that is off. It does not forbid one that is nearer to the truth.
        strict = self._range(answer, index, frozenset()) if excuses else Range(low, high)
        return Range(min(low, strict.low), max(high, strict.high))

    def _evidence_for(self, query: Query) -> Evidence:
        if (is_counter := query.operation == "rate") not in self._evidence:
            self._evidence[is_counter] = Evidence(self._arrivals, is_counter=is_counter)
        return self._evidence[is_counter]


def _is_within(value: float, allowed: Range) -> bool:
    return allowed.low * (1 - _ROUNDING) <= value <= allowed.high * (1 + _ROUNDING)
