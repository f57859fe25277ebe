"""Pick one of a config's jobs, receivers or exporters."""

from collections.abc import Mapping
from typing import TypeVar

from pipeline.errors import SettingError, suggestion

_Item = TypeVar("_Item")


def choose(known: Mapping[str, _Item], name: str | None, kind: str) -> _Item:
    """The name may be left out where there is only one. Raises SettingError, with kind as its key."""
    if name is None and len(known) == 1:
        return next(iter(known.values()))
    there_are = f"(there are: {', '.join(known) or 'none'})"
    if name is None:
        raise SettingError(f"name the {kind} {there_are}", kind)
    if name not in known:
        raise SettingError(f'no {kind} "{name}" is in use {there_are}{suggestion(name, known)}', kind)
    return known[name]
