"""Formats floats as Go's strconv and encoding/json do."""

import math
from decimal import Decimal


def float_text(number: float, *, smallest: int = -4, largest: int = 5) -> str:
    """The shortest digits that read back the same; an exponent only outside the given powers of ten."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    decimal = Decimal(repr(number)).normalize()
    if smallest <= decimal.adjusted() <= largest:
        return f"{decimal:f}"
    digits, _, exponent = f"{decimal:e}".partition("e")
    return f"{digits}e{int(exponent):+03d}"


def plain_float_text(number: float) -> str:
    return float_text(number, smallest=-400, largest=400)


def fixed_float_text(number: float) -> str:
    return f"{number:f}" if math.isfinite(number) else float_text(number)


def json_float_text(number: float) -> str:
    return float_text(number, smallest=-6, largest=20).replace("e-0", "e-")
