"""Sends Prometheus remote write, protocol 1.0.

`labels` encodes a layout's labels once. `encode` adds each batch's samples, with the protobuf in `messages`.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any, Literal, NamedTuple

import cramjam

from exporters.prometheus_remote_write.backlog import BacklogWatch
from exporters.prometheus_remote_write.encode import TimeSeriesBuilder, split_by_size
from exporters.prometheus_remote_write.history import WriteHistory
from exporters.prometheus_remote_write.labels import LabelEncoder
from pipeline.component import Context
from pipeline.config.settings import Duration, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.delivery.export_client import ExportClient
from pipeline.delivery.exporter import Exporter, Request
from pipeline.delivery.problems import IDENTICAL, IDENTICAL_MESSAGE, ProblemReporter
from pipeline.delivery.settings import QueueSettings, RetrySettings
from pipeline.errors import ConsumeError, SettingError, TooLargeError
from pipeline.net.settings import HttpClientSettings
from pipeline.prometheus.names import UTF8_STRATEGIES, UntranslatableError, escaped_name
from pipeline.prometheus.translate import TranslationSettings, Translator
from pipeline.runtime.feature_gates import RETRY_ON_429
from pipeline.telemetry.meters import Meter

_HEADERS = [
    ("Content-Type", "application/x-protobuf"),
    ("Content-Encoding", "snappy"),
    ("X-Prometheus-Remote-Write-Version", "0.1.0"),
]
_DEFAULT_REQUEST_SIZE = 3_000_000
_MAX_ERROR_BODY = 256
_NEEDS_VERSION_2 = "this value is not supported: it needs remote write 2.0"

_REFUSED = Meter(
    "exporter_prometheusremotewrite_failed_translations", "counter", "Points that have no form in remote write."
)


class WriteClientSettings(HttpClientSettings):
    timeout: Duration = 5.0
    compression: Literal["", "snappy"] = ""


class WriteRetrySettings(RetrySettings):
    initial_interval: Duration = 0.05


class WriteQueueSettings(Settings):
    enabled: bool = True
    queue_size: Size = 10000
    num_consumers: Size = 5  # An upper limit. We send one request at a time.

    def __post_init__(self) -> None:
        require(self.queue_size or not self.enabled, "must be positive", "queue_size")


class TargetInfoSettings(Settings):
    enabled: bool = True


class RemoteWriteSettings(TranslationSettings, WriteClientSettings):
    UNSUPPORTED = {
        **HttpClientSettings.UNSUPPORTED,
        "wal": "its queue is in memory; otlp_http can have one on disk",
        "include_metadata_keys": "set headers instead",
        "convert_explicit_histograms_to_nhcb": "",
        "keep_classic_histograms": "",
    }

    http: WriteClientSettings | None = None  # Replaces the same keys at this level, except timeout.
    external_labels: Mapping[str, str] = field(default_factory=dict)
    target_info: TargetInfoSettings = TargetInfoSettings()
    disable_scope_info: bool = False
    send_metadata: bool = False
    protobuf_message: Literal["prometheus.WriteRequest", "io.prometheus.write.v2.Request"] = "prometheus.WriteRequest"
    max_batch_size_bytes: Size = _DEFAULT_REQUEST_SIZE
    max_batch_request_parallelism: Size | None = None  # An upper limit, like num_consumers.
    remote_write_queue: WriteQueueSettings = WriteQueueSettings()
    retry_on_failure: WriteRetrySettings = WriteRetrySettings()

    def __post_init__(self) -> None:
        require(self.client.endpoint, "is required", *(["http"] if self.http else []), "endpoint")
        require(self.protobuf_message == "prometheus.WriteRequest", _NEEDS_VERSION_2, "protobuf_message")
        require(self.translation_strategy not in UTF8_STRATEGIES, _NEEDS_VERSION_2, "translation_strategy")
        require(self.max_batch_request_parallelism != 0, "must be positive", "max_batch_request_parallelism")
        for name, value in self.external_labels.items():
            require(name and value, "needs a name and a value", "external_labels", name)

    @property
    def client(self) -> WriteClientSettings:
        if self.http and self.http.timeout == WriteClientSettings.timeout:
            return replace(self.http, timeout=self.timeout)
        return self.http or self


class _Write(NamedTuple):
    body: bytes  # Empty if the request only reports problems.
    problems: Sequence[str] = ()
    identical: Sequence[str] = ()


class PrometheusRemoteWriteExporter(Exporter[_Write]):
    """Sends one batch at a time, because a remote write receiver rejects out-of-order samples."""

    Settings = RemoteWriteSettings

    def __init__(self, settings: RemoteWriteSettings, context: Context) -> None:
        queue = settings.remote_write_queue
        in_order = QueueSettings(enabled=queue.enabled, queue_size=queue.queue_size, num_consumers=1)
        super().__init__(context, in_order, settings.retry_on_failure)
        outer = ("endpoint", "tls", "headers", "auth", "proxy_url") if settings.http else ()
        self._ignored_keys = [key for key in outer if getattr(settings, key) != getattr(WriteClientSettings, key)]
        self._in_order = asyncio.Lock()
        self._url, self._client = settings.client.endpoint, ExportClient(settings.client, context)
        self._limit = settings.max_batch_size_bytes or _DEFAULT_REQUEST_SIZE
        self._refused = ProblemReporter(_REFUSED, "Some points cannot be written", context)
        self._identical = ProblemReporter(IDENTICAL, IDENTICAL_MESSAGE, context)
        self._history, self._backlog = WriteHistory(), BacklogWatch(queue.queue_size, context)
        strategy = settings.translation_strategy
        if not strategy and not settings.add_metric_suffixes:
            strategy = "UnderscoreEscapingWithoutSuffixes"
        translator = Translator(escaped_name(settings.namespace), strategy, settings.resource_labels())
        try:
            self._label_encoder = LabelEncoder(
                translator,
                settings.external_labels,
                scope=not settings.disable_scope_info,
                target_info=settings.target_info.enabled,
                metadata=settings.send_metadata,
            )
        except UntranslatableError as error:
            raise SettingError(str(error), "external_labels") from None

    async def open(self) -> None:
        if self._ignored_keys:
            self.context.log.warning("These settings are ignored because `http` is set", keys=self._ignored_keys)
        await self._client.start()

    async def close(self) -> None:
        await self._client.close()

    def transfer_state(self, successor: Any) -> None:
        super().transfer_state(successor)
        successor._history = self._history

    async def consume(self, batch: Batch) -> None:
        if self._queue:
            self._backlog.observe(self._queue.size)
        async with self._in_order:  # Without a queue, this lock keeps the order.
            await super().consume(batch)

    def encode(self, batch: Batch) -> Sequence[Request[_Write]]:
        self._history.expire(self.context.clock.monotonic())
        samples, metadata = TimeSeriesBuilder(self._history), []
        for chunk in batch.chunks:
            encoded = self._label_encoder.encode(chunk.layout)
            samples.add(encoded, chunk)
            metadata += encoded.metadata
        requests, series = [], samples.series()
        # Points and series are not one to one, so each request is counted as its share of the points.
        points_left, series_left = max(0, batch.size - len(samples.problems)), len(series)
        for parts in split_by_size(self._limit, series):
            share = points_left * len(parts) // series_left
            points_left, series_left = points_left - share, series_left - len(parts)
            requests.append(_request(parts, share))
        if samples.problems or samples.identical:  # Last, as samples may be rejected and encoded again.
            requests.append(Request(_Write(b"", samples.problems, samples.identical), 0))
        return requests + [_request(parts, 0) for parts in split_by_size(self._limit, metadata)]

    async def send(self, payload: _Write) -> None:
        if not payload.body:
            self._refused.report(payload.problems)
            self._identical.report(payload.identical)
            return
        response = await self._client.post(self._url, payload.body, _HEADERS)
        if not 200 <= response.status < 300:
            answer = response.body[:_MAX_ERROR_BODY].decode(errors="replace").strip()
            message = f"remote write was answered with HTTP {response.status}: {answer or response.reason}"
            kind = TooLargeError if response.status == 413 else ConsumeError
            is_retryable = response.status >= 500 or (response.status == 429 and self.context.gates[RETRY_ON_429])
            raise kind(message, permanent=not is_retryable, retry_after=response.retry_after)


def _request(parts: list[bytes], points: int) -> Request[_Write]:
    def halves() -> list[Request[_Write]]:
        half = len(parts) // 2
        share = points * half // len(parts)
        return [_request(parts[:half], share), _request(parts[half:], points - share)]

    return Request(_Write(bytes(cramjam.snappy.compress_raw(b"".join(parts)))), points, halves if parts[1:] else None)
