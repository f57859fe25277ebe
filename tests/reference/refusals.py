"""Where the reference refused a case, `refusals/` holds our reason.

`python -m tests.reference.refusals [TOPIC...]` writes those of the given topics, or of all. It prints each reason
that changed beside the reference's: check before a commit that the two have the same cause.
"""

import asyncio
import re
import sys
from functools import cache

from tests.reference.case import HERE, load_cases, load_recordings
from tests.reference.harness import run_case
from tests.reference.ours import launch_ours


def path_of(topic):
    return HERE / "refusals" / f"{topic}.txt"


def reason_of(outcome):
    """Without the file and the line, which depend on how the harness writes the config."""
    return re.sub(r"^/[\w.]+:\d+: ", "", outcome["refused"]) if "refused" in outcome else None


@cache
def load_reasons(topic):
    lines = path_of(topic).read_text(encoding="utf-8").splitlines() if path_of(topic).exists() else ()
    return dict(line.split(": ", 1) for line in lines)


async def main(topics):
    cases = load_cases()
    for topic in topics or sorted({case.topic for case in cases}):
        recordings, before, lines = load_recordings(topic), load_reasons(topic), []
        for case in cases:
            if case.topic == topic and "refused" in recordings[case.name] and "we_accept" not in case.spec:
                reason = reason_of(await run_case(case.spec, launch_ours))
                if reason is None or reason != before.get(case.name):
                    print(f"{case}\n  the reference: {recordings[case.name]['refused']}\n  we: {reason or 'ACCEPT IT'}")
                lines += [f"{case.name}: {reason}\n"] if reason else []
        if lines:
            path_of(topic).write_text("".join(lines), encoding="utf-8")
        else:
            path_of(topic).unlink(missing_ok=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
