"""The schema, as an editor's validator reads it."""

import json
import subprocess

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.docs.settings_page import PAGE, rendered
from tests.reference.case import load_cases, load_recordings
from tests.support.process import OURS, ROOT


@pytest.fixture(scope="module")
def mistakes():
    schema = json.loads(subprocess.run([*OURS, "schema"], cwd=ROOT, capture_output=True, check=True).stdout)
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    return lambda config: ["::".join(map(str, error.absolute_path)) for error in validator.iter_errors(config)]


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_it_takes_each_example(mistakes, path):
    assert mistakes(yaml.safe_load(path.read_text())) == []


def test_it_takes_the_processors_and_jobs_of_each_case_that_the_reference_ran(mistakes):
    cases = load_cases()
    recordings = {topic: load_recordings(topic) for topic in {case.topic for case in cases}}
    found = {}
    for case in (case for case in cases if "refused" not in recordings[case.topic][case.name]):
        spec = json.loads(json.dumps(case.spec, default=str))
        file = {"global": spec.get("global"), "scrape_configs": [{"job_name": "test", **spec.get("job", {})}]}
        found[str(case)] = mistakes(
            {"processors": spec.get("processors"), "receivers": {"prometheus": {"config": file}}}
        )

    assert len(found) > 500
    assert {name: paths for name, paths in found.items() if paths} == {}


@pytest.mark.parametrize(
    ("text", "at"),
    [
        ("recievers: {}", [""]),
        ("processors: {batsh: {}}", ["processors"]),
        ("processors: {batch/2: {timout: 1s}}", ["processors::batch/2"]),
        ("processors: {batch: {send_batch_size: many}}", ["processors::batch::send_batch_size"]),
        ("processors: {transform: {error_mode: ignored}}", ["processors::transform::error_mode"]),
        (
            "receivers: {prometheus: {config: {scrape_configs: [{}]}}}",
            ["receivers::prometheus::config::scrape_configs::0"],
        ),
        ("exporters: {otlp: {endpoint: a, tls: {insecure: 1}}}", ["exporters::otlp::tls::insecure"]),
        ("processors: {batch: {send_batch_size: '${env:SIZE}'}, transform: {error_mode: IGNORE}}", []),
        ("processors: {batch: , batch/2::timeout: 1s, filter: '${file:filter.yaml}'}", []),
    ],
)
def test_it_marks_mistakes_and_nothing_else(mistakes, text, at):
    assert mistakes(yaml.safe_load(text)) == at


def test_the_manual_is_written_from_the_same_types():
    assert PAGE.read_text() == rendered(), "run python -m tests.docs.settings_page"
