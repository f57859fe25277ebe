"""The labels of a series in a query's result."""

import json
import re
from collections.abc import Hashable, Mapping

from pipeline.promql.ast import METRIC_NAME

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MAX_DERIVED = 8


class Labels(dict[str, str]):
    """Never changed once made, and without empty values. The metric's name is under `__name__`.

    A storage returns the same object for a series each time, so what a query derives from it is memoized on it.
    """

    __slots__ = ("_derived", "_hash", "_nameless")

    def __init__(self, pairs: Mapping[str, str] = {}) -> None:
        super().__init__(pairs)
        self._hash = hash(frozenset(self.items()))
        self._derived: dict[Hashable, Labels] | None = None
        self._nameless: Labels | None = None

    def __hash__(self) -> int:  # type: ignore[override]
        return self._hash

    def __str__(self) -> str:
        def quoted(text: str) -> str:
            return json.dumps(text, ensure_ascii=False)

        pairs = (f"{k if _PLAIN_NAME.fullmatch(k) else quoted(k)}={quoted(v)}" for k, v in sorted(self.items()))
        return f"{{{', '.join(pairs)}}}"

    def without_name(self) -> "Labels":
        if (nameless := self._nameless) is None:
            if METRIC_NAME not in self:
                return self
            pairs = self.copy()
            del pairs[METRIC_NAME]
            nameless = self._nameless = Labels(pairs)
        return nameless

    def grouped(self, names: tuple[str, ...], *, without: bool) -> "Labels":
        """Keep only these labels, as `by` and `on` do. Or drop them and the name, as `without` and `ignoring` do."""
        if not names:
            return self.without_name() if without else NO_LABELS
        key, derived = (names, without), self._derived
        if derived is None or len(derived) > _MAX_DERIVED:
            derived = self._derived = {}
        if (known := derived.get(key)) is None:
            if without:
                kept = {name: value for name, value in self.items() if name not in names and name != METRIC_NAME}
            else:
                kept = {name: self[name] for name in names if name in self}
            known = derived[key] = Labels(kept)
        return known

    def with_values(self, changes: Mapping[str, str]) -> "Labels":
        """An empty value removes its label."""
        return Labels({name: value for name, value in {**self, **changes}.items() if value})


NO_LABELS = Labels()
