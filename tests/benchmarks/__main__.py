"""CPU per scraped sample and peak memory, ours beside the reference's, one after the other."""

import argparse
import asyncio
import contextlib
import json
import os
import platform
import statistics
import sys
import tempfile
from typing import NamedTuple

import grpc
import yaml

from examples.demo import dcgm
from tests.benchmarks.fleet import SAMPLES_PER_PAGE, Fleet
from tests.support.peers import METRICS_SERVICE, eventually, free_port
from tests.support.process import OURS, REFERENCE, ROOT, collector_process

_EXAMPLE = yaml.safe_load((ROOT / "examples/gpu-autoscaling.yaml").read_text())["processors"]
_KEPT = _EXAMPLE["filter/load"]["metrics"]["include"]["metric_names"]
_WARM_UP_SCRAPES = 4


class Workload(NamedTuple):
    processors: list
    metrics: list
    debug: bool = False


WORKLOADS = {
    "filtered": Workload(["filter/load", "transform/svc", "batch"], _KEPT),
    "all kept": Workload(["transform/svc", "batch"], list(dcgm.METRICS)),
    "no batch, debug": Workload(["filter/load", "transform/svc"], _KEPT, debug=True),
}


class Result(NamedTuple):
    microseconds: float
    mebibytes: float


def config(workload, fleet, sink_port):
    job = {"job_name": "dcgm", "scrape_interval": "1s", "static_configs": fleet.static_configs()}
    exporters = {"otlp_grpc": {"endpoint": f"127.0.0.1:{sink_port}", "compression": "none", "tls": {"insecure": True}}}
    if workload.debug:
        exporters["debug"] = {"verbosity": "detailed", "use_internal_logger": False, "output_paths": [os.devnull]}
    page = {"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": free_port()}}}}
    return {
        "receivers": {"prometheus": {"config": {"scrape_configs": [job]}, "discovery_reload_on_startup": True}},
        "processors": _EXAMPLE | {"batch": {}},
        "exporters": exporters,
        "service": {
            "telemetry": {"metrics": {"readers": [page]}},
            "pipelines": {
                "metrics": {"receivers": ["prometheus"], "processors": workload.processors, "exporters": [*exporters]}
            },
        },
    }


async def measure(command, workload, fleet, seconds):
    requests = []

    async def keep(body, _):
        requests.append(body)  # Read only afterwards, so that the sink takes no CPU from the run.
        return b""

    sink = grpc.aio.server(options=[("grpc.max_receive_message_length", -1)])
    export = {"Export": grpc.unary_unary_rpc_method_handler(keep)}
    sink.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(METRICS_SERVICE, export)])
    sink_port = sink.add_insecure_port("127.0.0.1:0")
    await sink.start()
    async with fleet:
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            json.dump(config(workload, fleet, sink_port), file)
            file.flush()
            async with collector_process(f"--config={file.name}", command=command) as running:
                await eventually(lambda: fleet.served.total() >= _WARM_UP_SCRAPES * fleet.size, "the warm-up", 60)
                cpu, pages = running.cpu_seconds(), fleet.served.total()
                await asyncio.sleep(seconds)
                cpu, pages = running.cpu_seconds() - cpu, fleet.served.total() - pages
                peak = running.peak_mebibytes()
    await sink.stop(None)
    assert "Failed to scrape" not in running.output, f"a scrape failed:\n{running.output[-2000:]}"
    fleet.check(requests, workload.metrics)
    assert pages >= 0.95 * fleet.size * seconds, f"only {pages} scrapes were made in {seconds} s"
    return Result(cpu / (pages * SAMPLES_PER_PAGE) * 1e6, peak)


async def measure_patiently(command, *arguments):
    """On a slow machine the reference may time out on a scrape. It gets more tries, and we get none."""
    for _ in range(0 if command is OURS else 2):
        with contextlib.suppress(AssertionError):
            return await measure(command, *arguments)
    return await measure(command, *arguments)


def cell(numbers, digits):
    return f"{statistics.median(numbers):.{digits}f} ({min(numbers):.{digits}f}-{max(numbers):.{digits}f})"


async def main(options):
    fleet, commands = Fleet(options.targets), {"ours": OURS}
    if REFERENCE.exists() and not options.ours_only:
        commands["reference"] = [REFERENCE]
    elif not options.ours_only:
        print("The reference is missing: `make reference` builds it, with Go.")
    print(f"{options.targets} targets x {SAMPLES_PER_PAGE} series every second, {os.cpu_count()} cores,", end=" ")
    print(f"Python {platform.python_version()}. Median (range) of {options.runs} runs of {options.seconds} s.\n")
    print(
        "| Workload | Collector | CPU, µs per sample | Peak RSS, MiB | CPU against the reference |\n" + "|---" * 5 + "|"
    )
    costs_more = False
    for name in options.workloads or WORKLOADS:
        results = {collector: [] for collector in commands}
        for _ in range(options.runs):
            for collector, command in commands.items():
                try:
                    results[collector].append(await measure_patiently(command, WORKLOADS[name], fleet, options.seconds))
                except AssertionError as error:
                    return f"{name}, {collector}: {error}"
        medians = {
            collector: statistics.median(run.microseconds for run in runs) for collector, runs in results.items()
        }
        for collector, runs in results.items():
            cpu, memory = zip(*runs, strict=True)
            ratio = medians[collector] / medians.get("reference", float("nan"))
            costs_more |= ratio > 1
            print(
                f"| {name} | {collector} | {cell(cpu, 2)} | {cell(memory, 0)} | {ratio:.2f} |".replace("nan", "-"),
                flush=True,
            )
    return "We use more CPU than the reference." if costs_more else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", dest="workloads", action="append", choices=WORKLOADS)
    parser.add_argument("--targets", type=int, default=250)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--ours-only", action="store_true")
    sys.exit(asyncio.run(main(parser.parse_args())))
