import json

import pytest

from pipeline.connectors.rules.templates import Template, TemplateError
from pipeline.errors import SettingError
from tests.pipeline.connectors.alerts.compare_templates import RECORDING, ours, overflows


def expand(text, value=1.5, **labels):
    return Template(text).expand(labels, value, {}, "", lambda _: [])


def test_templates_give_what_prometheus_gave():
    recorded = [json.loads(line) for line in RECORDING.read_text().splitlines()]
    cases = [case for case in recorded if not overflows(*case[:2])]

    assert len(cases) > 350
    assert [[text, value, ours(text, value)] for text, value, _ in cases] == cases


def test_a_duration_too_long_for_64_bits_is_printed_in_seconds():
    assert expand("{{ humanizeDuration $value }}", -3e21) == "-3e+21s"


def test_a_label_is_never_expanded_again():
    assert expand('{{ $labels.a }} {{ printf "%s" $labels.a }}', a="{{ $value }}%d") == "{{ $value }}%d {{ $value }}%d"


def test_a_byte_that_is_not_utf8_is_replaced():
    assert expand(r'{{ "a\xffb" }}') == "a\ufffdb"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ $labels.name | query }}", "the names of a query's metrics must be written out"),
        ('{{ printf "gpu_%s" $labels.name | query }}', "the names of a query's metrics must be written out"),
        ('{{ range query "sum(up" }}x{{ end }}', "a query is invalid"),
        ("{{ $value | toTime }}", '"toTime" is not supported in templates, in {{ $value | toTime }}'),
        ('{{ define "a" }}x{{ end }}', '"define" is not supported'),
        ('{{ template "a" . }}', '"template" is not supported'),
        ("{{ range $labels }}{{ break }}{{ end }}", '"break" is not supported'),
        ('{{ (toTime $value).Format "2006" }}', '"toTime" is not supported'),
        ('{{ (now).Add "x" }}', '"now" is not supported'),
        ('{{ printf "%[1]v" $value }}', '"%[" is not supported in printf'),
        ('{{ $value | printf "%b" }}', '"%b" is not supported in printf'),
        ("{{ 'a' }}", "a character in single quotes is not supported"),
        ("{{ $value | humanise }}", 'there is no template function "humanise"; did you mean "humanize"?'),
        ("{{ $label.pod }}", 'the variable $label is not defined; did you mean "$labels"?'),
        ("{{ if 1 }}{{ $a := 1 }}{{ end }}{{ $a }}", "the variable $a is not defined"),
        ("{{ $labels.my-name }}", 'write index $labels "the-name"'),
        ("{{ $labels .pod }}", "only a function takes arguments"),
        ("{{ print $value. }}", "arguments need a space between them"),
        ("{{ humanize }}", "humanize takes 1 argument"),
        ("{{ $value | 5 }}", "only a function can follow |"),
        ('{{ match "(" $labels.a }}', "not a valid RE2 pattern"),
        (r'{{ match "\d" $labels.a }}', r"\d is not an escape"),
        ("{{ 99999999999999999999 }}", "is not an integer of 64 bits or a float"),
        ("{{ $value }", "is not closed: {{ $value }"),
        ('{{ "a }}', "is not closed"),
        ("{{ }}", "the action is incomplete"),
        ("{{ if $value }}a", "{{ if }} has no {{ end }}"),
        ("{{ if 1 }}{{ else }}{{ else }}{{ end }}", "unexpected else"),
        ("{{ end }}", "unexpected end"),
        ("{{ if 1 }}" * 40, "blocks are nested more than 32 deep"),
        ("{{" + "(" * 5000 + "1" + ")" * 5000 + "}}", "parentheses are nested more than 32 deep"),
        ("{{ 1 }}" * 3000, "at most 16384 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_or_an_unsupported_construct_is_named_at_load(text, message):
    with pytest.raises(SettingError) as caught:
        Template(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ gt $value 1 }}", "gt: cannot compare float64 with int; write a number with a point, as in 1.0"),
        ("{{ humanize $labels.a }}", 'humanize: "(" is not a number'),
        ("{{ match $labels.a $labels.a }}", "match: not a valid RE2 pattern"),
        ("{{ .labels.a }}", 'an alert has no field labels; did you mean "Labels"?'),
        ("{{ if 0 }}{{ $a := 1 }}{{ else }}{{ $a }}{{ end }}", "the variable $a is not defined"),
        ('{{ printf "%9999999d" 1 }}', "longer than 65536 characters"),
        ('{{ printf "%60000d" 1 }}' * 2, "longer than 65536 characters"),
        ('{{ $a := printf "%999d" 1 }}{{ reReplaceAll "" $a $a }}', "longer than 65536 characters"),
        ('{{ $a := "x" }}' + "{{ $a = print $a $a }}" * 60, "more than 10000 steps"),
        ("{{ range $labels }}" * 30 + "{{ end }}" * 30, "more than 10000 steps"),
    ],
    ids=lambda value: value[:30],
)
def test_a_failure_to_expand_names_its_cause(text, message):
    with pytest.raises(TemplateError) as caught:
        expand(text, a="(", b="2", c="3")
    assert message in str(caught.value)


def test_the_deepest_template_expands():
    nested = "{{ if 1 }}" * 32 + "{{" + "(print " * 32 + "7" + ")" * 32 + "}}" + "{{ end }}" * 32
    assert expand(nested) == "7"
