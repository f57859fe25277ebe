"""Steps that drop by an `include` or `exclude` list, and count for each of its entries."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from pipeline.data.text import value_text
from pipeline.processing.include_exclude import Criterion
from pipeline.processing.matching import AttributeRule, MatchType, attribute_matcher, name_matcher
from pipeline.processing.step import Cursor, Level, Part, Step
from pipeline.processing.trace_items import item_at
from pipeline.rules.names import NameKind, WantedName, as_dropped, wanted_by_regex
from pipeline.rules.registry import RuleLocation
from pipeline.rules.rule import Rule, RuleGroup, increment

_REMEMBERED_NAMES = 2048


def name_step(match_type: MatchType, names: Sequence[str], location: RuleLocation, *, drop_if: bool) -> Step:
    named, rule_group = name_matcher(match_type, names), location.new_group()
    if rule_group is None:
        return Step(Level.METRIC, lambda at: named(at.metric.name) == drop_if, Part.METRIC, Part.NOTHING, prunes=True)
    lane, is_strict = rule_group.new_lane(), match_type == "strict"
    for index, name in enumerate(names):
        wants = (
            [WantedName(NameKind.METRIC, name)] if is_strict else wanted_by_regex(NameKind.METRIC, name, anchored=False)
        )
        rule_group.add("metric_name", name, (index,), as_dropped(wants) if drop_if else wants, tried_lane=lane)
    entries = [(rule, name_matcher(match_type, [rule.text])) for rule in rule_group.rules]
    no_entry = increment(lane), None
    whole = Rule(
        rule_group, "include", ", ".join(names), (), lane, rule_group.new_lane()
    )  # To blame for what no entry names.

    @lru_cache(_REMEMBERED_NAMES)
    def look_up(name: str) -> tuple[int, Rule | None]:
        if not named(name):
            return no_entry
        found = [rule for rule, fits in entries if fits(name)]
        return increment(lane) + sum(increment(rule.matched_lane) for rule in found), found[0]

    def visit(at: Cursor) -> bool:
        hits, first = look_up(at.metric.name)
        at.hits += hits
        drops = (first is not None) == drop_if
        if rule_group.tracer and drops:
            rule_group.trace(first or whole, item_at(at, Level.METRIC), None)
        return drops

    return Step(Level.METRIC, visit, Part.METRIC, Part.NOTHING, prunes=True, rule_group=rule_group)


def resource_step(
    match_type: MatchType, rules: Sequence[AttributeRule], location: RuleLocation, *, drop_if: bool
) -> Step:
    fits, rule_group = attribute_matcher(match_type, rules), location.new_group()

    def drops(at: Cursor) -> bool:
        return fits(at.resource.attributes) == drop_if

    visit = _counting(rule_group, match_type, rules, drops) if rule_group else drops
    return Step(Level.RESOURCE, visit, Part.RESOURCE, Part.NOTHING, prunes=True, rule_group=rule_group)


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
    holds, rule_group = choice.holds, location.new_group()
    if rule_group is None:
        return Step(level, lambda at: holds(at) == drop_if, choice.reads, Part.NOTHING, prunes=True)
    wants = [WantedName(NameKind.POINT, entry.key) for entry in attributes] + [
        WantedName(NameKind.RESOURCE, entry.key) for entry in resources
    ]
    rule = rule_group.add("condition", "exclude" if drop_if else "include", (), wants)
    missed = rule.hits_if_missed
    matched = rule.hits_if_matched

    def visit(at: Cursor) -> bool:
        fits = holds(at)
        at.hits += matched if fits else missed
        if fits == drop_if and rule_group.tracer:
            rule_group.trace(rule, item_at(at, level), None)
        return fits == drop_if

    return Step(level, visit, choice.reads, Part.NOTHING, prunes=True, rule_group=rule_group)


def _counting(
    rule_group: RuleGroup, match_type: MatchType, rules: Sequence[AttributeRule], drops: Callable[[Cursor], bool]
) -> Callable[[Cursor], bool]:
    lane, entries = rule_group.new_lane(), []
    for index, written in enumerate(rules):
        text = written.key if written.value is None else f"{written.key}: {value_text(written.value)}"
        rule = rule_group.add(
            "resource_attribute", text, (index,), [WantedName(NameKind.RESOURCE, written.key)], tried_lane=lane
        )
        entries.append((rule, attribute_matcher(match_type, [written])))

    def visit(at: Cursor) -> bool:
        holds = {rule: fits(at.resource.attributes) for rule, fits in entries}
        at.hits += increment(lane) + sum(increment(rule.matched_lane) for rule in holds if holds[rule])
        is_dropped = drops(at)
        if is_dropped and rule_group.tracer:
            # The first that fails; or, where all hold, the first.
            rule_group.trace(min(holds, key=holds.__getitem__), item_at(at, Level.RESOURCE), None)
        return is_dropped

    return visit
