"""The short form of `python -m tests.reliability.overload`."""

import pytest

from tests.reliability.overload import overload


@pytest.mark.parametrize("transport", ["grpc", "http"])
async def test_it_outlives_ten_times_what_it_can_carry(transport):
    figures = await overload(transport, points=8192, seconds=2)

    assert not figures.failures(), str(figures)
