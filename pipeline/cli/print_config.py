"""Print the resolved config, with defaults filled in."""

import json
import sys
from argparse import ArgumentParser, Namespace

import yaml

from pipeline.cli.options import add_config_arguments, prepare
from pipeline.config.dump import dump


def add_arguments(parser: ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--mode", choices=["redacted", "unredacted"], default="redacted")
    parser.add_argument("--format", choices=["yaml", "json"], default="yaml")


def main(options: Namespace) -> None:
    config, _ = prepare(options)
    sections = {
        section: {component_id: definition.settings for component_id, definition in definitions.items()}
        for section, definitions in config.definitions.items()
    }
    redact = options.mode == "redacted"
    plain = dump({**sections, "service": config.service}, redact=redact)
    if redact:
        plain = config.root.redactor.config(plain)
    if options.format == "json":
        text = json.dumps(plain, indent=2, ensure_ascii=False) + "\n"
    else:
        text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=1000)
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))  # UTF-8 whatever the locale, so that it reads back.
