"""List what this build can run."""

from argparse import Namespace
from collections.abc import Container
from typing import Any

import yaml

from ottl_grammar.functions import FUNCTIONS
from pipeline.cli.options import add_config_arguments
from pipeline.config.providers import PROVIDERS
from pipeline.runtime import entry_points
from pipeline.service.registry import ALIASES, COMPONENTS, built_in
from pipeline.version import COMMAND, __version__

add_arguments = add_config_arguments  # A wrapper may pass them to every command.


def main(_: Namespace) -> None:
    listing: dict[str, Any] = {"buildinfo": {"command": COMMAND, "version": __version__}}
    for section, classes in COMPONENTS.items():
        aliases = {name: alias for alias, name in ALIASES.get(section, {}).items()}
        listing[section] = [{"name": name} | ({"alias": aliases[name]} if name in aliases else {}) for name in classes]
        listing[section] += _plugins(section, built_in(section))
    if functions := _plugins("ottl_functions", FUNCTIONS):
        listing["ottl_functions"] = functions
    listing["providers"] = [{"scheme": scheme} for scheme in PROVIDERS]
    print(yaml.safe_dump(listing, sort_keys=False), end="")


def _plugins(kind: str, taken: Container[str]) -> list[dict[str, str]]:
    """List the plug-ins of a kind, without importing them."""
    return [
        {"name": plugin.name, "distribution": plugin.distribution}
        | ({"ignored": "the name is built in"} if plugin.name in taken else {})
        for plugin in entry_points.plugins(kind)
    ]
