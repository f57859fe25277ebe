"""OTLP over HTTP, as protobuf or JSON."""

import asyncio

from google.protobuf.message import DecodeError
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status

from pipeline.component import BYTES_PER_POINT, Context
from pipeline.config.settings import require
from pipeline.data.otlp_json import message_as_json
from pipeline.data.signals import OTLP, Signal
from pipeline.errors import ConsumeError
from pipeline.net import web
from pipeline.net.compression import CompressionError, decompress
from pipeline.net.http_server import HttpServer
from pipeline.net.settings import HttpServerSettings
from pipeline.net.statuses import HTTP_STATUSES
from receivers.otlp.accept import Door
from receivers.otlp.room import Claim

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_ACCEPTED = {_JSON: b'{"partialSuccess":{}}', _PROTOBUF: b"\n\x00"}


class HttpSettings(HttpServerSettings):
    ON_WHEN_NULL = True

    enabled: bool = True
    endpoint: str = "localhost:4318"
    metrics_url_path: str = OTLP["metrics"].path
    logs_url_path: str = OTLP["logs"].path
    traces_url_path: str = OTLP["traces"].path


class HttpEndpoint(HttpServer):
    def __init__(self, settings: HttpSettings, door: Door, context: Context) -> None:
        super().__init__(self._export, settings, context, "protocols", "http")
        self._door, self._context = door, context
        self._signals: dict[str, Signal] = {}  # By path.
        for signal in context.signals:
            key = f"{signal}_url_path"
            path = "/" + getattr(settings, key).removeprefix("/")
            require(
                path not in self._signals, f"{self._signals.get(path)} have this path too", "protocols", "http", key
            )
            self._signals[path] = signal
        self._limit = settings.max_request_body_size or HttpSettings.max_request_body_size

    async def _export(self, request: web.Request) -> web.Response:
        kind, signal = request.content_type, self._signals.get(request.path)
        if signal is None:
            return web.Response(status=404, text="404 page not found\n")
        if request.method != "POST":
            return web.Response(status=405, text="only POST is allowed", headers={"Allow": "POST"})
        if kind not in _ACCEPTED:
            return web.Response(status=415, text=f"the Content-Type must be {_JSON} or {_PROTOBUF}")
        try:
            with self._door.claim() as claim:
                await self._door.accept(
                    signal, await self._body(request, claim), claim, request.remote, is_json=kind == _JSON
                )
        except (DecodeError, CompressionError, web.RequestError) as error:
            return _refusal(ConsumeError(str(error), code="INVALID_ARGUMENT"), kind)
        except ConsumeError as error:
            return _refusal(error, kind)
        return web.Response(body=_ACCEPTED[kind], content_type=kind)

    async def _body(self, request: web.Request, claim: Claim) -> bytes:
        claim.resize(0)
        if request.body.is_complete:  # Most come whole, and need no timer.
            body = await self._read(request, claim)
        else:
            patience = self._settings.body_patience
            try:
                async with asyncio.timeout(patience):
                    body = await self._read(request, claim)
            except TimeoutError:
                raise ConsumeError(f"the body did not come within {patience:g}s", code="DEADLINE_EXCEEDED") from None
        encoding = request.headers.get("Content-Encoding", "").lower()
        if encoding:
            await claim.wait_for_turn()
        points = len(body) // BYTES_PER_POINT if encoding else 0
        return await self._context.compute(points, decompress, encoding, body, self._limit)

    async def _read(self, request: web.Request, claim: Claim) -> bytes:
        """Room is claimed as bytes come, so a sender cannot hold it by a promise."""
        body = bytearray()
        while part := await request.body.read_some():
            if (size := len(body) + len(part)) > self._limit:
                raise DecodeError(f"the body is over the max_request_body_size of {self._limit} bytes")
            claim.resize(size)
            if not body and request.body.is_complete:  # It came at once, and needs no copy.
                return part
            body += part
        return bytes(body)


def _refusal(error: ConsumeError, kind: str) -> web.Response:
    answer = Status(code=code_pb2.Code.Value(error.code), message=str(error).encode(errors="replace").decode())
    body = message_as_json(answer) if kind == _JSON else answer.SerializeToString()
    headers = {"Retry-After": str(int(error.retry_after))} if error.retry_after else None
    return web.Response(status=HTTP_STATUSES.get(error.code, 500), body=body, content_type=kind, headers=headers)
