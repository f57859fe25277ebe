"""Wraps statements and conditions to handle their errors, count their hits, and report their changes to a tracer.

One wrapper does all three, as each call costs as much as a simple statement.
"""

from collections.abc import Callable

from ottl_grammar.contexts.fields import Getter
from ottl_grammar.runtime.values import EvaluationError
from pipeline.data.attributes import freeze
from pipeline.processing.step import Cursor, Level
from pipeline.processing.trace_items import item_at
from pipeline.rule_stats.names import Name, NameKind
from pipeline.rule_stats.rule import Advice, Rule

_PLURALS = {Level.DATAPOINT: "points", Level.LOG: "log records", Level.SPANEVENT: "span events"}

_OnError = Callable[[Cursor, EvaluationError], bool]  # Returns False, or raises.


def uncounted(evaluate: Getter, on_error: _OnError) -> Getter:
    def run(at: Cursor) -> object:
        try:
            return evaluate(at)
        except EvaluationError as error:
            return on_error(at, error)

    return run


def counted_condition(rule: Rule, holds: Getter, on_error: _OnError, level: Level, *, drops: bool) -> Getter:
    group, missed, matched = rule.group, rule.hits_if_missed, rule.hits_if_matched

    def run(at: Cursor) -> bool:
        try:
            result = holds(at)
        except EvaluationError as error:
            result = on_error(at, error)
        if not result:
            at.hits += missed
            return False
        at.hits += matched
        if drops and group.tracer:
            group.trace(rule, item_at(at, level), None)
        return True

    return run


def counted_statement(rule: Rule, edit: Getter, on_error: _OnError, level: Level) -> Getter:
    """edit returns False if it did not apply."""
    group, missed, matched = rule.group, rule.hits_if_missed, rule.hits_if_matched
    read = {Name(want.kind, want.text) for want in rule.wants}
    for name in rule.sets:
        # A statement that also reads the key expects earlier writes, so it gets no warning.
        if name.kind is NameKind.RESOURCE and level > Level.RESOURCE and name not in read:
            edit = _warn_on_overwrite(rule, edit, name.text, level)

    def run(at: Cursor) -> None:
        before = group.tracer and item_at(at, level)
        try:
            result = edit(at)
        except EvaluationError as error:
            result = on_error(at, error)
        at.hits += missed if result is False else matched
        if before:
            group.trace(rule, before, item_at(at, level))

    return run


def _warn_on_overwrite(rule: Rule, edit: Getter, key: str, level: Level) -> Getter:
    items = _PLURALS.get(level, f"{level.name.lower()}s")
    fix = "; put groupbyattrs first, to give each value a resource of its own" if level == Level.DATAPOINT else ""
    advice = Advice(f'{items} of one resource set its attribute "{key}" to different values, and the last wins{fix}')

    def run(at: Cursor) -> object:
        result = edit(at)
        value = None if result is False else freeze(at.resource.attributes.get(key))
        if value is not None and at.written.setdefault(rule, value) != value:
            rule.runtime_problem = advice
        return result

    return run
