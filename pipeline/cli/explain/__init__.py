"""Show what a config does to one page, stage by stage and rule by rule.

`run` simulates the `input`, and builds a `report` from `scrape`, `pipelines` and `findings`. `text` renders it.
"""

import gc
import json
import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import is_dataclass
from typing import Any

from pipeline.cli.explain.input import ExplainInput
from pipeline.cli.explain.run import ExplainOptions, explain
from pipeline.cli.explain.text import TextStyle, render
from pipeline.cli.options import add_config_arguments, read_config, read_gates
from pipeline.cli.output import write
from pipeline.errors import ConfigError, PipelineError
from pipeline.service.config import CollectorConfig

_MIN_WIDTH, _MAX_WIDTH = 60, 110


def add_arguments(parser: ArgumentParser) -> None:
    add_config_arguments(parser)
    add = parser.add_argument
    add("--input", required=True, metavar="PAGE", help="a saved page or OTLP JSON, a URL, or - for standard input")
    add("--label", action="append", default=[], metavar="NAME=VALUE", help="a label of the target")
    add("--job", metavar="NAME", help="the scrape job that the page belongs to")
    add("--pipeline", metavar="NAME", help="show only this pipeline")
    add("--metric", action="append", default=[], metavar="NAME", help="show only this metric, and more of it")
    add("--query", action="append", default=[], help="give the scaler's answer to this metricQuery")
    add("--format", choices=["text", "json"], default="text")


def main(options: Namespace) -> int:
    labels = dict(map(_label, options.label))
    asked = ExplainOptions(labels, options.job, options.pipeline, options.metric, options.query)
    config = _read_config(options)
    gates = read_gates(options, config)
    gc.disable()  # Collections would traverse every point many times.
    try:
        report = explain(config, gates, ExplainInput(options.input), asked)
    finally:
        gc.enable()
    if options.format == "json":
        write(json.dumps(_plain(report), indent=2) + "\n")
    else:
        is_terminal = sys.stdout.isatty()
        colour = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        width = min(max(shutil.get_terminal_size().columns, _MIN_WIDTH), _MAX_WIDTH) if is_terminal else _MAX_WIDTH
        write(render(report, TextStyle(colour, width, in_full=bool(options.metric))))
    return int(any(finding.kind == "error" for finding in report.findings))


def _read_config(options: Namespace) -> CollectorConfig:
    try:
        return read_config(options)
    except ConfigError as error:
        if "::target_allocator::collector_id: " not in str(error):
            raise
    os.environ["POD_NAME"] = "collector-0"  # The operator sets it. No allocator is contacted, so any name works.
    return read_config(options)


def _label(given: str) -> tuple[str, str]:
    name, equals, value = given.partition("=")
    if not (name and equals):
        raise PipelineError(f"--label {given}: expected NAME=VALUE")
    return name, value


def _plain(value: Any) -> Any:
    if is_dataclass(value) or hasattr(value, "_asdict"):
        members = value._asdict() if isinstance(value, tuple) else vars(value)  # type: ignore[attr-defined]
        return {key: _plain(member) for key, member in members.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
