"""Reads YAML as Go does. Go's parser is a port of libyaml, so only the types of plain scalars need our own code."""

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import yaml

from pipeline.config.node import MAX_DEPTH, Node, first_word
from pipeline.errors import ConfigError

# Both limits apply after aliases are expanded.
_MAX_VALUES = 1_000_000
_MAX_CHARACTERS = 64 << 20

_KEYWORDS = {"true": True, "false": False, "null": None, ".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}
_WORDS = {form: value for word, value in _KEYWORDS.items() for form in (word, word.title(), word.upper())}
_WORDS |= {"": None, "~": None, ".nan": math.nan, ".NaN": math.nan, ".NAN": math.nan}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NO_BREAK_SPACE = re.compile(r"^[ -]*+(?:[\w./]++:)?\xa0", re.MULTILINE)
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}


def decode_text(data: bytes, source: str) -> str:
    """Decode UTF-8, or UTF-16 that starts with a byte order mark, as Windows tools save it."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{source}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


def read_documents(text: str, source: str, first_line: int = 1, *, keeps_text: bool = False) -> Iterator[Node]:
    """Yield each document. A syntax error is raised only when iteration reaches it.

    With keeps_text, a setting that takes text gets a number as it is written, as in Prometheus: 1.0 stays "1.0".
    """
    # Text pasted from a web page often has one. It joins a key to its value, and the parser then fails elsewhere.
    if pasted := _NO_BREAK_SPACE.search(text):
        line = first_line + text.count("\n", 0, pasted.start())
        raise ConfigError(f"{source}:{line}: there is a no-break space (U+00A0) where YAML needs a plain one")
    try:
        events = yaml.parse(text.removeprefix("\ufeff"), Loader=yaml.CSafeLoader)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield _NodeBuilder(events, source, first_line, keeps_text).build(next(events), 0)
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise ConfigError(f"{source}:{line}: not valid YAML: {_explain(error, text, first_line)}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise ConfigError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def _explain(error: yaml.MarkedYAMLError, text: str, first_line: int) -> str:
    cause = str(error.problem)
    if error.context and error.context_mark:
        cause += f", {error.context} that starts on line {first_line + error.context_mark.line}"
    line = "".join(text.splitlines()[error.problem_mark.line :][:1]) if error.problem_mark else ""
    if re.match(r" *\t", line):
        return f"{cause}; indent with spaces, not tabs"
    if line.startswith("```"):
        return f"{cause}; remove this Markdown fence"
    return f"{cause}; a ${{reference}} inside [ ] or {{ }} needs quotes" if re.search(r"[\[{].*\$\{", line) else cause


def resolve_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    digits = text.replace("_", "") if text[0] in "+-0123456789" else text
    if match := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= number < 2**64:
            return number
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


class _Anchored(NamedTuple):
    node: Node
    values: int
    characters: int
    levels: int


class _NodeBuilder:
    def __init__(self, events: Iterator[Any], source: str, first_line: int, keeps_text: bool) -> None:
        self._events, self._source, self._first_line, self._keeps_text = events, source, first_line, keeps_text
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = 0
        self._max_depth = 0  # The greatest depth so far inside the value that is being built.

    def build(self, event: Any, depth: int) -> Node:
        line = self._first_line + event.start_mark.line
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                # The name stays out of the message, as it may be a password.
                raise self._error(line, "no anchor has this name; a value that starts with * needs quotes")
            anchored = self._anchors[event.anchor]
            self._count(line, anchored.values, anchored.characters, depth + anchored.levels)
            return anchored.node
        values, characters, outer_depth, self._max_depth = self._values, self._characters, self._max_depth, depth
        self._count(line, 1, len(getattr(event, "value", "")), depth)
        node = Node(self._content(event, depth + 1), self._source, line)
        if self._keeps_text and isinstance(node.value, int | float):
            node = replace(node, text=event.value)
        if event.anchor:
            sizes = self._values - values, self._characters - characters, self._max_depth - depth
            self._anchors[event.anchor] = _Anchored(node, *sizes)
        self._max_depth = max(self._max_depth, outer_depth)
        return node

    def _count(self, line: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._max_depth = max(self._max_depth, depth)
        if depth > MAX_DEPTH or self._values > _MAX_VALUES:
            raise self._error(line, f"more than {MAX_DEPTH} levels or {_MAX_VALUES} values")
        if self._characters > _MAX_CHARACTERS:
            raise self._error(line, f"more than {_MAX_CHARACTERS >> 20} MiB of text with the aliases spelt out")

    def _content(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.tag in _TEXT_TAGS if event.tag else bool(event.style)
            return event.value if is_text else resolve_scalar(event.value)
        if isinstance(event, yaml.SequenceStartEvent):
            return list(self._children(depth))
        return self._mapping(self._children(depth))

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self.build(event, depth)

    def _mapping(self, children: Iterator[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        parents: list[dict[str, Node]] = []
        for key, node in zip(children, children, strict=True):
            if isinstance(key.value, dict | list):
                message = "a key cannot be a map or a list; is this a template that was not rendered?"
                raise self._error(key.line, message)
            name = str(key.value).lower() if isinstance(key.value, bool) else str(key.value)
            if name in own:
                raise self._error(key.line, f'the key "{first_word(name)}" is already set on line {own[name].line}')
            if name != "<<":
                # Report the key's line: a block starts on the line below it.
                own[name] = replace(node, line=key.line)
                continue
            for parent in node.value if isinstance(node.value, list) else [node]:
                if not isinstance(parent.value, dict):
                    raise self._error(key.line, "<< takes a map or a list of maps")
                parents.append(parent.value)
        return {key: node for entries in (*reversed(parents), own) for key, node in entries.items()}

    def _error(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self._source}:{line}: {message}")
