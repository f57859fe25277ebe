"""The manual's pages, and the blocks of code in them."""

import re

from tests.support.process import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("tests/**/README.md")]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return [code for kind, code in _BLOCK.findall(page.read_text()) if kind == language]


def prose(page):
    return _BLOCK.sub("", page.read_text())


def save_files(page, folder):
    """Does what a reader would: a block that starts with a file's name, as a comment, is saved under that name."""
    (folder / "examples").symlink_to(ROOT / "examples")
    for code in blocks(page, "yaml") + blocks(page, "python"):
        if named := re.match(r"# (\w+\.(?:yaml|py))\n", code):
            (folder / named[1]).write_text(code)
