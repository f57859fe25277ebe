"""The entries of a W3C `tracestate`."""

import re

_KEY = re.compile(r"[a-z][a-z0-9_*/-]{0,255}|[a-z0-9][a-z0-9_*/-]{0,240}@[a-z][a-z0-9_*/-]{0,13}")
_VALUE = re.compile(r"[ -+\--<>-~]{0,255}[!-+\--<>-~]")  # Printable, but for `,` and `=`.
_MAX_ENTRIES = 32


def entries_of(text: str) -> dict[str, str] | None:
    """None if any of it is malformed."""
    entries: dict[str, str] = {}
    for member in filter(None, text.split(",")):
        key, _, value = member.strip(" \t").partition("=")
        if key in entries or len(entries) == _MAX_ENTRIES or not _is_valid(key, value):
            return None
        entries[key] = value
    return entries


def with_entry(text: str, key: str, value: str) -> str:
    """The entry goes to the front. If it or the text is malformed, the text stays as it is."""
    entries = entries_of(text)
    if entries is None or not _is_valid(key, value):
        return text
    entries.pop(key, None)
    return ",".join(map("=".join, [(key, value), *entries.items()][:_MAX_ENTRIES]))


def _is_valid(key: str, value: str) -> bool:
    return bool(_KEY.fullmatch(key) and _VALUE.fullmatch(value))
