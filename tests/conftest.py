import asyncio
import logging
import sys
import traceback
import weakref

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.kubernetes"]  # One `cluster` for all folders.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_internal_error(caplog):
    """The collector outlives its own bugs, so a test could pass over one."""
    caplog.set_level(logging.INFO, "pipeline")
    yield
    faults = [
        record.fields for record in caplog.get_records("call") if record.getMessage().startswith("Internal error")
    ]
    assert not faults, faults[0]["traceback"]


@pytest.fixture(autouse=True)
def no_exception_left_in_a_task():
    """asyncio reports one only when the task is freed, which in a cycle may be during a later test, or never."""
    tasks, reports = weakref.WeakSet(), []
    loops = weakref.WeakSet()  # This test's, so that it is not blamed for what an earlier one left.
    create_task, report = asyncio.BaseEventLoop.create_task, asyncio.BaseEventLoop.call_exception_handler

    def noting_task(loop, *arguments, **options):
        tasks.add(task := create_task(loop, *arguments, **options))
        loops.add(loop)
        return task

    def noting_report(loop, context):
        if loop in loops and "never retrieved" in context["message"]:
            reports.append(f"{context.get('future')}\n{''.join(traceback.format_exception(context['exception']))}")
        report(loop, context)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncio.BaseEventLoop, "create_task", noting_task)
        patch.setattr(asyncio.BaseEventLoop, "call_exception_handler", noting_report)
        yield
    for task in list(tasks):
        if task._log_traceback:  # It has failed, and nobody has asked how.
            reports.append(f"{task}\n{''.join(traceback.format_exception(task.exception()))}")
    assert not reports, f"an exception was never retrieved: {reports[0]}"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a plug-in whose entry point is the name `it` in the given source."""

    def install(kind, name, source, distribution="acme"):
        site = tmp_path / distribution
        (info := site / f"{distribution}-2.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {distribution}\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text(f"[otel_pipeline.{kind}]\n{name} = {distribution}:it\n")
        (site / f"{distribution}.py").write_text(f"from pipeline.plugin import *\n{source}\n")
        monkeypatch.syspath_prepend(site)
        return info

    yield install
    for name in ("acme", "other"):
        sys.modules.pop(name, None)
