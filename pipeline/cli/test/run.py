"""Reads a test file and runs each of its tests."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from unittest import mock

from pipeline.cli.test.case_runner import CaseRunner
from pipeline.cli.test.isolation import in_new_process
from pipeline.cli.test.report import CaseResult, Failure
from pipeline.cli.test.settings import Suite
from pipeline.config.decode import Decoder
from pipeline.config.node import Node
from pipeline.config.providers import read_file
from pipeline.config.settings import require
from pipeline.config.sources import location_for_override
from pipeline.config.yaml_reader import read_documents
from pipeline.errors import ConfigError, PipelineError, SettingError, within
from pipeline.runtime import entry_points
from pipeline.service.config import CollectorConfig, load
from pipeline.simulation import Simulation

_NOT_A_FILE = re.compile(r"(yaml|env|https?):")
_CONFIG_KEYS = ("receivers", "service", "apiVersion")


def run_file(path: str, *, memoize: bool = True) -> Iterator[CaseResult]:
    try:
        root, suite = _read(path)
    except PipelineError as error:
        yield CaseResult(path, "", error=str(error))
        return
    for index, case in enumerate(suite.tests):
        started = time.perf_counter()
        try:
            result = _run(path, root, suite, index, memoize, is_isolated=False)
            result = result or in_new_process(partial(_run, path, root, suite, index, memoize, is_isolated=True))
        except PipelineError as error:
            result = CaseResult(path, case.name, error=str(error))
        assert result
        yield result._replace(seconds=time.perf_counter() - started)


def _read(path: str) -> tuple[Node, Suite]:
    documents = [node for node in read_documents(read_file(path), path) if node.value is not None]
    root = documents[0] if documents else Node(None, path, 0)
    try:
        require(documents, "the file is empty")
        require(not any(map(root.find, _CONFIG_KEYS)), "this is a config; a file of tests names one under `config`")
        if len(documents) > 1:
            raise ConfigError(documents[1].locate((), "a file of tests is one YAML document"))
        return root, Decoder(warn=lambda _path, _message: None).block(Suite, root, ())
    except SettingError as error:
        raise root.error(error) from None


def _run(path: str, root: Node, suite: Suite, index: int, memoize: bool, *, is_isolated: bool) -> CaseResult | None:
    """Run one test. Return None if it may run user code, and so needs a process of its own."""
    case, folder = suite.tests[index], Path(path).parent
    written = root.find("tests", index) or root
    sources = [uri if _NOT_A_FILE.match(uri) else f"file:{folder / uri.removeprefix('file:')}" for uri in suite.config]
    if not is_isolated and entry_points.any_installed():
        return None
    try:
        with within("tests", index), _environment({**suite.env, **case.env}):
            config = load([*sources, *map(location_for_override, (*suite.set, *case.set))])
            if not is_isolated and _runs_user_code(config):
                return None
            with Simulation(config, memoize=memoize) as simulation:
                runner = CaseRunner(simulation, case, folder)
                failures = [
                    Failure(f"{path}:{(written.find(*keys) or written).line}", mismatch)
                    for keys, mismatch in runner.run()
                ]
                notes = [*simulation.notes, *(runner.hints() if failures else ())]
    except PipelineError as error:
        return CaseResult(path, case.name, error=str(root.error(error) if isinstance(error, SettingError) else error))
    return CaseResult(path, case.name, failures, notes)


def _runs_user_code(config: CollectorConfig) -> bool:
    return any(one.RUNS_USER_CODE for classes in config.topology.classes.values() for one in classes.values())


def _environment(variables: Mapping[str, str]) -> AbstractContextManager[object]:
    """Replace the environment with variables, so that a test gives the same result on every machine."""
    kept = {name: value for name, value in os.environ.items() if name == "SYSTEMROOT"}  # For event loops on Windows.
    return mock.patch.dict(os.environ, {**kept, **variables}, clear=True)
