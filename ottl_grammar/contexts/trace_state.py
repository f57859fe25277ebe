"""The entries of a W3C `tracestate`."""

import re

_KEY = re.compile(r"[a-z][a-z0-9_*/-]{0,255}|[a-z0-9][a-z0-9_*/-]{0,240}@[a-z][a-z0-9_*/-]{0,13}")
_VALUE = re.compile(r"[ -+\--<>-~]{0,255}[!-+\--<>-~]")  # Printable, but for `,` and `=`.
_MAX_ENTRIES = 32


def entries_of(text: str) -> dict[str, str] | None:
    """Parse a tracestate. Return None if any entry is malformed."""
    entries: dict[str, str] = {}
    for member in filter(None, text.split(",")):
        key, _, value = member.strip(" \t").partition("=")
        if key in entries or len(entries) == _MAX_ENTRIES or not _is_valid(key, value):
            return None
        entries[key] = value
    return entries


def with_entry(text: str, key: str, value: str) -> str:
    """Put the entry first. If it or the text is malformed, return the text unchanged."""
    entries = entries_of(text)
    if entries is None or not _is_valid(key, value):
        return text
    entries.pop(key, None)
    return ",".join(map("=".join, [(key, value), *entries.items()][:_MAX_ENTRIES]))


def _is_valid(key: str, value: str) -> bool:
    return bool(_KEY.fullmatch(key) and _VALUE.fullmatch(value))
