"""Rule files and PrometheusRule manifests, as `validate` and `explain` read them."""

import textwrap

import pytest

from pipeline.cli.main import main
from tests.pipeline.connectors.rules.support import config, outcome, pod
from tests.support.rig import location

GROUPS = """\
groups:
  - name: llm
    rules:
      - record: NAME
        expr: |
          label_replace(sum by (pod) (load), "app", "${1}", "pod", "(.*)-0")
        labels: {quantile: 0.50}
"""


def manifest(name):
    head = f"apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata: {{name: {name}}}\nspec:\n"
    return head + textwrap.indent(GROUPS.replace("NAME", name), "  ")


def listed(*documents):
    items = "".join(f"- {textwrap.indent(one, '  ')[2:]}" for one in documents)
    return f"apiVersion: v1\nkind: List\nitems:\n{items}"


@pytest.mark.parametrize(
    "files",
    [
        [GROUPS.replace("NAME", "a"), GROUPS.replace("NAME", "b"), "", "# Nothing yet.\n"],
        [f"---\n{manifest('a')}---\napiVersion: v1\nkind: Service\n---\n{manifest('b')}---\n"],
        [listed(manifest("a"), manifest("b"))],
    ],
    ids=["plain", "documents", "list"],
)
def test_files_are_read_unchanged(tmp_path, files):
    for number, text in enumerate(files):
        (tmp_path / f"{number}.rules").write_text(text)
    collector = config({"rule_files": [f"{tmp_path}/*.rules", f"{tmp_path}/0.rules"]})
    expect = [{"metric": name, "attributes": {"app": "llama", "quantile": "0.50"}, "value": 3} for name in "ab"]

    result = outcome(tmp_path, collector, [pod(1, {0: 'load{pod="llama-0"} 3'})], expect)

    assert (result.error, result.failures) == ("", [])


def rule(text):
    return f"groups:\n  - name: a\n    rules:\n      - {{{text}}}\n"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (rule("record: a, expr: 'sum(rat(x[1m]))'"), "r.yaml:4: groups[0]::rules[0]::expr: "),
        (rule("record: a, expr: 'sum(rat(x[1m]))'"), "    ^^^"),
        (rule("record: a, expr: 'x[1m]'"), "this is a range vector"),
        (rule("record: a, expr: 'rate(x[90d])'"), "it reads 90d back, and max_history is 31d"),
        (rule("record: a"), "expr: is required"),
        (rule("expr: x"), "needs a name under record or alert"),
        (rule("record: a, alert: a, expr: x"), "cannot be set together with record"),
        (rule("record: 'a{b}', expr: x"), "is a name alone"),
        (rule("record: a, expr: x, for: 1m"), "for: is only for an alerting rule"),
        (rule("record: a, expr: x, keep_firing_for: 1m"), "keep_firing_for: is only for an alerting rule"),
        (rule("record: a, expr: x, annotations: {a: b}"), "annotations: is only for an alerting rule"),
        (rule("record: a, expr: x, labels: {__name__: b}"), '"__name__" cannot be the name of a label'),
        (rule("alert: a, expr: x, for: 5"), '"5" is not a Prometheus duration'),
        (rule("alert: a, expr: x, lables: {}"), 'did you mean "labels"?'),
        (rule("alert: a, expr: x, annotations: {b: '{{ $value'}"), "r.yaml:4: groups[0]::rules[0]::annotations::b"),
        ("groups: [{name: a}, {name: a}]", "groups[1]::name: another group has this name"),
        ("groups: [{rules: []}]", "name: is required"),
        (manifest("a").replace("sum by", "sum of"), "r.yaml:9: spec::groups[0]::rules[0]::expr"),
        ("apiVersion: v1\nkind: ConfigMap\n", "it has no PrometheusRule, only ConfigMap"),
        (None, "cannot read"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, capsys, text, error):
    if text is not None:
        (tmp_path / "r.yaml").write_text(text)

    assert main(["validate", f"--config={location(config({'rule_files': [f'{tmp_path}/r.yaml']}))}"]) == 1
    assert error in capsys.readouterr().err


def test_a_pattern_that_matches_no_file_gets_a_warning(tmp_path, capsys):
    assert main(["validate", f"--config={location(config({'rule_files': [f'{tmp_path}/*.yaml']}))}"]) == 0
    assert "no file matches" in capsys.readouterr().err


def test_explain_evaluates_each_rule_once(tmp_path, capsys):
    more = "      - {alert: High, expr: load > 1, for: 5m}\n      - {record: b, expr: 'rate(lod_total[5m])'}\n"
    (tmp_path / "r.yaml").write_text(GROUPS.replace("NAME", "a") + more)
    (page := tmp_path / "page.txt").write_text('load{pod="llama-0"} 3\nload_total 1\n')

    main(["explain", f"--config={location(config({'rule_files': [f'{tmp_path}/r.yaml']}))}", f"--input={page}"])

    output = " ".join(capsys.readouterr().out.split())
    assert "Recording rule a gives 1 series" in output
    assert '{app="llama", pod="llama-0", quantile="0.50"} 3' in output
    assert "Alerting rule High gives 1 alert" in output
    assert "here each series has only one sample" in output
    assert 'did you mean "load_total"?' in output
