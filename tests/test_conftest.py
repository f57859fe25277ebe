"""The checks that every test gets."""

import re
import subprocess
import sys

from tests.support.process import ROOT

CASES = """
import asyncio, gc
from tests.conftest import no_exception_left_in_a_task

async def fail(*_):
    raise ValueError("left behind")

async def test_freed_at_once():
    asyncio.create_task(fail())
    await asyncio.sleep(0.01)

async def test_kept_by_a_cycle():
    gc.disable()
    cycle = []
    cycle.append(asyncio.create_task(fail(cycle)))
    await asyncio.sleep(0.01)

async def test_that_follows_and_retrieves_its_own():
    gc.collect()
    await asyncio.gather(fail(), return_exceptions=True)
"""


def test_an_exception_that_nobody_retrieves_fails_just_the_test_that_left_it(tmp_path):
    (file := tmp_path / "test_cases.py").write_text(CASES)
    command = [sys.executable, "-m", "pytest", "-q", "-c", ROOT / "pyproject.toml", "-p", "no:cacheprovider", file]

    output = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False).stdout

    failed = re.findall(r"ERROR at teardown of (\w+)", output)
    assert failed == ["test_freed_at_once", "test_kept_by_a_cycle"], output
