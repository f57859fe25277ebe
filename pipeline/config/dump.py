"""Turns typed settings back into plain data, with defaults filled in."""

from collections.abc import Mapping
from typing import Annotated, Any, get_args, get_origin

from pipeline.config.decode import fields_of
from pipeline.config.settings import Codec, Settings
from pipeline.telemetry.redaction import redact_block, redact_entry, redact_setting


def dump(value: Any, hint: Any = Any, *, redact: bool) -> Any:
    codec = _codec(hint)
    if codec and value is not None and (redact or not codec.is_secret):
        return dump(codec.show(value), codec.written, redact=redact)
    if isinstance(value, Settings):
        fields = ((key, getattr(value, field.name), hint) for key, (field, hint) in fields_of(type(value)).items())
        block = {key: dump(item, hint, redact=redact) for key, item, hint in fields if item is not None}
        return redact_block(block) if redact else block
    if isinstance(value, Mapping):
        entries = {key: dump(item, _item_type(hint, Mapping, 1), redact=redact) for key, item in value.items()}
        return {key: redact_entry(key, item) for key, item in entries.items()} if redact else entries
    if isinstance(value, tuple | list):
        return [dump(item, _item_type(hint, tuple, 0), redact=redact) for item in value]
    return redact_setting(value) if redact and isinstance(value, str) else value


def _codec(hint: Any) -> Codec | None:
    members = get_args(hint) if type(None) in get_args(hint) else (hint,)
    codecs = (get_args(member)[1] for member in members if get_origin(member) is Annotated)
    return next((codec for codec in codecs if isinstance(codec, Codec)), None)


def _item_type(hint: Any, container: type, position: int) -> Any:
    """Return the item type of a container. hint may be a union that includes the container."""
    return next((get_args(each)[position] for each in (hint, *get_args(hint)) if get_origin(each) is container), Any)
