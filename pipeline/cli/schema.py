"""Print a JSON Schema of the config, for editors."""

import inspect
import json
import sys
from argparse import ArgumentParser, Namespace

from pipeline.config.schema import Schema, Schemas, object_schema
from pipeline.errors import SettingError
from pipeline.service import registry
from pipeline.service.config import ServiceSettings
from pipeline.version import COMMAND, __version__


def add_arguments(_: ArgumentParser) -> None:
    pass


def main(_: Namespace) -> None:
    print(json.dumps(config_schema(), indent=2))


def config_schema() -> Schema:
    schemas = Schemas()
    sections = {section: _section(section, schemas) for section in registry.COMPONENTS}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"{COMMAND} {__version__}",
        **object_schema(sections | {"service": schemas.of(ServiceSettings)}),
        "$defs": schemas.definitions,
    }


def _section(section: str, schemas: Schemas) -> Schema:
    """Editors complete the keys under `properties`. The patterns match ids such as `otlp/backend`."""
    types = {}
    for name in (*registry.names(section), *registry.ALIASES.get(section, ())):
        try:
            component = registry.find(section, name)
        except SettingError as error:
            print(f"Warning: left out of the schema: {error}", file=sys.stderr)
            continue
        documented = inspect.getmodule(component) if name in registry.built_in(section) else component
        summary = " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())
        types[name] = schemas.of(component.Settings) | {"description": summary}
    return object_schema(types, {f"^{name}/((?!::).)+$": schema for name, schema in types.items()})
