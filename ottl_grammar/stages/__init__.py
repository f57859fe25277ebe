"""Splits a group of rules on metrics into stages, so that one on values does not make the others run on every batch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby
from typing import NamedTuple

from ottl_grammar.compiler import Compiler
from ottl_grammar.contexts.fields import Getter
from ottl_grammar.parse import syntax
from ottl_grammar.stages.access import Access, access_of
from ottl_grammar.stages.column_math import value_mapper
from ottl_grammar.stages.cuts import MAX_STAGES, stages_of
from ottl_grammar.visits import any_of, in_turn
from pipeline.processing.step import Level, Part, Step


class CompiledRule(NamedTuple):
    tree: syntax.Syntax
    run: Getter


class Gate(NamedTuple):
    """A group's conditions. Every stage tests them, but only the first counts their hits and errors."""

    uncounted: Sequence[CompiledRule]
    counted: Getter | None


def statement_stages(step: Step, gate: Gate, rules: Sequence[CompiledRule], *, can_fail: bool) -> tuple[Step, ...]:
    level, conditions, applies = step.level, gate.uncounted, gate.counted
    gate_access, accesses = _access(conditions, level), [access_of(rule.tree, level) for rule in rules]
    stages: list[Step] = []
    for indices in stages_of(gate_access, accesses, level, can_fail=can_fail):
        own = [rules[index] for index in indices]
        is_mapped = level == Level.DATAPOINT and len(own) == 1 and not gate_access.touches(Part.CHANGING)
        mapper = value_mapper(own[0].tree) if is_mapped else None
        if mapper and applies and not stages:  # A mapper cannot count the conditions' hits.
            stages.append(_stage(level, in_turn(applies, ()), conditions))
        if conditions and stages:
            applies = any_of([rule.run for rule in conditions])
        hits = step.rule_group.rules[len(conditions) + indices[0]].hits_if_matched if step.rule_group else 0
        stage = _stage(level, in_turn(applies, [rule.run for rule in own]), [*conditions, *own])
        stages.append(replace(stage, map_values=mapper, hits_per_value=hits))
    return tuple(stages)


def condition_stages(rules: Sequence[CompiledRule]) -> tuple[Step, ...]:
    """For a filter on points. The order stays, because a condition is tried only on what the earlier ones leave."""

    def kind(rule: CompiledRule) -> tuple[bool, bool]:
        access = access_of(rule.tree, Level.DATAPOINT)
        return access.touches(Part.CHANGING), access.ignores_values

    runs = [list(run) for _, run in groupby(rules, kind)]
    stages = [_stage(Level.DATAPOINT, any_of([rule.run for rule in run]), run) for run in runs]
    return tuple(replace(stage, prunes=True) for stage in stages) if len(stages) <= MAX_STAGES else ()


def _stage(level: Level, visit: Getter, rules: Sequence[CompiledRule]) -> Step:
    compiler = Compiler(level, "transform", needs_prefixes=False)  # Only to learn what these rules read and write.
    for tree, _ in rules:
        if isinstance(tree, syntax.Statement):
            compiler.statement(tree)
        else:
            compiler.rule_condition(tree, skips_markers=False)
    reads, writes, ignores_values = compiler.reads, compiler.writes, _access(rules, level).ignores_values
    return Step(level, visit, reads, writes, thresholds=compiler.thresholds, ignores_values=ignores_values)


def _access(rules: Sequence[CompiledRule], level: Level) -> Access:
    return reduce(Access.joined, [access_of(rule.tree, level) for rule in rules], Access())
