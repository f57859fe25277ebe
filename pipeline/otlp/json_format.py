"""OTLP's JSON, which differs from protobuf's own in that ids are hex and enums are numbers."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from pipeline.otlp.json_read import json_as_protobuf
from pipeline.otlp.services import ID_SIZES

_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]|\xed[\xa0-\xbf]")
_LARGE_BODY = 1 << 20
_MAX_UNKNOWN = 5  # How many unknown keys to report.


def message_as_json(message: Message) -> bytes:
    plain = json_format.MessageToDict(message, use_integers_for_enums=True)
    _convert(plain, lambda text, _: base64.b64decode(text).hex())
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode()


def parse_message(body: bytes, message: Message, *, is_json: bool) -> list[str]:
    """Raises DecodeError. Skips unknown fields, and for JSON returns the first few of their keys."""
    unknown: list[str] = []
    if not is_json:
        message.ParseFromString(body)
        return unknown
    try:
        # json.loads holds the GIL throughout, unless it has a Python function to call.
        plain = json.loads(body, object_hook=(lambda node: node) if len(body) > _LARGE_BODY else None)
        if (encoded := json_as_protobuf(plain, message.DESCRIPTOR)) is not None:
            message.ParseFromString(encoded)
            return unknown
        if _SURROGATE_ESCAPE.search(body):  # Go reads an unpaired surrogate as U+FFFD.
            plain = json.loads(_SURROGATE.sub("\ufffd", json.dumps(plain, ensure_ascii=False)))
        _check_shape(plain, message.DESCRIPTOR, unknown)
        _convert(plain, _hex_as_base64)
        json_format.ParseDict(plain, message, ignore_unknown_fields=True)
    except (ValueError, TypeError, OverflowError, RecursionError, SystemError, json_format.ParseError) as error:
        raise DecodeError(str(error)[:300]) from None
    return unknown


def _check_shape(node: Any, descriptor: Any, unknown: list[str]) -> None:
    """Rejects a string in place of an object, which ParseDict would accept as an object with unknown fields."""
    if not isinstance(node, dict):
        raise ValueError(f"expected a JSON object for {descriptor.name}")
    for key, child in node.items():
        field = descriptor.fields_by_camelcase_name.get(key) or descriptor.fields_by_name.get(key)
        if field and field.message_type and child is not None:
            for item in child if field.is_repeated and isinstance(child, list) else [child]:
                _check_shape(item, field.message_type, unknown)
        elif not field and len(unknown) < _MAX_UNKNOWN and (name := f"{descriptor.name}.{key[:64]}") not in unknown:
            unknown.append(name)


def _hex_as_base64(text: str, size: int) -> str:
    if len(text) not in (0, 2 * size):
        raise ValueError(f"an id must be {2 * size} hex digits")
    return base64.b64encode(bytes.fromhex(text)).decode()


def _convert(node: Any, convert_id: Callable[[str, int], str]) -> None:
    """Converts ids in place, and turns whole doubles into ints, as Go writes them without a fraction."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(child, dict | list):
            _convert(child, convert_id)
        elif key in ID_SIZES and isinstance(child, str):
            node[key] = convert_id(child, ID_SIZES[key])
        elif isinstance(child, float) and repr(child).endswith(".0") and repr(child) != "-0.0":
            node[key] = int(child)
