"""JSON Schema for typed settings. It accepts every valid config; the decoder also checks what a schema cannot."""

import dataclasses
import re
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from pipeline.config.decode import fields_of, is_block
from pipeline.config.dump import dump
from pipeline.config.node import Node
from pipeline.config.settings import ANY_CASE, Settings

Schema: TypeAlias = dict[str, Any]

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_REFERENCE = r"\$\{"  # Any value may be a ${reference}.


class Schemas:
    """Builds schemas. Each settings class goes into `definitions`, which the caller puts under the root's `$defs`."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[tuple[type[Settings], bool], str] = {}

    def of(self, hint: Any, *, loose: bool = False) -> Schema:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint is Any or hint is Node:
            return {}
        if origin is Annotated and arguments[1] is ANY_CASE:
            return _choice(get_args(arguments[0]), any_case=True)
        if origin is Annotated:
            codec = arguments[1]
            return self.of(codec.written, loose=loose) | ({"title": codec.name} if codec.name else {})
        if origin in (Union, UnionType):
            members = [self.of(member, loose=loose) for member in arguments if member is not NoneType]
            return members[0] if len(members) == 1 else {"anyOf": members}
        if origin is Literal:
            return _choice(arguments, any_case=False)
        if origin is tuple:  # Outside a Prometheus file, text is split at its commas.
            items = {"items": self.of(arguments[0], loose=loose)}
            return (_typed("array") if loose else {"type": ["array", "string", "null"]}) | items
        if origin is Mapping:
            return _typed("object") | {"additionalProperties": self.of(arguments[1], loose=loose)}
        if is_block(hint):
            return {"$ref": f"#/$defs/{self._define(hint, loose or hint.LOOSE_SCALARS)}"}
        if hint is str:
            return {"type": ["string", *(["number", "boolean"] if loose else []), "null"]}
        return _typed(_TYPES[hint])

    def _define(self, block: type[Settings], loose: bool) -> str:
        if (block, loose) not in self._names:
            name = block.__name__.strip("_")
            if name in self.definitions:
                name = f"{block.__module__}.{name}{'.loose' if loose else ''}"
            self._names[block, loose] = name
            self.definitions[name] = {}  # Reserve the name before recursing into the fields.
            self.definitions[name] = self._block(block, loose)
        return self._names[block, loose]

    def _block(self, block: type[Settings], loose: bool) -> Schema:
        properties, required = {}, []
        for key, (field, hint) in fields_of(block).items():
            default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            properties[key] = self.of(hint, loose=loose)
            if default is dataclasses.MISSING:
                required.append(key)
            elif default and not isinstance(default, Settings):
                properties[key] |= {"default": dump(default, hint, redact=True)}
        for key, reason in block.UNSUPPORTED.items():
            properties[key] = _deprecated("; ".join(filter(None, ["Not supported", reason])))
        properties |= dict.fromkeys(block.WITHOUT_EFFECT, _deprecated("Has no effect"))
        return object_schema(properties) | ({"required": required} if required else {})


def object_schema(properties: Mapping[str, Schema], patterns: Mapping[str, Schema] | None = None) -> Schema:
    """Return the schema of a map that allows only these keys, and keys that nest with `::`."""
    return _typed("object") | {
        "properties": dict(properties),
        "patternProperties": {**(patterns or {}), "::": {}},
        "additionalProperties": False,
    }


def _typed(name: str) -> Schema:
    return {"type": [name, "string", "null"], "pattern": _REFERENCE}


def _choice(choices: tuple[str, ...], *, any_case: bool) -> Schema:
    def in_any_case(text: str) -> str:
        return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", text)

    others = f"|^({'|'.join(map(in_any_case, choices))})$" if any_case else ""
    listed = [*choices, None] if "" in choices else list(choices)
    return {"anyOf": [{"enum": listed}, {"type": "string", "pattern": _REFERENCE + others}]}


def _deprecated(reason: str) -> Schema:
    return {"deprecated": True, "description": f"{reason}."}
