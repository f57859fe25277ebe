"""Unary gRPC calls whose message is gzipped already.

grpcio compresses with zlib at its default level, on the caller's thread, which costs over ten times what ISA-L does.
Its public API cannot mark a message as compressed, so this calls its Cython layer. That is private and may change
even in a patch release, so we use it only with the releases listed here. With any other, grpcio compresses.
To add a release, list it and run tests/exporters/test_otlp_grpc.py.
"""

import asyncio
import time
from importlib import import_module
from typing import Any

import grpc

_TESTED_RELEASES = {"1.86.0", "1.86.1"}
_IS_COMPRESSED = -(1 << 31)  # The top bit of a C int.
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def is_supported() -> bool:
    return grpc.__version__ in _TESTED_RELEASES


class GzippedCalls:
    """Replaces `channel.unary_unary(method)`. The channel's compression must be gzip."""

    def __init__(self, channel: Any, method: str) -> None:
        self._channel, self._method = channel, method.encode()
        self._core: Any = import_module("grpc._cython.cygrpc")

    async def __call__(
        self, message: bytes, *, timeout: float | None, metadata: tuple[Any, ...], wait_for_ready: bool
    ) -> bytes:
        """Raises AioRpcError."""
        core = self._core
        call = self._channel._channel.call(self._method, timeout and time.time() + timeout, None, wait_for_ready, 0)
        flags = core.InitialMetadataFlags
        waiting = flags.wait_for_ready_explicitly_set | (flags.wait_for_ready if wait_for_ready else 0)
        answer, status = core.ReceiveMessageOperation(0), core.ReceiveStatusOnClientOperation(0)
        operations = (
            core.SendInitialMetadataOperation(metadata, waiting),
            core.SendMessageOperation(message, _IS_COMPRESSED),
            core.SendCloseFromClientOperation(0),
            core.ReceiveInitialMetadataOperation(0),
            answer,
            status,
        )
        try:
            await core.execute_batch(call, operations, asyncio.get_running_loop())
        except asyncio.CancelledError:
            call.cancel("cancelled")
            raise
        if (code := _CODES.get(status.code(), grpc.StatusCode.UNKNOWN)) is not grpc.StatusCode.OK:
            trailers = grpc.aio.Metadata(*status.trailing_metadata() or ())
            raise grpc.aio.AioRpcError(code, grpc.aio.Metadata(), trailers, status.details())
        return answer.message() or b""
