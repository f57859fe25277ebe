"""`${...}` references and `$$` in the values of a merged config."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from pipeline.config.node import DEEPEST, Node, Path, nest
from pipeline.config.providers import LOCAL_SCHEMES, retrieve
from pipeline.config.yaml_reader import read_documents
from pipeline.data.text import value_text
from pipeline.errors import ConfigError, SettingError
from pipeline.telemetry.redaction import is_secret_reference

_MAX_REFERENCES = 1000  # In one value.
_MAX_TURNS = 50  # Of one reference in one value; each turn replaces it wherever it stands.
_LONGEST_CHAIN = 50
_LONGEST_VALUE = 64 << 20
# The innermost reference: nothing between its braces opens another. Starting with a plain $ makes it quick.
_REFERENCE = re.compile(r"(\$(?<!\$\$)\$*+)\{((?>(?:(?!\$\{)[^}])*))\}")

Warn = Callable[[Path, str], None]


def expand(node: Node, warn: Warn, secrets: set[str], path: Path = (), depth: int = 0) -> Node:
    """Adds to secrets the text of each reference whose name says that it is one."""
    if len(path) > DEEPEST:
        raise SettingError(f"more than {DEEPEST} levels", *path)
    if isinstance(node.value, dict):
        return node.holding(
            {key: expand(child, warn, secrets, (*path, key), depth) for key, child in node.value.items()}
        )
    if isinstance(node.value, list):
        return node.holding(
            [expand(child, warn, secrets, (*path, index), depth) for index, child in enumerate(node.value)]
        )
    if not isinstance(node.value, str) or "$" not in node.value:
        return node
    text, is_own, turns = node.value, depth == 0, Counter[str]()
    while True:
        reference = next((match for match in _REFERENCE.finditer(text) if len(match[1]) % 2), None)
        if reference is None:
            return node.holding(text.replace("$$", "$"))
        written = f"${{{reference[2]}}}"
        turns[written] += 1
        if turns[written] > _MAX_TURNS or depth >= _LONGEST_CHAIN:
            raise SettingError("this reference leads back to itself", *path)
        if len(turns) > _MAX_REFERENCES:
            raise SettingError(f"one value has more than {_MAX_REFERENCES} references", *path)
        look_up = _look_up if is_own and reference[2].partition(":-")[0] in node.value else _look_up_unnamed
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
        if len(text) + text.count(written) * len(found) > _LONGEST_VALUE:
            message = f"the value comes to over {_LONGEST_VALUE >> 20} MiB; does a reference lead back to itself?"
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


def _look_up(reference: str, warn: Warn, path: Path) -> str:
    scheme, location = _split(reference)
    try:
        if "$" in location:
            raise SettingError("a reference may not hold a $")
        found = retrieve(scheme, location)
    except SettingError as error:
        raise SettingError(str(error), *path) from None
    if found is None:
        warn(path, f"the environment variable {location} is not set, so it is read as empty")
    return found or ""


def _look_up_unnamed(reference: str, warn: Warn, path: Path) -> str:
    """For a reference that another one brought in: it may be a piece of a password that happens to hold `${`."""
    about = "a ${reference} in the text that this value refers to"
    try:
        return _look_up(reference, lambda *_: warn(path, f"{about} is not set, so it is read as empty"), path)
    except SettingError:
        raise SettingError(f"{about} cannot be read; write $$ there for a plain $", *path) from None


def _parse(text: str, place: Node) -> Node:
    """Text that is not YAML is simply text."""
    try:
        parsed = nest(next(read_documents(text, place.source), place.holding(None)))
    except ConfigError:
        return place.holding(text)
    return _placed(parsed, place)


def _placed(node: Node, place: Node) -> Node:
    if isinstance(node.value, dict):
        return place.holding({key: _placed(child, place) for key, child in node.value.items()})
    if isinstance(node.value, list):
        return place.holding([_placed(child, place) for child in node.value])
    return place.holding(node.value)
