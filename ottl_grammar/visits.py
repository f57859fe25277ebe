"""Joins compiled rules into the `visit` of a step."""

from collections.abc import Callable, Sequence

from ottl_grammar.contexts.fields import Getter
from pipeline.processing.step import Cursor


def any_of(conditions: Sequence[Getter]) -> Callable[[Cursor], bool]:
    def holds(at: Cursor) -> bool:
        at.cache = {}
        for condition in conditions:  # noqa: SIM110  A generator would cost more than the conditions.
            if condition(at):
                return True
        return False

    return holds


def in_turn(applies: Getter | None, statements: Sequence[Getter]) -> Callable[[Cursor], None]:
    def visit(at: Cursor) -> None:
        at.cache = {}
        if applies is None or applies(at):
            for run in statements:
                run(at)

    return visit
