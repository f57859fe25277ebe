"""Formats floats as Go's strconv and encoding/json do."""

import math


def float_text(number: float, *, smallest: int = -4, largest: int = 5) -> str:
    """The shortest digits that read back the same; an exponent only outside the given powers of ten."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    text = repr(number)
    if 1e-4 <= abs(number) < 1e16 and smallest <= -4:  # Here repr has no exponent.
        whole, _, fraction = text.partition(".")
        first = 1 + (number < 0)
        if (power := len(whole) - first) <= largest:
            return text.removesuffix(".0")
        digits = f"{whole[:first]}.{whole[first:]}{fraction}".rstrip("0").removesuffix(".")
        return f"{digits}e+{power:02d}"
    from decimal import Decimal  # It takes most of a MiB, and usual numbers do not need it.

    decimal = Decimal(text).normalize()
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
