"""What the OTLP exporters share."""

from collections.abc import Callable
from functools import partial

from pipeline.component import Context
from pipeline.data.batch import Batch
from pipeline.delivery.exporter import Request
from pipeline.errors import ConsumeError
from pipeline.otlp.services import OTLP
from pipeline.otlp.split import encode_in_parts, split

_LARGEST_REQUEST = 4 << 20  # What a gRPC server takes unless it is told otherwise.
_SMALLEST_LESSON = 64 << 10  # One odd refusal must not make all later requests tiny.


class RequestBuilder:
    """Makes requests of a size that the peer takes, and learns that size from its refusals."""

    def __init__(self, finish: Callable[[bytes], bytes] = bytes) -> None:
        """finish makes a request's body of its protobuf."""
        self._finish, self._largest = finish, _LARGEST_REQUEST
        # Of the last batch in each class of size, so that a few huge records do not shred a batch of many small ones.
        self._bytes_per_point: dict[int, float] = {}

    def requests(self, batch: Batch) -> list[Request[bytes]]:
        requests, size, size_class = [], 0, batch.size.bit_length()
        for part, payload in encode_in_parts(batch, self._largest, self._bytes_per_point.get(size_class, 0)):
            divide = partial(self._halves, part, len(payload)) if part.size > 1 else None
            requests.append(Request(self._finish(payload), part.size, divide))
            size += len(payload)
        self._bytes_per_point[size_class] = size / max(batch.size, 1)
        return requests

    def _halves(self, batch: Batch, refused_size: int) -> list[Request[bytes]]:
        self._largest = min(self._largest, max(refused_size * 3 // 4, _SMALLEST_LESSON))
        return [request for half in split(batch, batch.size // 2) for request in self.requests(half)]


def rejected_items(body: bytes, context: Context, *, is_json: bool = False) -> int:
    if body in (b"", b"\n\x00"):  # The Collector answers with an empty partial_success.
        return 0
    from google.protobuf.message import DecodeError  # While all goes well, no protobuf library is needed.

    from pipeline.otlp.json_format import parse_message

    otlp = OTLP[context.signal]
    response = otlp.response()
    try:
        parse_message(body, response, is_json=is_json)
    except DecodeError as error:
        raise ConsumeError(f"the answer is not an OTLP response: {error}", permanent=True) from None
    rejected, message = (
        getattr(response.partial_success, f"rejected_{otlp.items}"),
        response.partial_success.error_message,
    )
    if rejected or message:
        context.log.warning("Partial success response", message=message, **{f"dropped_{otlp.items}": rejected})
    return int(rejected)
