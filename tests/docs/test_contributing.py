"""The steps of CONTRIBUTING.md, carried out in a copy of the source."""

import os
import re
import shutil
import subprocess
import sys

from tests.docs.pages import blocks
from tests.support.process import ROOT

PAGE = ROOT / "CONTRIBUTING.md"


def test_the_new_processor_passes_its_test(tmp_path):
    for package in ("pipeline", "receivers", "processors", "exporters", "ottl_grammar", "tests"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("recordings"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for code in blocks(PAGE, "python"):
        (tmp_path / code.partition("\n")[0].removeprefix("# ")).write_text(code)
    entry, registry = re.search(r"Add `(.+?)` to the processors in `(.+?)`", PAGE.read_text()).groups()
    listed = (tmp_path / registry).read_text()
    (tmp_path / registry).write_text(listed.replace('"processors": {', f'"processors": {{{entry},', 1))

    command = [sys.executable, "-m", "pytest", "-q", "tests/processors/test_lowercase.py"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout
