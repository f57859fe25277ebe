"""docs/reference/compatibility.md says what the code does."""

import re

import pytest

from pipeline.service import registry
from tests.reference.case import load_cases
from tests.support.process import ROOT

PAGE = (ROOT / "docs/reference/compatibility.md").read_text()


def section(heading):
    return PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize("kind", registry.COMPONENTS)
def test_the_supported_components_are_those_of_the_registry(kind):
    [row] = [line for line in section("Supported").splitlines() if line.startswith(f"| {kind.title()} ")]
    names = {*registry.COMPONENTS[kind], *registry.ALIASES.get(kind, {})}

    assert set(re.findall(r"`(\w+)`", row)) == names
    for name in names:
        assert registry.find(kind, name).Settings


def test_each_recorded_difference_is_listed():
    differing = {str(case) for case in load_cases() if case.spec.keys() & {"we_accept", "we_differ"}}

    assert set(re.findall(r"`(\w+/\w+)`", section("Recorded differences"))) == differing
