"""Matches names and attributes by `match_type: strict` or `regexp`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from pipeline.config.settings import Settings, require
from pipeline.data.attributes import Value, freeze
from pipeline.data.text import value_text
from pipeline.errors import within
from pipeline.gocompat.floats import plain_float_text
from pipeline.gocompat.regex import compile_regex

MatchType: TypeAlias = Literal["strict", "regexp"]


class AttributeRule(Settings):
    key: str
    value: Any = None  # With None, the key only has to exist.


def name_matcher(match_type: MatchType, names: Sequence[str]) -> Callable[[str], bool]:
    """Matches any of the names. Regexps are not anchored."""
    if match_type == "strict":
        return frozenset(names).__contains__
    patterns = []
    for index, name in enumerate(names):
        with within(index):
            patterns.append(compile_regex(name))
    return lambda name: any(pattern.matches(name) for pattern in patterns)


def attribute_matcher(match_type: MatchType, rules: Sequence[AttributeRule]) -> Callable[[Mapping[str, Value]], bool]:
    """Matches if all the rules do."""
    tests = []
    for index, rule in enumerate(rules):
        with within(index, "value"):
            tests.append((rule.key, _value_test(match_type, rule.value)))
    return lambda attributes: all(key in attributes and test(attributes[key]) for key, test in tests)


def _value_test(match_type: MatchType, expected: Any) -> Callable[[Value], bool]:
    if expected is None:
        return lambda _: True
    if match_type == "strict":
        return lambda value: freeze(value) == freeze(expected)
    require(isinstance(expected, str), "a regexp must be text; put it in quotes")
    pattern = compile_regex(expected)

    def test(value: Value) -> bool:
        if isinstance(value, float):
            return pattern.matches(plain_float_text(value))
        return isinstance(value, str | int) and pattern.matches(value_text(value))

    return test
