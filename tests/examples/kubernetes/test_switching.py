"""The changes in docs/guides/switching.md, applied to the manifest that it starts from."""

import re
from pathlib import Path

import yaml

from tests.examples.kubernetes.layouts import central_scaler, run_with_allocator
from tests.support.pods import OPERATED, from_checkout, the
from tests.support.process import ROOT

BEFORE = Path(__file__).with_name("before_switching.yaml")
COLLECTOR, SAFE, SCALER_INSIDE = re.findall(r"```diff\n(.*?)```", (ROOT / "docs/guides/switching.md").read_text(), re.S)


def changed(*diffs):
    text = BEFORE.read_text()
    for hunk in "@@\n".join(diffs).split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("\n" + "".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return list(yaml.safe_load_all(text))


async def test_the_changed_collector_feeds_the_central_scaler(tmp_path):
    objects, launch = changed(COLLECTOR, SAFE), from_checkout(tmp_path)
    async with central_scaler(launch) as routes:
        output = await run_with_allocator(objects, launch, routes)

    assert "svc: Str(llama)" in output
    assert "otel-pipeline" in the(OPERATED, objects)["spec"]["image"]
    assert "Name: up\n" in output
    assert "fallback" not in the("ScaledObject", objects)["spec"]


async def test_the_collector_answers_keda_itself_on_the_declared_port(tmp_path):
    await run_with_allocator(changed(COLLECTOR, SAFE, SCALER_INSIDE), from_checkout(tmp_path), {})
