"""The four collectors: how each is started, and what it sends to."""

import json
import re
import shutil
import subprocess

from tests.benchmarks.configs import agent_config, collector_config
from tests.benchmarks.sinks import OtlpSink, RemoteWriteSink
from tests.support.process import OURS, READY, REFERENCE, ROOT
from tests.support.prometheus3 import PROMETHEUS


def _written(config, folder):
    path = folder / "config.yaml"
    path.write_text(json.dumps(config))
    return path


def _output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False).stdout


def _module_version(peer, module):
    """A program that is built from its Go module does not know its version."""
    return re.search(rf"github.com/{module} v(\S+)", (ROOT / "tests/reference" / peer / "go.mod").read_text())[1]


class Collector:
    sink = OtlpSink
    ready = READY
    is_agent = False
    linger = 0.5  # Seconds for the window's last scrapes to get where a shutdown no longer drops them.

    def __init__(self, *program):
        self.program = [str(part) for part in program]

    @property
    def installed(self):
        return bool(shutil.which(self.program[0]))

    def version(self):
        found = re.search(r"\d+\.\d+\.\d+", _output(*self.program, "--version"))
        return found[0] if found else "of unknown version"

    def arguments(self, workload, load, ports, folder):
        return [f"--config={_written(collector_config(workload, load, ports), folder)}"]


class Prometheus(Collector):
    sink = RemoteWriteSink
    ready = "Server is ready"
    is_agent = True
    linger = 1

    def version(self):
        """The module v0.315.1 is the release 3.15.1."""
        return re.sub(r"0\.(\d)0?(\d+)", r"\1.\2", _module_version("prometheus", "prometheus/prometheus"), count=1)

    def arguments(self, workload, load, ports, folder):
        write = {"url": f"http://127.0.0.1:{ports.sink}/"}
        return [
            "--agent",
            f"--config.file={_written(agent_config(workload, load) | {'remote_write': [write]}, folder)}",
            f"--storage.agent.path={folder / 'data'}",
            f"--web.listen-address=127.0.0.1:{ports.own_metrics}",
            "--scrape.discovery-reload-interval=1s",
        ]


class Vmagent(Collector):
    sink = RemoteWriteSink
    ready = "started vmagent"
    is_agent = True
    linger = 2.5  # It flushes once a second, and at shutdown writes what is left to disk.

    def version(self):
        return _module_version("vmagent", "VictoriaMetrics/VictoriaMetrics")

    def arguments(self, workload, load, ports, folder):
        return [
            f"-promscrape.config={_written(agent_config(workload, load), folder)}",
            f"-remoteWrite.url=http://127.0.0.1:{ports.sink}/",
            "-remoteWrite.forcePromProto",  # As Prometheus sends. Its own protocol has zstd in place of snappy.
            f"-remoteWrite.tmpDataPath={folder / 'data'}",
            f"-httpListenAddr=127.0.0.1:{ports.own_metrics}",
        ]


COLLECTORS = {
    "ours": Collector(*OURS),
    "reference": Collector(REFERENCE),
    "prometheus": Prometheus(PROMETHEUS),
    "vmagent": Vmagent(ROOT / "build/vmagent/vmagent"),
}
