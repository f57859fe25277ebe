"""PromQL's functions, by topic. Each takes a `Context`, and then the values of its arguments."""

from collections.abc import Mapping

from pipeline.promql.functions import dates, histograms, labels, numbers, over_time, rates
from pipeline.promql.functions.context import Function

FUNCTIONS: Mapping[str, Function] = {
    **dates.FUNCTIONS,
    **histograms.FUNCTIONS,
    **labels.FUNCTIONS,
    **numbers.FUNCTIONS,
    **over_time.FUNCTIONS,
    **rates.FUNCTIONS,
}
