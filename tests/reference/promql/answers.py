"""What counts as a difference between two answers. An answer is the JSON body, with the HTTP status under `code`."""

import math
from itertools import groupby

TOLERANCE = 1e-12  # Relative. An exact expression has none: its numbers must be spelt alike.

# Which of 0 and -0 is the lesser depends on the order of the series, which is not defined.
_PICKS_A_ZERO = {"min", "max", "quantile", "quantile_over_time"}
# Prometheus gives this warning only where it reads a histogram without its buckets, to save time. We never give it.
_RESET_WARNING = "PromQL warning: conflicting counter resets during histogram"


def has_reset_warning(answer):
    return any(text.startswith(_RESET_WARNING) for text in answer.get("warnings", ()))


def is_empty(answer):
    data = answer.get("data")
    return not (data["result"] if isinstance(data, dict) else data)


def difference(question, theirs, ours):
    """Return the first difference in words, or None."""
    return next(_differences(question, theirs, ours), None)


def _unequal(what, theirs, ours):
    if theirs != ours:
        yield f"{what}: Prometheus has {theirs}, and we have {ours}"


def _differences(question, theirs, ours):
    if any(theirs.get(key) != ours.get(key) for key in ("code", "status", "errorType")):
        yield from _unequal(
            "status", *((one["code"], one.get("errorType"), one.get("error")) for one in (theirs, ours))
        )
        yield from _unequal("status", theirs.get("status"), ours.get("status"))
    if theirs["status"] != "success":
        return
    if question.expression:
        yield from _results(question.expression, theirs["data"], ours["data"])
    elif question.route == "series":
        yield from _label_sets(theirs["data"], ours["data"])
    else:
        yield from _unequal("names", theirs["data"], ours["data"])
    for key in ("warnings", "infos"):
        their, our = (
            [text for text in one.get(key, ()) if not text.startswith(_RESET_WARNING)] for one in (theirs, ours)
        )
        if bool(their) != bool(our):
            yield from _unequal(key, their, our)


def _key(labels):
    return sorted(labels.items())


def _label_sets(theirs, ours):
    only = [[one for one in own if one not in other][:3] for own, other in ((theirs, ours), (ours, theirs))]
    yield from _unequal("series that the other lacks", *only)
    yield from _unequal("number of series", len(theirs), len(ours))


def _results(expression, theirs, ours):
    kind = theirs["resultType"]
    yield from _unequal("result type", kind, ours["resultType"])
    theirs, ours = theirs["result"], ours["result"]
    if kind == "string":
        yield from _unequal("string", theirs, ours)
        return
    if kind == "scalar":
        yield from _samples(expression, "scalar", [theirs], [ours])
        return
    labels = [[one["metric"] for one in result] for result in (theirs, ours)]
    yield from _label_sets(*labels)
    if kind == "matrix":
        yield from _unequal("order of series", *labels)
    by_labels = (sorted(result, key=lambda one: _key(one["metric"])) for result in (theirs, ours))
    for their, our in zip(*by_labels, strict=True):
        yield from _unequal(f"fields of {their['metric']}", sorted(their), sorted(our))
        for field in sorted(their.keys() - {"metric"}):
            samples = (one[field] if kind == "matrix" else [one[field]] for one in (their, our))
            yield from _samples(expression, their["metric"], *samples)
    if kind == "vector" and expression.ordered_by is not None:
        yield from _order(expression, theirs, ours)


def _order(expression, theirs, ours):
    """Compare the values of each group in their order. So series that tie may change places, and so may groups."""

    def group(series):
        return [series["metric"].get(name, "") for name in expression.ordered_by]

    runs = [sorted((key, [one["value"][1] for one in run]) for key, run in groupby(r, group)) for r in (theirs, ours)]
    yield from _unequal("order of groups", *([(key, len(values)) for key, values in own] for own in runs))
    for (_, their), (_, our) in zip(*runs, strict=True):
        if not all(_is_close(*pair) for pair in zip(their, our, strict=True)):
            yield from _unequal("order of values", their, our)


def _samples(expression, what, theirs, ours):
    yield from _unequal(f"times of {what}", [time for time, _ in theirs], [time for time, _ in ours])
    for (time, their), (_, our) in zip(theirs, ours, strict=True):
        if isinstance(their, dict):
            is_same = _is_same_histogram(their, our)
        elif expression.is_exact:
            is_same = {their, our} == {"0", "-0"} and _PICKS_A_ZERO & expression.all_features()
        else:
            is_same = _is_close(their, our)
        if not is_same:
            yield from _unequal(f"value of {what} at {time}", their, our)


def _is_same_histogram(theirs, ours):
    """The bounds of buckets are powers, so they are never exact."""

    def numbers(histogram):
        return [histogram["count"], histogram["sum"], *(n for bucket in histogram.get("buckets", ()) for n in bucket)]

    theirs, ours = numbers(theirs), numbers(ours)
    return len(theirs) == len(ours) and all(map(_is_close, theirs, ours))


def _is_close(theirs, ours):
    return theirs == ours or math.isclose(float(theirs), float(ours), rel_tol=TOLERANCE)
