"""The examples that each function is declared with, run through the processors."""

import pytest

from ottl_grammar.functions import FUNCTIONS
from tests.docs.ottl_page import PAGE, is_editor, literal, rendered
from tests.ottl_grammar.test_metric_functions import GIVEN
from tests.reference.harness import run_case
from tests.reference.ours import launch_ours

POINT = {
    "attributes": {"gpu": "0", "pod": "llama-6c9f7d8b4-k2x7p", "ids": [1, 2, 3]},
    "asDouble": 40,
    "timeUnixNano": 1767323045678000000,
}
REQUEST = [{"scopeMetrics": [{"metrics": [{"name": "gpu_util", "gauge": {"dataPoints": [POINT]}}]}]}]
SPAN = {"name": "GET /users/12", "kind": 2, "attributes": {"http.request.method": "GET", "http.route": "/users/{id}"}}
EXAMPLES = [
    (function, *example)
    for function in FUNCTIONS.values()
    for example in function.examples.items()
    if function.name not in GIVEN
]


async def holds(condition, context, statement=None):
    """Whether a filter on the condition drops the point, or the span."""
    signal, request = ("trace", [{"scopeSpans": [{"spans": [SPAN]}]}]) if context == "SPAN" else ("metric", REQUEST)
    processors = {
        "transform": {
            "error_mode": "propagate",
            f"{signal}_statements": [{"context": context, "statements": [statement]}],
        }
    }
    processors = processors if statement else {}
    processors["filter"] = {
        "error_mode": "propagate",
        f"{signal}_conditions": [{"context": context, "conditions": [condition]}],
    }
    outcome = await run_case({"signal": f"{signal}s", "otlp": [request], "processors": processors}, launch_ours)
    assert outcome.get("statuses") == ["OK"], outcome
    return not outcome["exported"]


@pytest.mark.parametrize(("function", "source", "result"), EXAMPLES, ids=[source for _, source, _ in EXAMPLES])
async def test_an_example_does_what_it_says(function, source, result):
    context = function.level.name if function.level else "datapoint"

    if is_editor(function):
        assert await holds(result, context, source)
        assert not await holds(result, context)
    else:
        assert await holds(f"[{source}] == [{literal(result)}]", context)  # Inside a list, types must match too.


def test_every_function_has_an_example_and_is_in_the_docs():
    assert all(function.examples for function in FUNCTIONS.values())
    assert PAGE.read_text() == rendered(), "run: python -m tests.docs.ottl_page"
