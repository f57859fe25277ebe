"""Caches that live while one page is parsed. Its lines repeat a few names and label sets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pipeline.data.interning import interned
from pipeline.prometheus import lines
from pipeline.prometheus.lines import LabelPairs
from pipeline.prometheus.page import MAX_SHARED_LABELS


class ParseCache(dict[bytes, Any]):
    """Parses a text on first lookup. A hit is a plain dict lookup, which `map` can do without Python code."""

    def __init__(self, parse: Callable[[bytes], Any]) -> None:
        self._parse = parse

    def __missing__(self, text: bytes) -> Any:
        parsed = self._parse(text)
        if len(self) < MAX_SHARED_LABELS:
            self[text] = parsed
        return parsed


def label_cache(bound_label: str | None) -> ParseCache:
    """Gives what `lines.plain_labels` does."""
    return ParseCache(
        _BucketLabels(bound_label).parse if bound_label else partial(lines.plain_labels, bound_label=None)
    )


class _BucketLabels:
    """A bucket's or a quantile's text is usually that of the one before it, but for the bound."""

    def __init__(self, bound_label: str) -> None:
        self._bound_label = bound_label
        self._last: tuple[bytes, bytes, LabelPairs, int] | None = None  # The text around the bound, and its position.

    def parse(self, text: bytes) -> LabelPairs | None:
        if self._last:
            before, after, last, at = self._last
            is_alike = text.startswith(before) and text.endswith(after)
            if is_alike and (bound := _bound_alone(self._bound_label, text[len(before) : -len(after)])):
                labels = last.copy()
                labels[at] = bound
                return labels
        parsed = lines.plain_labels(text, self._bound_label)
        if parsed and self._bound_label in (names := [name for name, _ in parsed]):
            at, parts = names.index(self._bound_label), text.split(b'"')
            self._last = b'"'.join([*parts[: 2 * at + 1], b""]), b'"'.join([b"", *parts[2 * at + 2 :]]), parsed, at
        return parsed


@interned
def _bound_alone(label: str, value: bytes) -> tuple[str, str] | None:
    labels = lines.plain_labels(b'%s="%s"} ' % (label.encode(), value), label) if value else None
    return labels[0] if labels and len(labels) == 1 else None
