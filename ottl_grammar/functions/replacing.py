"""Editors that replace text, by regular expression or by glob."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal, TypeAlias

from ottl_grammar.functions.declare import Converter, EditedMap, Kind, Target, as_regex
from ottl_grammar.functions.declare import function as declare
from ottl_grammar.functions.glob import compile_glob
from ottl_grammar.values import EvaluationError, expect
from pipeline.regex import Regex

_LateText: TypeAlias = Annotated[Callable[[], str], Kind(lambda value: expect(str, value), is_deferred=True)]
_LateRegex: TypeAlias = Annotated[Callable[[], Regex], Kind(as_regex, is_deferred=True)]
Glob: TypeAlias = Annotated[Regex, Kind(lambda value: compile_glob(expect(str, value)))]


def _converted(text: str, converter: Converter | None, format_: _LateText | None) -> str:
    """As in the Collector, a format counts only together with a converter."""
    if converter is None:
        return text
    result: str = expect(str, converter(text))
    if format_ is None:
        return result
    template = format_()
    if template.count("%") != 1 or "%s" not in template:
        raise EvaluationError("replacement_format must have one %s and no other %")
    return template.replace("%s", result)


def _replaced(text: str, regex: Regex, template: str, converter: Converter | None, format_: _LateText | None) -> str:
    if converter is None:
        return regex.replace(text, template)
    return regex.replace_each(text, lambda groups: _converted(regex.expand(template, groups), converter, format_))


@declare(
    "replace_pattern",
    {
        'replace_pattern(attributes["pod"], "(.*)-[^-]+-[^-]+", "$1")': 'attributes["pod"] == "llama"',
        'replace_pattern(attributes["pod"], "-.*-(.).*", "$1", ToUpperCase, "/%s")': 'attributes["pod"] == "llama/K"',
        'replace_pattern(attributes["gpu"], ".+", "$0", Hex)': 'attributes["gpu"] == "30"',
    },
)
def replace_pattern(
    target: Target,
    regex_pattern: _LateRegex,
    replacement: _LateText,
    function: Converter | None = None,
    replacement_format: _LateText | None = None,
) -> None:
    """Replaces every match. A target that is not a string is left alone.

    function is the bare name of a converter for each replacement; its result takes the place of `%s` in the format.
    """
    if (text := target.get()) is None:
        return
    template = replacement()
    if isinstance(text, str):
        target.set(_replaced(text, regex_pattern(), template, function, replacement_format))


@declare(
    "replace_all_patterns", {'replace_all_patterns(attributes, "key", "^", "k8s.")': 'attributes["k8s.gpu"] == "0"'}
)
def replace_all_patterns(
    target: EditedMap,
    mode: Literal["key", "value"],
    regex_pattern: Regex,
    replacement: str,
    function: Converter | None = None,
    replacement_format: _LateText | None = None,
) -> None:
    """replace_pattern on each `key`, or on each `value`. If function fails, a value stays but a key is lost."""
    entries = list(target.items())
    if mode == "key":
        target.clear()
    for key, value in entries:
        with suppress(EvaluationError):
            if mode == "key":
                target[_replaced(key, regex_pattern, replacement, function, replacement_format)] = value
            elif isinstance(value, str):
                target[key] = _replaced(value, regex_pattern, replacement, function, replacement_format)


@declare("replace_match", {'replace_match(attributes["pod"], "{llama,qwen}-*", "llm")': 'attributes["pod"] == "llm"'})
def replace_match(
    target: Target,
    pattern: Glob,
    replacement: str,
    function: Converter | None = None,
    replacement_format: _LateText | None = None,
) -> None:
    """Replaces a string that the glob matches as a whole. `$` means nothing here."""
    result = _converted(replacement, function, replacement_format)
    if isinstance(text := target.get(), str) and pattern.matches(text):
        target.set(result)


@declare("replace_all_matches", {'replace_all_matches(attributes, "[0-9]", "n")': 'attributes["gpu"] == "n"'})
def replace_all_matches(
    target: EditedMap,
    pattern: Glob,
    replacement: str,
    function: Converter | None = None,
    replacement_format: _LateText | None = None,
) -> None:
    """replace_match on each value."""
    result = _converted(replacement, function, replacement_format)
    target.update({key: result for key, value in target.items() if isinstance(value, str) and pattern.matches(value)})
