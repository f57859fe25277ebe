"""Requests to Prometheus's HTTP API."""

import random
from typing import NamedTuple

from tests.reference.promql import selectors
from tests.reference.promql.expression import Expression
from tests.reference.promql.queries import Generator
from tests.reference.promql.series import END, START


class Question(NamedTuple):
    route: str
    parameters: tuple[tuple[str, str], ...]
    expression: Expression | None = None
    times: range = range(0)  # When it is evaluated.

    def __str__(self):
        return " ".join([self.route, *(f"{name}={value}" for name, value in self.parameters)])


def _seconds(**milliseconds):
    return tuple((name, f"{value / 1000:.3f}") for name, value in milliseconds.items())


def instant(expression, time):
    return Question("query", (*_seconds(time=time), ("query", expression.text)), expression, range(time, time + 1))


def over(expression, times):
    span = _seconds(start=times.start, end=times.stop - 1, step=times.step)
    return Question("query_range", (*span, ("query", expression.text)), expression, times)


def _listing(rng):
    """It covers all the data. For a part of it, Prometheus may also list series that have no sample in that part."""
    name = rng.choice((*selectors.LABELS, "__name__", "quantile", "key_2xx"))
    route = rng.choice(("series", "labels", f"label/{name}/values"))
    count = rng.choice((1, 1, 2) if route == "series" else (0, 1, 1, 2))
    matches = tuple(("match[]", selectors.matching(rng, selectors.metric(rng))) for _ in range(count))
    return Question(route, (*rng.choice(((), _seconds(start=START, end=END))), *matches))


def question(seed, index):
    rng = random.Random(f"question {seed} {index}")
    luck = rng.random()
    if luck < 0.03:
        return _listing(rng)
    # Most times fall on a steady source's samples, or just beside them. Some come after the last sample.
    time = rng.randrange(START, END + rng.choice((0, 0, 0, 330_000)), 15_000)
    time += rng.choice((0, 0, 0, 1, -1, rng.randrange(15_000)))
    expression = Generator(rng).query(is_instant=luck < 0.68)
    if luck < 0.68:
        return instant(expression, time)
    step = rng.choice((15_000, 30_000, 60_000, 7_000, 100_500))
    return over(expression, range(time, time + step * rng.randrange(8) + rng.choice((1, 1, 5_000)), step))


def parts(asked):
    """Yield smaller questions that ask for a part of the same work."""
    if not (expression := asked.expression):
        return
    is_instant = asked.route == "query"
    for child in expression.children:
        if expression.step:
            yield over(child, range(START - START % expression.step, END + 600_000, expression.step))
        elif is_instant:
            yield instant(child, asked.times[0])
        elif not child.is_range:
            yield over(child, asked.times)
    if not is_instant:
        yield from (instant(expression, time) for time in asked.times)
