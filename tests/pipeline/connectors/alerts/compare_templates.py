"""Compares generated templates with Prometheus 3's promtool. With --record, rewrites the answers that CI checks."""

import argparse
import ast
import json
import re
import subprocess
import tempfile
from pathlib import Path
from random import Random

from pipeline.connectors.rules.templates import Template, TemplateError
from tests.pipeline.connectors.alerts.generated_templates import EXTERNAL_LABELS, EXTERNAL_URL, LABELS, VALUES, template
from tests.support.prometheus3 import PROMTOOL

RECORDING = Path(__file__).with_name("recorded_templates.jsonl")
_RECORDED_SEED, _RECORDED_CASES = 1, 300
_COMMON = [
    "{{ $labels.instance }} is down\n  VALUE = {{ $value }}\n  LABELS = {{ $labels }}",
    '{{ $value | printf "%.2f" }}% {{ printf "%0.0f" $value }} {{ printf "%.4g" $value }} {{ printf "%d" $value }}',
    "{{ $value | humanize }} {{ $value | humanize1024 }}B {{ $value | humanizePercentage }}",
    "{{ $value | humanizeDuration }}",
    "{{ $value | humanizeTimestamp }}",
    "{{ if gt $value 1.0 }}many{{ else if lt $value 0.0 }}negative{{ else }}few{{ end }}",
]


def ours(text, value):
    """None stands for an error."""
    try:
        return Template(text).expand(LABELS, float(value), EXTERNAL_LABELS, EXTERNAL_URL, lambda _: [])
    except TemplateError:
        return None


def overflows(text, value):
    """Prometheus prints nonsense for a duration that does not fit in 64 bits. We print the seconds."""
    return "humanizeDuration" in text and 2**63 <= abs(float(value)) < float("inf")


def promtools(cases):
    """A test that expects no alert fails, and prints each alert with its annotations."""
    rules = [
        {"alert": "A", "expr": f"(x * 0 + {value})", "labels": {"case": value}, "annotations": annotations}
        for value in VALUES
        if (annotations := {f"t{index}": text for index, (text, own) in enumerate(cases) if own == value})
    ]
    series = ",".join(f"{name}={json.dumps(text)}" for name, text in LABELS.items())
    test = {
        "input_series": [{"series": f"x{{{series}}}", "values": "1"}],
        "external_labels": EXTERNAL_LABELS,
        "external_url": EXTERNAL_URL,
        "alert_rule_test": [{"eval_time": "0s", "alertname": "A"}],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.json").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
        Path(folder, "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": [test]}))
        done = subprocess.run([PROMTOOL, "test", "rules", "test.json"], cwd=folder, capture_output=True, text=True)
    found = {int(n): ast.literal_eval(text) for n, text in re.findall(r'\bt(\d+)=("(?:\\.|[^"\\])*")', done.stderr)}
    if len(found) != len(cases):
        raise SystemExit(done.stderr[:3000])
    return [None if text.startswith("<error expanding template") else text for _, text in sorted(found.items())]


def generated(seed, count):
    random = Random(seed)
    return [(template(random), random.choice(VALUES)) for _ in range(count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    if options.record:
        cases = [(text, value) for text in _COMMON for value in VALUES] + generated(_RECORDED_SEED, _RECORDED_CASES)
        lines = [[*case, answer] for case, answer in zip(cases, promtools(cases), strict=True)]
        RECORDING.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return 0
    cases, differences, known = generated(options.seed, options.cases), 0, 0
    answers = promtools(cases)
    for (text, value), theirs in zip(cases, answers, strict=True):
        if (own := ours(text, value)) != theirs and overflows(text, value):
            known += 1
        elif own != theirs:
            differences += 1
            print(f"{text!r} for {value}\n  Prometheus: {theirs!r}\n  Ours:       {own!r}")
    print(f"{differences} of {len(cases)} templates differ, and {known} more where Prometheus overflows.")
    print(f"Prometheus has an error for {answers.count(None)}.")
    return int(differences > 0)


if __name__ == "__main__":
    raise SystemExit(main())
