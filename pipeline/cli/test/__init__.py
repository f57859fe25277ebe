"""Run users' own tests of a config.

`run` reads a file by the schema in `settings`. `case_runner` feeds each test to a simulation, and `checks` judges it.
"""

import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.cli.output import write
from pipeline.cli.test import report
from pipeline.cli.test.run import run_file
from pipeline.errors import PipelineError, describe


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a YAML file of tests; docs/guides/testing.md has its keys")
    add("--junit", metavar="FILE", help="write the results there too, as JUnit XML")


def main(options: Namespace) -> int:
    if options.junit and Path(options.junit).suffix.lower() in {".yaml", ".yml"}:  # As in `--junit tests/*.yaml`.
        raise PipelineError(f"--junit would overwrite {options.junit}; it takes the name of an XML file to write")
    results = []
    try:
        for path in options.files:
            for result in run_file(path):
                results.append(result)
                write(report.result_text(result) + "\n")
    except KeyboardInterrupt:  # An interrupted run must not look like a pass.
        return 128 + signal.SIGINT
    write(f"\n{report.summary(results)}\n")
    if options.junit:
        try:
            Path(options.junit).parent.mkdir(parents=True, exist_ok=True)
            Path(options.junit).write_bytes(report.junit_xml(results))
        except OSError as error:
            raise PipelineError(f"cannot write {describe(error)}") from None
    return 0 if all(result.verdict == "ok" for result in results) else 1
