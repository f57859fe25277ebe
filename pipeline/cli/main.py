"""Parses the arguments and runs a command. A command is a module with `add_arguments` and `main`."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from pipeline.cli import options
from pipeline.errors import PipelineError, suggestion
from pipeline.version import COMMAND, __version__

_COMMANDS = {
    "run": "run the collector until SIGTERM or SIGINT; this is the default",
    "validate": "check a config and start nothing",
    "test": "run your own tests of a config, on a simulated clock",
    "explain": "show what a config does to one page, rule by rule, and export nothing",
    "print-config": "print a config with its defaults filled in and its secrets hidden",
    "schema": "print a JSON Schema of the config, for editors",
    "components": "list the available receivers, processors and exporters",
}
_ALIASES = {"print-initial-config": "print-config"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PipelineError(f"{message} (see {self.prog} --help)")


def _pop_command(given: list[str]) -> str | None:
    """Remove the command's name from the arguments. As in the Collector, it may follow the shared options."""
    for index, word in enumerate(given):
        if not word.startswith("-") and (index == 0 or given[index - 1] not in options.SHARED):
            name = _ALIASES.get(given.pop(index), word)
            if name not in _COMMANDS:
                hint = suggestion(name, _COMMANDS) or "; a config goes after --config"
                raise PipelineError(f'there is no command "{name}"{hint}')
            return name
        if word.startswith("-") and word.partition("=")[0] not in options.SHARED:
            break
    return None


def _parser(command: str | None) -> argparse.ArgumentParser:
    listing = "commands:\n" + "".join(f"  {name:14}{purpose}\n" for name, purpose in _COMMANDS.items())
    parser = _Parser(
        prog=f"{COMMAND} {command}" if command else COMMAND,
        description=_COMMANDS[command] if command else "An OpenTelemetry Collector in Python.",
        epilog=None if command else listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("-v", "--version", action="version", version=f"{COMMAND} version {__version__}")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    given = list(sys.argv[1:] if arguments is None else arguments)
    # Go's flags take the next word whatever it looks like, and a gate that is switched off starts with "-".
    while "--feature-gates" in given[:-1]:
        index = given.index("--feature-gates")
        given[index : index + 2] = ["=".join(given[index : index + 2])]
    try:
        name = _pop_command(given)
        command, parser = importlib.import_module(f"pipeline.cli.{(name or 'run').replace('-', '_')}"), _parser(name)
        command.add_arguments(parser)
        return int(command.main(parser.parse_args(given)) or 0)
    except PipelineError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:  # Before anything had started.
        return 0
