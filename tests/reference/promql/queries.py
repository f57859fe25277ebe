"""Well-typed queries in all of PromQL that is not experimental. None has more than one right answer.

- An operation that magnifies the last bits of its operand gets an `exact` one.
- `topk` and `bottomk` get values that cannot tie, or go into an aggregation that does not show which series won.
- Prometheus pads a native histogram with the empty buckets of its neighbours in a chunk. That shows in `changes`, and
  in a product with NaN or an infinity, so native histograms go into neither.
"""

import re

from tests.reference.promql import selectors
from tests.reference.promql.expression import ATOM, PRECEDENCE, UNARY, Expression, binary, call, composed, exact
from tests.reference.promql.selectors import BUCKETS, COUNTERS, DISTINCT, LABELS, NATIVE

_STEPWISE = ("ceil", "floor", "sgn", "round")
_DATES = ("day_of_month", "day_of_week", "day_of_year", "days_in_month", "hour", "minute", "month", "year")
_TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
_ROUNDING = (*_TRIGONOMETRY, "exp", "ln", "log2", "log10", "deg", "rad")
_RATES = ("rate", "increase", "irate")
_PICKING = tuple(f"{name}_over_time" for name in ("min", "max", "first", "last", "count", "present", "absent"))
_SUMMING = tuple(f"{name}_over_time" for name in ("sum", "avg", "stddev", "stdvar"))
_OVER_RANGES = (*_RATES, *_PICKING, *_SUMMING, "changes", "resets", "delta", "idelta", "deriv")
_OF_NATIVE = tuple(f"histogram_{name}" for name in ("count", "sum", "avg", "stddev", "stdvar"))
_AGGREGATORS = ("sum", "avg", "min", "max", "count", "group", "stddev", "stdvar", "quantile", "count_values")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_ARITHMETIC = ("+", "-", "*", "/", "%", "^", "atan2")

FEATURES = (
    *(*_STEPWISE, *_DATES, *_ROUNDING, *_OVER_RANGES, *_OF_NATIVE, *_AGGREGATORS, *PRECEDENCE),
    *("abs", "sqrt", "clamp", "clamp_min", "clamp_max", "timestamp", "absent", "label_replace", "label_join"),
    *("vector", "scalar", "time", "pi", "sort", "sort_desc", "quantile_over_time", "predict_linear"),
    *("histogram_quantile", "histogram_fraction", "topk", "bottomk", "by", "without", "negation", "string"),
    *("bool", "on", "ignoring", "group_left", "group_right", "offset", "@", "subquery", "duration expression"),
    *("selector", "range selector"),
)

_NUMBERS = ("0", "1", "1", "2", "2", "3", "7", "10", "0.5", ".25", "1e3", "0x1F", "1_000", "1m", "-1", "-2.5")
_ODD_NUMBERS = ("NaN", "Inf", "-inf", "1e308", "1e-300", "-0")
_SHARES = ("0.5", "0.9", "0.95", "0.99", "0.25", "0.013", "0", "1", "-0.5", "1.5", "NaN")
# A rank must not fall exactly on the end of a bucket, since the next one with observations may be far away.
_UNEVEN_SHARES = ("0.50137", "0.90137", "0.95137", "0.01371")
_STEPS = {"15s": 15_000, "30s": 30_000, "1m": 60_000, "": 60_000, "17s": 17_000, "20500ms": 20_500}
_REPLACEMENTS = (
    ("pod", "$1", "instance", "(.*):.*"),
    ("model", "${1}x$2", "model", "(l+)(.*)"),
    ("zone", "", "zone", "a"),
    ("new", "$name-$9$$", "job", "(?P<name>..).*"),
    ("new", "all", "missing", ""),
    ("__name__", "renamed_$1", "job", "(\\\\w+)"),
    ("kind", "$0", "__name__", ".+"),
    ("a.b", "$1x", "model", "(.*)"),
    ("instance", "same", "job", "llm"),
    ("new", "x", "job", "("),
)
_MAY_BE_NATIVE = re.compile("|".join(NATIVE))
_MAY_NOT_BE_FINITE = re.compile("NaN|[Ii]nf|extreme|pause_seconds|scalar")


def _quoted(*texts):
    return [f'"{text}"' for text in texts]


def _timestamp(operand):
    """Prometheus 3.15 misreads the offset of a selector that also has `@`, if it is this function's operand."""
    return call("timestamp", call("abs", operand) if {"@", "offset"} <= set(operand.features) else operand)


class Generator:
    """Each method makes one kind of expression. Operands are mostly of the metric `name`, so that they match."""

    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice

    def chance(self, share):
        return self.rng.random() < share

    def query(self, *, is_instant):
        depth, name, luck = self.pick((1, 1, 2, 2, 3, 3, 4)), selectors.metric(self.rng), self.rng.random()
        if luck < 0.05:
            return self.scalar(depth)
        if luck < 0.09:
            function = self.pick(("sort", "sort_desc"))
            return call(function, self.vector(depth - 1, name), ordered_by=())
        if luck < 0.13 and is_instant:
            return self.range(depth, name)
        if luck < 0.135:  # A range query refuses it.
            return Expression(self.pick((r'"a\tb\x41\101"', r"'it\'s'", r"`a\n`")), ("string",))
        return self.vector(depth, name)

    def number(self):
        text = self.pick(_ODD_NUMBERS if self.chance(0.06) else _NUMBERS)
        return Expression(text, precedence=UNARY if text[0] == "-" else ATOM)

    def scalar(self, depth):
        """It is always exact."""
        luck = self.rng.random()
        if depth <= 0 or luck < 0.4:
            return call(self.pick(("time", "pi"))) if self.chance(0.1) else self.number()
        if luck < 0.65:
            operand = self.vector(depth - 1, selectors.metric(self.rng))
            return call("scalar", exact(operand if self.chance(0.1) else self.aggregated("max", operand, ())))
        operator = self.pick(_ARITHMETIC * 2 + _COMPARISONS)
        right = self.number() if operator == "^" else self.scalar(depth - 1)
        made = binary(self.scalar(depth - 1), operator, right, *["bool"] * (operator in _COMPARISONS))
        return exact(made, is_scalar=True)

    def vector(self, depth, name):
        if depth <= 0:
            return selectors.instant_selector(self.rng, name)
        weights = {
            self.over_range: 22, self.aggregation: 17, self.function: 17, self.with_scalar: 10, self.with_vector: 12,
            self.set_operation: 5, self.histogram: 9, self.relabelled: 4, self.ranking: 4,
        }  # fmt: skip
        [make] = self.rng.choices(list(weights), list(weights.values()))
        return make(depth - 1, name)

    def range(self, depth, name):
        if depth <= 0 or self.chance(0.4):
            return selectors.range_selector(self.rng, name)
        inner, step = exact(self.vector(depth - 1, name)), self.pick(list(_STEPS))
        modifiers, features = selectors.modifiers(self.rng)
        is_bare = inner.precedence == ATOM and not {"offset", "@"} & set(inner.features)
        text = f"{inner if is_bare else f'({inner})'}[{self.pick(('1m', '2m', '3m', '100s'))}:{step}]{modifiers}"
        return composed(text, ("subquery", *features), inner, is_range=True, step=_STEPS[step])

    def over_range(self, depth, name):
        operand, luck = self.range(depth, name), self.rng.random()
        if luck < 0.06:
            return call("quantile_over_time", self.pick(_SHARES), operand, rounds=True)
        if luck < 0.11:
            return call("predict_linear", operand, self.pick(("0", "60", "-30", "1h")), rounds=True)
        function = self.pick(_RATES if name in COUNTERS + BUCKETS + NATIVE and self.chance(0.5) else _OVER_RANGES)
        function = "resets" if function == "changes" and _MAY_BE_NATIVE.search(operand.text) else function
        return call(function, operand, rounds=function not in (*_PICKING, "changes", "resets", "idelta"))

    def function(self, depth, name):
        operand, luck = self.vector(depth, name), self.rng.random()
        if luck < 0.36:
            return call(self.pick(_ROUNDING), exact(operand), rounds=True)
        if luck < 0.48:
            function = self.pick(_STEPWISE)
            nearest = [self.pick(("0.5", "10", "0.1", "-2", "0"))] * (function == "round" and self.chance(0.7))
            return call(function, exact(operand), *nearest)
        if luck < 0.64:
            # Go does not define the date of NaN, or of a number that is too large for an integer.
            seconds = binary(binary(exact(operand), "*", Expression("1e5")), "<", Expression("1e11"))
            dated = binary(seconds, ">", Expression("-1e10", precedence=UNARY))
            return call(self.pick(_DATES), *self.pick(([], [dated], [dated], [_timestamp(operand)])))
        if luck < 0.74:
            function = self.pick(("clamp", "clamp_min", "clamp_max"))
            return call(function, operand, *[self.scalar(depth) for _ in range(1 + (function == "clamp"))])
        # Prometheus drops one of a float and a histogram that `-` leaves with the same labels, where we fail.
        if luck < 0.79 and "size|" not in operand.text:
            return composed(f"-{operand.bracketed(UNARY + 1)}", ["negation"], operand, precedence=UNARY)
        if luck < 0.83:
            return call("vector", self.scalar(depth + 1))
        if luck < 0.88:
            return call("absent", self.pick((operand, selectors.instant_selector(self.rng, "nothing"))))
        return _timestamp(operand) if self.chance(0.5) else call(self.pick(("abs", "sqrt")), operand)

    def labels(self):
        return tuple(dict.fromkeys(self.rng.sample((*LABELS, "__name__"), self.pick((0, 1, 1, 2, 2, 3)))))

    def aggregated(self, operator, operand, labels, *parameter, word="by", **fields):
        arguments, clause = f"({', '.join(map(str, (*parameter, operand)))})", f"{word} ({', '.join(labels)})"
        rounds = operator in ("sum", "avg", "stddev", "stdvar", "quantile")
        if not labels and word == "by":
            return composed(operator + arguments, [operator], *parameter, operand, rounds=rounds, **fields)
        text = self.pick((f"{operator} {clause} {arguments}", f"{operator}{arguments} {clause}"))
        return composed(text, (operator, word), *parameter, operand, rounds=rounds, **fields)

    def aggregation(self, depth, name):
        operator, operand = self.pick((*_AGGREGATORS, "sum", "sum", "avg")), self.vector(depth, name)
        parameter = {"quantile": [self.pick(_SHARES)], "count_values": _quoted(self.pick(("value", "zone")))}
        operand = exact(operand) if operator in ("stddev", "stdvar", "count_values") else operand
        if operator in ("stddev", "stdvar") and {"time", "timestamp"} & operand.all_features():
            operand = binary(operand, "%", Expression("60"))  # Large values that nearly agree would cancel.
        word = self.pick(("by", "by", "without"))
        return self.aggregated(operator, operand, self.labels(), *parameter.get(operator, ()), word=word)

    def ranking(self, depth, name):
        operator, labels = self.pick(("topk", "bottomk")), self.labels()
        count = self.pick(("1", "2", "3", "5", "2.9", "100", "0"))
        if self.chance(0.4):
            ranked = self.aggregated(operator, self.vector(depth, name), labels, count)
            return self.aggregated(self.pick(("min", "max", "count")), ranked, labels)
        name = self.pick(DISTINCT)
        over_time = call(self.pick(_PICKING[:4]), selectors.range_selector(self.rng, name))
        operand = self.pick((selectors.instant_selector(self.rng, name), over_time))
        # If `@` fixes the operand, Prometheus 3.15 takes the first step's count for every step.
        if self.chance(0.25) and "@" not in operand.all_features():
            count = self.pick(("scalar(count(up))", "time() % 4"))
        if self.chance(0.3):
            return self.aggregated(operator, operand, labels, count, word="without")
        return self.aggregated(operator, operand, labels, count, ordered_by=labels)

    def operation(self, left, right, *matching):
        operator = self.pick(_ARITHMETIC + _COMPARISONS + ("*", "/"))
        if operator in ("*", "/") and all(
            one.search(f"{left} {right}") for one in (_MAY_BE_NATIVE, _MAY_NOT_BE_FINITE)
        ):
            operator = "+"
        if operator not in ("*", "/"):
            left, right = exact(left), exact(right)
        if operator == "^" and right.features:  # Go's power loses a digit for each digit of the exponent.
            right = binary(right, "%", Expression("100"))
        return binary(left, operator, right, *["bool"] * (operator in _COMPARISONS and self.chance(0.5)), *matching)

    def with_scalar(self, depth, name):
        operand = self.vector(depth, name)
        if not operand.is_exact and self.chance(0.3):  # No value is this close to the threshold.
            return binary(operand, self.pick(("<", ">", ">=", "!=")), Expression("0.7310137"))
        return self.operation(*self.rng.sample((operand, self.scalar(depth)), 2))

    def with_vector(self, depth, name):
        luck, labels = self.rng.random(), self.labels()
        left = self.vector(depth, name)
        if luck < 0.3:
            return self.operation(left, self.vector(self.pick((0, 0, depth)), name))
        right = self.vector(depth, name if self.chance(0.6) else selectors.metric(self.rng))
        word, by = self.pick((("on", "by"), ("on", "by"), ("ignoring", "without")))
        clause = f"{word}({', '.join(labels)})"
        if luck < 0.36:  # These mostly fail, for having several matches.
            return self.operation(left, right, clause)
        included = [one for one in ("job", "zone") if self.chance(0.25) and (word, one in labels) != ("on", True)]
        kept = labels + tuple(included) if word == "on" else labels
        one = self.aggregated(self.pick(("sum", "max", "count")), right, kept, word=by)
        if luck < 0.55:
            return self.operation(self.aggregated(self.pick(("sum", "min")), left, labels, word=by), one, clause)
        if luck < 0.8:
            return self.operation(left, one, clause, f"group_left({', '.join(included)})")
        return self.operation(one, left, clause, f"group_right({', '.join(included)})")

    def set_operation(self, depth, name):
        other = name if self.chance(0.4) else selectors.metric(self.rng)
        clause = [f"{self.pick(('on', 'ignoring'))}({', '.join(self.labels())})"] * self.chance(0.6)
        return binary(self.vector(depth, name), self.pick(("and", "or", "unless")), self.vector(depth, other), *clause)

    def relabelled(self, depth, name):
        operand = self.vector(depth, name)
        if self.chance(0.6):
            return call("label_replace", operand, *_quoted(*self.pick(_REPLACEMENTS)))
        target, separator = self.pick(("joined", "joined", "zone")), self.pick(("-", "", ", "))
        return call("label_join", operand, *_quoted(target, separator, *self.labels()))

    def histogram(self, depth, name):
        is_native, luck = self.chance(0.55), self.rng.random()
        operand = self.vector(depth, name) if self.chance(0.08) else self._histograms(depth, is_native=is_native)
        if luck < 0.45 and is_native:
            return call(self.pick(_OF_NATIVE), operand, rounds=True)
        if luck > 0.8:
            bounds = self.pick(("0", "-Inf", "0.1", "-1.5", "1")), self.pick(("0.25", "1", "3.3", "+Inf", "NaN"))
            return call("histogram_fraction", *bounds, operand, rounds=True)
        share = self.pick(_SHARES if operand.is_exact else _UNEVEN_SHARES)
        return call("histogram_quantile", share, operand, rounds=True)

    def _histograms(self, depth, *, is_native):
        name = self.pick(NATIVE if is_native else BUCKETS)
        if self.chance(0.3):
            operand = selectors.instant_selector(self.rng, name)
        else:
            function = self.pick((*_RATES, "rate", "rate", "sum_over_time", "avg_over_time", "last_over_time"))
            operand = call(function, self.range(min(depth, 1), name), rounds=function != "last_over_time")
        if is_native and self.chance(0.2):
            operand = binary(operand, self.pick(("</", ">/")), self.number())
        if self.chance(0.5):
            return operand
        labels = tuple(dict.fromkeys((*self.labels(), *["le"] * (not is_native))))
        return self.aggregated(self.pick(("sum", "sum", "avg")), operand, labels)
