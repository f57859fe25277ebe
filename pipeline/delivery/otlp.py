"""Request building and partial success, for both OTLP exporters."""

from collections.abc import Callable
from functools import partial

from pipeline.component import Context
from pipeline.data.batch import Batch
from pipeline.delivery.exporter import Request
from pipeline.errors import ConsumeError
from pipeline.otlp.services import OTLP
from pipeline.otlp.split import encode_in_parts, split

_MAX_REQUEST_BYTES = 4 << 20  # The default limit of gRPC servers.
_MIN_LEARNED_LIMIT = 64 << 10  # One spurious refusal must not make all later requests tiny.


class RequestBuilder:
    """Encodes batches into requests that fit the server's size limit, which it learns from refusals."""

    def __init__(self, to_body: Callable[[bytes], bytes] = bytes) -> None:
        """to_body turns a request's protobuf into its body, for example by compressing it."""
        self._to_body, self._max_bytes = to_body, _MAX_REQUEST_BYTES
        # Estimated per size class, so that a few huge records do not cause a batch of small ones to be split.
        self._bytes_per_point: dict[int, float] = {}

    def requests(self, batch: Batch) -> list[Request[bytes]]:
        requests, size, size_class = [], 0, batch.size.bit_length()
        for part, payload in encode_in_parts(batch, self._max_bytes, self._bytes_per_point.get(size_class, 0)):
            divide = partial(self._halves, part, len(payload)) if part.size > 1 else None
            requests.append(Request(self._to_body(payload), part.size, divide))
            size += len(payload)
        self._bytes_per_point[size_class] = size / max(batch.size, 1)
        return requests

    def _halves(self, batch: Batch, refused_size: int) -> list[Request[bytes]]:
        self._max_bytes = min(self._max_bytes, max(refused_size * 3 // 4, _MIN_LEARNED_LIMIT))
        return [request for half in split(batch, batch.size // 2) for request in self.requests(half)]


def rejected_items(body: bytes, context: Context, *, is_json: bool = False) -> int:
    if body in (b"", b"\n\x00"):  # The Collector answers with an empty partial_success.
        return 0
    from google.protobuf.message import DecodeError  # Imported late: a full success needs no protobuf library.

    from pipeline.otlp.json_format import parse_message

    otlp = OTLP[context.signal]
    response = otlp.response()
    try:
        parse_message(body, response, is_json=is_json)
    except DecodeError as error:
        raise ConsumeError(f"the response is not OTLP: {error}", permanent=True) from None
    rejected = getattr(response.partial_success, f"rejected_{otlp.items}")
    message = response.partial_success.error_message
    if rejected or message:
        context.log.warning("Partial success response", message=message, **{f"dropped_{otlp.items}": rejected})
    return int(rejected)
