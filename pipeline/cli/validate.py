"""Check a config as start-up would, and start nothing."""

import sys
from argparse import Namespace

from pipeline.cli.options import add_config_arguments, prepare

add_arguments = add_config_arguments


def main(options: Namespace) -> None:
    _, service = prepare(options)
    for warning in (*service.config_warnings(), *service.rule_problems()):
        print(f"Warning: {warning}", file=sys.stderr)
