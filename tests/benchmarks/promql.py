"""Our collector and Prometheus 3 side by side. Each scrapes 50,000 series every 5 s, and answers one PromQL query."""

import argparse
import asyncio
import contextlib
import gc
import http.client
import json
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from tests.benchmarks.checks import RunError, missed_scrapes
from tests.benchmarks.child import started
from tests.benchmarks.fleet import Fleet
from tests.benchmarks.promql_checks import HISTOGRAM, QUERY, check_answers, check_series, right_answers
from tests.benchmarks.scaler import stalls
from tests.benchmarks.vllm_page import VllmServer, VllmServerAsGauges
from tests.support.peers import free_port
from tests.support.process import OURS, READY
from tests.support.prometheus3 import PROMETHEUS
from tests.support.rig import location

_PODS, _INTERVAL = 100, 5
# KEDA and the HPA ask 6 times a minute for a ScaledObject. So this is 50 of them, one for every two pods.
_QUERIES_PER_SECOND = 5
_WARM_UP = 135  # Seconds: discovery, the first round, and the store's default retention.
_LONGEST_P99, _MAX_RSS_RATIO, _MAX_CPU_RATIO = 20, 0.5, 1
_API, _KEDA = "/api/v1/query", "/keda/api/v1/query"
_RATE_INTERVALS = {_API: 11, _KEDA: 12}  # The scaler's rate also takes the sample at the start of its range.

# The page, and the routes that we are asked on, one after the other. Prometheus is always asked on its own.
WORKLOADS = {"histograms": (VllmServer, [_API, _KEDA]), "gauges": (VllmServerAsGauges, [_API])}
_BUDGETED = "histograms", _API


class Figures(NamedTuple):
    median: float
    p99: float
    cores: float
    scraping_cores: float
    query_cpu: float  # In ms: what answering adds to scraping, for each query.
    peak: float


def ask(connection, path, query):
    connection.request("GET", f"{path}?{urlencode({'query': query})}")
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise RunError(f"{path} gave {response.status} for {query}: {body[:500]}")
    return json.loads(body)["data"]["result"]


def keep_asking(port, path, start, seconds):
    """In a process of its own, as KEDA is. A query's time counts from when it was due, so no stall is missed."""
    gc.disable()  # Its pauses here would pass for the server's.
    rng, times, answers = random.Random(1), [], {}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.connect()
        for turn in range(seconds * _QUERIES_PER_SECOND):
            due = start + (turn + rng.random() / 2) / _QUERIES_PER_SECOND  # Out of step with the scrapes.
            time.sleep(max(0, due - time.monotonic()))
            result = ask(connection, path, QUERY)
            times.append((time.monotonic() - due) * 1000)
            answers[time.monotonic()] = float(result[0]["value"][1]) if len(result) == 1 else float("nan")
    return times, answers


class Server:
    """A process with its own copy of the targets, and its own client."""

    def __init__(self, name, page):
        self.name, self.port, self.grpc_port = name, free_port(), free_port()
        self.fleet = Fleet(map(page, range(_PODS)), gzip=True)

    async def start(self, stack):
        await stack.enter_async_context(self.fleet)
        for target in self.fleet.targets:
            target.labels = {"namespace": "inference", "pod": f"llama-6c9f7d8b4-n{target.page.node}"}
        job = {"job_name": "vllm", "scrape_interval": f"{_INTERVAL}s", "static_configs": self.fleet.static_configs()}
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        command, ready = self._prometheus(job, folder) if self.name == "Prometheus" else self._ours(job)
        self.child = await stack.enter_async_context(started(command, folder))
        await self.child.until(lambda: ready in self.child.log(), "it was ready")
        self._client = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        self._client.submit(stalls, 0)  # It starts during the warm-up.

    def _ours(self, job):
        scaler = {"endpoint": f"127.0.0.1:{self.grpc_port}", "http_endpoint": f"127.0.0.1:{self.port}"}
        config = {
            "receivers": {"prometheus": {"config": {"scrape_configs": [job]}}},
            "exporters": {"keda_scaler": scaler},
            "service::telemetry::metrics::address": f"127.0.0.1:{free_port()}",
            "service::pipelines::metrics": {"receivers": ["prometheus"], "exporters": ["keda_scaler"]},
        }
        return [*OURS, f"--config={location(config)}"], READY

    def _prometheus(self, job, folder):
        (folder / "config.yaml").write_text(json.dumps({"scrape_configs": [job]}))
        places = f"--config.file={folder}/config.yaml", f"--storage.tsdb.path={folder}/data"
        return [PROMETHEUS, *places, f"--web.listen-address=127.0.0.1:{self.port}"], "Server is ready"

    async def query(self, query):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            return await asyncio.to_thread(ask, connection, _API, query)

    async def cores_while_scraping(self, seconds):
        cpu = self.child.cpu_seconds()
        await asyncio.sleep(seconds)
        return (self.child.cpu_seconds() - cpu) / seconds

    async def answering(self, path, start, seconds, scraping_cores):
        asked = self._client.submit(keep_asking, self.port, path, start, seconds)
        await asyncio.sleep(start - time.monotonic())
        cores = await self.cores_while_scraping(seconds)
        times, answers = await asyncio.wrap_future(asked)
        with self._named():
            check_answers(answers.values(), right_answers(self.fleet.targets, answers, _RATE_INTERVALS[path]))
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
        query_cpu = (cores - scraping_cores) / _QUERIES_PER_SECOND * 1000
        return Figures(median, p99, cores, scraping_cores, query_cpu, self.child.mebibytes("VmHWM"))

    async def check_scrapes(self, start):
        with self._named():
            if missed := missed_scrapes(self.fleet.targets, _INTERVAL, start, time.monotonic()):
                raise RunError(f"{missed} scrapes were missed")
            [fewest] = await self.query(f"min(count_over_time({HISTOGRAM}_bucket[1m]))")
            if float(fewest["value"][1]) < _RATE_INTERVALS[_API]:
                raise RunError(f"a series has only {fewest['value'][1]} samples of the last minute")
            for target in self.fleet.targets:
                check_series(target, await self.query(f'{{instance="{target.instance}"}}'))

    @contextlib.contextmanager
    def _named(self):
        try:
            yield
        except RunError as error:
            raise RunError(f"{self.name}: {error}") from None


async def measure(workload, seconds):
    """Yields each route, our figures, Prometheus's, and how long the machine stalled. Both have the same minutes."""
    page, paths = WORKLOADS[workload]
    ours, theirs = servers = Server("Ours", page), Server("Prometheus", page)
    async with contextlib.AsyncExitStack() as stack:
        for server in servers:
            await server.start(stack)
        sleeper = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        sleeper.submit(stalls, 0)
        gc.freeze()  # This process serves the pages, and its pauses would make scrapes late.
        await asyncio.sleep(_WARM_UP)
        began = time.monotonic()
        scraping = await asyncio.gather(*(server.cores_while_scraping(seconds // 2) for server in servers))
        for path in paths:
            start = time.monotonic() + 1
            figures = await asyncio.gather(
                ours.answering(path, start, seconds, scraping[0]),
                theirs.answering(_API, start + 0.5 / _QUERIES_PER_SECOND, seconds, scraping[1]),  # They take turns.
                asyncio.wrap_future(sleeper.submit(stalls, seconds)),
            )
            yield path, *figures
        for server in servers:
            await server.check_scrapes(began)


def misses(ours, theirs):
    if ours.p99 >= _LONGEST_P99:
        yield f"Our p99 is {ours.p99:.1f} ms, and not under {_LONGEST_P99}."
    if ours.peak > _MAX_RSS_RATIO * theirs.peak:
        yield f"Our peak RSS is {ours.peak / theirs.peak:.2f} of Prometheus's, and over {_MAX_RSS_RATIO}."
    if ours.cores > _MAX_CPU_RATIO * theirs.cores:
        yield f"Our CPU is {ours.cores / theirs.cores:.2f} of Prometheus's, and over {_MAX_CPU_RATIO}."


async def main(options):
    if not PROMETHEUS.exists():
        return f"{PROMETHEUS} is missing; run `make build/prometheus/built`."
    print(f"\n{QUERY} over {_PODS} pods, {_QUERIES_PER_SECOND} times a second for {options.seconds} s.\n")
    print(
        "| Pages | Server | Median, ms | p99, ms | CPU, cores | Scraping alone, cores | CPU for a query, ms "
        "| Peak RSS, MiB | Machine stalled, ms |\n" + "|---" * 9 + "|"
    )
    failures = []
    for workload in options.workloads or WORKLOADS:
        try:
            async for path, ours, theirs, stalled in measure(workload, options.seconds):
                for name, figures in ("Ours, under `/keda`" if path == _KEDA else "Ours", ours), ("Prometheus", theirs):
                    cells = "{:.1f} | {:.1f} | {:.3f} | {:.3f} | {:.1f} | {:.0f}".format(*figures)
                    print(f"| {workload} | {name} | {cells} | {stalled:.0f} |", flush=True)
                if (workload, path) == _BUDGETED:
                    failures += misses(ours, theirs)
        except RunError as error:
            failures.append(f"The run on {workload} failed. {error}")
    return "\n".join(failures) or 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", dest="workloads", action="append", choices=WORKLOADS)
    parser.add_argument("--seconds", type=int, default=120, help="how long each route is asked; a multiple of 10")
    sys.exit(asyncio.run(main(parser.parse_args())))
