"""Run one case through a collector, between a page server or an OTLP sender and an OTLP sink."""

import asyncio
import base64
import gzip
import importlib
import io
import json
import re
import tempfile
from pathlib import Path

from aiohttp import web
from google.protobuf import proto, text_format
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.reference.normalise import IDS, normalise
from tests.support.peers import OPENMETRICS, TEXT, Sink, free_port, http_server, send_otlp
from tests.support.process import RefusedError
from tests.support.prometheus_proto import MetricFamily

PROTOBUF = "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited"

_CONTENT_TYPES = {"text": TEXT, "openmetrics": OPENMETRICS, "protobuf": PROTOBUF}
REQUESTS = {
    "metrics": (ExportMetricsServiceRequest, "resourceMetrics"),
    "logs": (ExportLogsServiceRequest, "resourceLogs"),
    "traces": (ExportTraceServiceRequest, "resourceSpans"),
}
_VARYING_HEADERS = {"Host", "User-Agent"}


async def run_case(spec, launch):
    """launch(config_paths, env, gates) is a context manager that runs a collector, or raises RefusedError."""
    try:
        if "scenario" in spec:
            return await importlib.import_module(f"tests.reference.scenarios.{spec['scenario']}").run(spec, launch)
        return await _run_to_the_sink(spec, launch)
    except RefusedError as refusal:
        last_line = str(refusal).strip().splitlines()[-1]
        return {"refused": re.sub(rf"{re.escape(tempfile.gettempdir())}/\w+", "", last_line)[:400]}


async def _run_to_the_sink(spec, launch):
    with tempfile.TemporaryDirectory() as folder:
        async with Sink() as sink:
            run = _Run(spec, launch, sink, Path(folder))
            outcome = await (run.scrape() if "pages" in spec else run.push())
            if "debug" in spec:
                outcome["debug"] = run.debug_file.read_text(encoding="utf-8").splitlines()
            return outcome


class _Run:
    def __init__(self, spec, launch, sink, folder):
        self.spec, self.launch, self.sink, self.folder = spec, launch, sink, folder
        self.debug_file = folder / "debug.txt"
        self.signal = spec.get("signal", "metrics")

    async def scrape(self):
        pages, seen = iter(self.spec["pages"]), []
        exported = asyncio.get_running_loop().create_future()

        async def serve(request):
            seen.append(request)
            if (entry := next(pages, None)) is not None:
                return page_response(entry, self.spec.get("format", "text"))
            # The exporter has no queue, so by now each earlier scrape has reached the sink.
            if not exported.done():
                exported.set_result(list(self.sink.requests))
            return web.Response(status=503)

        async with http_server(serve) as port:
            target = {"targets": [f"127.0.0.1:{port}"], "labels": self.spec.get("labels", {})}
            job = {"job_name": "case", "scrape_interval": "1s", "static_configs": [target], **self.spec.get("job", {})}
            prometheus = {"global": self.spec.get("global", {}), "scrape_configs": [job]}
            receiver = {"config": prometheus, "discovery_reload_on_startup": True, **self.spec.get("receiver", {})}
            async with self._collector({"prometheus": receiver}), asyncio.timeout(60):
                outcome = {"exported": normalise(await exported, {port: "PORT"})}
        if self.spec.get("record_request"):
            headers = {name: ", ".join(seen[0].headers.getall(name)) for name in seen[0].headers}
            outcome["request"] = {"path": seen[0].raw_path} | {
                k: v for k, v in headers.items() if k not in _VARYING_HEADERS
            }
        return outcome

    async def push(self):
        port = free_port()
        async with self._collector({"otlp": {"protocols": {"grpc": {"endpoint": f"127.0.0.1:{port}"}}}}):
            statuses = [await send_otlp(port, request_of(entry, self.signal)) for entry in self.spec["otlp"]]
        return {"statuses": statuses, "exported": normalise(self.sink.requests, {})}

    def _collector(self, receivers):
        processors = dict(self.spec.get("processors", {}))
        if "statements" in self.spec:
            mode = self.spec.get("error_mode", "propagate")
            processors["transform"] = {"error_mode": mode, f"{self.signal[:-1]}_statements": self.spec["statements"]}
        exporters = {
            "otlp_grpc": {
                "endpoint": self.sink.endpoint,
                "tls": {"insecure": True},
                "sending_queue": {"enabled": False},
            }
        }
        if "debug" in self.spec:
            output = {"use_internal_logger": False, "output_paths": [str(self.debug_file)], "sampling_initial": 100}
            exporters["debug"] = {"verbosity": self.spec["debug"], **output}
        pipeline = {"receivers": list(receivers), "processors": list(processors), "exporters": list(exporters)}
        service = {"telemetry": {"metrics": {"level": "none"}}, "pipelines": {self.signal: pipeline}}
        base = {"receivers": receivers, "processors": processors, "exporters": exporters, "service": service}
        paths = [self.folder / "base.yaml", self.folder / "case.yaml"]
        paths[0].write_text(json.dumps(base, indent=1, ensure_ascii=False), encoding="utf-8")
        paths[1].write_text(self.spec.get("config", ""), encoding="utf-8")
        return self.launch(paths, self.spec.get("env", {}), self.spec.get("gates", ()))


def page_response(entry, default_format):
    if not isinstance(entry, dict):
        entry = {"body": entry} if isinstance(entry, str) else {"families": entry}
    if "file" in entry:
        body = gzip.decompress((Path(__file__).parent / "pages" / entry["file"]).read_bytes())
    elif "families" in entry or "hex" in entry:
        body = protobuf_page(entry.get("families", ())) + bytes.fromhex(entry.get("hex", ""))
    else:
        body = entry.get("body", "").encode(entry.get("charset", "utf-8"))
    content_type = entry.get("format", default_format)
    headers = {"Content-Type": _CONTENT_TYPES.get(content_type, content_type)}
    if entry.get("gzip"):
        body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
    return web.Response(body=body, status=entry.get("status", 200), headers=headers)


def protobuf_page(families):
    """Each family is written in protobuf's text format."""
    page = io.BytesIO()
    for family in families:
        proto.serialize_length_prefixed(text_format.Parse(family, MetricFamily()), page)
    return page.getvalue()


def request_of(entry, signal="metrics"):
    request, field = REQUESTS[signal]
    return ParseDict({field: _expand(entry, hex_ids=signal != "metrics")}, request())


def _expand(node, hex_ids, key=None):
    """OTLP JSON, in which attributes are written as a plain map, and a body as a plain value."""
    if key in {"attributes", "metadata", "filteredAttributes"}:
        return _pairs(node)
    if key == "body":
        return _any_value(node)
    if key in IDS and hex_ids:
        return base64.b64encode(bytes.fromhex(node)).decode()
    if isinstance(node, list):
        return [_expand(item, hex_ids) for item in node]
    if not isinstance(node, dict):
        return node
    return {key: _expand(value, hex_ids, key) for key, value in node.items()}


def _pairs(attributes):
    return [{"key": key, "value": _any_value(value)} for key, value in attributes.items()]


def _any_value(value):
    match value:
        case None:
            return {}
        case {"bytesValue": _}:
            return value
        case dict():
            return {"kvlistValue": {"values": _pairs(value)}}
        case list():
            return {"arrayValue": {"values": [_any_value(item) for item in value]}}
    return {{str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]: value}
