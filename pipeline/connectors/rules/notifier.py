"""Sends alerts to Alertmanagers, by their API v2. Each has its own queue, so one that is down delays no other."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple, TypeAlias

from yarl import URL

from pipeline.component import Context
from pipeline.connectors.rules.alerting_settings import AlertingSettings, AlertmanagerSettings
from pipeline.net.http.client import HttpClient, HttpError
from pipeline.net.http.client.signer import RequestSigner
from pipeline.prometheus.relabel import RelabelRules
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.meters import Meter

__all__ = ["Alert", "AlertingSettings", "Notifier"]

MAX_QUEUED_ALERTS = 10_000  # For each Alertmanager. This and the next are Prometheus's defaults.
_MAX_BATCH_ALERTS = 256
_MAX_BATCH_BYTES = 512 << 10  # Proxies commonly refuse a body over 1 MiB.
_MAX_RESPONSE_BYTES = 1 << 20
_FIRST_RETRY, _MAX_RETRY = 0.25, 10.0
_DRAIN_TIMEOUT = 5.0
_LOG_PERIOD = 60.0
_REJECTED = {400, 413, 422}  # The alerts are at fault. Other statuses, such as 401, can pass with time.
_HEADERS = (("Content-Type", "application/json"),)
_EPOCH = datetime.fromtimestamp(0, UTC)

_SENT = Meter("rules_notifications_sent", "counter", "Alerts that an Alertmanager accepted.")
_DROPPED = Meter("rules_notifications_dropped", "counter", "Alerts that will not reach an Alertmanager.")
_FAILED = Meter("rules_notification_failures", "counter", "Requests to an Alertmanager that failed.")
_QUEUED = Meter("rules_notifications_queued", "gauge", "Alerts that wait for an Alertmanager or are being sent.")


class Alert(NamedTuple):
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    starts_at: int  # In milliseconds.
    ends_at: int  # Alertmanager takes the alert as resolved once this time has passed.
    generator_url: str = ""


# An alert that fires again has a new start, so it has a new key and queues behind its earlier resolution.
_Key: TypeAlias = tuple[frozenset[tuple[str, str]], int]


class Notifier:
    def __init__(self, settings: AlertingSettings, external_labels: Mapping[str, str], context: Context) -> None:
        self._tasks = Tasks(context.log)
        self._senders: dict[tuple[URL, int], _Sender] = {}
        seen: Counter[URL] = Counter()  # A URL may be listed once for each tenant.
        for one in settings.alertmanagers:
            rules = RelabelRules([*settings.alert_relabel_configs, *one.alert_relabel_configs], legacy_names=False)
            for url in one.urls():
                seen[url] += 1
                self._senders[url, seen[url]] = _Sender(url, one, rules, external_labels, context)

    def prepare_simulation(self) -> list[str]:
        notes = ["sends nothing to Alertmanager"] if self._senders else []
        self._senders = {}
        return notes

    async def start(self) -> None:
        """Raises StartError."""
        for sender in self._senders.values():
            sender.start(self._tasks)

    def send(self, alerts: Iterable[Alert]) -> None:
        if self._senders:
            keyed = {(frozenset(alert.labels.items()), alert.starts_at): alert for alert in alerts}
            for sender in self._senders.values():
                sender.add(keyed)

    def transfer_state(self, successor: "Notifier") -> None:
        for key in self._senders.keys() & successor._senders.keys():
            self._senders[key].transfer_state(successor._senders[key])

    async def stop(self) -> None:
        """Send what is queued, for a few seconds at most."""
        for sender in self._senders.values():
            sender.stopping()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_TIMEOUT):
                    await self._tasks.wait()
        finally:
            await self._tasks.cancel()
            for sender in self._senders.values():
                await sender.close()


class _Sender:
    """Sends one request at a time, so that alerts arrive in order."""

    def __init__(
        self,
        url: URL,
        settings: AlertmanagerSettings,
        rules: RelabelRules,
        external_labels: Mapping[str, str],
        context: Context,
    ) -> None:
        self._url, self._timeout, self._rules, self._external_labels = url, settings.timeout, rules, external_labels
        self._clock, self._meters = context.clock, context.meters
        self._log = context.log.unsampled().bind({"alertmanager": str(url)})
        self._labels = {"connector": context.id, "alertmanager": str(url)}
        self._http = HttpClient(
            settings.tls_config.tls(), settings.proxy(), follow_redirects=settings.follow_redirects, log=context.log
        )
        self._signer = RequestSigner(settings, context.clock, context.log)
        self._queue: dict[_Key, Alert] = {}  # An alert stays here until Alertmanager has answered.
        self._has_work, self._is_stopping = asyncio.Event(), asyncio.Event()
        self._has_successor = False
        self._task: asyncio.Task[None] | None = None
        self._logged_at: dict[str, float] = {}

    def start(self, tasks: Tasks) -> None:
        self._http.check_tls()
        self._meters.observe(_QUEUED, lambda: len(self._queue), **self._labels)
        for meter in (_SENT, _FAILED):
            self._meters.count(meter, **self._labels)
        self._task = tasks.spawn(self._run(), "alertmanager")

    def add(self, alerts: Mapping[_Key, Alert]) -> None:
        """A newer state of an alert takes the place of the queued one, so an outage does not fill the queue."""
        self._queue.update(alerts)
        if (excess := len(self._queue) - MAX_QUEUED_ALERTS) > 0:
            for key in list(islice(self._queue, excess)):
                del self._queue[key]
            self._drop(excess, "queue_full", f"The queue holds {MAX_QUEUED_ALERTS} alerts, so the oldest are dropped.")
        self._has_work.set()

    def transfer_state(self, successor: "_Sender") -> None:
        """The two share the queue, so the successor also sends what is added here later."""
        successor._queue, successor._has_work = self._queue, self._has_work
        self._has_successor = True
        if self._task:
            self._task.cancel()

    def stopping(self) -> None:
        self._is_stopping.set()
        self._has_work.set()

    async def close(self) -> None:
        if not self._has_successor:
            if self._queue:
                self._drop(len(self._queue), "shutdown", "Alerts that were not sent before the shutdown are dropped.")
                self._queue.clear()
            if self._task:
                self._meters.forget(_QUEUED, **self._labels)
        await self._http.close()
        await self._signer.close()

    async def _run(self) -> None:
        delay = _FIRST_RETRY
        while self._queue or not self._is_stopping.is_set():
            if not self._queue:
                self._has_work.clear()
                await self._has_work.wait()
                continue
            is_last_try = self._is_stopping.is_set()
            try:
                await self._send_batch()
            except HttpError as error:
                self._meters.count(_FAILED, **self._labels).value += 1
                self._warn("failure", "Cannot send alerts to Alertmanager. They stay queued.", error=str(error))
                if is_last_try:
                    return
                await self._wait_to_retry(delay)
                delay = min(2 * delay, _MAX_RETRY)
            else:
                if delay > _FIRST_RETRY:
                    self._log.info("Alertmanager takes alerts again.")
                delay = _FIRST_RETRY
                await asyncio.sleep(0)  # A batch that relabelling drops whole has not yielded.

    async def _wait_to_retry(self, delay: float) -> None:
        waits = [asyncio.ensure_future(one) for one in (self._clock.sleep(delay), self._is_stopping.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for one in waits:
                one.cancel()

    async def _send_batch(self) -> None:
        """Raises HttpError if the batch should be sent again."""
        batch, parts, size = {}, [], 0
        for key, alert in islice(self._queue.items(), _MAX_BATCH_ALERTS):
            batch[key] = alert
            if part := self._encode(alert):
                parts.append(part)
                size += len(part)
            if size >= _MAX_BATCH_BYTES:
                break
        if parts:
            await self._post(parts)
        for key, alert in batch.items():
            if self._queue.get(key) is alert:  # Otherwise a newer state came meanwhile.
                del self._queue[key]

    async def _post(self, parts: list[bytes]) -> None:
        response = await self._http.request(
            self._url,
            _HEADERS,
            secret_headers=await self._signer.headers(self._timeout),
            body=b"[%b]" % b",".join(parts),
            timeout=self._timeout,
            limit=_MAX_RESPONSE_BYTES,
        )
        if response.status < 300:
            self._meters.count(_SENT, **self._labels).value += len(parts)
            return
        error = f"HTTP status {response.status} {response.reason}: {response.body[:300].decode(errors='replace')}"
        error = error.rstrip(": \n")
        if response.status not in _REJECTED:
            raise HttpError(error)
        self._meters.count(_FAILED, **self._labels).value += 1
        self._drop(len(parts), "rejected", "Alertmanager rejected alerts.", error=error)

    def _encode(self, alert: Alert) -> bytes | None:
        """Return None if relabelling drops the alert."""
        labels = {**self._external_labels, **{name: value for name, value in alert.labels.items() if value}}
        if not self._rules.apply(labels)[0] or not labels:
            return None
        fields = {
            "labels": labels,
            "annotations": dict(alert.annotations),
            "startsAt": _time_text(alert.starts_at),
            "endsAt": _time_text(alert.ends_at),
        }
        if alert.generator_url:
            fields["generatorURL"] = alert.generator_url
        return json.dumps(fields).encode()

    def _drop(self, count: int, reason: str, message: str, **fields: object) -> None:
        self._meters.count(_DROPPED, **self._labels, reason=reason).value += count
        self._warn(reason, message, count=count, **fields)

    def _warn(self, kind: str, message: str, **fields: object) -> None:
        now = self._clock.monotonic()
        if kind not in self._logged_at or now - self._logged_at[kind] >= _LOG_PERIOD:
            self._logged_at[kind] = now
            self._log.warning(message, **fields)


def _time_text(milliseconds: int) -> str:
    return (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")
