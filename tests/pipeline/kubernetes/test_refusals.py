"""What an API server says when it refuses."""

import json

import pytest

from pipeline.kubernetes.access import Access
from pipeline.kubernetes.api import ApiClient, StatusError, WatchQuery
from pipeline.kubernetes.kinds import PODS
from pipeline.runtime.clock import Clock
from tests.pipeline.net.test_http_client import Server, closing

STATUS = json.dumps({"details": "x" * 3000, "message": "pods is forbidden"}).encode()


@pytest.mark.parametrize("promised", [len(STATUS), len(STATUS) + 1], ids=["whole", "cut short"])
async def test_the_message_of_a_refusal_is_read_though_it_comes_in_parts(promised):
    said = b"HTTP/1.1 403 Forbidden\r\nContent-Length: %d\r\n\r\n%b" % (promised, STATUS)
    async with Server(closing(said)) as server:
        api = ApiClient(Access(str(server.url)), Clock())
        with pytest.raises(StatusError, match=r"^status 403: pods is forbidden$"):
            async with api.get(WatchQuery(PODS, "", "", ""), {}):
                pass
        await api.close()
