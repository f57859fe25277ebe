"""Runs the manifests with a real KEDA, HPA and target allocator. Each scenario has a cluster and a network of its own.

The logs of each go to build/e2e/SCENARIO.
"""

import argparse
import asyncio
import importlib
import pkgutil
import shutil
import subprocess
import sys
import time

from tests.e2e import scenarios
from tests.e2e.network import in_new_network
from tests.e2e.site import SkippedError, started_site
from tests.support.process import ROOT

NAMES = [module.name for module in pkgutil.iter_modules(scenarios.__path__)]
LOGS = ROOT / "build/e2e"
_SKIPPED = 77
_STAGGER = 10  # Seconds. Control planes that start all at once starve each other on a small machine.


async def play(name):
    async with started_site(LOGS / name) as site:
        await importlib.import_module(f"{scenarios.__name__}.{name}").run(site)


def start(name):
    folder = LOGS / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = in_new_network(folder, sys.executable, "-m", "tests.e2e", "--inside", name)
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"by default all: {', '.join(NAMES)}")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no scenario named {', '.join(sorted(unknown))}")
    if options.inside:
        try:
            return asyncio.run(play(options.inside))
        except SkippedError as error:
            print(f"{options.inside}: {error}")
            return _SKIPPED

    began, children = time.monotonic(), {}
    for name in options.names or NAMES:
        time.sleep(_STAGGER if children else 0)
        children[name] = start(name)
    results = {name: {0: "passed", _SKIPPED: "skipped"}.get(child.wait(), "FAILED") for name, child in children.items()}
    for name, result in results.items():
        print(f"{result}: {name}")
    print(f"It took {time.monotonic() - began:.0f} s. The logs are in {LOGS.relative_to(ROOT)}.")
    return int("FAILED" in results.values())


sys.exit(main())
