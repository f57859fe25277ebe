"""PromQL, in each of the parser's modes. What parses is then run on a few series."""

import contextlib
from functools import cache

from pipeline.promql.budget import Budget
from pipeline.promql.engine import instant_query
from pipeline.promql.errors import ExecutionError
from pipeline.promql.parser import ParseError, parse
from tests.pipeline.promql.memory import Memory
from tests.pipeline.promql.test_parser_mistakes import MISTAKES
from tests.pipeline.promql.test_parser_unquoted import FORMS
from tests.reference.promql_syntax import generate
from tests.reference.promql_syntax.shapes import our_shape

WORDS = (*generate.WORDS, "{{", "(?i)", "\\pL", "\\Q", "{1000}", "\\xff", " or vector(", " on() ", "[5m:1m]", "\ufeff")

_MAX_SAMPLES = 20_000


def run(data):
    """It gives a result, a ParseError that can be shown, or an ExecutionError."""
    text = data.decode(errors="surrogateescape")
    if (shape := our_shape(text)) is not None:
        assert our_shape(text, unquoted=True) == shape
    for options in {}, {"unquoted": True, "joined_names": True}:
        try:
            tree = parse(text, **options)
        except ParseError as error:
            assert 0 <= error.span.start <= error.span.end <= len(text)
            assert error.with_caret().encode().endswith(b"^")
            continue
        assert all(0 <= node.span.start < node.span.end <= len(text) for node in tree.walk())
        with contextlib.suppress(ExecutionError):
            instant_query(_series(), tree, 300_000, Budget(_MAX_SAMPLES))


@cache
def _series():
    return Memory(
        'x{a="a",le="1"} 0+1x5',
        'x{a="a",le="+Inf"} 0+3x5',
        'y{a="a",b="b"} 1.7e308 -1.7e308 NaN Inf stale 0',
        'up{job="a"} {{schema:0 count:3 sum:4 buckets:[1 2]}}x5',
    )


def seeds():
    for query in (*MISTAKES, *FORMS, *(generate.query(0, index) for index in range(300))):
        yield query.encode(errors="replace")
