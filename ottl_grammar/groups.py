"""Compiles a config's groups of statements and conditions into processing steps. Raises SettingError."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple, TypeAlias

from ottl_grammar.compiler import Compiler
from ottl_grammar.contexts import ENUMS, LEVELS
from ottl_grammar.contexts.fields import Getter
from ottl_grammar.contexts.paths import prefix_of
from ottl_grammar.counting import counted_condition, counted_statement, uncounted
from ottl_grammar.functions import FUNCTIONS
from ottl_grammar.names import names_in
from ottl_grammar.parse import syntax
from ottl_grammar.parse.parser import parse
from ottl_grammar.parse.syntax import OttlError, Syntax
from ottl_grammar.runtime.values import EvaluationError
from ottl_grammar.stages import CompiledRule, Gate, condition_stages, statement_stages
from ottl_grammar.staleness import uses_a_value_field
from ottl_grammar.visits import any_of, in_turn
from pipeline.config.settings import ANY_CASE, Settings
from pipeline.data.signals import Signal
from pipeline.errors import ConsumeError, SettingError, suggestion
from pipeline.processing.step import LEVELS_OF, Cursor, Level, Part, Problem, Step
from pipeline.rule_stats.registry import UNCOUNTED, RuleLocation
from pipeline.rule_stats.rule import RuleGroup
from pipeline.telemetry.redaction import redact_setting

ErrorMode: TypeAlias = Annotated[Literal["ignore", "silent", "propagate"], ANY_CASE]
_StartSymbol: TypeAlias = Literal["statement", "condition"]


class Group(Settings):
    context: Annotated[
        Literal["", "resource", "scope", "metric", "datapoint", "log", "span", "spanevent"], ANY_CASE
    ] = ""
    conditions: tuple[str, ...] = ()
    error_mode: ErrorMode | None = None


class _ParsedRule(NamedTuple):
    kind: _StartSymbol
    source: str
    tree: Syntax
    at: tuple[str | int, ...]


def level_of(group: Group, signal: Signal) -> Level | None:
    """The context that the group names, if it names one."""
    if group.context and LEVELS[group.context] not in LEVELS_OF[signal]:
        raise SettingError(f"{signal} have no such context; use one of {', '.join(_contexts(signal))}", "context")
    return LEVELS.get(group.context)


def statement_step(
    group: Group,
    statements: Sequence[str],
    error_mode: str,
    location: RuleLocation = UNCOUNTED,
    first: int | None = None,
    signal: Signal = "metrics",
) -> Step:
    """All of a group's statements run on one item before the next item is looked at.

    first is the index of the first statement, if the config lists them with no `statements` key.
    """
    conditions = _parse("condition", group.conditions, "conditions")
    edits = _parse("statement", statements, *(["statements"] if first is None else []), first=first or 0)
    level = level_of(group, signal) or _infer([*edits, *conditions], signal)
    compiler = Compiler(level, "transform", needs_prefixes=not group.context)
    mode, rule_group = group.error_mode or error_mode, location.new_group()
    applies = any_of([_compile(compiler, rule, mode, rule_group) for rule in conditions]) if conditions else None
    runs = [_compile(compiler, rule, mode, rule_group) for rule in edits]
    reads, writes, thresholds = compiler.reads, compiler.writes, compiler.thresholds
    by_value = level == Level.DATAPOINT and any(uses_a_value_field(rule.tree) for rule in (*conditions, *edits))
    visit = in_turn(applies, runs)
    step = Step(level, visit, reads, writes, rule_group=rule_group, thresholds=thresholds, reads_value=by_value)
    if level not in (Level.METRIC, Level.DATAPOINT) or not edits:
        return step
    silent = [_compile(compiler, rule, "silent", None) for rule in conditions]
    gate = Gate(_compiled(conditions, silent), applies)
    return replace(step, stages=statement_stages(step, gate, _compiled(edits, runs), can_fail=mode == "propagate"))


def _compiled(rules: Sequence[_ParsedRule], runs: Sequence[Getter]) -> list[CompiledRule]:
    return [CompiledRule(rule.tree, run) for rule, run in zip(rules, runs, strict=True)]


def condition_steps(
    conditions: Sequence[str],
    context: str,
    error_mode: str,
    location: RuleLocation = UNCOUNTED,
    signal: Signal = "metrics",
) -> Iterator[Step]:
    """Yield steps that drop what any condition matches. With no context, each infers its own; outer ones run first."""
    by_level: dict[Level, list[_ParsedRule]] = {}
    for rule in _parse("condition", conditions):
        by_level.setdefault(LEVELS[context] if context else _infer([rule], signal), []).append(rule)
    for level, rules in sorted(by_level.items()):
        compiler = Compiler(level, "filter", needs_prefixes=not context)
        rule_group = location.new_group()
        tests = [_compile(compiler, rule, error_mode, rule_group, drops=True) for rule in rules]
        reads, writes, thresholds = compiler.reads, compiler.writes, compiler.thresholds
        step = Step(level, any_of(tests), reads, writes, prunes=True, rule_group=rule_group, thresholds=thresholds)
        visits_rows = level == Level.DATAPOINT and (thresholds is None or Part.CLOCK in reads)
        is_staged = visits_rows and Part.EXTERNAL not in reads
        yield replace(step, stages=condition_stages(_compiled(rules, tests))) if is_staged else step


def match_step(conditions: Sequence[str], level: Level, error_mode: str, location: RuleLocation) -> Step:
    """Return a step for a connector to wrap. Its `visit` returns whether any of these filter conditions holds."""
    return _match_step(_parse("condition", conditions), level, "filter", error_mode, location)


def route_step(kind: _StartSymbol, source: str, level: Level, error_mode: str, location: RuleLocation) -> Step:
    """Like `match_step`, for one condition or statement of a routing table. A statement matches if it applies."""
    with _with_caret(source, ()):
        rule = _ParsedRule(kind, source, tree := parse(source, kind), ())
        if isinstance(tree, syntax.Statement) and isinstance(editor := tree.editor, syntax.Call):
            if editor.name == "route":  # It does nothing, so only the `where` clause is left.
                rule = rule._replace(kind="condition", tree=tree.where or parse("true", "condition"))
            elif editor.name not in ("delete_key", "delete_matching_keys"):
                raise OttlError("a route can call only route, delete_key or delete_matching_keys", editor.name_span)
    return _match_step([rule], level, "routing", error_mode, location)


def _match_step(
    rules: Sequence[_ParsedRule], level: Level, component: str, error_mode: str, location: RuleLocation
) -> Step:
    compiler, rule_group = Compiler(level, component, needs_prefixes=False), location.new_group()
    holds = any_of([_compile(compiler, rule, error_mode, rule_group, matches=True) for rule in rules])
    reads, writes, thresholds = compiler.reads, compiler.writes, compiler.thresholds
    by_value = level == Level.DATAPOINT and any(uses_a_value_field(rule.tree) for rule in rules)
    return Step(level, holds, reads, writes, rule_group=rule_group, thresholds=thresholds, reads_value=by_value)


@contextmanager
def _with_caret(source: str, at: Sequence[str | int]) -> Iterator[None]:
    try:
        yield
    except OttlError as error:
        raise SettingError(error.with_excerpt(source), *at) from None


def _parse(kind: _StartSymbol, sources: Sequence[str], *key: str, first: int = 0) -> list[_ParsedRule]:
    rules = []
    for index, source in enumerate(sources, first):
        with _with_caret(source, (*key, index)):
            rules.append(_ParsedRule(kind, source, parse(source, kind), (*key, index)))
    return rules


def _contexts(signal: Signal) -> list[str]:
    return [level.name.lower() for level in LEVELS_OF[signal]]


def _infer(rules: Sequence[_ParsedRule], signal: Signal) -> Level:
    """Infer the context: the innermost that a path names, or a deeper one if a function or an enum needs it."""
    nodes = [node for rule in rules for node in rule.tree.walk()]
    paths = [node for node in nodes if isinstance(node, syntax.Path)]
    known, names = LEVELS_OF[signal], _contexts(signal)
    levels = [level for path in paths if (level := prefix_of(path)) and level in known]
    if not levels:
        first = next((node for node in rules[0].tree.walk() if isinstance(node, syntax.Path)), None)
        hint = suggestion(first.segments[0].name, names) if first else ""
        with _with_caret(rules[0].source, rules[0].at):
            message = f"cannot tell the context: set `context`, or start paths with one of {', '.join(names)}{hint}"
            raise OttlError(message, (first or rules[0].tree).span)
    called = (FUNCTIONS.get(node.name) for node in nodes if isinstance(node, syntax.Call))
    if own := [function.level for function in called if function and function.level and function.level in known]:
        return max(levels + own)
    enums = (ENUMS[node.name][1] for node in nodes if isinstance(node, syntax.Symbol) and node.name in ENUMS)
    # As in the Collector, an enum that the paths' context lacks selects the innermost context.
    return known[-1] if any(level > max(levels) for level in enums) else max(levels)


def _compile(
    compiler: Compiler,
    rule: _ParsedRule,
    error_mode: str,
    rule_group: RuleGroup | None,
    *,
    drops: bool = False,
    matches: bool = False,
) -> Getter:
    """With matches, a statement's getter returns whether it applied, as a condition's does."""
    is_statement = rule.kind == "statement"
    with _with_caret(rule.source, rule.at):
        if not is_statement:
            run = compiler.rule_condition(rule.tree, skips_markers=drops or matches)
        else:
            edit = compiler.statement(rule.tree)
            run = (lambda at: edit(at) is not False) if matches else edit
    source = redact_setting(rule.source)
    message = "failed to execute statement" if is_statement else "failed to eval condition"

    def on_error(at: Cursor, error: EvaluationError) -> bool:
        if error_mode == "propagate":
            raise ConsumeError(f"{message}: {source}: {error}") from None
        if error_mode == "ignore":
            at.problems[Problem(message, ((rule.kind, source), ("error", str(error))))] += 1
        return False

    if rule_group is None:
        return uncounted(run, on_error)
    kind = "condition" if matches else rule.kind
    entry = rule_group.add(kind, rule.source, rule.at, *names_in(rule.tree, compiler.level, drops=drops))
    if kind == "statement":
        return counted_statement(entry, run, on_error, compiler.level)
    return counted_condition(entry, run, on_error, compiler.level, drops=drops)
