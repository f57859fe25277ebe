"""Runs a case's config in this process."""

import contextlib

from pipeline import ConfigError, StartError
from tests.support.process import RefusedError
from tests.support.rig import running


@contextlib.asynccontextmanager
async def launch_ours(config_paths, env, gates=(), memoize=True):
    try:
        async with running(*config_paths, env=env, gates=gates, memoize=memoize):
            yield
    except (ConfigError, StartError) as error:
        raise RefusedError(str(error).splitlines()[0]) from error
