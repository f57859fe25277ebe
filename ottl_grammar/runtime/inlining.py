"""Joins getters into one Python expression, because a call of a closure costs as much as most operations.

The source is made only of this package's templates. Whatever comes from a config is bound to a name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pipeline.processing.step import Cursor

_Getter = Callable[[Cursor], Any]

_MAX_INLINED_LENGTH = 300  # Longer source is called instead, as Python limits how deep an expression may nest.


@dataclass(frozen=True, slots=True)
class Constant:
    """A getter whose value is known at load."""

    value: Any

    def __call__(self, _: Cursor) -> Any:
        return self.value


class _Expression(NamedTuple):
    source: str  # With a `$` for each of the values.
    values: tuple[Any, ...]


def inline(template: str, *getters: _Getter) -> _Getter:
    """Return a getter for a Python expression, with a `{}` for each of getters. In it, `at` is the cursor."""
    parts = list(map(_expression_of, getters))
    source = template.format(*[part.source for part in parts])
    values = tuple([value for part in parts for value in part.values])
    getter: Any = _factory(source)(*values)
    if len(source) <= _MAX_INLINED_LENGTH:
        getter.expression = _Expression(f"({source})", values)
    return getter  # type: ignore[no-any-return]


def call(apply: Callable[..., Any], *getters: _Getter) -> _Getter:
    return inline(f"{{}}({', '.join(['{}'] * len(getters))})", Constant(apply), *getters)


def call_unless(kind: type, apply: Callable[[Any], Any], get: _Getter) -> _Getter:
    """Like `call`, for a function that returns a value of exactly this type as it is."""
    return inline("v if type(v := {}) is {} else {}(v)", get, Constant(kind), Constant(apply))


def _expression_of(get: _Getter) -> _Expression:
    if isinstance(get, Constant):
        return _Expression("$", (get.value,))
    return getattr(get, "expression", None) or _Expression("$(at)", (get,))


@lru_cache(maxsize=512)
def _factory(source: str) -> Any:
    """Statements of one form share their code."""
    first, *rest = source.split("$")
    names = [f"_{index}" for index in range(len(rest))]
    body = first + "".join([name + text for name, text in zip(names, rest, strict=True)])
    return eval(f"lambda {', '.join(names)}: lambda at: ({body})", {})
