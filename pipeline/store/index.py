"""Finds label sets by a label's value, so that a query costs what it matches and not what is stored."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain

from pipeline.store.labels import Labels
from pipeline.store.series import Series

_LAST = chr(0x10FFFF) * 2


class Index:
    """Postings lead to label sets and not to series, as one label set stands under many metrics.

    Taking from a list is slow, so series that have left stay until `compact`, and callers check what they get.
    """

    def __init__(self, labels_of: Callable[[Series], Labels]) -> None:
        self._labels_of = labels_of
        self.size = 0  # In label sets.
        self._postings: dict[str, dict[str, Labels | list[Labels]]] = {}  # Most values have one set, and need no list.
        self._sorted_values: dict[str, list[str]] = {}
        self._outdated: set[Labels] = set()

    def add(self, member: Series) -> None:
        labels = self._labels_of(member)
        if labels.members is not None:
            labels.members.append(member)
            return
        labels.members = [member]
        self.size += 1
        for name, value in labels.items():
            by_value = self._postings.get(name) or self._postings.setdefault(name, {})
            known = by_value.setdefault(value, labels)
            if isinstance(known, list):
                known.append(labels)
            elif known is not labels:
                by_value[value] = [known, labels]
            else:
                insort(self._sorted_values.setdefault(name, []), value)

    def note_removal(self, member: Series) -> None:
        self._outdated.add(self._labels_of(member))

    def values(self, name: str, prefix: str = "") -> Sequence[str]:
        """In order."""
        values = self._sorted_values.get(name, [])
        return values[bisect_left(values, prefix) : bisect_left(values, prefix + _LAST)] if prefix else values

    def label_sets(self, name: str, value: str) -> Collection[Labels]:
        found = self._postings.get(name, {}).get(value, ())
        return (found,) if isinstance(found, Labels) else found

    def members(self, name: str, values: Iterable[str]) -> Iterator[Series]:
        return chain.from_iterable([one.members or () for value in values for one in self.label_sets(name, value)])

    def compact(self, most: int) -> Iterator[None]:
        """Goes through up to `most` label sets at each step."""
        while self._outdated:
            emptied: set[tuple[str, str]] = set()
            for _ in range(min(most, len(self._outdated))):
                labels = self._outdated.pop()
                members = dict.fromkeys(labels.members or ())
                kept = [one for one in members if not one.is_removed and self._labels_of(one) is labels]
                if members and not kept:
                    self.size -= 1
                    emptied.update(labels.items())
                labels.members = kept or None
            for name, value in emptied:
                self._prune(name, value)
            yield

    def _prune(self, name: str, value: str) -> None:
        by_value = self._postings[name]
        if kept := [labels for labels in self.label_sets(name, value) if labels.members]:
            by_value[value] = kept if len(kept) > 1 else kept[0]
        else:
            values = self._sorted_values[name]
            del by_value[value], values[bisect_left(values, value)]
            if not by_value:
                del self._postings[name], self._sorted_values[name]
