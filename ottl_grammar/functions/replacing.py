"""Editors that replace text, by regular expression or by glob."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Literal, TypeAlias

from ottl_grammar.contexts.fields import Field
from ottl_grammar.functions.declare import ConverterName, EditedMap, ParameterKind, as_regex, function
from ottl_grammar.functions.glob import compile_glob
from ottl_grammar.runtime.limits import MAX_VALUE_SIZE, check_size, size_checked
from ottl_grammar.runtime.values import EvaluationError, expect
from pipeline.gocompat.regex import Groups, Regex
from pipeline.processing.step import Cursor

_LazyText: TypeAlias = Annotated[Callable[[], str], ParameterKind(lambda value: expect(str, value), is_deferred=True)]
_LazyRegex: TypeAlias = Annotated[Callable[[], Regex], ParameterKind(as_regex, is_deferred=True)]
_Glob: TypeAlias = Annotated[Regex, ParameterKind(lambda value: compile_glob(expect(str, value)))]

_MAX_EXPANDED = 16 * MAX_VALUE_SIZE  # Refuse a replacement that could be larger, before building it.
_MAX_CACHED_LENGTH = 128


def _converted(text: str, converter: ConverterName | None, format_: _LazyText | None) -> str:
    result: str = text if converter is None else size_checked(expect(str, converter(text)))
    if format_ is None:
        return result
    template = format_()
    if template.count("%") != 1 or "%s" not in template:
        raise EvaluationError("replacement_format must have one %s and no other %")
    check_size(len(template) + len(result))
    return template.replace("%s", result)


class _Replacer:
    """Replaces matches for one call of an editor. A value that arrived over the size limit may change but not grow."""

    def __init__(
        self, regex: Regex, template: str, converter: ConverterName | None, format_: _LazyText | None, size: int
    ) -> None:
        self._regex, self._template, self._converter, self._format = regex, template, converter, format_
        self._max_growth, self._growth = max(MAX_VALUE_SIZE - size, 0), 0
        self.has_matched = False

    @property
    def is_full(self) -> bool:
        return self._growth > self._max_growth

    def __call__(self, text: str) -> str:
        return self._regex.replace_each(text, self._replacement)

    def _replacement(self, groups: Groups) -> str:
        self.has_matched = True
        old = len(groups[0] or "")
        if (upper_bound := old * self._template.count("$")) > _MAX_EXPANDED:
            self._grow(upper_bound)
        text = _converted(self._regex.expand(self._template, groups), self._converter, self._format)
        self._grow(len(text) - old)
        return text

    def _grow(self, size: int) -> None:
        self._growth += size
        check_size(self._growth, self._max_growth)


def _replaced(
    text: str, regex: Regex, template: str, converter: ConverterName | None, format_: _LazyText | None
) -> str | None:
    """None if nothing matches."""
    replacer = _Replacer(regex, template, converter, format_, len(text))
    replaced = replacer(text)
    return replaced if replacer.has_matched else None


_cached_replace = lru_cache(512)(_replaced)  # A value such as a pod's name recurs in many attribute sets.


@function(
    "replace_pattern",
    {
        'replace_pattern(attributes["pod"], "(.*)-[^-]+-[^-]+", "$1")': 'attributes["pod"] == "llama"',
        'replace_pattern(attributes["pod"], "-.*-(.).*", "$1", ToUpperCase, "/%s")': 'attributes["pod"] == "llama/K"',
        'replace_pattern(attributes["gpu"], ".+", "$0", Hex)': 'attributes["gpu"] == "30"',
    },
)
def replace_pattern(
    at: Cursor,
    target: Field,
    regex_pattern: _LazyRegex,
    replacement: _LazyText,
    function: ConverterName | None = None,
    replacement_format: _LazyText | None = None,
) -> None:
    """Replaces every match. A target that is not a string is left alone.

    function is the bare name of a converter for each replacement. The result takes the place of `%s` in the format.
    """
    if (text := target.get(at)) is None:
        return
    template = replacement()
    if not isinstance(text, str):
        return
    is_plain = function is None and replacement_format is None
    if is_plain and "$" not in template and (len(text) + 1) * (len(template) + 1) <= MAX_VALUE_SIZE:
        replaced = regex_pattern().replace_literally(text, template)  # It cannot grow too large.
    elif is_plain and len(text) + len(template) <= _MAX_CACHED_LENGTH:
        replaced = _cached_replace(text, regex_pattern(), template, None, None)
    else:
        replaced = _replaced(text, regex_pattern(), template, function, replacement_format)
    if replaced is not None:  # Write only on a match: setting `body.string` turns any body into a string.
        target.set(at, replaced)


@function(
    "replace_all_patterns", {'replace_all_patterns(attributes, "key", "^", "k8s.")': 'attributes["k8s.gpu"] == "0"'}
)
def replace_all_patterns(
    target: EditedMap,
    mode: Literal["key", "value"],
    regex_pattern: Regex,
    replacement: str,
    function: ConverterName | None = None,
    replacement_format: _LazyText | None = None,
) -> None:
    """replace_pattern on each `key`, or on each `value`.

    An entry on which function fails stays as it is. The others are replaced, and then the statement fails.
    """
    size = sum(len(text) for text in (target if mode == "key" else target.values()) if isinstance(text, str))
    replacer = _Replacer(regex_pattern, replacement, function, replacement_format, size)
    entries = {}
    failure = None
    for key, value in target.items():
        try:
            if mode == "key":
                entries[replacer(key)] = value
            else:
                entries[key] = replacer(value) if isinstance(value, str) else value
        except EvaluationError as error:
            if replacer.is_full:
                raise
            # The rest is still replaced, as the statement may be redacting secrets.
            entries[key], failure = value, failure or error
    target.clear()
    target.update(entries)
    if failure:
        raise failure


@function("replace_match", {'replace_match(attributes["pod"], "{llama,qwen}-*", "llm")': 'attributes["pod"] == "llm"'})
def replace_match(
    at: Cursor,
    target: Field,
    pattern: _Glob,
    replacement: str,
    function: ConverterName | None = None,
    replacement_format: _LazyText | None = None,
) -> None:
    """Replaces a string that the glob matches as a whole. `$` means nothing here."""
    result = _converted(replacement, function, replacement_format)
    if isinstance(text := target.get(at), str) and pattern.matches(text):
        target.set(at, result)


@function("replace_all_matches", {'replace_all_matches(attributes, "[0-9]", "n")': 'attributes["gpu"] == "n"'})
def replace_all_matches(
    target: EditedMap,
    pattern: _Glob,
    replacement: str,
    function: ConverterName | None = None,
    replacement_format: _LazyText | None = None,
) -> None:
    """replace_match on each value."""
    result = _converted(replacement, function, replacement_format)
    keys = [key for key, value in target.items() if isinstance(value, str) and pattern.matches(value)]
    check_size(len(result) * len(keys))
    target.update(dict.fromkeys(keys, result))
