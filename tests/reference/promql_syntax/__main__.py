"""Give Prometheus 3 and our parser the same generated queries, and print those on which they differ."""

import argparse
import asyncio
import json
import sys
from pathlib import Path

import aiohttp

from tests.reference.promql_syntax.generate import query
from tests.reference.promql_syntax.shapes import our_shape, their_shape
from tests.support.prometheus3 import prometheus3

RECORDING = Path(__file__).with_name("recording.jsonl")
_RECORDED_CASES = 1_000
_NAN_OFFSET = "-9223372036854,"  # Prometheus takes NaN as 292 years, which is an accident of the conversion.


async def _ask(session, text):
    """Return the shape of the query, and the error if there is one."""
    async with session.post("/api/v1/parse_query", data={"query": text}) as response:
        answer = await response.json()
    if "durationExpr" in str(answer):  # Prometheus checks the results of such arithmetic only when it runs the query.
        async with session.post("/api/v1/query", data={"query": text}) as response:
            answer = await response.json() if response.status == 400 else answer
    return (their_shape(answer["data"]), "") if "data" in answer else (None, answer["error"])


async def main():
    parser = argparse.ArgumentParser(prog="python -m tests.reference.promql_syntax", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--record", action="store_true", help="rewrite the recording that `make test` uses, and stop")
    options = parser.parse_args()
    accepted = differences = on_purpose = 0
    async with prometheus3({}) as prometheus, aiohttp.ClientSession(prometheus.url) as session:
        if options.record:
            texts = [query(options.seed, index) for index in range(_RECORDED_CASES)]
            lines = [json.dumps([text, (await _ask(session, text))[0]], separators=(",", ":")) for text in texts]
            RECORDING.write_text("\n".join(lines) + "\n")
            return 0
        for index in range(options.cases):
            text = query(options.seed, index)
            (theirs, error), ours = await _ask(session, text), our_shape(text)
            accepted += theirs is not None
            if ours is None and _NAN_OFFSET in str(theirs):
                on_purpose += 1
            elif ours != theirs or (ours is not None and our_shape(text, unquoted=True) != ours):
                differences += 1
                print(f"{text!r}\n  Prometheus: {theirs or error}\n  Ours: {ours}")
    print(f"{options.cases:,} queries, of which Prometheus accepts {accepted:,}; {differences} differences")
    print(f"We refuse {on_purpose} more on purpose, for `offset NaN`")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
