"""Decodes OTLP from senders that repeat themselves: a metric in which only numbers change keeps its layout."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric
from opentelemetry.proto.resource.v1 import resource_pb2

from pipeline.data.batch import Batch, Chunk, Row, compact
from pipeline.data.layout import Layout, MetricLayout, ScopeLayout
from pipeline.data.points import Exemplar
from pipeline.data.signals import Signal
from pipeline.otlp.attribute_cache import AttributeCache, with_raw_attributes
from pipeline.otlp.decode import decode_metric, decode_request, decode_resource, decode_scope
from pipeline.otlp.decoded_size import SizeCheck
from pipeline.otlp.metric_template import Columns, Template
from pipeline.otlp.services import OTLP
from pipeline.protobuf.descriptors import describe_messages, message_classes

# The same on the wire as OTLP's, with the large parts left as bytes. A message that is sent twice is merged.
_SHALLOW = {
    "Request": {"resources": (1, "*Resource")},
    "Resource": {"resource": (1, "*bytes"), "scopes": (2, "*Scope"), "schema_url": (3, "string")},
    "Scope": {"scope": (1, "*bytes"), "metrics": (2, "*bytes"), "schema_url": (3, "string")},
    "Metric": {"name": (1, "bytes")},
}
_Request, _Named = message_classes(describe_messages("shallow", _SHALLOW), "Request", "Metric")

# Of the messages that are remembered, about 100,000 DCGM points. Past it, new ones are parsed each time.
_MAX_BYTES = 32 << 20
_BYTES_PER_ENTRY, _BYTES_PER_REFERENCE = 200, 8


class _Sender:
    """What one resource has sent lately. It may send its metrics in parts, and in any order."""

    def __init__(self, head: bytes, schema_url: str) -> None:
        self.resource = decode_resource(resource_pb2.Resource.FromString(head), schema_url)
        self.layout = Layout(self.resource, ())
        self.extra_size = 0  # Of what its layout holds and no template does.
        # By the metric's name and length. Until it has come twice with the same series, there is only their hash.
        self.templates: dict[tuple[bytes, int], Template | int] = {}
        self.used: set[tuple[bytes, int]] = set()


class _Columns:
    def __init__(self) -> None:
        self.parts: list[Columns] = [((), (), (), ())]
        self.exemplars: dict[int, tuple[Exemplar, ...]] = {}
        self.size = 0

    def add_rows(self, rows: Sequence[Row]) -> None:
        if rows:
            *columns, exemplars = zip(*rows, strict=True)
            self.parts.append(tuple(columns))
            self.exemplars.update({row: found for row, found in enumerate(exemplars, self.size) if found})
            self.size += len(rows)

    def chunk(self, layout: Layout) -> Chunk:
        values, times, start_times, flags = map(list, map(chain.from_iterable, zip(*self.parts, strict=True)))
        return Chunk(layout, values, compact(times), compact(start_times), compact(flags), self.exemplars)


class CachingDecoder:
    """May be used on the loop and beside it at once: a race loses an answer, and never gives a wrong one."""

    def __init__(self) -> None:
        self._senders: dict[tuple[bytes, str], _Sender] = {}
        self._sets = AttributeCache()
        self._size = 0

    def decode(self, body: bytes, signal: Signal = "metrics", size_check: SizeCheck | None = None) -> Batch:
        """Raises DecodeError, and what size_check raises."""
        if signal != "metrics":  # Records do not repeat.
            if size_check:
                size_check.check()
            return decode_request(with_raw_attributes(OTLP[signal].request).FromString(body), self._sets.read)
        if size_check and not size_check.surely_fits:
            size_check.down_to("Metric")
        return Batch([self._chunk(one, size_check) for one in _Request.FromString(body).resources], "metrics")

    def evict_idle(self) -> None:
        """All that has not come since the last call."""
        senders, size = {key: sender for key, sender in list(self._senders.items()) if sender.used}, 0
        for (head, schema_url), sender in senders.items():
            sender.templates = {key: one for key, one in list(sender.templates.items()) if key in sender.used}
            sender.used = set()
            size += len(head) + len(schema_url) + sender.extra_size + _BYTES_PER_ENTRY * (1 + len(sender.templates))
            for (name, length), one in list(sender.templates.items()):
                size += len(name) + length * isinstance(one, Template)
        self._senders, self._size = senders, size
        self._sets.forget()

    def _chunk(self, message: Any, size_check: SizeCheck | None) -> Chunk:
        key = b"".join(message.resource), message.schema_url
        sender = self._senders.get(key) or _Sender(*key)
        if key not in self._senders and self._makes_room(sum(map(len, key)) + _BYTES_PER_ENTRY):
            self._senders[key] = sender
        columns, scopes, extra_size = _Columns(), [], 0
        for scoped in message.scopes:
            metrics = []
            for body in scoped.metrics:
                layout, has_template = self._metric(body, sender, columns, size_check)
                metrics.append(layout)
                extra_size += _BYTES_PER_REFERENCE if has_template else len(body) + _BYTES_PER_ENTRY
            head = b"".join(scoped.scope)
            extra_size += len(head) + len(scoped.schema_url) + _BYTES_PER_ENTRY
            scope = decode_scope(InstrumentationScope.FromString(head), scoped.schema_url)
            scopes.append(ScopeLayout(scope, tuple(metrics)))
        whole = sender.layout
        if whole.scopes != tuple(scopes):
            whole = Layout(sender.resource, tuple(scopes))
            if self._senders.get(key) is sender and self._makes_room(extra_size - sender.extra_size):
                sender.layout, sender.extra_size = whole, extra_size
        elif extra_size < sender.extra_size:
            self._makes_room(extra_size - sender.extra_size)
            sender.extra_size = extra_size
        return columns.chunk(whole)

    def _metric(
        self, body: bytes, sender: _Sender, columns: _Columns, size_check: SizeCheck | None
    ) -> tuple[MetricLayout, bool]:
        """Adds its numbers to columns. Gives its layout, and whether a template holds that."""
        key = _Named.FromString(body).name, len(body)
        known = sender.templates.get(key)
        if isinstance(known, Template) and (numbers := known.read(body)):
            sender.used.add(key)
            columns.parts.append(numbers)
            columns.size += len(numbers[0])
            return known.layout, True
        if size_check:
            size_check.before_parsing(len(body))
        rows: list[Row] = []
        layout = decode_metric(_parse_metric(body), rows, self._sets.read)
        columns.add_rows(rows)
        if known is None and not self._makes_room(_BYTES_PER_ENTRY + len(key[0])):
            return layout, False
        sender.used.add(key)
        series, template = hash(layout), None
        if known == series and self._size + len(body) <= _MAX_BYTES and not any(row.exemplars for row in rows):
            template = Template.of(body, layout, [row.flags for row in rows])
        self._size += len(body) * (bool(template) - isinstance(known, Template))
        sender.templates[key] = template or series
        return layout, bool(template)

    def _makes_room(self, size: int) -> bool:
        if has_room := size <= 0 or self._size + size <= _MAX_BYTES:
            self._size += size
        return has_room


def _parse_metric(body: bytes) -> Any:
    message = with_raw_attributes(Metric).FromString(body)
    if message.ByteSize() != len(body):  # A second kind may have replaced the first, whose attributes nothing reads.
        Metric.FromString(body)
    return message
