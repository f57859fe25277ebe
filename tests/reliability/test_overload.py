"""The short form of `python -m tests.reliability.overload`."""

import pytest

from tests.reliability.overload import overload


@pytest.mark.parametrize(("transport", "points", "repeats"), [("grpc", 8192, 1), ("grpc", 2400, 10), ("http", 8192, 1)])
async def test_it_outlives_ten_times_what_it_can_carry(transport, points, repeats):
    figures = await overload(transport, points, seconds=2, repeats=repeats)

    assert not figures.failures(), str(figures)
