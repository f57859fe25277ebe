"""Configs that a program passes in as YAML text or as a dict."""

import os
import textwrap
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pipeline.config.node import MAX_DEPTH, KeyPath, Node, key_text
from pipeline.config.yaml_reader import read_documents
from pipeline.errors import ConfigError

_TEXT, _DATA = "<yaml>", "<dict>"


class Inline(NamedTuple):
    source: str
    documents: Iterable[Node]


def from_text(text: str) -> Inline:
    if not isinstance(text, str):
        raise ConfigError(f"{_TEXT}: expected text, not {type(text).__name__}")
    return Inline(_TEXT, read_documents(textwrap.dedent(text.removeprefix("\ufeff")), _TEXT))


def from_data(config: object) -> Inline:
    return Inline(_DATA, [Node.of(_plain(config, ()), _DATA)])


def _plain(given: object, path: KeyPath) -> object:
    if len(path) > MAX_DEPTH:
        raise ConfigError(f"{_DATA}: more than {MAX_DEPTH} levels; does it contain itself?")
    if isinstance(given, Mapping):
        return {_key(key): _plain(item, (*path, _key(key))) for key, item in given.items()}
    if isinstance(given, list | tuple):
        return [_plain(item, (*path, index)) for index, item in enumerate(given)]
    if isinstance(given, os.PathLike):
        return os.fsdecode(given)
    if given is None or isinstance(given, bool):
        return given
    if isinstance(given, str | int | float):  # An enum's member stands for its value.
        return _key(given) if isinstance(given, str) else int(given) if isinstance(given, int) else float(given)
    if callable(given) and len(path) == 3 and (path[0], path[2]) == ("processors", "function"):
        return given  # The python processor takes the function itself as well as its name.
    place = ": ".join(filter(None, [_DATA, key_text(path)]))
    raise ConfigError(f"{place}: expected a dict, a list, text, a number, a bool or None, not {type(given).__name__}")


def _key(given: object) -> str:
    return str.__str__(given) if isinstance(given, str) else str(given)
