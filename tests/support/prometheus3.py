"""Prometheus 3 as a child process. It takes too long to build for CI, so only `make` targets use it."""

import contextlib
import tempfile
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support.peers import eventually, free_port
from tests.support.process import ROOT, Process, RefusedError, spawned

PROMETHEUS = ROOT / "build" / "prometheus" / "prometheus"
PROMTOOL = ROOT / "build" / "prometheus" / "promtool"
_READY = "Server is ready to receive web requests"


class Prometheus(NamedTuple):
    url: str
    process: Process


@contextlib.asynccontextmanager
async def prometheus3(config, *flags, env=None):
    """Run it on loopback with an empty database. `config` is the content of its configuration file, as a dict."""
    if not PROMETHEUS.exists():
        raise FileNotFoundError(f"{PROMETHEUS} is missing; run `make build/prometheus/built`")
    address = f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory(prefix="prometheus-") as folder:
        path = Path(folder, "prometheus.yml")
        path.write_text(yaml.safe_dump(config))
        places = f"--config.file={path}", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"
        async with spawned(PROMETHEUS, *places, *flags, env=env, cwd=folder) as process:
            await eventually(
                lambda: _READY in process.output or process.child.returncode is not None, "Prometheus", max_wait=60
            )
            if _READY not in process.output:
                raise RefusedError(process.output)
            yield Prometheus(f"http://{address}", process)
