"""Formats floats as Go's strconv and encoding/json do."""

import math


def float_text(number: float, *, smallest: int = -4, largest: int = 5) -> str:
    """The shortest digits that read back the same; an exponent only outside the given powers of ten."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    if smallest <= -4 and 1e-4 <= abs(number) < 10 ** min(largest + 1, 16):  # Python writes these alike.
        return repr(number).removesuffix(".0")
    from decimal import Decimal  # It takes most of a MiB, and the numbers of a config seldom need it.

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
