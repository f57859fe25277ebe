"""The names of OTLP's enum values for log records and spans, indexed by number."""

SEVERITIES = (
    "UNSPECIFIED",
    *(name + step for name in ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL") for step in ("", "2", "3", "4")),
)
SHORT_SPAN_KINDS = ("Unspecified", "Internal", "Server", "Client", "Producer", "Consumer")
SPAN_KINDS = tuple(f"SPAN_KIND_{name.upper()}" for name in SHORT_SPAN_KINDS)
STATUS_CODES = ("STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR")


def name_of(number: int, names: tuple[str, ...]) -> str:
    return names[number] if 0 <= number < len(names) else ""
