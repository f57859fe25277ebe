"""Functions that make labels."""

from collections.abc import Callable, Iterator, Mapping

from pipeline.errors import SettingError
from pipeline.gocompat.regex import compile_regex
from pipeline.promql.ast import METRIC_NAME, MatrixSelector, VectorSelector
from pipeline.promql.errors import ExecutionError
from pipeline.promql.functions.context import Context, Function
from pipeline.promql.labels import NO_LABELS, Labels
from pipeline.promql.values import Sample, Vector
from pipeline.promql.vectors import check_label_name, distinct, relabeled

# Nested calls can multiply the length of a value, so its text is paid for before it is made.
_CHARACTERS_PER_SAMPLE = 2


def _set_label(context: Context, vector: Vector, name: str, new_value: Callable[[Labels], str | None]) -> Vector:
    def results() -> Iterator[tuple[Labels, Sample]]:
        for labels, sample in context.budget.each(vector.items()):
            if (known := context.label_memo.get(labels)) is None:
                value = new_value(labels)
                known = labels if value is None else relabeled(labels, {name: value}, context.budget)
                context.remember(labels, known)
            yield known, sample

    return distinct(results())


def _label_replace(context: Context, vector: Vector, target: str, template: str, source: str, pattern: str) -> Vector:
    try:
        regex = compile_regex(f"^(?s:{pattern})$")
    except SettingError:
        raise ExecutionError(f"invalid regular expression in label_replace(): {pattern}") from None
    check_label_name(target, "invalid destination label name in label_replace():")
    references = template.count("$")

    def replacement(labels: Labels) -> str | None:
        text = labels.get(source, "")
        context.budget.spend(0, 60 + len(text) + 5 * references)
        if (groups := regex.search(text)) is None:
            return None
        context.budget.spend((len(template) + references * len(text)) // _CHARACTERS_PER_SAMPLE)
        return regex.expand(template, groups)

    return _set_label(context, vector, target, replacement)


def _label_join(context: Context, vector: Vector, target: str, separator: str, *sources: str) -> Vector:
    for source in sources:
        check_label_name(source, "invalid source label name in label_join():")
    check_label_name(target, "invalid destination label name in label_join():")

    def joined(labels: Labels) -> str:
        parts = [labels.get(source, "") for source in sources]
        length = sum(map(len, parts)) + len(separator) * len(parts)
        context.budget.spend(length // _CHARACTERS_PER_SAMPLE, len(parts))
        return separator.join(parts)

    return _set_label(context, vector, target, joined)


def _absence(context: Context) -> Vector:
    """The result has the labels that the selector fixes to one value."""
    node = context.argument.selector if isinstance(context.argument, MatrixSelector) else context.argument
    if not isinstance(node, VectorSelector):
        return {NO_LABELS: 1.0}
    fixed: dict[str, str] = {}
    # The order matters, and Prometheus's storage has moved the matchers that only exclude values to the end.
    for matcher in sorted(context.budget.paced(node.matchers, 2), key=lambda one: one.is_negated and one.admits("")):
        if not matcher.is_negated and not matcher.regex and matcher.key not in fixed:
            fixed[matcher.key] = matcher.text
        elif matcher.key in fixed:
            fixed[matcher.key] = ""
    return {NO_LABELS.with_values(fixed | {METRIC_NAME: ""}): 1.0}


FUNCTIONS: Mapping[str, Function] = {
    "label_replace": _label_replace,
    "label_join": _label_join,
    "absent": lambda context, vector: {} if vector else _absence(context),
    "absent_over_time": lambda context, matrix: {} if matrix.series else _absence(context),
}
