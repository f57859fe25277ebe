"""Prometheus 3's answers for one seed, for the tests that run without it."""

import json
import lzma
from pathlib import Path

from tests.reference.promql.questions import question
from tests.reference.promql.series import requests
from tests.reference.promql.servers import fed_prometheus

_PATH = Path(__file__).with_name("recording.jsonl.xz")
_SEED, _CASES = 0, 600


def recorded_requests():
    return requests(_SEED)


def recorded_answers():
    """Return each question with Prometheus's answer."""
    lines = [json.loads(line) for line in lzma.decompress(_PATH.read_bytes()).splitlines()]
    questions = [question(_SEED, index) for index in range(_CASES)]
    is_current = [text for text, _ in lines] == [str(one) for one in questions]
    assert is_current, "the generator has changed; run `make compare-promql ARGS=--record`"
    return [(asked, answer) for asked, (_, answer) in zip(questions, lines, strict=True)]


async def record():
    async with fed_prometheus(recorded_requests()) as prometheus:
        questions = (question(_SEED, index) for index in range(_CASES))
        lines = [json.dumps([str(asked), await prometheus.ask(asked)]) for asked in questions]
    _PATH.write_bytes(lzma.compress("\n".join(lines).encode()))
