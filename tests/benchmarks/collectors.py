"""The four collectors: how each is started, and what it sends to."""

import json
import re
import shutil
import subprocess

from tests.benchmarks.configs import agent_config, collector_config
from tests.benchmarks.sinks import OtlpSink, RemoteWriteSink
from tests.support.process import OURS, READY, REFERENCE


def _written(config, folder):
    path = folder / "config.yaml"
    path.write_text(json.dumps(config))
    return path


def _output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False).stdout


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
        if not found and shutil.which("dpkg-query"):  # Debian's vmagent does not know its version.
            found = re.search(r"\d+\.\d+\.\d+", _output("dpkg-query", "--show", "victoria-metrics"))
        return found[0] if found else "of unknown version"

    def arguments(self, workload, load, ports, folder):
        return [f"--config={_written(collector_config(workload, load, ports), folder)}"]


class Prometheus(Collector):
    sink = RemoteWriteSink
    ready = "Server is ready"
    is_agent = True
    linger = 1

    def arguments(self, workload, load, ports, folder):
        # The queue has the sizes that later versions default to, which cost less than those of 2.42.
        write = {
            "url": f"http://127.0.0.1:{ports.sink}/",
            "queue_config": {"max_samples_per_send": 2000, "capacity": 10000},
        }
        return [
            "--enable-feature=agent",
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

    def arguments(self, workload, load, ports, folder):
        return [
            f"-promscrape.config={_written(agent_config(workload, load), folder)}",
            f"-remoteWrite.url=http://127.0.0.1:{ports.sink}/",
            f"-remoteWrite.tmpDataPath={folder / 'data'}",
            f"-httpListenAddr=127.0.0.1:{ports.own_metrics}",
        ]


COLLECTORS = {
    "ours": Collector(*OURS),
    "reference": Collector(REFERENCE),
    "prometheus": Prometheus("prometheus"),
    "vmagent": Vmagent("vmagent"),
}
