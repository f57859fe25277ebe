"""OTLP over HTTP, as protobuf or JSON."""

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response
from google.protobuf.message import DecodeError
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status

from pipeline.component import Context
from pipeline.config.settings import require
from pipeline.data.metadata import NO_METADATA
from pipeline.data.signals import Signal
from pipeline.errors import ConsumeError
from pipeline.net.compression import CompressionError, InflatedSizeError
from pipeline.net.http.server import HttpServer
from pipeline.net.http.server.body import BodyError, declared_size, read_chunk
from pipeline.otlp.decoded_size import DecodedSizeError
from pipeline.otlp.json_format import message_as_json
from pipeline.otlp.statuses import HTTP_STATUSES
from receivers.otlp.accept import Acceptor, IncomingRequest, plain_address, request_metadata
from receivers.otlp.admission import Reservation
from receivers.otlp.http_settings import HttpSettings
from receivers.otlp.refusals import RefusalError, Transport

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_ACCEPTED = {_JSON: b'{"partialSuccess":{}}', _PROTOBUF: b"\n\x00"}


class HttpEndpoint(HttpServer):
    def __init__(self, settings: HttpSettings, acceptor: Acceptor, transport: Transport, context: Context) -> None:
        super().__init__(self._export, settings, context, "protocols", "http")
        self._acceptor, self._transport = acceptor, transport
        self._signals: dict[str, Signal] = {}  # By path.
        for signal in context.signals:
            key = f"{signal}_url_path"
            path = "/" + getattr(settings, key).removeprefix("/")
            other = self._signals.get(path)
            require(other is None, f"is already used for {other}", "protocols", "http", key)
            self._signals[path] = signal
        self._include_metadata = settings.include_metadata
        self._limit = settings.max_request_body_size or HttpSettings.max_request_body_size

    async def _export(self, request: BaseRequest) -> Response:
        kind, signal = _media_type(request), self._signals.get(request.path)
        if signal is None:
            return Response(status=404, text="404 page not found\n")
        if request.method != "POST":
            return Response(status=405, text="only POST is allowed", headers={"Allow": "POST"})
        if kind not in _ACCEPTED:
            return Response(status=415, text=f"the Content-Type must be {_JSON} or {_PROTOBUF}")
        if refusal := await self._receive(signal, request, is_json=kind == _JSON):
            return _error_response(refusal, kind)
        return Response(body=_ACCEPTED[kind], content_type=kind)

    async def _receive(self, signal: Signal, request: BaseRequest, *, is_json: bool) -> ConsumeError | None:
        sender, encoding = plain_address(request.remote or ""), request.headers.get("Content-Encoding", "").lower()
        metadata, authenticator, include = NO_METADATA, self._authenticator, self._include_metadata
        if authenticator or include:
            metadata = request_metadata(request.headers.items(), authenticator, include_headers=include)
        try:
            with self._acceptor.reserve() as reservation:
                body = await self._receive_body(request, reservation)
                incoming = IncomingRequest(signal, body, sender, metadata, is_json, encoding, self._limit)
                return await self._acceptor.accept(incoming, reservation, self._transport)
        except RefusalError as error:
            refusal = RefusalError(error.reason, str(error))  # A copy, since the traceback holds the request.
        except (DecodedSizeError, InflatedSizeError) as error:
            refusal = RefusalError("too_large", str(error))
        except (DecodeError, CompressionError, BodyError) as error:
            refusal = RefusalError("malformed", str(error))
        self._transport.count_refused(refusal.reason, str(refusal), signal, sender)
        return refusal

    async def _receive_body(self, request: BaseRequest, reservation: Reservation) -> bytes:
        self._check_size(declared_size(request))
        reservation.resize(0)
        if request.content.is_eof():  # Most bodies have fully arrived by now, and need no timeout.
            return await self._read(request, reservation)
        async with reservation.uploading(self._settings.body_timeout):
            return await self._read(request, reservation)

    async def _read(self, request: BaseRequest, reservation: Reservation) -> bytes:
        """Reserves bytes as they arrive, so that a client cannot hold capacity with a large Content-Length alone."""
        body = bytearray()
        while part := await read_chunk(request):
            self._check_size(size := len(body) + len(part))
            reservation.resize(size)
            if not body and request.content.at_eof():  # The body is a single chunk, so skip the copy.
                return part
            body += part
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise RefusalError("too_large", f"the body is too large: max_request_body_size is {self._limit} bytes")


def _media_type(request: BaseRequest) -> str:
    """aiohttp's `content_type` runs the `email` parser, which is slow and raises on deeply nested comments."""
    return request.headers.get("Content-Type", "").partition(";")[0].strip().lower()


def _error_response(error: ConsumeError, kind: str) -> Response:
    answer = Status(code=code_pb2.Code.Value(error.code), message=str(error).encode(errors="replace").decode())
    body = message_as_json(answer) if kind == _JSON else answer.SerializeToString()
    headers = {"Retry-After": str(int(error.retry_after))} if error.retry_after else None
    is_too_large = isinstance(error, RefusalError) and error.reason == "too_large"
    status = 413 if is_too_large else HTTP_STATUSES.get(error.code, 500)
    return Response(status=status, body=body, content_type=kind, headers=headers)
