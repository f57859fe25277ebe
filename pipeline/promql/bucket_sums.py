"""`sum by (le) (rate(x_bucket[1m]))` without a series for each bucket. It is the costliest of the common queries."""

from collections.abc import Iterable

from pipeline.promql import floats
from pipeline.promql.ast import Aggregation
from pipeline.promql.budget import Budget
from pipeline.promql.functions.rates import extent
from pipeline.promql.labels import Labels
from pipeline.promql.storage import BucketIncreases
from pipeline.promql.values import Matrix, Vector


def summed_rates(
    node: Aggregation, histograms: Iterable[BucketIncreases], window: Matrix, budget: Budget, *, per_second: bool
) -> Vector:
    """Give the same numbers as `rate` or `increase`, and then `sum`."""
    divisor = (window.end - window.start) / 1000 if per_second else 1.0
    rows: dict[tuple[Labels, tuple[str, ...]], list[list[float]]] = {}
    for labels, bounds, times, firsts, increases in histograms:
        budget.spend(len(bounds) * (len(times) + 2), -len(bounds) * len(times))
        covered, lead, trail = extent(times, window)
        if not covered:
            continue
        factor = (covered + lead + trail) / covered / divisor
        rates = [
            growth * ((covered + since_zero + trail) / covered / divisor)  # A counter was never below zero.
            if growth and (since_zero := covered * (first / growth)) < lead
            else growth * factor
            for first, growth in zip(firsts, increases, strict=True)
        ]
        group = labels.without_name().grouped(node.grouping, without=node.without)
        rows.setdefault((group, bounds), []).append(rates)
    keeps_bounds, groups = ("le" in node.grouping) != node.without, dict[Labels, list[float]]()
    for (group, bounds), some in rows.items():
        for bound, rates_of_bucket in budget.paced(list(zip(bounds, zip(*some, strict=True), strict=True))):
            groups.setdefault(group.with_values({"le": bound}) if keeps_bounds else group, []).extend(rates_of_bucket)
    return {group: floats.total(rates, budget) for group, rates in budget.paced(groups.items())}
