"""Logs and spans as a web service sends them, the rules for them, and what those must leave. No record repeats."""

import hashlib
import json
import random

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

SECOND = 10**9
_EPOCH = 1_790_000_000
_VALUE_FIELDS = {str: "string_value", int: "int_value", float: "double_value", bool: "bool_value"}
_THINGS = ["users", "orders", "carts", "models", "invoices"]


def key_values(attributes):
    return [{"key": name, "value": {_VALUE_FIELDS[type(value)]: value}} for name, value in attributes.items()]


def record_sample(record):
    """All of a record, in the form of a sample. The order of its attributes does not count."""
    rest = type(record)()
    rest.CopyFrom(record)
    del rest.attributes[:]
    attributes = sorted((pair.key, pair.value.SerializeToString()) for pair in record.attributes)
    return ("record", record.span_id.hex()), (attributes, rest.SerializeToString())


class Records:
    """Stands for a page. A scrape is one request, whose records all start within one second."""

    samples = 500

    def __init__(self, node):
        self.node = node

    def _records(self, scrape, *, processed):
        rng = random.Random(f"{self.node}/{scrape}")
        times = ((_EPOCH + scrape) * SECOND + row * 1_000_003 for row in range(self.samples))
        return filter(None, [self._record(rng, time, processed) for time in times])

    def expected(self, scrape):
        return dict(map(record_sample, self._records(scrape, processed=True)))


class Logs(Records):
    signal = "logs"
    processors = {
        "filter": {"logs": {"log_record": ["log.severity_number < SEVERITY_NUMBER_INFO"]}},
        "transform": {
            "log_statements": [
                'merge_maps(log.attributes, ParseJSON(log.body), "upsert")',
                'replace_pattern(log.attributes["path"], "/[0-9]+", "/{id}")',
                'set(log.attributes["user"], SHA256(log.attributes["user"]))',
                'delete_key(log.attributes, "token")',
            ]
        },
    }

    def request(self, scrape, resource):
        scope = {"scope": {"name": "server"}, "log_records": list(self._records(scrape, processed=False))}
        return ExportLogsServiceRequest(resource_logs=[{"resource": resource, "scope_logs": [scope]}])

    def _record(self, rng, time, processed):
        text, severity = rng.choices([("DEBUG", 5), ("INFO", 9), ("WARN", 13), ("ERROR", 17)], [2, 6, 1, 1])[0]
        thing, trace_id, span_id = rng.choice(_THINGS), rng.randbytes(16), rng.randbytes(8)
        body = {
            "message": "request served",
            "path": f"/api/{thing}/{rng.randrange(10**6)}",
            "user": f"user-{rng.randrange(10**6)}@example.com",
            "token": rng.randbytes(12).hex(),
            "status": rng.choice([200, 200, 200, 404, 500]),
            "seconds": round(rng.random(), 4),
        }
        attributes = {"log.iostream": "stdout", "thread.id": rng.randrange(64)}
        if processed:
            if text == "DEBUG":
                return None
            user = hashlib.sha256(body["user"].encode()).hexdigest()
            attributes |= body | {"path": f"/api/{thing}/{{id}}", "user": user, "status": float(body["status"])}
            del attributes["token"]
        return LogRecord(
            time_unix_nano=time,
            observed_time_unix_nano=time + 1000,
            severity_number=severity,
            severity_text=text,
            body={"string_value": json.dumps(body)},
            attributes=key_values(attributes),
            trace_id=trace_id,
            span_id=span_id,
        )


class Spans(Records):
    signal = "traces"
    processors = {
        "filter": {"traces": {"span": ['span.attributes["url.path"] == "/healthz"']}},
        "transform": {
            "trace_statements": [
                'replace_pattern(span.name, "/[0-9]+", "/{id}")',
                'set(span.attributes["peer"], '
                'Concat([span.attributes["server.address"], span.attributes["server.port"]], ":"))',
                'delete_key(span.attributes, "session.id")',
                "truncate_all(span.attributes, 48)",
            ]
        },
    }

    def request(self, scrape, resource):
        scope = {"scope": {"name": "server"}, "spans": list(self._records(scrape, processed=False))}
        return ExportTraceServiceRequest(resource_spans=[{"resource": resource, "scope_spans": [scope]}])

    def _record(self, rng, time, processed):
        thing, method, host = rng.choice(_THINGS), rng.choice(["GET", "POST"]), f"shop-{rng.randrange(20)}.internal"
        path = "/healthz" if rng.random() < 0.1 else f"/api/{thing}/{rng.randrange(10**6)}"
        agent = f"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/{rng.randrange(100, 140)}.0 Safari/537.36"
        attributes = {
            "http.request.method": method,
            "url.path": path,
            "http.response.status_code": rng.choice([200, 200, 200, 404, 500]),
            "server.address": host,
            "server.port": 8080,
            "user_agent.original": agent,
            "session.id": rng.randbytes(12).hex(),
        }
        ids = {"trace_id": rng.randbytes(16), "span_id": rng.randbytes(8), "parent_span_id": rng.randbytes(8)}
        end = time + rng.randrange(SECOND)
        if processed:
            if path == "/healthz":
                return None
            path = f"/api/{thing}/{{id}}"
            attributes |= {"peer": f"{host}:8080", "user_agent.original": agent[:48]}
            del attributes["session.id"]
        return Span(
            **ids,
            name=f"{method} {path}",
            kind=Span.SPAN_KIND_SERVER,
            start_time_unix_nano=time,
            end_time_unix_nano=end,
            attributes=key_values(attributes),
            status={"code": "STATUS_CODE_OK"},
        )
