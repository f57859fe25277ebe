"""Finds the plug-ins that installed distributions declare as entry points. Listing them imports none."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from pipeline.errors import SettingError
from pipeline.runtime.user_code import FAILURES, failure_and_location

_PREFIX = "otel_pipeline."
_KINDS = ("receivers", "processors", "exporters", "connectors", "extensions", "ottl_functions")


class Plugin(NamedTuple):
    kind: str
    name: str
    distribution: str  # With its version.
    importer: Callable[[], Any]

    def __str__(self) -> str:
        noun = "OTTL function" if self.kind == "ottl_functions" else self.kind.removesuffix("s")
        return f'the {noun} "{self.name}" of the plug-in {self.distribution}'

    def load(self) -> Any:
        """Raises SettingError."""
        try:
            return self.importer()
        except FAILURES as error:
            raise SettingError(f"{self} cannot be imported: {failure_and_location(error)}") from None


def plugins(kind: str) -> list[Plugin]:
    return [one for one in _declared(tuple(sys.path)) if one.kind == kind]


def any_installed() -> bool:
    return bool(_declared(tuple(sys.path)))


def names(kind: str) -> list[str]:
    return sorted({one.name for one in plugins(kind)})


def find(kind: str, name: str) -> Plugin:
    """`name` must be one of `names(kind)`. Raises SettingError if two plug-ins have it."""
    first, *others = (one for one in plugins(kind) if one.name == name)
    if others:
        raise SettingError(f"{first} has the same name as one of {others[0].distribution}; uninstall one of them")
    return first


@lru_cache(1)
def _declared(path: tuple[str, ...]) -> list[Plugin]:
    from importlib.metadata import distributions  # Imported late: it is slow, and most configs use no plug-in.

    found: dict[str, list[Plugin]] = {}
    for distribution in distributions(path=list(path)):
        with suppress(Exception):  # One distribution's damaged metadata must not hide the others.
            declared = [
                Plugin(kind, point.name, f"{distribution.name} {distribution.version}", point.load)
                for point in distribution.entry_points
                if point.group.startswith(_PREFIX) and (kind := point.group.removeprefix(_PREFIX)) in _KINDS
            ]
            if declared:
                found.setdefault(distribution.name, declared)  # If it is installed twice, Python imports the first.
    return sorted((one for declared in found.values() for one in declared), key=lambda one: one[:3])
