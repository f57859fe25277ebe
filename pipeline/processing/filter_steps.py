"""Steps that drop by an `include` or `exclude` list, and count for each of its entries."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from pipeline.data.text import value_text
from pipeline.processing.include_exclude import Criterion
from pipeline.processing.matching import AttributeRule, MatchType, attribute_matcher, name_matcher
from pipeline.processing.step import Cursor, Level, Part, Step
from pipeline.processing.trace_items import item_at
from pipeline.rules.counters import RuleCounters, one
from pipeline.rules.patterns import dropped, wants_of
from pipeline.rules.registry import RuleLocation
from pipeline.rules.rule import Rule, Space, Want

_REMEMBERED_NAMES = 2048


def name_step(match_type: MatchType, names: Sequence[str], location: RuleLocation, *, drop_if: bool) -> Step:
    named, counters = name_matcher(match_type, names), location.new_counters()
    if counters is None:
        return Step(Level.METRIC, lambda at: named(at.metric.name) == drop_if, Part.METRIC, Part.NOTHING, prunes=True)
    lane, is_strict = counters.new_lane(), match_type == "strict"
    for index, name in enumerate(names):
        wants = [Want(Space.METRIC, name)] if is_strict else wants_of(Space.METRIC, name, anchored=False)
        counters.add("metric_name", name, (index,), dropped(wants) if drop_if else wants, tried_lane=lane)
    entries = [(rule, name_matcher(match_type, [rule.text])) for rule in counters.rules]
    no_entry, registry = (one(lane), None), counters.registry
    whole = Rule(
        counters, "include", ", ".join(names), (), lane, counters.new_lane()
    )  # To blame for what no entry names.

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
        if registry.tracer and drops:
            counters.trace(first or whole, item_at(at, Level.METRIC), None)
        return drops

    return Step(Level.METRIC, visit, Part.METRIC, Part.NOTHING, prunes=True, counters=counters)


def resource_step(
    match_type: MatchType, rules: Sequence[AttributeRule], location: RuleLocation, *, drop_if: bool
) -> Step:
    fits, counters = attribute_matcher(match_type, rules), location.new_counters()

    def drops(at: Cursor) -> bool:
        return fits(at.resource.attributes) == drop_if

    visit = _counting(counters, match_type, rules, drops) if counters else drops
    return Step(Level.RESOURCE, visit, Part.RESOURCE, Part.NOTHING, prunes=True, counters=counters)


def record_step(
    level: Level,
    choice: Criterion,
    attributes: Sequence[AttributeRule],
    resources: Sequence[AttributeRule],
    location: RuleLocation,
    *,
    drop_if: bool,
) -> Step:
    """The keys of a block for log records or spans hold only together, so they count as one rule."""
    holds, counters = choice.holds, location.new_counters()
    if counters is None:
        return Step(level, lambda at: holds(at) == drop_if, choice.reads, Part.NOTHING, prunes=True)
    wants = [Want(Space.POINT, entry.key) for entry in attributes] + [
        Want(Space.RESOURCE, entry.key) for entry in resources
    ]
    rule = counters.add("condition", "exclude" if drop_if else "include", (), wants)
    missed = one(rule.tried_lane)
    matched = missed + one(rule.matched_lane)

    def visit(at: Cursor) -> bool:
        fits = holds(at)
        at.hits += matched if fits else missed
        if fits == drop_if and counters.registry.tracer:
            counters.trace(rule, item_at(at, level), None)
        return fits == drop_if

    return Step(level, visit, choice.reads, Part.NOTHING, prunes=True, counters=counters)


def _counting(
    counters: RuleCounters, match_type: MatchType, rules: Sequence[AttributeRule], drops: Callable[[Cursor], bool]
) -> Callable[[Cursor], bool]:
    lane, entries = counters.new_lane(), []
    for index, written in enumerate(rules):
        text = written.key if written.value is None else f"{written.key}: {value_text(written.value)}"
        rule = counters.add("resource_attribute", text, (index,), [Want(Space.RESOURCE, written.key)], tried_lane=lane)
        entries.append((rule, attribute_matcher(match_type, [written])))

    def visit(at: Cursor) -> bool:
        holds = {rule: fits(at.resource.attributes) for rule, fits in entries}
        at.hits += one(lane) + sum(one(rule.matched_lane) for rule in holds if holds[rule])
        is_dropped = drops(at)
        if is_dropped and counters.registry.tracer:
            # The first that fails; or, where all hold, the first.
            counters.trace(min(holds, key=holds.__getitem__), item_at(at, Level.RESOURCE), None)
        return is_dropped

    return visit
