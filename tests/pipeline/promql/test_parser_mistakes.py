"""What a user is told about a query that cannot be parsed."""

import pytest

from pipeline.promql.parser import ParseError, parse

# For each query, the text that gets the carets, and a part of the message.
MISTAKES = {
    " ": ("", "the query is empty"),
    "sum(x": ("", 'the query ends too soon; the "(" at position 4 is not closed'),
    "sum(x[5m)": (")", 'the "[" at position 6 is not closed'),
    "sum(x))": (")", "no bracket is open"),
    "x +": ("", 'the query ends too soon, after "+"'),
    "x y": ("y", "is an operator missing"),
    "x ofset 5m": ("ofset", 'did you mean "offset"?'),
    "1 + summ(x)": ("summ", 'there is no function "summ"; did you mean "sum"?'),
    "Rate(x[5m])": ("Rate", 'did you mean "rate"?'),
    "rate(x)": ("x", "rate needs a range vector, not an instant vector; add a range, as in x[5m]"),
    "rate(a + b)": ("a + b", "as in (a + b)[5m:]"),
    "rate(x, 5m)": ("rate(x, 5m)", "rate(range vector) takes 1 argument, not 2"),
    "abs(x,)": (")", "drop the comma"),
    "sum(x[5m])": ("x[5m]", "put it in a function such as rate"),
    "sum(x)[5m]": ("[5m]", "write [5m:] for a subquery"),
    "topk(x, y)": ("x", "argument 1 of topk needs a scalar"),
    "count_values(a, x)": ("a", 'write "a"'),
    "x or 0": ("0", "write vector(0)"),
    "1 > 2": (">", 'write "> bool"'),
    "x + bool y": ("+", "only a comparison takes bool"),
    "x + on (a) 1": ("on", "only between two instant vectors"),
    "x and on (a) group_left y": ("and", '"and" takes no group_left'),
    "x * on (a) group_left (a) y": ("group_left", 'the label "a" cannot be in both'),
    "x * group_left y": ("group_left", "goes after on (...) or ignoring (...)"),
    "x = 1": ("=", 'values are compared with "=="'),
    "x && y": ("&&", 'write "and"'),
    "x // note": ("/", 'a comment starts with "#"'),
    "sum by svc (x)": ("svc", "put the labels in brackets, as in by (svc)"),
    "sum by (a.b) (x)": (".", "needs quotes"),
    "x by (a)": ("by", '"by" needs an aggregation with brackets'),
    "rate(x[5m]) by (a)": ("by (a)", "as in sum by (...) (rate(...))"),
    'x{a=="b"}': ("==", 'in a matcher, write "="'),
    'x{a~="b"}': ("~=", 'in a matcher, write "=~"'),
    "x{a>5}": (">", "a matcher takes =, !=, =~ or !~"),
    "x{a=“b”}": ("“", "typographic quote"),
    'x{a="b}': ('"', "is a quote missing"),
    'x{a="b, c="d"}': ("d", "is a quote missing"),
    'x{a="b" c="d"}': ("c", "is a comma missing?"),
    'x{a=\\"b\\"}': ("\\", "escaped once too often"),
    "x{code=5xx}": ("5xx", 'a value needs quotes, as in "5xx"'),
    'x{k8s.pod="a"}': (".", "needs quotes"),
    "http.server": (".", "needs quotes and braces"),
    'x{a=~"\\d"}': ('"\\d"', "write \\\\d, or put the string in backticks"),
    'x{a=~"a)(b"}': ('"a)(b"', "not a valid RE2 pattern"),
    '{a=~".*"}': ('{a=~".*"}', "a matcher that does not match the empty string"),
    'x{"y"}': ('x{"y"}', "set twice"),
    'x[5m]{a="b"}': ("{", "matchers go straight after the metric's name"),
    "on": ("on", 'a metric with this name is written {"on"}'),
    "x[]": ("]", "a range is written as [5m]"),
    "x[5 m]": ("m", "write 5m, with no space"),
    "x[5min]": ("5min", "write 5m"),
    "x[1.5m]": ("1.5m", "write 1m30s"),
    "x[30m1h]": ("30m1h", "in that order"),
    "x[1m - 2m]": ("1m - 2m", "must be greater than 0"),
    "x[step()]": ("step()", "0 in an instant query"),
    "x[1m / 0]": ("0", "divides by zero"),
    "x[# note\n5m]": ("#", "a comment cannot stand before"),
    "x offset NaN": ("NaN", "not a number"),
    "x offset 1h [5m]": (" [5m]", "a range goes before offset"),
    "sum(x) offset 1h": ("offset 1h", "must come straight after a selector"),
    "x @ 1 @ 2": ("@ 2", "@ is set twice"),
    "rate(x[$__rate_interval])": ("$__rate_interval", "only Grafana or a shell fills in; write a duration"),
    "x{a=${pod}}": ("${pod}", "is a variable"),
    "x > {{ .Values.limit }}": ("{{ .Values.limit }}", "has not been rendered"),
    "sum(<<.Series>>)": ("<<.Series>>", "has not been rendered"),
    "\ufeffx": ("\ufeff", "byte order mark"),
    "x +\xa0y": ("\xa0", "unexpected U+00A0 NO-BREAK SPACE; write a plain space"),
    "x{a='\ud800'}": ("\ud800", "half a character"),
    "info(x)": ("info", 'the function "info" is experimental'),
    "holt_winters(x[5m], 1, 1)": ("holt_winters", '"double_exponential_smoothing" is experimental'),
    "limitk by (a) (1, x)": ("limitk", 'the aggregator "limitk" is experimental'),
    "x[5m] anchored": ("anchored", 'the modifier "anchored" is experimental'),
    "x + fill(0) y": ("fill", 'the modifier "fill" is experimental'),
}


def refusal(query):
    with pytest.raises(ParseError) as raised:
        parse(query)
    return raised.value


@pytest.mark.parametrize("query", MISTAKES, ids=ascii)
def test_a_mistake_is_pointed_at_and_explained(query):
    error = refusal(query)
    marked, message = MISTAKES[query]

    assert query[slice(*error.span)] == marked
    assert message in error.message


def test_the_caret_is_under_the_mistake_in_its_own_line():
    error = refusal('sum(\r\n\tx{a="日本"} + rat(y)\r\n)')

    assert (error.line, error.column) == (2, 14)
    assert error.with_caret().splitlines() == [
        'at position 20: there is no function "rat"; did you mean "rate"?',
        '   x{a="日本"} + rat(y)',
        "                 ^^^",
    ]


def test_a_long_line_is_clipped_around_the_mistake():
    _, line, carets = refusal("aaaa + " * 100 + "$v" + " + bbbb" * 100).with_caret().splitlines()

    assert len(line) <= 120
    assert (line[:5], line[carets.index("^") : len(carets)], line[-3:]) == ("  ...", "$v", "...")
