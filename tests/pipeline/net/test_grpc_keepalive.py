"""The gRPC server's `keepalive` settings, as a client sees them in HTTP/2's frames."""

import asyncio
import contextlib

import pytest

from tests.pipeline.net.support import serving
from tests.support.peers import free_port
from tests.support.rig import running

SETTINGS, PING, GOAWAY, ACK = 4, 6, 7, 1


def frame(kind, flags=0, content=b""):
    return len(content).to_bytes(3) + bytes([kind, flags]) + bytes(4) + content


@contextlib.asynccontextmanager
async def connection(**keepalive):
    """Yields a function that reads up to a frame of some kinds, and the writer."""
    async with running(serving("otlp_grpc", port := free_port(), keepalive=keepalive)), asyncio.timeout(15):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)

        async def read(*kinds):
            """Its kind, flags and content; None once the server has hung up."""
            with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    head = await reader.readexactly(9)
                    content = await reader.readexactly(int.from_bytes(head[:3]))
                    if head[3:5] == bytes([SETTINGS, 0]):
                        writer.write(frame(SETTINGS, ACK))
                    if head[3] in kinds:
                        return head[3], head[4], content

        writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS))
        try:
            yield read, writer
        finally:
            writer.close()


@pytest.mark.parametrize(("key", "cause"), [("max_connection_age", b"age"), ("max_connection_idle", b"idle")])
async def test_an_old_or_idle_connection_gets_goaway(key, cause):
    async with connection(server_parameters={key: "300ms"}) as (read, _):
        assert cause in (await read(GOAWAY))[2][8:]


async def test_a_client_is_pinged_and_cut_off_when_it_does_not_answer():
    async with connection(server_parameters={"time": "1s", "timeout": "500ms"}) as (read, writer):
        for _ in range(3):
            kind, _, content = await read(PING, GOAWAY)
            assert kind == PING
            writer.write(frame(PING, ACK, content))
        assert await read() is None


@pytest.mark.parametrize(
    ("policy", "answer"),
    [
        ({"min_time": "1ms", "permit_without_stream": True}, PING),
        ({"min_time": "1m", "permit_without_stream": True}, GOAWAY),
        ({"min_time": "1ms"}, GOAWAY),
    ],
)
async def test_a_client_may_ping_as_the_policy_says(policy, answer):
    async with connection(enforcement_policy=policy) as (read, writer):
        for _ in range(6):
            writer.write(frame(PING, 0, bytes(8)))
            if (kind := (await read(PING, GOAWAY))[0]) == GOAWAY:
                break
            await asyncio.sleep(0.05)
        assert kind == answer
