"""What a person reads when a config is wrong."""

import pytest

from pipeline.cli.main import main
from tests.support.configs import VALID, changed, in_manifest

STATEMENT = 'set(attributes["svc"], attributes["pod"])'
AT_STATEMENT = "c.yaml:15: processors::transform::metric_statements[0]::statements[1]: "
AT_JOB = "receivers::prometheus::config::scrape_configs[0]::"
JOB = "scrape_interval: 5s"
OTLP = "exporters:\n  otlp: {endpoint: 'a:1', %s}\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9)
)


@pytest.fixture
def validate(tmp_path, monkeypatch, capsys):
    def run(text, *arguments):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return main(["validate", "--config", "c.yaml", *arguments]), capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed("timeout:", "timout:"), 'c.yaml:9: processors::batch::timout: unknown setting; did you mean "timeout"?'),
        (changed("timeout:", "colour:"), "c.yaml:9: processors::batch::colour: unknown setting\n"),
        (changed("timeout: 1s", "timeout: 1d"), 'c.yaml:9: processors::batch::timeout: "1d" is not a duration such as'),
        (changed("basic", "detaled"), '"detaled" is not one of basic, normal, detailed; did you mean "detailed"?'),
        (changed("timeout: 1s", "send_batch_size: '5'"), "send_batch_size: expected a whole number, found text"),
        (changed("  batch:", "  bacth:"), 'c.yaml:8: processors::bacth: the processor "bacth" is not supported'),
        (changed("exporters:\n", "connectors: {forward: }\nexporters:\n").replace("[debug]", "[forward]"), "c.yaml:16: connectors::forward: a metrics pipeline exports to it, but no metrics pipeline has it as a receiver"),
        (changed("exporters:\n", 'exporters:\n  file: {path: "a\\0b"}\n'), "exporters::file::path: must not hold a NUL character"),
        (VALID + "extensions: {file_storage: {directory: %s}}" % ("x" * 5000), "file_storage::directory: there is no directory"),
        (changed("  batch:", "  logstransform:"), "transform)\n"),
        (in_manifest().replace("OpenTelemetryCollector", "ConfigMap"), "save a ConfigMap's entry as a file of its own"),
        (changed("  batch:", "  tail_sampling:"), 'the processor "tail_sampling" is not supported'),
        (changed("  debug:", "  logging:"), 'the Collector replaced it with "debug"'),
        (changed("[debug]", "[debugg]"), 'c.yaml:25: service::pipelines::metrics::exporters[0]: "debugg" is not defined under exporters; did you mean "debug"?'),
        (changed("    metrics:\n", "    profiles:\n"), "c.yaml:22: service::pipelines::profiles: profiles pipelines are not supported"),
        (changed(JOB, "consul_sd_configs: [{server: a}]"), f"c.yaml:6: {AT_JOB}consul_sd_configs: this setting is not supported"),
        (changed(JOB, f"{JOB}\n          scrape_timeout: 6s"), f"c.yaml:7: {AT_JOB}scrape_timeout: 6s is longer than the scrape_interval of 5s"),
        (changed(JOB, "relabel_configs: [{action: keep, regex: '(?=a)'}]"), "relabel_configs[0]::regex: not a valid RE2 pattern"),
        (changed(JOB, "relabel_configs: [{target_label: a, replacement: '${1}'}]"), 'for a regex group, write "$${1}"'),
        (changed("1s", "${T:-1s}"), 'c.yaml:9: processors::batch::timeout: a default needs the scheme: write "${env:T:...}"'),
        (changed("1s", "${file:/no/such}"), "timeout: cannot read /no/such: No such file or directory"),
        (changed("exporters:\n", OTLP % "compression: zstd"), "exporters::otlp::compression: this value is not supported"),
        (changed("exporters:\n", OTLP % "tls: {min_version: 1.2}"), "expected text, found a number; put it in quotes"),
        (changed("exporters:\n", OTLP % "tls: {insecure_skip_verify: true}"), "insecure_skip_verify: this setting is not supported"),
        (changed("exporters:\n", "exporters:\n  otlp:\n"), "c.yaml:17: exporters::otlp::endpoint: is required"),
        (changed("    timeout", "\ttimeout"), "indent with spaces, not tabs"),
        (changed("timeout: 1s", "timeout:\xa01s"), "c.yaml:9: there is a no-break space"),
        (f"```yaml\n{VALID}```\n", "remove this Markdown fence"),
        (changed("[debug]", "[debug"), "while parsing a flow sequence that starts on line 25"),
        (changed("[debug]", "[${env:X}]"), "needs quotes"),
        (VALID + "exporters: {}\n", 'c.yaml:26: the key "exporters" is already set on line 16'),
        (changed("dcgm", "{{ .Values.job }}"), "is this a template that was not rendered?"),
        (changed("dcgm", "dcgé").encode("latin-1"), "c.yaml:5: this is not UTF-8 text"),
        ("", "c.yaml: the config is empty"),
        ("just words", "c.yaml:1: a config must be a map"),
        (BOMB, "more than 100 levels or 1000000 values"),
        ("".join(" " * depth + "a:\n" for depth in range(500)), "more than 100 levels"),
        (in_manifest().replace("timeout", "timout"), "c.yaml:18: processors::batch::timout: unknown setting"),
        (in_manifest().replace("  config:\n", "  config: |\n", 1).replace("timeout", "timout"), "c.yaml:18: processors::batch::timout"),
        (in_manifest().partition("---")[0], "must hold exactly one OpenTelemetryCollector; found ScaledObject llama"),
    ],
    ids=lambda value: "" if len(value) > 150 else None,
)  # fmt: skip
def test_a_mistake_is_named_with_its_place(validate, text, message):
    status, stderr = validate(text)

    assert status == 1
    assert stderr.startswith("Error: ")
    assert message in stderr


@pytest.mark.parametrize(
    ("statement", "message", "carets"),
    [
        ('replace_patern(attributes["a"], "b", "c")', 'did you mean "replace_pattern"?', "replace_patern"),
        ('set(atributes["a"], 1)', 'datapoint has no field "atributes"; did you mean "attributes"?', 'atributes["a"]'),
        ("set(attributes.svc, 1)", 'a map takes its key in brackets: ["svc"]', "svc"),
        ('set(attributes["a"], 1) where name == "up"', 'datapoint has no field "name"', "name"),
        ('set(attributes["a"], 1) where flags = 1', 'write "==" to compare', "="),
        ('set(attributes["a"], 1) where true && true', 'write "and"', "&"),
        ("set(attributes['a'], 1)", "strings take double quotes", "'"),
        ('set(attributes["a"], "x" + "y")', "join strings with Concat", '"x"'),
        ('set(attributes["a"], FLAG_NOTE)', 'did you mean "FLAG_NONE"?', "FLAG_NOTE"),
        ('replace_pattern(attributes["a"], "\\d", "")', "for a regex, write \\\\d", "\\d"),
        ('replace_pattern(attributes["a"], "(a", "")', "not a valid RE2 pattern: missing )", '"(a"'),
        ("delete_key(attributes, 7)", "expected a string but got an int", "7"),
        ("delete_key(attributes)", "delete_key(target, key) needs the argument key", "delete_key(attributes)"),
        ('set(attributes["a"], ' + "(" * 99, "nested more than 50 deep", "("),
    ],
)
def test_a_caret_points_into_ottl(validate, statement, message, carets):
    status, stderr = validate(changed(STATEMENT, statement))

    first, shown, marks = stderr.splitlines()
    assert status == 1
    assert first.startswith(f"Error: {AT_STATEMENT}")
    assert message in first
    assert shown.strip() == statement
    assert shown[marks.index("^") : len(marks)] == carets


def test_a_statement_that_is_cut_short_has_its_caret_at_the_end(validate):
    _, stderr = validate(changed(STATEMENT, 'set(attributes["svc"], 1'))

    assert stderr.splitlines() == [
        f'Error: {AT_STATEMENT}the statement ends too soon; is a ")" missing?',
        '    set(attributes["svc"], 1',
        "                            ^",
    ]


def test_a_mistake_in_a_plain_list_of_statements_has_its_own_line(validate):
    group = VALID[VALID.index("      - context") : VALID.index("exporters")]

    _, stderr = validate(changed(group, '      - set(metric.name, "a")\n      - set(unit, "b")\n'))

    assert (
        "c.yaml:13: processors::transform::metric_statements[1]: with no `context`, a path needs its prefix" in stderr
    )


def test_two_listeners_on_one_port_are_both_named(validate):
    text = changed("{metrics: {level: none}}", "{}").replace("[prometheus]", "[prometheus, otlp]")

    status, stderr = validate(text, "--set", "receivers.otlp.protocols.grpc.endpoint=0.0.0.0:8888")

    assert status == 1
    assert (
        "receivers::otlp::protocols::grpc::endpoint: port 8888 is already taken by service::telemetry::metrics"
        in stderr
    )


def test_a_secret_of_the_wrong_type_is_not_repeated(validate):
    _, stderr = validate(changed("exporters:\n", OTLP % "headers: {token: 987654321}"))

    assert "headers::token: expected text" in stderr
    assert "987654321" not in stderr


@pytest.mark.parametrize(
    ("text", "arguments", "warning"),
    [
        (changed("dcgm", "a${NO_SUCH_VARIABLE}"), [], f"c.yaml:5: {AT_JOB}job_name: the environment variable NO_SUCH_VARIABLE is not set"),
        (changed("exporters:\n", OTLP % "write_buffer_size: 1"), [], "write_buffer_size: this setting has no effect here"),
        (VALID, ["--feature-gates", "-no.such,+other"], 'the feature gate "no.such" is unknown'),
        (VALID + "---\nmore: 1\n", [], "only the first YAML document is read"),
        (in_manifest("  targetAllocator: {enabled: true}\n"), [], "c.yaml:9: spec::targetAllocator: only the OpenTelemetry Operator"),
    ],
    ids=range(5),
)  # fmt: skip
def test_what_may_surprise_is_warned_about(validate, text, arguments, warning):
    status, stderr = validate(text, *arguments)

    assert status == 0
    assert warning in stderr


@pytest.mark.parametrize("text", [VALID, in_manifest(), "---\n" + VALID + "---\n"], ids=["plain", "manifest", "dashes"])
def test_a_valid_config_gives_no_output(validate, text):
    assert validate(text) == (0, "")
