"""Where we mean to differ from a recording, `differences/` holds the exact difference.

`python -m tests.reference.differences TOPIC/NAME...` writes those of the given cases, to be read before a commit.
"""

import asyncio
import difflib
import sys

from tests.reference.case import HERE, load_cases, load_recordings, render
from tests.reference.harness import run_case
from tests.reference.ours import launch_ours


def path_of(case):
    return HERE / "differences" / case.topic / f"{case.name}.diff"


def difference(recorded, ours):
    before, after = (f"{render(one)}\n".splitlines(keepends=True) for one in (recorded, ours))
    return "".join(difflib.unified_diff(before, after, "the reference", "ours", n=0))


async def main(names):
    cases = {str(case): case for case in load_cases()}
    for case in (cases[name] for name in names):
        recorded = {key: value for key, value in load_recordings(case.topic)[case.name].items() if key != "digest"}
        text = difference(recorded, await run_case(case.spec, launch_ours))
        path_of(case).parent.mkdir(parents=True, exist_ok=True)
        path_of(case).write_text(text, encoding="utf-8")
        print(case, text, sep="\n")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
