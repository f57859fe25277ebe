"""Packs and unpacks long runs of varints with the protobuf library, which is several times as fast as we are."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pipeline.protobuf import wire
from pipeline.protobuf.fields import read_varint

END_OF_RUN = wire.UINT64  # No other number's varint holds the bytes of this one.
_PACKED_END = wire.varint(END_OF_RUN)
_MIN_FOR_LIBRARY = 8  # Fewer numbers are quicker to write than to hand over.


def pack(numbers: Sequence[int]) -> bytes:
    """A number that is not a uint64 wraps."""
    if len(numbers) >= _MIN_FOR_LIBRARY:
        try:
            return _packed(numbers)
        except ValueError:
            pass
    packed = bytearray()  # `join` allocates 80 bytes for each of what may be millions of numbers.
    for number in numbers:
        packed += wire.varint(number)
    return bytes(packed)


def pack_runs(numbers: Sequence[int], runs: int) -> list[bytes]:
    """Each run ends with END_OF_RUN. Raises ValueError unless the other numbers are from 0 to just below it."""
    *packed, _ = _packed(numbers).split(_PACKED_END)
    if len(packed) != runs:
        raise ValueError("a number is too large")
    return packed


def unpack(packed: bytes) -> tuple[int, ...]:
    return tuple(_numbers_class().FromString(wire.message(1, packed)).numbers[:]) if packed else ()


def _packed(numbers: Sequence[int]) -> bytes:
    field: bytes = _numbers_class()(numbers=numbers).SerializeToString()
    return field[2:] if len(field) < 0x82 else field[read_varint(field, 1)[1] :]


@cache
def _numbers_class() -> Any:
    from pipeline.protobuf.descriptors import describe_messages, message_classes  # Late: few pipelines need it.

    return message_classes(describe_messages("varints", {"Numbers": {"numbers": (1, "*uint64")}}), "Numbers")[0]
