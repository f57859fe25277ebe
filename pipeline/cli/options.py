"""The options that all commands share, and how they become a config and a service."""

from argparse import ArgumentParser, Namespace

from pipeline.config.sources import location_for_override
from pipeline.errors import ConfigError, suggestion
from pipeline.runtime.feature_gates import DEFAULTS
from pipeline.service.config import CollectorConfig, load
from pipeline.service.service import Service

SHARED = {
    "--config": ("SOURCE", "a file, a URL, env:NAME or yaml:TEXT; later ones are merged in"),
    "--set": ("KEY=VALUE", "such as processors.batch.timeout=2s; applied last"),
    "--feature-gates": ("GATES", "such as +one,-other"),
}


def add_config_arguments(parser: ArgumentParser) -> None:
    for flag, (value, purpose) in SHARED.items():
        parser.add_argument(flag, action="append", default=[], metavar=value, help=purpose)


def read_config(options: Namespace) -> CollectorConfig:
    locations = [*options.config, *map(location_for_override, options.set)]
    if not locations:
        raise ConfigError("no config was given; try --config collector.yaml")
    return load(locations)


def read_gates(options: Namespace, config: CollectorConfig) -> dict[str, bool]:
    items = [item for listed in options.feature_gates if listed for item in listed.split(",")]
    given = {item.lstrip("+-"): not item.startswith("-") for item in items}
    if "" in given:
        raise ConfigError("--feature-gates has an empty item")
    for name in sorted(given.keys() - DEFAULTS.keys()):
        config.warnings.append(f'the feature gate "{name}" is unknown and has no effect{suggestion(name, DEFAULTS)}')
    return DEFAULTS | given


def prepare(options: Namespace) -> tuple[CollectorConfig, Service]:
    config = read_config(options)
    return config, Service(config, embedded=False, gates=read_gates(options, config))
