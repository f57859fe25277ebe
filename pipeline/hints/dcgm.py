"""DCGM's blank readings: numbers near the top of a type that mean "not found", "not supported" and the like."""

from pipeline.data.layout import Descriptor, MetricType

SMALLEST_BLANK = _INT32 = 0x7FFF_FFF0
_DOUBLE = 2**47
_INT64 = 0x7FFF_FFFF_FFFF_FFF0  # As a float, it and all its kin are 2**63.
_CODES = 16


def is_dcgm(name: str) -> bool:
    return name.startswith(("DCGM_", "dcgm_"))


def is_level(descriptor: Descriptor) -> bool:
    """False for a running total, whatever type its page gave it."""
    return descriptor.type == MetricType.GAUGE and "ENERGY" not in descriptor.name.upper()


def is_blank(value: float, *, in_level: bool) -> bool:
    """A total grows through the 32-bit blanks within an hour, so only in a level do they count."""
    return (
        _INT64 <= value <= 2**63
        or _DOUBLE <= value < _DOUBLE + _CODES
        or (in_level and _INT32 <= value < _INT32 + _CODES)
    )
