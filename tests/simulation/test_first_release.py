"""The simulation must catch the scaler of the first release, which is taken from the git history."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.cases import CASES

RELEASE = "f7c7e30"
# The two modules that call the collector's own classes, at a commit where they fit the release's layout.
DRIVER = "d97801a", "tests/simulation/driver.py", "tests/simulation/otlp.py"
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def run_in_release(tmp_path_factory):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    packages = ["pipeline", "receivers", "processors", "exporters", "ottl_grammar", "tests/__init__.py"]
    root = tmp_path_factory.mktemp("release")
    shutil.copytree(HERE, root / "tests" / "simulation", ignore=shutil.ignore_patterns("__pycache__"))
    for commit, *paths in ((RELEASE, *packages), DRIVER):
        archive = subprocess.run(["git", "archive", commit, *paths], cwd=HERE.parents[1], capture_output=True)
        if archive.returncode:
            pytest.skip(f"commit {commit} is not in the git history")
        subprocess.run(["tar", "x"], cwd=root, input=archive.stdout, check=True)
    # With -m, the working directory comes before the installed packages.
    return lambda *words: subprocess.run([sys.executable, "-m", *words], cwd=root, capture_output=True, text=True)


def test_seeded_histories_catch_it(run_in_release):
    done = run_in_release("tests.simulation", "--histories", "10", "--accounts", "10")
    assert done.returncode == 1
    assert "VIOLATION of 1" in done.stdout, done.stderr
    assert "histories with a violation" in done.stdout, done.stderr


def test_each_of_its_known_wrong_answers_is_caught(run_in_release):
    done = run_in_release("tests.simulation.cases")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert [name for name, case in CASES.items() if case.violation not in found[name]] == []
