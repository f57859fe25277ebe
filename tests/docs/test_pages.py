"""What the manual shows works: its configs, its commands, its queries and its links."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pipeline.cli.main import main
from tests.docs.pages import PAGES, blocks, name_of, prose, save_files
from tests.support.process import ROOT

SECTIONS = {"receivers", "processors", "exporters", "connectors", "extensions", "service"}
# What a part of a config is added to.
BASE = {
    "receivers": {"otlp/base": {"protocols": {"grpc": {"endpoint": "localhost:1"}}}},
    "exporters": {"nop/base": None},
    "service": {"pipelines": {"metrics": {"receivers": ["otlp/base"], "exporters": ["nop/base"]}}},
}
# For each guide, what its collector.yaml must do. They are files for `python -m pipeline test`.
EXPECTATIONS = sorted(Path(__file__).with_name("expectations").glob("*.yaml"))


def configs():
    for page in PAGES:
        for number, code in enumerate(blocks(page, "yaml")):
            parsed = yaml.safe_load(code)
            if isinstance(parsed, dict) and set(parsed) <= SECTIONS and not code.startswith("# typo.yaml"):
                yield pytest.param(page, code, id=f"{name_of(page)}-{number}")


def run(arguments, folder):
    command = [sys.executable, "-m", "pipeline", *arguments]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


@pytest.mark.parametrize(("page", "code"), list(configs()))
def test_a_config_is_valid_without_a_warning(page, code, tmp_path, monkeypatch, capsys):
    save_files(page, tmp_path)
    (tmp_path / "shown.yaml").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("POD_IP", "127.0.0.1")
    base = [] if code.startswith("# collector.yaml") else [f"--config=yaml:{json.dumps(BASE)}"]

    assert (main(["validate", *base, "--config=shown.yaml"]), capsys.readouterr().err) == (0, "")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=name_of)
def test_a_command_prints_what_the_page_shows(page, tmp_path):
    save_files(page, tmp_path)
    for block in blocks(page, "console"):
        command, _, shown = block.replace("\\\n", "").partition("\n")
        assert command.startswith("$ python -m pipeline ")
        printed = run(shlex.split(command)[4:], tmp_path).stdout

        pattern = re.escape(shown).replace(re.escape("...\n"), "(?:.*\n)+")
        assert re.fullmatch(pattern, printed), f"{command}\n{printed}"


@pytest.mark.parametrize("path", EXPECTATIONS, ids=lambda path: path.stem)
def test_a_guides_config_does_what_the_guide_says(path, tmp_path):
    page = ROOT / ("README.md" if path.stem == "readme" else f"docs/guides/{path.stem}.md")
    save_files(page, tmp_path)
    (tmp_path / "expected.yaml").write_text(path.read_text())

    done = run(["test", "expected.yaml"], tmp_path)

    assert done.returncode == 0, done.stdout
    queries = re.findall(r"metricQuery: '?([^'\n]+)", "".join(blocks(page, "yaml")))
    assert [query for query in queries if query not in path.read_text()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    text = re.sub(r"`[^`\n]*`", "", prose(page))
    assert [link for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text) if not leads_somewhere(link)] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_path_in_the_source_exists(page):
    paths = re.findall(r"`((?:pipeline|receivers|processors|exporters|ottl_grammar|tests)/[\w/.]+)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []
