"""Compares items before and after a stage, and groups equal changes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from pipeline.cli.explain.report import Change, Edit, Example, ReportItem
from pipeline.rule_stats.similarity import HISTOGRAM_SUFFIXES

_MAX_FIELDS_NAMED = 4
_EXAMPLES_WHEN_FILTERED = 20

# A processor does not say which output came from which input. Each key pairs up what the earlier keys left unpaired.
_KEYS: Sequence[Callable[[ReportItem], Hashable]] = (
    lambda item: (item.name, frozenset(item.labels.items()), frozenset(item.context.items())),
    lambda item: (item.name, frozenset(item.labels.items())),
    lambda item: (item.name, frozenset([*item.labels.values(), *item.context.values()])),
    lambda item: (frozenset(item.labels.items()), item.value),
    lambda item: (item.name, item.value),
    lambda item: item.name,
)


def edits_between(before: ReportItem, after: ReportItem) -> list[Edit]:
    edits = [Edit("the name", before.name, after.name)] if before.name != after.name else []
    for old, new in ((before.labels, after.labels), (before.context, after.context)):
        if old != new:
            edits += [Edit(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]
    return edits + ([Edit("the value", before.value, after.value)] if before.value != after.value else [])


def listed(names: Sequence[str], limit: int, word: str = "and") -> str:
    shown = [*names[: limit - 1], f"{len(names) - limit + 1:,} more"] if len(names) > limit else names
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _effect(edits: Sequence[Edit]) -> str:
    fields: dict[str, list[str]] = {"adds": [], "changes": [], "removes": []}
    for field, before, after in edits:
        verb = "adds" if before is None else "removes" if after is None else "changes"
        fields[verb].append(f"an empty {field}" if before is None and not after else field)
    return ", ".join(f"{verb} {listed(names, _MAX_FIELDS_NAMED)}" for verb, names in fields.items() if names) + " on"


class MetricFilter:
    """Selects the metrics of `--metric`, and follows them through renames. With no names, it selects all."""

    def __init__(self, names: Sequence[str]) -> None:
        self.asked, self.seen = names, set[str]()
        families = {name.removesuffix(part) for name in names for part in HISTOGRAM_SUFFIXES}
        self._names = {*names, *families, *(name + part for name in names for part in HISTOGRAM_SUFFIXES)}

    def includes(self, *names: str) -> bool:
        """names are those of one item, before and after."""
        self.seen.update(names)
        if not self.asked or not any(names):
            return True
        if self._names.isdisjoint(names):
            return False
        self._names.update(filter(None, names))
        return True

    def among(self, items: Iterable[ReportItem]) -> list[ReportItem]:
        return [item for item in items if self.includes(item.name)]

    def was_seen(self, name: str) -> bool:
        return any(form in self.seen for form in (name, *(name + part for part in HISTOGRAM_SUFFIXES)))


class ChangeSummary:
    """Counts changes by their effect, and keeps a few examples of each."""

    def __init__(self, metric_filter: MetricFilter, examples: int = 2) -> None:
        self._filter, self._max_examples = metric_filter, _EXAMPLES_WHEN_FILTERED if metric_filter.asked else examples
        self._by_effect: dict[tuple[str, str], Change] = {}

    def compare(self, before: ReportItem | None, after: ReportItem | None, unit: str = "point") -> None:
        if not self._filter.includes(*(item.name for item in (before, after) if item)):
            return
        if before and after:
            if edits := edits_between(before, after):
                self.add(_effect(edits), unit, before, edits)
        elif item := before or after:
            self.add("drops" if before else "makes", unit, item)

    def add(self, effect: str, unit: str, item: ReportItem, edits: Sequence[Edit] = ()) -> None:
        key = effect, unit
        change = self._by_effect.get(key) or self._by_effect.setdefault(key, Change(effect, unit))
        change.count += 1
        if item.name:
            change.metrics[item.name] = change.metrics.get(item.name, 0) + 1
        if len(change.examples) < self._max_examples:
            is_new = not edits or all(example.edits != edits for example in change.examples)
            change.examples += [Example(item, list(edits))] if is_new or self._filter.asked else []

    def compare_batches(self, before: Sequence[ReportItem], after: Sequence[ReportItem]) -> None:
        for pair in _paired(before, after):
            self.compare(*pair)

    def all(self) -> list[Change]:
        return sorted(self._by_effect.values(), key=lambda change: -change.count)


def _paired(
    before: Sequence[ReportItem], after: Sequence[ReportItem]
) -> Iterator[tuple[ReportItem | None, ReportItem | None]]:
    """Pair inputs with outputs. A key pairs items only if both sides have equally many, so that nothing is guessed."""
    if len(before) == len(after) and all(old[:3] == new[:3] for old, new in zip(before, after, strict=True)):
        yield from zip(before, after, strict=True)
        return
    for key in _KEYS if before and after else ():
        groups: defaultdict[Hashable, tuple[list[ReportItem], list[ReportItem]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((before, after)):
            for item in items:
                groups[key(item)][side].append(item)
        unpaired = [(old, new) for old, new in groups.values() if len(old) != len(new)]
        for old, new in groups.values():
            if len(old) == len(new):
                yield from zip(old, new, strict=True)
        before, after = [item for old, _ in unpaired for item in old], [item for _, new in unpaired for item in new]
        if not before or not after:
            break
    yield from ((item, None) for item in before)
    yield from ((None, item) for item in after)
