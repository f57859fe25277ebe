"""Compiles the regular expressions of one query, and limits their cost."""

import re

from pipeline.errors import SettingError
from pipeline.gocompat.regex import Regex, compile_regex

MAX_INSTRUCTIONS = 100_000  # RE2 takes about one for a character, and 1,200 for `\pL`.

_COSTLY = re.compile(r"\\[pP]|\{(?:[0-9]{1,4},)?([0-9]{1,4}),?\}")
_PER_UNICODE_CLASS = 1_000


class Patterns:
    def __init__(self) -> None:
        self._instructions = 0

    def anchored(self, pattern: str) -> Regex:
        """Raises SettingError."""
        # RE2 takes half a second to refuse thousands of Unicode classes or repetitions, so count those first.
        size = sum(int(count or _PER_UNICODE_CLASS) for count in _COSTLY.findall(pattern))
        if self._instructions + size <= MAX_INSTRUCTIONS:
            size = max(size, compile_regex(pattern).size)  # Compile it alone: `a)(b` is valid only inside the group.
        self._instructions += size
        if self._instructions > MAX_INSTRUCTIONS:
            raise SettingError(f"the query's patterns are too large: over {MAX_INSTRUCTIONS:,} instructions of RE2")
        try:
            return compile_regex(f"^(?s:{pattern})$")
        except SettingError:  # A `\Q` with no `\E` has taken in the closing bracket.
            return compile_regex(rf"^(?s:{pattern}\E)$")
