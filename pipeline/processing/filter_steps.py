"""Builds the filter processor's steps for `include` and `exclude` lists, with hit counts for each entry."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from pipeline.data.text import value_text
from pipeline.processing.include_exclude import Matcher
from pipeline.processing.matching import AttributeRule, MatchType, attribute_matcher, name_matcher
from pipeline.processing.step import Cursor, Level, Part, Step
from pipeline.processing.trace_items import item_at
from pipeline.rules.names import NameKind, WantedName, as_dropped, wanted_by_regex
from pipeline.rules.registry import RuleLocation
from pipeline.rules.rule import Rule, RuleGroup, increment

_MAX_CACHED_NAMES = 2048


def name_step(match_type: MatchType, names: Sequence[str], location: RuleLocation, *, drop_if: bool) -> Step:
    matches_name, rule_group = name_matcher(match_type, names), location.new_group()
    step = partial(Step, Level.METRIC, reads=Part.METRIC, writes=Part.NOTHING, prunes=True, rule_group=rule_group)
    if rule_group is None:
        return step(lambda cursor: matches_name(cursor.metric.name) == drop_if)
    lane, is_strict, kind = rule_group.new_lane(), match_type == "strict", NameKind.METRIC
    for index, name in enumerate(names):
        wanted = [WantedName(kind, name)] if is_strict else wanted_by_regex(kind, name, anchored=False)
        rule_group.add("metric_name", name, (index,), as_dropped(wanted) if drop_if else wanted, tried_lane=lane)
    entries = [(rule, name_matcher(match_type, [rule.text])) for rule in rule_group.rules]
    no_match = increment(lane), None
    # Traces blame this rule when no entry matches the name.
    list_rule = Rule(rule_group, "include", ", ".join(names), (), lane, rule_group.new_lane())

    @lru_cache(_MAX_CACHED_NAMES)
    def look_up(name: str) -> tuple[int, Rule | None]:
        if not matches_name(name):
            return no_match
        found = [rule for rule, matches in entries if matches(name)]
        return increment(lane) + sum(increment(rule.matched_lane) for rule in found), found[0]

    def visit(cursor: Cursor) -> bool:
        hits, first = look_up(cursor.metric.name)
        cursor.hits += hits
        drops = (first is not None) == drop_if
        if rule_group.tracer and drops:
            rule_group.trace(first or list_rule, item_at(cursor, Level.METRIC), None)
        return drops

    return step(visit)


def resource_step(
    match_type: MatchType, rules: Sequence[AttributeRule], location: RuleLocation, *, drop_if: bool
) -> Step:
    matches, rule_group = attribute_matcher(match_type, rules), location.new_group()

    def drops(cursor: Cursor) -> bool:
        return matches(cursor.resource.attributes) == drop_if

    visit = _with_hit_counts(rule_group, match_type, rules, drops) if rule_group else drops
    return Step(Level.RESOURCE, visit, Part.RESOURCE, Part.NOTHING, prunes=True, rule_group=rule_group)


def record_step(
    level: Level,
    matcher: Matcher,
    attributes: Sequence[AttributeRule],
    resources: Sequence[AttributeRule],
    location: RuleLocation,
    *,
    drop_if: bool,
) -> Step:
    """All keys of a block for log records or spans must match, so the block counts as one rule."""
    is_match, rule_group = matcher.matches, location.new_group()
    if rule_group is None:
        return Step(level, lambda cursor: is_match(cursor) == drop_if, matcher.reads, Part.NOTHING, prunes=True)
    wanted = [WantedName(NameKind.POINT, entry.key) for entry in attributes]
    wanted += [WantedName(NameKind.RESOURCE, entry.key) for entry in resources]
    rule = rule_group.add("condition", "exclude" if drop_if else "include", (), wanted)
    missed, matched = rule.hits_if_missed, rule.hits_if_matched

    def visit(cursor: Cursor) -> bool:
        matches = is_match(cursor)
        cursor.hits += matched if matches else missed
        if matches == drop_if and rule_group.tracer:
            rule_group.trace(rule, item_at(cursor, level), None)
        return matches == drop_if

    return Step(level, visit, matcher.reads, Part.NOTHING, prunes=True, rule_group=rule_group)


def _with_hit_counts(
    rule_group: RuleGroup, match_type: MatchType, rules: Sequence[AttributeRule], drops: Callable[[Cursor], bool]
) -> Callable[[Cursor], bool]:
    lane, entries = rule_group.new_lane(), []
    for index, entry in enumerate(rules):
        text = entry.key if entry.value is None else f"{entry.key}: {value_text(entry.value)}"
        wanted = [WantedName(NameKind.RESOURCE, entry.key)]
        rule = rule_group.add("resource_attribute", text, (index,), wanted, tried_lane=lane)
        entries.append((rule, attribute_matcher(match_type, [entry])))

    def visit(cursor: Cursor) -> bool:
        results = {rule: matches(cursor.resource.attributes) for rule, matches in entries}
        cursor.hits += increment(lane) + sum(increment(rule.matched_lane) for rule in results if results[rule])
        is_dropped = drops(cursor)
        if is_dropped and rule_group.tracer:
            # Blame the first entry that does not match, or the first entry if all match.
            rule_group.trace(min(results, key=results.__getitem__), item_at(cursor, Level.RESOURCE), None)
        return is_dropped

    return visit
