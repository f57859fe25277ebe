"""Translates a simple RE2 pattern for Python's `re`, which takes a fraction of the time to call.

`re` backtracks, so the translation is only for ASCII text so short that even the worst case takes few steps. Longer
text goes to RE2, and matching stays linear. The worst case is the product of:

- the places where a match may start;
- the choices: each alternative, each `?`, and each length of a repeat that may also match what follows it;
- the length of the text, for following one set of choices.

A repeated group has no such bound, and is not translated. RE2 says which characters each class holds.
"""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import re2

_MAX_STEPS = 1 << 16
_MAX_TEXT_LENGTH = 512  # RE2 scans faster, which makes up for its call at about this length.
_MAX_PATTERN_LENGTH = 256  # `re` is slow to compile.
_ASCII = bytes(range(128))
_COUNT = "(?:0|[1-9][0-9]{0,2})"
_FLAGS = re.compile(r"\(\?([is]+)\)")
_TOKEN = re.compile(
    r"(?P<open>\((?:\?(?P<flags>[is]*):|\?P?<\w+>|(?!\?)))|(?P<close>\)(?:\?\??)?)|(?P<bar>\|)|(?P<edge>[$^]|\\[Azb])"
    r"|(?P<atom>\[\^?(?:\\[^xpP0-9]|[^][\\])+\]|\\[dDsSwWtnrf]|\\[^0-9A-Za-z]|[^][\\(){}|*+?$^])"
    rf"(?P<repeat>(?:[*+?]|\{{{_COUNT}(?:,{_COUNT}?)?\}})\??)?"
)
_EDGES = {"^": r"\A", r"\A": r"\A", "$": r"\Z", r"\z": r"\Z", r"\b": r"\b"}


class Translation(NamedTuple):
    compiled: re.Pattern[str]
    max_length: int  # Of a text.
    may_match_nothing: bool  # After an empty match, `re` goes on in another way than Go.


class _Part(NamedTuple):
    source: str
    characters: frozenset[int] | None = None  # Set if it is one character, perhaps repeated.
    repeat: str = ""

    @property
    def is_optional(self) -> bool:
        return self.repeat.startswith(("*", "?", "{0"))


def translate(pattern: str) -> Translation | None:
    """pattern must be valid in RE2. Returns None if it is not simple enough."""
    if len(pattern) > _MAX_PATTERN_LENGTH or not pattern.isascii() or not (parts := _parts(pattern)):
        return None
    choices, degree = _worst_case(parts)
    max_length = min(int((_MAX_STEPS / choices) ** (1 / degree)), _MAX_TEXT_LENGTH)
    if not max_length:
        return None
    compiled = re.compile("".join([part.source + part.repeat for part in parts]), re.ASCII)
    return Translation(compiled, max_length, _may_match_nothing(parts))


def _parts(pattern: str) -> list[_Part] | None:
    leading = _FLAGS.match(pattern)
    parts, flags, position = [], [leading[1] if leading else ""], leading.end() if leading else 0
    while position < len(pattern):
        if not (token := _TOKEN.match(pattern, position)):
            return None
        position = token.end()
        if token["open"]:
            flags.append(flags[-1] + (token["flags"] or ""))
            parts.append(_Part("(" if token["flags"] is None else "(?:"))
        elif token["close"]:
            flags.pop()
            parts.append(_Part(")", repeat=token[0][1:]))
        elif token["atom"]:
            characters = _characters(token["atom"], flags[-1])
            listed = re.escape(bytes(sorted(characters)).decode()) or r"\x80"
            parts.append(_Part(f"[{listed}]", characters, token["repeat"] or ""))
        else:
            parts.append(_Part(_EDGES.get(token[0], "|")))
    return parts


@lru_cache(maxsize=128)
def _characters(atom: str, flags: str) -> frozenset[int]:
    if len(atom) == 1 and atom != "." and "i" not in flags:
        return frozenset(atom.encode())
    return frozenset(b"".join(re2.findall(f"(?{flags}:{atom})+".encode(), _ASCII)))


def _worst_case(parts: list[_Part]) -> tuple[int, int]:
    """Returns c and d, such that a text of n characters takes about c * n**d steps at most."""
    choices, alternatives = 1, [1]  # For each open group.
    for part in parts:
        if part.source.startswith("("):
            alternatives.append(1)
        elif part.source == "|":
            alternatives[-1] += 1
        elif part.source == ")":
            choices *= alternatives.pop() + part.is_optional
    choices *= alternatives[0]
    is_one_sequence = choices == 1
    degree = 1 if parts[0].source == r"\A" and alternatives[0] == 1 else 2
    matching = [part for part in parts if not part.source.startswith(("(", ")"))]
    for part, following in pairwise(matching):  # Nothing follows the last, so it never backtracks.
        is_fixed = not part.repeat or (part.repeat[0] == "{" and "," not in part.repeat)
        if is_fixed or (is_one_sequence and _ends_repeat(following, part)):
            continue
        if part.repeat[0] == "?":
            choices *= 2
        else:
            degree += 1
    return choices, degree


def _ends_repeat(following: _Part, repeated: _Part) -> bool:
    """Whether following fails at once after all lengths of the repeat but one."""
    if following.characters is None:
        return following.source == r"\Z"
    return not following.is_optional and following.characters.isdisjoint(repeated.characters or ())


def _may_match_nothing(parts: list[_Part]) -> bool:
    """Tries the empty text on the pattern without its anchors."""
    kept = [part.source + part.repeat for part in parts if part.source not in _EDGES.values()]
    return re.match("".join(kept), "") is not None
