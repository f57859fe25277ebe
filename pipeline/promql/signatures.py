"""The types that each function and aggregator takes and returns."""

from typing import NamedTuple

from pipeline.promql.ast import ValueType

_SCALAR, _STRING, _VECTOR, _MATRIX = ValueType.SCALAR, ValueType.STRING, ValueType.VECTOR, ValueType.MATRIX


class Signature(NamedTuple):
    arguments: tuple[ValueType, ...]
    returns: ValueType = _VECTOR
    last_is_optional: bool = False
    last_repeats: bool = False


def _each(names: str, signature: Signature) -> dict[str, Signature]:
    return dict.fromkeys(names.split(), signature)


FUNCTIONS = {
    **_each(
        """abs ceil floor sgn sqrt exp ln log2 log10 deg rad sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
        absent sort sort_desc timestamp histogram_avg histogram_count histogram_sum histogram_stddev
        histogram_stdvar""",
        Signature((_VECTOR,)),
    ),
    **_each(
        """rate irate increase delta idelta deriv changes resets absent_over_time present_over_time avg_over_time
        count_over_time first_over_time last_over_time max_over_time min_over_time stddev_over_time stdvar_over_time
        sum_over_time""",
        Signature((_MATRIX,)),
    ),
    **_each(
        "minute hour day_of_week day_of_month day_of_year days_in_month month year",
        Signature((_VECTOR,), last_is_optional=True),
    ),
    **_each("clamp_min clamp_max", Signature((_VECTOR, _SCALAR))),
    **_each("pi time", Signature((), _SCALAR)),
    "clamp": Signature((_VECTOR, _SCALAR, _SCALAR)),
    "histogram_fraction": Signature((_SCALAR, _SCALAR, _VECTOR)),
    "histogram_quantile": Signature((_SCALAR, _VECTOR)),
    "label_join": Signature((_VECTOR, _STRING, _STRING, _STRING), last_is_optional=True, last_repeats=True),
    "label_replace": Signature((_VECTOR, _STRING, _STRING, _STRING, _STRING)),
    "predict_linear": Signature((_MATRIX, _SCALAR)),
    "quantile_over_time": Signature((_SCALAR, _MATRIX)),
    "round": Signature((_VECTOR, _SCALAR), last_is_optional=True),
    "scalar": Signature((_VECTOR,), _SCALAR),
    "vector": Signature((_SCALAR,)),
}

AGGREGATORS = {
    **_each("sum avg min max count group stddev stdvar", Signature((_VECTOR,))),
    **_each("topk bottomk quantile", Signature((_SCALAR, _VECTOR))),
    "count_values": Signature((_STRING, _VECTOR)),
}

# Prometheus has these only behind a feature flag.
EXPERIMENTAL_AGGREGATORS = ("limitk", "limit_ratio")
EXPERIMENTAL_FUNCTIONS = (
    *("double_exponential_smoothing", "histogram_quantiles", "info", "mad_over_time", "max_of", "min_of"),
    *("sort_by_label", "sort_by_label_desc", "start", "end", "step", "range", "start_timestamp"),
    *("ts_of_first_over_time", "ts_of_last_over_time", "ts_of_max_over_time", "ts_of_min_over_time"),
)
