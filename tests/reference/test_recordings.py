"""Each case gives what the reference Collector gave when it was recorded."""

import contextlib
from functools import cache, partial

import pytest

from pipeline import ConfigError, StartError
from tests.reference.case import load_cases, load_recordings, render
from tests.reference.harness import run_case
from tests.support.process import RefusedError
from tests.support.rig import running

recordings = cache(load_recordings)


@contextlib.asynccontextmanager
async def launch_ours(config_paths, env, gates=(), remember=True):
    try:
        async with running(*config_paths, env=env, gates=gates, remember=remember):
            yield
    except (ConfigError, StartError) as error:
        raise RefusedError(str(error).splitlines()[0]) from error


@pytest.mark.parametrize("remember", [True, False], ids=["remembering", "plain"])
@pytest.mark.parametrize("case", load_cases(), ids=str)
async def test_we_do_as_the_reference_did(case, remember):
    recorded = dict(recordings(case.topic).get(case.name, {}))
    assert recorded.pop("digest", None) == case.digest, "the case is new or changed: run `make record`"

    ours = await run_case(case.spec, partial(launch_ours, remember=remember))

    if "we_accept" in case.spec:
        assert "refused" in recorded
        assert "refused" not in ours
    elif "we_differ" in case.spec:  # What we do instead has a test of its own.
        assert "refused" not in ours
        assert ours != recorded
    elif "refused" in recorded:
        assert "refused" in ours, f"the reference said: {recorded['refused']}"
    else:
        assert render(ours) == render(recorded)
