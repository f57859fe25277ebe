"""Sends OTLP over HTTP, as protobuf or JSON."""

from collections.abc import Sequence
from typing import Literal

from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from yarl import URL

from pipeline.component import Context
from pipeline.config.settings import require
from pipeline.data.batch import Batch
from pipeline.data.signals import ALL_SIGNALS
from pipeline.delivery.export_client import ExportClient
from pipeline.delivery.exporter import Exporter, Request
from pipeline.delivery.otlp import RequestBuilder, rejected_items
from pipeline.delivery.settings import QueueSettings, RetrySettings
from pipeline.errors import ConsumeError, TooLargeError
from pipeline.net.compression import Compression, compress, is_compressed
from pipeline.net.http.client import Response
from pipeline.net.settings import HttpClientSettings, Url
from pipeline.otlp.json_write import request_as_json
from pipeline.otlp.services import OTLP
from pipeline.otlp.statuses import GRPC_CODES

_CONTENT_TYPES = {"proto": "application/x-protobuf", "json": "application/json"}
_NO_ENDPOINT = "is required, unless there is {}_endpoint"
_RETRYABLE = {429, 502, 503, 504}


class OtlpHttpSettings(HttpClientSettings):
    WITHOUT_EFFECT = (*HttpClientSettings.WITHOUT_EFFECT, "compression_params")

    metrics_endpoint: Url = ""
    traces_endpoint: Url = ""
    logs_endpoint: Url = ""
    profiles_endpoint: Url = ""  # Never used, because profiles pipelines are not supported.
    encoding: Literal["proto", "json"] = "proto"
    compression: Compression = "gzip"
    sending_queue: QueueSettings = QueueSettings()
    retry_on_failure: RetrySettings = RetrySettings()

    def __post_init__(self) -> None:
        for_a_signal = self.metrics_endpoint or self.traces_endpoint or self.logs_endpoint or self.profiles_endpoint
        require(self.endpoint or for_a_signal, _NO_ENDPOINT.format("metrics"), "endpoint")


class OtlpHttpExporter(Exporter[bytes]):
    Settings = OtlpHttpSettings
    SIGNALS = ALL_SIGNALS
    READS_DATA = False

    def __init__(self, settings: OtlpHttpSettings, context: Context) -> None:
        own = getattr(settings, f"{context.signal}_endpoint")
        require(settings.endpoint or own or not context.is_used, _NO_ENDPOINT.format(context.signal), "endpoint")
        self._settings = settings
        self._url = own or settings.endpoint.removesuffix("/") + OTLP[context.signal].path
        url = URL(self._url)
        peer = {"server_address": url.host or "", "server_port": str(url.port), "url_path": url.path}
        super().__init__(context, settings.sending_queue, settings.retry_on_failure, peer)
        self._client = ExportClient(settings, context)
        self._builder = RequestBuilder(self._to_body)
        self._headers = [("Content-Type", _CONTENT_TYPES[settings.encoding])]
        if is_compressed(settings.compression):
            self._headers.append(("Content-Encoding", settings.compression))

    async def open(self) -> None:
        await self._client.start()

    async def close(self) -> None:
        await self._client.close()

    def encode(self, batch: Batch) -> Sequence[Request[bytes]]:
        return self._builder.requests(batch)

    def _to_body(self, payload: bytes) -> bytes:
        if self._settings.encoding == "json":
            payload = request_as_json(payload, self.context.signal)
        return compress(self._settings.compression, payload)

    async def send(self, payload: bytes) -> int:
        response = await self._client.post(self._url, payload, self._headers)
        if not 200 <= response.status < 300:
            message = f"HTTP {response.status} {response.reason}: {_error_message(response)}".removesuffix(": ")
            permanent, code = response.status not in _RETRYABLE, GRPC_CODES.get(response.status, "UNKNOWN")
            is_too_large = response.status == 413 or (response.status == 400 and TooLargeError.WORDS.search(message))
            kind = TooLargeError if is_too_large else ConsumeError
            raise kind(message, permanent=permanent, retry_after=response.retry_after, code=code)
        media_type = response.content_type.partition(";")[0].strip().lower()
        if media_type not in _CONTENT_TYPES.values():
            return 0
        return rejected_items(response.body, self.context, is_json=media_type == _CONTENT_TYPES["json"])


def _error_message(response: Response) -> str:
    try:
        return str(Status.FromString(response.body).message)[:300]
    except DecodeError:
        return response.body[:300].decode(errors="replace").strip()
