"""Validates values from users' code and converts them to OTLP's types. Raises DataError if OTLP cannot hold one.

In each function, `what` names the value in the error message.
"""

import numbers
from collections.abc import Mapping
from typing import Any, SupportsFloat, TypeGuard

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.points import Buckets, ExponentialHistogram, Histogram, Summary
from pipeline.errors import PipelineError

_MAX_DEPTH = 24  # Protobuf's parsers allow 100 nested messages, and each map takes three.


class DataError(PipelineError, ValueError):
    """A value that OTLP cannot hold. The message leaves the value out, as it may be a secret."""


def text(given: object, what: str) -> str:
    if not isinstance(given, str):
        raise _mismatch(what, "text", given)
    if not given.isascii():
        try:
            given.encode()
        except UnicodeEncodeError:
            raise DataError(f"{what} is not valid Unicode") from None
    return given if type(given) is str else str.__str__(given)


def integer(given: object, what: str, minimum: int = 0, bits: int = 64) -> int:
    if type(given) is not int and not isinstance(given, numbers.Integral):
        raise _mismatch(what, "a whole number", given)
    if not minimum <= (found := int(given)) < minimum + (1 << bits):
        raise DataError(f"{what} must be from {minimum} to {minimum + (1 << bits) - 1}")
    return found


def number(given: object, what: str) -> float | int:
    if type(given) is float:
        return given
    if isinstance(given, numbers.Integral):
        return integer(given, what, -(1 << 63))
    return _double(given, what)


def identifier(given: object, what: str, size: int) -> bytes:
    """Parses a trace id or a span id from hexadecimal text."""
    try:
        if len(found := bytes.fromhex(text(given, what))) in (0, size):
            return found if any(found) else b""
    except ValueError:
        pass
    raise DataError(f"{what} must be text of {size * 2} hexadecimal digits, or empty")


def value(given: object, what: str, depth: int = 0) -> Value:
    if depth > _MAX_DEPTH:
        raise DataError(f"{what} has more than {_MAX_DEPTH} levels")
    if given is None or isinstance(given, bool):
        return given
    if isinstance(given, str):
        return text(given, what)
    if _is_real(given):
        return number(given, what)
    if isinstance(given, bytes | bytearray):
        return bytes(given)
    if isinstance(given, list | tuple):
        return [value(item, what, depth + 1) for item in given]
    if isinstance(given, Mapping):
        return {text(key, f"a key in {what}"): value(item, what, depth + 1) for key, item in given.items()}
    raise _mismatch(what, "text, a number, a bool, bytes, a list, a dict or None", given)


def attributes(given: object, owner: str, before: Attributes = NO_ATTRIBUTES) -> dict[str, Value]:
    """Accepts an invalid attribute that is unchanged from before, as the user's code did not put it there."""
    if not isinstance(given, Mapping):
        raise _mismatch(f"the attributes of {owner}", "a dict", given)
    checked: dict[str, Value] = {}
    for key, item in given.items():
        if type(key) is type(item) is str and key.isascii() and item.isascii():
            checked[key] = item
            continue
        try:
            checked[text(key, f"an attribute key of {owner}")] = value(item, f'the attribute "{key}" of {owner}')
        except DataError:
            old = before.to_dict()
            if key not in old or type(old[key]) is not type(item) or old[key] != item:
                raise
            checked[key] = old[key]
    return checked


def distribution(given: Any, kind: type, what: str) -> Histogram | ExponentialHistogram | Summary:
    if type(given) is not kind:
        raise _mismatch(what, f"a {kind.__name__}", given)
    try:
        return _distribution(given, what)
    except DataError:
        raise
    except (TypeError, ValueError):
        raise DataError(f"{what} has buckets or quantiles of the wrong shape") from None


def _distribution(given: Any, what: str) -> Histogram | ExponentialHistogram | Summary:
    def counts(raw: Any) -> tuple[int, ...]:
        return tuple([integer(count, f"a count in {what}") for count in raw])

    def int32(raw: Any) -> int:
        return integer(raw, f"a scale or offset in {what}", -(1 << 31), 32)

    a_number, total = f"a number in {what}", integer(given.total, f"the total of {what}")
    if isinstance(given, Summary):
        quantiles = tuple([(_double(rank, a_number), _double(at, a_number)) for rank, at in given.quantiles])
        return Summary(total, _double(given.sum, a_number), quantiles)
    sum_, low, high = (None if one is None else _double(one, a_number) for one in (given.sum, given.min, given.max))
    if isinstance(given, Histogram):
        bounds, buckets = tuple([_double(bound, a_number) for bound in given.bounds]), counts(given.counts)
        if (bounds or buckets) and len(buckets) != len(bounds) + 1:
            raise DataError(f"{what} must have one more count than it has bounds")
        return Histogram(total, sum_, bounds, buckets, low, high)
    positive, negative = (Buckets(int32(offset), counts(raw)) for offset, raw in (given.positive, given.negative))
    zeros, threshold = integer(given.zero_count, f"a count in {what}"), _double(given.zero_threshold, a_number)
    return ExponentialHistogram(total, sum_, int32(given.scale), zeros, threshold, positive, negative, low, high)


def _is_real(given: object) -> TypeGuard[SupportsFloat]:
    """A Decimal is a Number, but neither Real nor Complex. Importing it would take most of a MiB."""
    return isinstance(given, numbers.Real) or (isinstance(given, numbers.Number) and hasattr(given, "as_tuple"))


def _double(given: object, what: str) -> float:
    if not _is_real(given):
        raise _mismatch(what, "a number", given)
    try:
        return float(given)
    except (OverflowError, ValueError):
        raise DataError(f"{what} does not fit in a float") from None


def _mismatch(what: str, expected: str, given: object) -> DataError:
    return DataError(f"{what} must be {expected}, not {'None' if given is None else type(given).__name__}")
