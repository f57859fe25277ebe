import re
import signal
import subprocess
import sys

import aiohttp
import pytest

from pipeline.cli.main import main
from tests.support.peers import eventually, free_port
from tests.support.process import ROOT, collector_process, spawned
from tests.support.programs import program


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_each_example_is_valid_without_a_warning(path, capsys):
    assert main(["validate", f"--config={path}"]) == 0
    assert capsys.readouterr().err == ""


def test_prometheus_takes_the_gpu_rules_too():
    command = [program("promtool"), "check", "rules", ROOT / "examples/rules/gpu.yaml"]
    assert "SUCCESS: 4 rules found" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


async def test_the_laptop_example_prints_the_collectors_own_metrics(tmp_path):
    # On a port of its own, as the developer may well have a collector running.
    port, path = free_port(), tmp_path / "collector.yaml"
    path.write_text((ROOT / "examples/collector.yaml").read_text().replace("8888", str(port)))
    page = f"--set=service.telemetry.metrics.address=localhost:{port}"

    async with collector_process(f"--config={path}", page, env={"USER": "ann"}) as process:
        await eventually(lambda: "process.memory_rss{user=ann} " in process.output)

    assert "\twarn\t" not in process.output


async def test_the_demo_scales_from_1_to_4_and_ends_on_ctrl_c():
    async with spawned(sys.executable, "-m", "examples.demo") as demo:
        await eventually(lambda: "-> 4" in demo.output, max_wait=60)
        address = re.search(r"The status page is at (\S+)", demo.output)[1]
        async with aiohttp.request("GET", f"{address}api/queries") as response:
            assert (await response.json())["items"][0]["scaled_object"] == "llama"
        assert await demo.stop(signal.SIGINT) == 0

    assert "1 -> 2" in demo.output
    assert "Traceback" not in demo.output
