"""An inverted index from label values to label sets, so that a query's cost follows its matches."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain

from pipeline.store.labels import Labels
from pipeline.store.series import Series

_LAST = chr(0x10FFFF) * 2


class LabelIndex:
    """Postings point to label sets rather than series, because many metrics share one label set.

    Removal from a list is slow, so removed series stay until `compact`, and callers must filter the results.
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
        for name, value in labels.spelled_items():
            by_value = self._postings.get(name) or self._postings.setdefault(name, {})
            known = by_value.setdefault(value, labels)
            if isinstance(known, list):
                known.append(labels)
            elif known is not labels:
                by_value[value] = [known, labels]
            else:
                insort(self._sorted_values.setdefault(name, []), value)

    def record_removal(self, member: Series) -> None:
        self._outdated.add(self._labels_of(member))

    def values(self, name: str, prefix: str = "") -> Sequence[str]:
        """Return the label's values that have the prefix, sorted."""
        values = self._sorted_values.get(name, [])
        return values[bisect_left(values, prefix) : bisect_left(values, prefix + _LAST)] if prefix else values

    def label_sets(self, name: str, value: str) -> Collection[Labels]:
        found = self._postings.get(name, {}).get(value, ())
        return (found,) if isinstance(found, Labels) else found

    def members(self, name: str, values: Iterable[str]) -> Iterator[Series]:
        return chain.from_iterable([one.members or () for value in values for one in self.label_sets(name, value)])

    def compact(self, step_size: int) -> Iterator[None]:
        """Drop removed series from the postings. Yields after each `step_size` label sets."""
        while self._outdated:
            emptied: set[tuple[str, str]] = set()
            for _ in range(min(step_size, len(self._outdated))):
                labels = self._outdated.pop()
                members = dict.fromkeys(labels.members or ())
                kept = [one for one in members if not one.is_removed and self._labels_of(one) is labels]
                if members and not kept:
                    self.size -= 1
                    emptied.update(labels.spelled_items())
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
