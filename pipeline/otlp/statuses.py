"""How OTLP's HTTP statuses and gRPC codes stand for each other."""

RETRYABLE_CODES = frozenset({"CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS"})

_ONE_FOR_ONE = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "UNIMPLEMENTED",
    429: "RESOURCE_EXHAUSTED",
}

GRPC_CODES = _ONE_FOR_ONE | dict.fromkeys((502, 503, 504), "UNAVAILABLE")
HTTP_STATUSES = {code: status for status, code in _ONE_FOR_ONE.items()} | dict.fromkeys(RETRYABLE_CODES, 503)
