"""The scaler's forms, which `unquoted` and `joined_names` add to PromQL."""

import pytest

from pipeline.promql.parser import ParseError, parse
from tests.reference.promql_syntax.shapes import our_shape

FORMS = {
    " sum ( load { svc = llama , } ) ": 'sum(load{svc="llama"})',
    "load{modelName=NVIDIA H100 80GB,gpu!=1}": 'load{modelName="NVIDIA H100 80GB",gpu!="1"}',
    "load{svc=~llama|(text).*}": 'load{svc=~"llama|(text).*"}',
    "load{svc=,zone!=}": 'load{svc="",zone!=""}',
    "load{channel=#a}": 'load{channel="#a"}',
    "load{k8s.pod.name=p.1,a-b/c:d=e,1a=é}": 'load{"k8s.pod.name"="p.1","a-b/c:d"="e","1a"="é"}',
    "sum by (k8s.pod.name) (a) / on (a.b/c) b": 'sum by ("k8s.pod.name") (a) / on ("a.b/c") b',
    "http.server.durée": '{"http.server.durée"}',
    "Histogram_Quantile(0.5, RATE(x[1m]))": "histogram_quantile(0.5, rate(x[1m]))",
    r'load{gpu=~"\d\.\b\\w"}': r"load{gpu=~`\d\.\b\w`}",
    r"""load{a="it\'s"}""": 'load{a="it\'s"}',
    "on + bool * inf{} - group_left": '{"on"} + {"bool"} * {"inf"} - {"group_left"}',
    "a\xa0+ 1e999": "a + Inf",
    "5 or vector(0)": "vector(5) or vector(0)",
    "a * 100or on()vector(0)": "a * 100 or on () vector(0)",
}


@pytest.mark.parametrize("query", FORMS, ids=ascii)
def test_each_form_stands_for_plain_promql(query):
    assert our_shape(query) is None
    assert our_shape(query, unquoted=True) == our_shape(FORMS[query]) is not None
    assert our_shape(query, unquoted=True, joined_names=True) == our_shape(FORMS[query])


@pytest.mark.parametrize(
    "query", ["a/b-c", "x offset.5", "x>bool.5", "x atan2.5", "x{a= # note\n'b'}", r'x{a="\b\x41"}', "010", "x < inf"]
)
def test_valid_promql_keeps_its_meaning(query):
    assert our_shape(query, unquoted=True) == our_shape(query) is not None


@pytest.mark.parametrize(
    ("query", "meaning"),
    [
        ("http.server/queue-depth{a=b}", '{"http.server/queue-depth",a="b"}'),
        ("a-1 - b / c", '{"a-1"} - b / c'),
        ("a-b-max(c)", '{"a-b"} - max(c)'),
        ("a/sum by (b) (c)", "a / sum by (b) (c)"),
        ("a{}/b offset-5m or-c", "a / b offset -5m or -c"),
    ],
)
def test_joined_names_take_slashes_and_dashes(query, meaning):
    assert our_shape(query, unquoted=True, joined_names=True) == our_shape(meaning) is not None


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("load{svc}", "at position 9: unexpected }; a matcher is a label, an operator and a value"),
        ("load{svc==llama}", 'at position 9: unexpected ==; in a matcher, write "="'),
        ("load{svc=a gpu=0}", "at position 15: unexpected =; is a quote missing, or a comma?"),
        ('load{svc="llama}', 'at position 10: unexpected "; is a quote missing, or a comma?'),
        ("load{svc=“llama”}", "at position 10: unexpected “; this is a typographic quote"),
        ("load{svc={{ .Name }}}", "at position 10: the template {{ .Name }} has not been rendered"),
        ("load{svc=${NAME}}", "at position 10: ${NAME} is a variable"),
    ],
)
def test_a_mistake_beside_an_unquoted_value_is_explained(query, message):
    with pytest.raises(ParseError) as raised:
        parse(query, unquoted=True)

    assert str(raised.value).startswith(message)
