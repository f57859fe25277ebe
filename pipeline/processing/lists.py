"""Steps that drop by an `include` or `exclude` list, and count for each of its entries."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from pipeline.data.text import value_text
from pipeline.processing.include_exclude import Criterion
from pipeline.processing.items import item_at
from pipeline.processing.matching import AttributeRule, MatchType, attribute_matcher, name_matcher
from pipeline.processing.step import Cursor, Level, Part, Step
from pipeline.rules.counters import Ledger, one
from pipeline.rules.patterns import dropped, wants_of
from pipeline.rules.registry import Sheet
from pipeline.rules.rule import Rule, Space, Want

_REMEMBERED_NAMES = 2048


def name_step(match_type: MatchType, names: Sequence[str], sheet: Sheet, *, drop_if: bool) -> Step:
    named, ledger = name_matcher(match_type, names), sheet.ledger()
    if ledger is None:
        return Step(Level.METRIC, lambda at: named(at.metric.name) == drop_if, Part.METRIC, Part.NOTHING, prunes=True)
    lane, is_strict = ledger.new_lane(), match_type == "strict"
    for index, name in enumerate(names):
        wants = [Want(Space.METRIC, name)] if is_strict else wants_of(Space.METRIC, name, anchored=False)
        ledger.add("metric_name", name, (index,), dropped(wants) if drop_if else wants, tried_lane=lane)
    entries = [(rule, name_matcher(match_type, [rule.text])) for rule in ledger.rules]
    no_entry, book = (one(lane), None), ledger.book
    whole = Rule(ledger, "include", ", ".join(names), (), lane, ledger.new_lane())  # To blame for what no entry names.

    @lru_cache(_REMEMBERED_NAMES)
    def look_up(name: str) -> tuple[int, Rule | None]:
        if not named(name):
            return no_entry
        found = [rule for rule, fits in entries if fits(name)]
        return one(lane) + sum(one(rule.matched_lane) for rule in found), found[0]

    def visit(at: Cursor) -> bool:
        hits, first = look_up(at.metric.name)
        at.hits += hits
        drops = (first is not None) == drop_if
        if book.tracer and drops:
            ledger.trace(first or whole, item_at(at, Level.METRIC), None)
        return drops

    return Step(Level.METRIC, visit, Part.METRIC, Part.NOTHING, prunes=True, ledger=ledger)


def resource_step(match_type: MatchType, rules: Sequence[AttributeRule], sheet: Sheet, *, drop_if: bool) -> Step:
    fits, ledger = attribute_matcher(match_type, rules), sheet.ledger()

    def drops(at: Cursor) -> bool:
        return fits(at.resource.attributes) == drop_if

    visit = _counting(ledger, match_type, rules, drops) if ledger else drops
    return Step(Level.RESOURCE, visit, Part.RESOURCE, Part.NOTHING, prunes=True, ledger=ledger)


def record_step(
    level: Level,
    choice: Criterion,
    attributes: Sequence[AttributeRule],
    resources: Sequence[AttributeRule],
    sheet: Sheet,
    *,
    drop_if: bool,
) -> Step:
    """The keys of a block for log records or spans hold only together, so they count as one rule."""
    holds, ledger = choice.holds, sheet.ledger()
    if ledger is None:
        return Step(level, lambda at: holds(at) == drop_if, choice.reads, Part.NOTHING, prunes=True)
    wants = [Want(Space.POINT, entry.key) for entry in attributes] + [
        Want(Space.RESOURCE, entry.key) for entry in resources
    ]
    rule = ledger.add("condition", "exclude" if drop_if else "include", (), wants)
    missed = one(rule.tried_lane)
    matched = missed + one(rule.matched_lane)

    def visit(at: Cursor) -> bool:
        fits = holds(at)
        at.hits += matched if fits else missed
        if fits == drop_if and ledger.book.tracer:
            ledger.trace(rule, item_at(at, level), None)
        return fits == drop_if

    return Step(level, visit, choice.reads, Part.NOTHING, prunes=True, ledger=ledger)


def _counting(
    ledger: Ledger, match_type: MatchType, rules: Sequence[AttributeRule], drops: Callable[[Cursor], bool]
) -> Callable[[Cursor], bool]:
    lane, entries = ledger.new_lane(), []
    for index, written in enumerate(rules):
        text = written.key if written.value is None else f"{written.key}: {value_text(written.value)}"
        rule = ledger.add("resource_attribute", text, (index,), [Want(Space.RESOURCE, written.key)], tried_lane=lane)
        entries.append((rule, attribute_matcher(match_type, [written])))

    def visit(at: Cursor) -> bool:
        holds = {rule: fits(at.resource.attributes) for rule, fits in entries}
        at.hits += one(lane) + sum(one(rule.matched_lane) for rule in holds if holds[rule])
        is_dropped = drops(at)
        if is_dropped and ledger.book.tracer:
            # The first that fails; or, where all hold, the first.
            ledger.trace(min(holds, key=holds.__getitem__), item_at(at, Level.RESOURCE), None)
        return is_dropped

    return visit
