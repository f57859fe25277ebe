import random
from decimal import Decimal

import pytest

from pipeline.gocompat.floats import float_text


@pytest.mark.parametrize(("smallest", "largest"), [(-4, 5), (-6, 20), (-400, 400)])
def test_a_float_has_its_shortest_digits_and_an_exponent_only_out_of_range(smallest, largest):
    rng = random.Random(1)
    for _ in range(5000):
        digits = str(rng.randrange(1, 10 ** rng.randint(1, 12))).rstrip("0")
        sign, power = rng.choice(["", "-"]), rng.randint(-8, 22)
        scientific = f"{sign}{digits[0]}.{digits[1:]}".removesuffix(".") + f"e{power:+03d}"
        expected = f"{Decimal(scientific):f}" if smallest <= power <= largest else scientific
        assert float_text(float(scientific), smallest=smallest, largest=largest) == expected
