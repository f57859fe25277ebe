"""requirements.lock, which the image is built from. `make lock` rewrites it."""

import re

import grpc
import pytest
from packaging.utils import canonicalize_name

from pipeline.net.grpc import pregzipped
from tests.support.dependencies import DEPENDENCIES
from tests.support.process import ROOT

LOCK = (ROOT / "requirements.lock").read_text()
ENTRIES = [line for line in LOCK.replace("\\\n", "").splitlines() if not line.lstrip().startswith("#")]
PINS = dict(re.findall(r"^([a-z0-9-]+)==(\S+)", LOCK, re.MULTILINE))


@pytest.mark.parametrize("dependency", DEPENDENCIES, ids=lambda dependency: dependency.name)
def test_the_lock_satisfies_pyproject(dependency):
    assert PINS[canonicalize_name(dependency.name)] in dependency.specifier


def test_the_lock_has_only_exact_releases_with_hashes_and_names_no_index():
    entry = re.compile(r"[a-z0-9-]+==[\w.]+( ; [\w '!=<>.]+)?( +--hash=sha256:[0-9a-f]{64})+")
    assert len(ENTRIES) >= len(DEPENDENCIES)
    assert [line[:80] for line in ENTRIES if not entry.fullmatch(line)] == []
    assert "://" not in LOCK


def test_the_locked_grpcio_is_one_that_we_gzip_for(monkeypatch):
    monkeypatch.setattr(grpc, "__version__", PINS["grpcio"])
    assert pregzipped.is_supported()
