"""Writes docs/reference/settings.md from the config types: python -m tests.docs.settings_page"""

import json
import re

from pipeline.cli.schema import config_schema
from pipeline.service.registry import ALIASES, COMPONENTS
from tests.support.process import ROOT

PAGE = ROOT / "docs/reference/settings.md"
_HEADING = "\n## Receivers\n"
_WORDS = {"string": "text", "boolean": "true or false", "integer": "whole number", "number": "number"}


class Page:
    """A block that several components share stands under the first, and the others link to it."""

    def __init__(self):
        self._schema, self._titles, self._waiting = config_schema(), {}, []

    def sections(self):
        for section, names in COMPONENTS.items():
            yield f"\n## {section.title()}\n"
            for name in names:
                component = self._schema["properties"][section]["properties"][name]
                aliases = [f" Also named `{old}`." for old, new in ALIASES.get(section, {}).items() if new == name]
                yield f"\n### {section}::{name}\n\n{component['description']}{''.join(aliases)}\n"
                yield from self._tree(component["$ref"], f"{section}::{name}")
        yield "\n## Service\n"
        yield from self._tree(self._schema["properties"]["service"]["$ref"], "service")

    def _tree(self, reference, path):
        yield from self._table(reference, path)
        while self._waiting:
            reference = self._waiting.pop(0)
            yield f"\n#### {self._titles[reference]}\n"
            yield from self._table(reference, self._titles[reference])

    def _table(self, reference, path):
        block = self._schema["$defs"][reference.rpartition("/")[2]]
        keys = {key: one for key, one in block["properties"].items() if not one.get("deprecated")}
        yield "\n| Key | Takes | Default |\n|---|---|---|\n" if keys else "\nIt has no keys.\n"
        for key, one in keys.items():
            default = f"`{_plain(one['default'])}`" if "default" in one else ""
            default = "required" if key in block.get("required", ()) else default
            yield f"| `{key}` | {self._type(one, f'{path}::{key}')} | {default} |\n"
        for remark in ("Not supported", "Has no effect"):
            shunned = [f"`{key}`" for key, one in block["properties"].items() if remark in one.get("description", "")]
            yield f"\n{remark}: {', '.join(shunned)}.\n" if shunned else ""

    def _type(self, schema, path):
        if "title" in schema:
            return schema["title"]
        if reference := schema.get("$ref"):
            if reference not in self._titles:
                self._titles[reference] = path
                self._waiting.append(reference)
            return f"[a block](#{re.sub(r'[^a-z0-9_]', '', self._titles[reference].lower())})"
        if choices := schema.get("anyOf", [{}])[0].get("enum"):
            return ", ".join(f"`{one}`" for one in choices if one)
        if "anyOf" in schema:
            return " or ".join(self._type(one, path) for one in schema["anyOf"])
        kind = schema.get("type", ["anything"])[0]
        if inner := {"array": "items", "object": "additionalProperties"}.get(kind):
            return f"{'list' if kind == 'array' else 'map'}: {self._type(schema[inner], path)}"
        return _WORDS.get(kind, kind)


def _plain(value):
    return (value if isinstance(value, str) else json.dumps(value)).replace("|", r"\|")


def rendered():
    return PAGE.read_text().partition(_HEADING)[0] + "".join(Page().sections())


if __name__ == "__main__":
    PAGE.write_text(rendered())
