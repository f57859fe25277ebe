import pytest

from tests.receivers.prometheus.discovery.site import Site


@pytest.fixture
async def site():
    async with Site().serving() as made:
        yield made
