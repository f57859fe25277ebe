"""Expands `${...}` references and `$$` in the values of a merged config."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from pipeline.config.node import MAX_DEPTH, KeyPath, Node, nest
from pipeline.config.providers import LOCAL_SCHEMES, retrieve
from pipeline.config.settings import require
from pipeline.config.yaml_reader import read_documents
from pipeline.data.text import value_text
from pipeline.errors import ConfigError, SettingError, within
from pipeline.telemetry.redaction import is_secret_reference

_MAX_REFERENCES = 1000  # In one value.
_MAX_EXPANSIONS = 50  # Of one reference in one value. Each expansion replaces all its occurrences.
_MAX_CHAIN_LENGTH = 50
_MAX_VALUE_LENGTH = 64 << 20
# Matches an innermost reference. The pattern starts with a literal $, which lets `re` skip ahead to it.
_REFERENCE = re.compile(r"(\$(?<!\$\$)\$*+)\{((?>(?:(?!\$\{)[^}])*))\}")

Warn = Callable[[KeyPath, str], None]


def expand(node: Node, warn: Warn, secrets: set[str], path: KeyPath = (), depth: int = 0) -> Node:
    """Return the expanded tree. The value of each reference with a name like a secret's is added to secrets."""
    if len(path) > MAX_DEPTH:
        raise SettingError(f"more than {MAX_DEPTH} levels", *path)
    if not isinstance(node.value, str) or "$" not in node.value:
        return node.map_children(lambda key, child: expand(child, warn, secrets, (*path, key), depth))
    text, is_top_level, expansions = node.value, depth == 0, Counter[str]()
    while True:
        reference = next((match for match in _REFERENCE.finditer(text) if len(match[1]) % 2), None)
        if reference is None:
            return node.with_value(text.replace("$$", "$"))
        written = f"${{{reference[2]}}}"
        expansions[written] += 1
        if expansions[written] > _MAX_EXPANSIONS or depth >= _MAX_CHAIN_LENGTH:
            raise SettingError("this reference leads back to itself", *path)
        if len(expansions) > _MAX_REFERENCES:
            raise SettingError(f"one value has more than {_MAX_REFERENCES} references", *path)
        look_up = _look_up if is_top_level and reference[2].partition(":-")[0] in node.value else _look_up_nested
        found = look_up(reference[2], warn, path)
        scheme, location = _split(reference[2])
        if is_secret := is_secret_reference(scheme, location):
            # A quote ends a string in OTTL, so a syntax error may repeat what follows it.
            secrets.update((found.strip(), found.strip().replace("$$", "$"), *found.strip().split('"')))
        if scheme not in LOCAL_SCHEMES:
            node = node.as_remote()
        if written == text and not isinstance((parsed := _parse(found, node)).value, str):
            if is_secret:
                secrets.update(_printed_forms(parsed))
            return replace(expand(parsed, warn, secrets, path, depth + 1), text=found.replace("$$", "$"))
        if len(text) + text.count(written) * len(found) > _MAX_VALUE_LENGTH:
            message = f"the value comes to over {_MAX_VALUE_LENGTH >> 20} MiB; does a reference lead back to itself?"
            raise SettingError(message, *path)
        text = text.replace(written, found)


def _printed_forms(node: Node) -> Iterator[str]:
    """YAML may read a secret as a number, a list or a map: 0x1F2E3D, [abc] and {abc} are printed in other forms."""
    if isinstance(node.value, dict):
        for key, child in node.value.items():
            yield from [str(key)] if child.value is None else _printed_forms(child)
    elif isinstance(node.value, list):
        for child in node.value:
            yield from _printed_forms(child)
    elif isinstance(node.value, str | int | float):
        yield from (str(node.value), value_text(node.value))


def _split(reference: str) -> list[str]:
    return reference.split(":", 1) if ":" in reference else ["env", reference]


def _look_up(reference: str, warn: Warn, path: KeyPath) -> str:
    scheme, location = _split(reference)
    with within(*path):
        require("$" not in location, "a reference may not hold a $")
        found = retrieve(scheme, location)
    if found is None:
        warn(path, f"the environment variable {location} is not set, so it is read as empty")
    return found or ""


def _look_up_nested(reference: str, warn: Warn, path: KeyPath) -> str:
    """Look up a reference inside another one's value. Messages omit its name, which may be part of a password."""
    about = "a ${reference} in the text that this value refers to"
    try:
        return _look_up(reference, lambda *_: warn(path, f"{about} is not set, so it is read as empty"), path)
    except SettingError:
        raise SettingError(f"{about} cannot be read; write $$ there for a plain $", *path) from None


def _parse(text: str, place: Node) -> Node:
    """Parse text as YAML, or keep it as a string if it is not valid."""
    try:
        parsed = nest(next(read_documents(text, place.source), place.with_value(None)))
    except ConfigError:
        return place.with_value(text)
    return _moved_to(parsed, place)


def _moved_to(node: Node, place: Node) -> Node:
    """Give node and all its descendants the file and line of place."""
    return place.with_value(node.value).map_children(lambda _, child: _moved_to(child, place))
