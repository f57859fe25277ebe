import sys

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a plug-in whose entry point is the name `it` in the given source."""

    def install(kind, name, source, distribution="acme"):
        site = tmp_path / distribution
        (info := site / f"{distribution}-2.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {distribution}\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text(f"[otel_pipeline.{kind}]\n{name} = {distribution}:it\n")
        (site / f"{distribution}.py").write_text(f"from pipeline.plugin import *\n{source}\n")
        monkeypatch.syspath_prepend(site)
        return info

    yield install
    for name in ("acme", "other"):
        sys.modules.pop(name, None)
