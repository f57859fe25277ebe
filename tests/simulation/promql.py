"""PromQL that means the same as each of the short queries, so that the same oracle can judge it."""

from random import Random

from tests.simulation.world import History, Query

# X is the selector, and W the window in seconds.
FORMS = {
    ("sum", "last_one"): (
        "sum by (svc) (X)",
        "sum(sum by (pod, instance) (X))",
        "sum(X * 2) / 2",
        "scalar(sum(X))",
        "sum(X >= 0) or vector(0)",
        "sum(clamp_min(X, 0))",
        "sum(X * on (svc) group_left () group by (svc) (X))",
        "max(sum by (svc) (X))",
        'sum(label_replace(X, "service", "$1", "svc", "(.*)"))',
        "sum(last_over_time(X[Ws]))",
        "sum(X unless X < 0)",
    ),
    ("count", "last_one"): ("count(X >= 0)", "sum(X * 0 + 1)", "count by (svc) (X)"),
    ("max", "last_one"): ("max by (svc) (X)", "topk(1, X)", "quantile(1, X)", "-min(-X)"),
    ("avg", "last_one"): ("avg by (svc) (X)", "sum(X) / count(X)", "avg(X + 0)"),
    ("sum", "avg"): (
        "sum(avg_over_time(X[Ws]))",
        "sum by (svc) (avg_over_time(X[Ws]))",
        "sum(avg_over_time(X[Ws]) * 2) / 2",
    ),
    ("sum", "rate"): (
        "sum(rate(X[Ws]))",
        "sum by (svc) (rate(X[Ws]))",
        "sum(increase(X[Ws])) / W",
        "sum(sum by (pod) (rate(X[Ws])))",
        "sum(rate(X[Ws]) / 2) * 2",
    ),
}
_WINDOWS = (60, 120, 120, 300)
_OFFSETS = (20, 45, 100)


def with_promql(history: History) -> History:
    """Replace each query by a form of it, and ask for one total again later, with an offset."""
    random, queries = Random(f"promql {history.seed}"), []
    for query in history.queries:
        form = random.choice(FORMS[query.aggregate, query.operation])
        queries.append(query._replace(form=form, window=random.choice(_WINDOWS) if "W" in form else query.window))
    offset = random.choice(_OFFSETS)
    history.queries = [*queries, Query("sum", "last_one", f"sum(X offset {offset}s)", offset=offset)]
    return history


def text_of(query: Query, selector: str) -> str:
    return query.form.replace("W", str(query.window)).replace("X", selector)
