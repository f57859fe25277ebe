"""Record what the reference Collector does: python -m tests.reference.record [--all] [PATTERN...]"""

import argparse
import asyncio
import fnmatch
import itertools
from functools import partial

from tests.reference import cluster
from tests.reference.case import load_cases, load_recordings, save_recordings
from tests.reference.harness import run_case
from tests.support.process import REFERENCE, ROUTING_REFERENCE, collector_process

_AT_ONCE = 6  # A case mostly waits for its next scrape.


def launch_reference(config_paths, env, gates=(), binary=REFERENCE):
    arguments = [*(f"--config={path}" for path in config_paths), *(f"--feature-gates={gate}" for gate in gates)]
    return collector_process(*arguments, command=[binary], env=env)


async def record(patterns, again):
    room = asyncio.Semaphore(_AT_ONCE)

    def is_due(name, digest, previous):
        is_current = previous and previous["digest"] == digest
        return (again or not is_current) and any(fnmatch.fnmatch(name, pattern) for pattern in patterns)

    async def run(case, previous):
        if not is_due(str(case), case.digest, previous):
            return previous
        async with room:
            binary = ROUTING_REFERENCE if case.spec.get("reference") == "routing" else REFERENCE
            outcome = await run_case(case.spec, partial(launch_reference, binary=binary))
        print(case, outcome.get("refused", "recorded"))
        return {"digest": case.digest, **outcome}

    for topic, group in itertools.groupby(load_cases(), lambda case: case.topic):
        cases, recorded = list(group), load_recordings(topic)
        if not any(fnmatch.fnmatch(str(case), pattern) for case in cases for pattern in patterns):
            continue
        outcomes = await asyncio.gather(*(run(case, recorded.get(case.name)) for case in cases))
        save_recordings(topic, {case.name: outcome for case, outcome in zip(cases, outcomes, strict=True) if outcome})

    if is_due("cluster/operator", cluster.DIGEST, load_recordings("cluster")):
        exported, _ = await cluster.run_cluster([REFERENCE])
        save_recordings("cluster", {"digest": cluster.DIGEST, "exported": exported})
        print("cluster/operator recorded")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="topic/name, with wildcards")
    parser.add_argument("--all", action="store_true", help="also record cases that have not changed")
    arguments = parser.parse_args()
    asyncio.run(record(arguments.patterns, arguments.all))
