"""`up` in a query beside held series. It stays live while its target fails, so it must follow what is held."""

from collections.abc import Collection

from exporters.keda_scaler.evaluation.terms import Term
from exporters.keda_scaler.evaluation.totals import Levels
from pipeline.store.source import SampleSource


def up_while_counted(levels: Levels) -> Levels:
    """Read `up` as 1 where a total counts the target's series, so that `load and up == 1` keeps a held one."""
    if not any(term.is_up for term in levels):
        return levels
    counted = {series.source for term, own in levels.items() if not term.is_up for series in own}
    return {
        term: {one: 1.0 if one.source in counted else level for one, level in own.items()}
        if term.is_up and term.operation == "last_one"
        else own
        for term, own in levels.items()
    }


def without_up_of_held(levels: Levels, terms: Collection[Term], moment: int) -> Levels:
    """Leave a target out of `up` where a ratio leaves out its series, as in `sum(load) / count(up)`."""
    if not any(term.is_up for term in levels):
        return levels
    held = {source for term in terms if not term.is_up for source in _held_sources(term, moment)}
    return {
        term: {one: level for one, level in own.items() if one.source not in held} if term.is_up else own
        for term, own in levels.items()
    }


def _held_sources(term: Term, moment: int) -> set[SampleSource]:
    if moment >= term.now:
        return {series.source for series in term.matches.held}
    return {series.source for series, one in term.readings_at(moment).items() if not (one.is_live or one.has_ended)}
