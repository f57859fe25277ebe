"""Converters for JSON, key-value text and CSV."""

import json
import math
import re
from typing import Any, Literal

from ottl_grammar.functions.declare import Arguments, Const, function
from ottl_grammar.runtime.limits import MAX_VALUE_SIZE, size_checked, size_checked_parts
from ottl_grammar.runtime.values import EvaluationError, to_attribute
from pipeline.data.text import value_text

_MAX_JSON_DEPTH = 25  # Protobuf allows 100 nested messages, and a map takes three.
_MAX_UNCHECKED_LENGTH = MAX_VALUE_SIZE // 8  # No shorter JSON gives a value over the size limit.
_parse_start = json.JSONDecoder(parse_int=float).raw_decode
_SURROGATE = re.compile("[\ud800-\udfff]")


@function("ParseJSON", {'ParseJSON("{\\"n\\": [1]}")': {"n": [1.0]}}, checks_size=True)
def parse_json(target: str) -> Any:
    """A map or a list from JSON. Every number becomes a double."""
    try:
        value, end = _parse_start(text := target.strip(" \t\n\r"))
        if end < len(text):
            raise ValueError
    except (ValueError, RecursionError):
        raise EvaluationError("the string is not valid JSON") from None
    if type(value) is not dict and type(value) is not list:
        raise EvaluationError("the JSON is neither an object nor an array")
    may_have_surrogates = "\\u" in target or not (target.isascii() or _SURROGATE.search(target) is None)
    if may_have_surrogates or not _is_in_range(value, _MAX_JSON_DEPTH):
        value = _checked(value, _MAX_JSON_DEPTH)
    return value if len(target) <= _MAX_UNCHECKED_LENGTH else size_checked(value)


def _is_in_range(container: Any, levels: int) -> bool:
    """Whether its numbers and its depth are sure to pass `_checked`, which takes much longer."""
    for item in container.values() if type(container) is dict else container:
        if (kind := type(item)) is float:
            if not math.isfinite(item):
                return False
        elif (kind is dict or kind is list) and not (levels > 1 and _is_in_range(item, levels - 1)):
            return False
    return True


def _checked(value: Any, levels: int) -> Any:
    """Handle what Python's parser accepts and Go's does not: NaN, overflowing numbers and lone surrogates."""
    if levels < 0:
        raise EvaluationError(f"the JSON is nested more than {_MAX_JSON_DEPTH} deep")
    if isinstance(value, dict):
        return {_checked(key, levels): _checked(item, levels - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_checked(item, levels - 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise EvaluationError("the JSON has a number that no double can hold")
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


def _check_pair_delimiters(given: Arguments) -> str | None:
    if len({given["delimiter"], given["pair_delimiter"], ""}) < 3:
        return "delimiter and pair_delimiter must differ, and neither may be empty"
    return None


@function("ParseKeyValue", {"ParseKeyValue(\"a=1 b='x y'\")": {"a": "1", "b": "x y"}}, check=_check_pair_delimiters)
def parse_key_value(target: str, delimiter: Const[str] = "=", pair_delimiter: Const[str] = " ") -> dict[str, str]:
    """A map of strings from pairs. Quotes keep a pair together."""
    if not target:
        raise EvaluationError("the string is empty")
    pairs = [pair.partition(delimiter) for pair in _split_outside_quotes(target, pair_delimiter) if pair]
    if not all(found for _, found, _ in pairs):
        raise EvaluationError(f'a pair has no "{delimiter}"')
    return {key.strip(): value.strip() for key, _, value in pairs}


def _split_outside_quotes(text: str, delimiter: str) -> list[str]:
    parts: list[list[str]] = [[]]
    quote = ""
    for token in re.findall(rf"{re.escape(delimiter)}|\\[\\\"']|.", text, re.DOTALL):
        if token == delimiter and not quote:
            parts.append([])
        elif token == quote or (not quote and token in ('"', "'")):
            quote = "" if quote else token
        else:
            parts[-1].append(token)
    if quote:
        raise EvaluationError("a quote is not closed")
    return list(map("".join, parts))


@function("ToKeyValueString", {'ToKeyValueString({"a": 1, "b": "x y"})': 'a=1 b="x y"'}, check=_check_pair_delimiters)
def to_key_value_string(
    target: dict[str, Any],
    delimiter: Const[str] = "=",
    pair_delimiter: Const[str] = " ",
    sort_output: Const[bool] = False,
) -> str:
    """A map as pairs. A key or value that contains a delimiter is quoted."""

    def quoted(value: Any) -> str:
        text = value_text(to_attribute(value)).replace('"', '\\"')
        return f'"{text}"' if delimiter in text or pair_delimiter in text else text

    keys = sorted(target) if sort_output else target
    pairs = (pair_delimiter + quoted(key) + delimiter + quoted(target[key]) for key in keys)
    return "".join(size_checked_parts(pairs)).removeprefix(pair_delimiter)


def _check_csv(given: Arguments) -> str | None:
    wrong = [name for name in ("delimiter", "header_delimiter") if given[name] is not None and len(given[name]) != 1]
    return f"{wrong[0]} must be one character" if wrong else None


@function("ParseCSV", {'ParseCSV("0,A100", "gpu,model")': {"gpu": "0", "model": "A100"}}, check=_check_csv)
def parse_csv(
    target: str,
    header: str,
    delimiter: Const[str] = ",",
    header_delimiter: Const[str] | None = None,
    mode: Literal["strict", "lazyQuotes", "ignoreQuotes"] = "strict",
) -> dict[str, str]:
    """A map from one row. `lazyQuotes` allows stray quotes; to `ignoreQuotes` they are ordinary characters."""
    if not header or not (target or mode == "ignoreQuotes"):
        raise EvaluationError("the row or the header is empty")
    names = header.split(header_delimiter or delimiter)
    fields = target.split(delimiter) if mode == "ignoreQuotes" else _csv_fields(target, delimiter, mode == "strict")
    if len(fields) != len(names):
        raise EvaluationError(f"the row has {len(fields)} fields and the header {len(names)}")
    return dict(zip(names, fields, strict=True))


def _csv_fields(row: str, delimiter: str, is_strict: bool) -> list[str]:
    comma = re.escape(delimiter)
    strict = rf'(?:"((?:[^"]|"")*+)"|([^"{comma}]*))({comma}|\Z)'
    lazy = rf'(?:"((?:[^"]|""|"(?!{comma}|\Z))*+)"?|([^{comma}]*))({comma}|\Z)'
    pattern, row = re.compile(strict if is_strict else lazy), row.replace("\r\n", "\n").strip("\n")
    fields, position = [], 0
    while field := pattern.match(row, position):
        fields.append(field[2] if field[1] is None else field[1].replace('""', '"'))
        if not field[3]:
            return fields
        position = field.end()
    raise EvaluationError("the row has a stray quote")
