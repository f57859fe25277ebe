"""Each case gives what the reference Collector gave when it was recorded."""

from functools import cache, partial

import pytest

from tests.reference.case import load_cases, load_recordings, render
from tests.reference.differences import difference, path_of
from tests.reference.harness import run_case
from tests.reference.ours import launch_ours
from tests.reference.refusals import load_reasons, reason_of

recordings = cache(load_recordings)


@pytest.mark.parametrize("memoize", [True, False], ids=["memoized", "plain"])
@pytest.mark.parametrize("case", load_cases(), ids=str)
async def test_we_do_as_the_reference_did(case, memoize):
    recorded = dict(recordings(case.topic).get(case.name, {}))
    assert recorded.pop("digest", None) == case.digest, "the case is new or changed: run `make record`"

    ours = await run_case(case.spec, partial(launch_ours, memoize=memoize))

    if case.spec.keys() & {"we_accept", "we_differ"}:
        assert "refused" not in ours
        assert ("refused" in recorded) == ("we_accept" in case.spec)
        assert ours != recorded
        assert difference(recorded, ours) == path_of(case).read_text(encoding="utf-8")
    elif "refused" in recorded:
        assert "refused" in ours, f"the reference said: {recorded['refused']}"
        hint = f"if this is right, run `python -m tests.reference.refusals {case.topic}`"
        assert reason_of(ours) == load_reasons(case.topic).get(case.name), hint
    else:
        assert render(ours) == render(recorded)
