"""DCGM's blank readings: values near the maximum of a numeric type that mean "not supported" and the like."""

from pipeline.data.layout import Descriptor, MetricType

SMALLEST_BLANK = _INT32 = 0x7FFF_FFF0
_DOUBLE = 2**47
_INT64 = 0x7FFF_FFFF_FFFF_FFF0  # As floats, all of the 64-bit codes round to 2**63.
_CODES = 16


def is_dcgm(name: str) -> bool:
    return name.startswith(("DCGM_", "dcgm_"))


def is_level(descriptor: Descriptor) -> bool:
    """False for a cumulative value such as energy, even if the exporter calls it a gauge."""
    return descriptor.type == MetricType.GAUGE and "ENERGY" not in descriptor.name.upper()


def is_blank(value: float, *, in_level: bool) -> bool:
    """The 32-bit codes count only in a level, because a cumulative value grows through that range within an hour."""
    return (
        _INT64 <= value <= 2**63
        or _DOUBLE <= value < _DOUBLE + _CODES
        or (in_level and _INT32 <= value < _INT32 + _CODES)
    )
