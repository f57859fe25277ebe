"""Compiles the regular expressions of one query."""

from pipeline.gocompat.regex import Regex, compile_regex


class Patterns:
    def anchored(self, pattern: str) -> Regex:
        """Raises SettingError."""
        compile_regex(pattern)  # Check it alone first: `a)(b` is valid only inside the group.
        return compile_regex(f"^(?s:{pattern})$")
