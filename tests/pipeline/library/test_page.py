"""Each example of docs/guides/library.md runs, prints what the page shows, and passes a strict type check."""

import re
import runpy
import subprocess
import sys
from asyncio import to_thread

import pytest

from tests.support.peers import http_server, page
from tests.support.process import ROOT

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/guides/library.md").read_text(), re.DOTALL | re.MULTILINE)
EXAMPLES = [
    (code, following if kind_after == "text" else "")
    for (kind, code), (kind_after, following) in zip(BLOCKS, [*BLOCKS[1:], ("", "")], strict=True)
    if kind == "python"
]
[CONFIG] = [text for kind, text in BLOCKS if kind == "yaml"]
[SCRAPING] = [code for code, _ in EXAMPLES if "scrape_configs" in code]
[PROCESSOR] = [code for code, _ in EXAMPLES if "def to_ratio" in code]
[IN_THE_README] = re.findall(
    r"```python\n(from pipeline import Collector.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
)

MISTAKES = """\
import pipeline
from pipeline import Collector, parse_page

pipeline.Colector
Collector.from_yaml("").send("text")
parse_page("").points()[0].name = 1
next(Collector.from_yaml("").batches()).point()
"""


@pytest.mark.parametrize(("code", "output"), EXAMPLES, ids=range(len(EXAMPLES)))
async def test_an_example_prints_what_the_page_shows(code, output, tmp_path, monkeypatch, capsys):
    async def serve(_):
        return page('DCGM_FI_DEV_GPU_UTIL{gpu="0",pod="llama-7d9"} 87\n')

    (tmp_path / "collector.yaml").write_text(CONFIG)
    (tmp_path / "rules.py").write_text(PROCESSOR)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "rules", raising=False)
    async with http_server(serve) as port:
        (tmp_path / "example.py").write_text(code.replace("localhost:9400", f"127.0.0.1:{port}"))
        await to_thread(runpy.run_path, "example.py")
    sys.modules.pop("rules", None)

    assert capsys.readouterr().out == output


def test_the_first_things_to_do_take_ten_lines():
    assert len(SCRAPING.splitlines()) <= 10
    assert len(PROCESSOR.splitlines()) <= 10


def test_a_strict_type_check_passes_the_examples_and_finds_mistakes(tmp_path):
    scripts = {f"example_{index}": code for index, (code, _) in enumerate(EXAMPLES)}
    scripts |= {"rules": PROCESSOR, "readme": IN_THE_README, "mistakes": MISTAKES}
    for name, code in scripts.items():
        (tmp_path / f"{name}.py").write_text(code)

    # It finds the package as an installed one, and so only by its py.typed.
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache" / "user", "."]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout

    assert re.findall(r"^(\S+): error", output, re.MULTILINE) == [f"mistakes.py:{line}" for line in range(4, 8)], output
