"""Regular expressions and `$1` templates with Go's meaning, on RE2."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

import re2

from pipeline.errors import SettingError
from pipeline.gocompat import from_bytes, to_bytes
from pipeline.gocompat.short_text_regex import Translation, translate

# A match costs microseconds in the binding, and the same few label values come again and again.
_CACHE_SIZE = 1024
_MAX_CACHED_LENGTH = 512
_MAX_CACHED_REPLACED_LENGTH = 128
_MAX_CACHED_TEMPLATES = 32
_MAX_PREFIX_LENGTH = 64

_REFERENCE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)\})")
_GROUP_NUMBER = re.compile(r"0|[1-9][0-9]{0,7}")
# Finds RE2's \C, which Go lacks, and group names, and skips escapes and classes that look like them.
_SYNTAX = re.compile(
    r"\\Q.*?(?:\\E|\Z)|(?P<any_byte>\\C)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|(?P<group>\((?:\?P?<(?P<name>[^>]+)>|(?!\?)))",
    re.DOTALL,
)

Groups = tuple[str | None, ...]  # The whole match, then each group.


class Regex:
    """Searches anywhere in the text. Raises SettingError if Go would not compile the pattern."""

    def __init__(self, pattern: str, *, only_re2: bool = False) -> None:
        self.pattern, self._only_re2 = pattern, only_re2
        options = re2.Options()
        options.log_errors = False
        try:
            self._compiled = re2.compile(to_bytes(pattern), options)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
            raise SettingError(f"not a valid RE2 pattern: {cause}") from None
        self.size: int = self._compiled.programsize  # In RE2's instructions.
        tokens = list(_SYNTAX.finditer(pattern))
        if any(token["any_byte"] for token in tokens):
            raise SettingError("not a valid RE2 pattern: invalid escape sequence: \\C")
        self.group_names = ["", *(token["name"] or "" for token in tokens if token["group"])]
        if refused := next((name for name in self.group_names if not name.isascii()), None):  # RE2 takes any letter.
            raise SettingError(f"not a valid RE2 pattern: the name of a group must be ASCII: {refused}")
        self._cached_search = lru_cache(_CACHE_SIZE)(self._search)
        self._cached_parse = lru_cache(_MAX_CACHED_TEMPLATES)(self._parse)

    def search(self, text: str) -> Groups | None:
        return self._cached_search(text) if len(text) <= _MAX_CACHED_LENGTH else self._search(text)

    def matches(self, text: str) -> bool:
        return self.search(text) is not None

    def prefix(self) -> str:
        """Return the ASCII prefix that all matches share. The pattern must be anchored at both ends."""
        try:
            low, high = self._compiled.possiblematchrange(_MAX_PREFIX_LENGTH)
        except re2.error:
            return ""
        shared = takewhile(lambda pair: pair[0] == pair[1] < 0x80, zip(low, high, strict=False))
        return bytes([byte for byte, _ in shared]).decode()

    def replace_each(self, text: str, replacement: Callable[[Groups], str]) -> str:
        if quick := self._quick_for_replacing(text):
            return quick.sub(lambda match: replacement((match[0], *match.groups())), text)
        data, parts, done = to_bytes(text), [], 0
        for match in self._matches(data):
            start, end = match.span()
            parts += [from_bytes(data[done:start]), replacement(_groups(match))]
            done = end
        return "".join(parts) + from_bytes(data[done:])

    def replace_literally(self, text: str, replacement: str) -> str | None:
        """Returns None if nothing matches."""
        if (quick := self._quick_for_replacing(text)) and "\\" not in replacement:
            replaced, count = quick.subn(replacement, text)
            return replaced if count else None
        is_short = len(text) + len(replacement) <= _MAX_CACHED_REPLACED_LENGTH
        return (_cached_replace if is_short else Regex._replace_literally)(self, text, replacement)

    def _replace_literally(self, text: str, replacement: str) -> str | None:
        matches: list[Groups] = []

        def replace(groups: Groups) -> str:
            matches.append(groups)
            return replacement

        replaced = self.replace_each(text, replace)
        return replaced if matches else None

    def expand(self, template: str, groups: Groups) -> str:
        """A name is read greedily, so `$1x` is the group "1x". Groups that are not there give ""."""
        if "$" not in template:
            return template
        parts = []
        for part in self._parse(template) if len(template) > _MAX_CACHED_LENGTH else self._cached_parse(template):
            if isinstance(part, str):
                parts.append(part)
                continue
            for number in part:
                if number < len(groups) and (text := groups[number]) is not None:
                    parts.append(text)
                    break
        return "".join(parts)

    def _parse(self, template: str) -> list[str | list[int]]:
        """Returns the template's text, and for each reference the numbers of the groups that it names."""
        parts: list[str | list[int]] = []
        done = 0
        for reference in _REFERENCE.finditer(template):
            parts.append(template[done : reference.start()])
            done, name = reference.end(), reference[2] or reference[3]
            if reference[1]:
                parts.append("$")
            elif _GROUP_NUMBER.fullmatch(name):
                parts.append([int(name)])
            else:
                parts.append([number for number, own in enumerate(self.group_names) if own == name])
        return list(filter(None, [*parts, template[done:]]))

    @cached_property
    def _translation(self) -> Translation | None:
        return None if self._only_re2 else translate(self.pattern)

    def _quick_for_replacing(self, text: str) -> re.Pattern[str] | None:
        quick = self._translation
        if quick and len(text) <= quick.max_length and text.isascii() and not quick.may_match_nothing:
            return quick.compiled
        return None

    def _search(self, text: str) -> Groups | None:
        if (quick := self._translation) and len(text) <= quick.max_length and text.isascii():
            found = quick.compiled.search(text)
            return (found[0], *found.groups()) if found else None
        match = self._compiled.search(to_bytes(text))
        return _groups(match) if match else None

    def _matches(self, data: bytes) -> Iterator[Any]:
        """Unlike Python's, an empty match that touches the match before it does not count."""
        position, last_end = 0, -1
        while position <= len(data) and (match := self._compiled.search(data, position)):
            start, end = match.span()
            if end > start or start != last_end:
                yield match
            position = last_end = end
            if end == start:
                position += 1
                while position < len(data) and data[position] & 0xC0 == 0x80:
                    position += 1


_cached_replace = lru_cache(512)(Regex._replace_literally)


@lru_cache(maxsize=512)
def compile_regex(pattern: str) -> Regex:
    """Compile with a cache, since the target allocator's jobs repeat the same few patterns."""
    return Regex(pattern)


def _groups(match: Any) -> Groups:
    return tuple([None if group is None else from_bytes(group) for group in (match.group(), *match.groups())])
