"""One connector, between an OTLP receiver and several pipelines that each have a sink of their own.

`count` or `routing` holds the connector's settings. `outputs` lists the pipelines that receive from it. Each request
of `otlp` is sent once for each entry of `headers`. `config` is merged over the rest.
"""

import contextlib
import json
import tempfile
from pathlib import Path

from tests.reference.harness import request_of
from tests.reference.normalise import normalise
from tests.support.peers import Sink, free_port, send_otlp


async def run(spec, launch):
    signal, port = spec.get("signal", "metrics"), free_port()
    async with contextlib.AsyncExitStack() as stack:
        sinks = {name: await stack.enter_async_context(Sink()) for name in spec["outputs"]}
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "base.yaml").write_text(json.dumps(_config(spec, signal, port, sinks), indent=1), encoding="utf-8")
        (folder / "case.yaml").write_text(spec.get("config", ""), encoding="utf-8")
        async with launch([folder / "base.yaml", folder / "case.yaml"], {}):
            statuses = [
                await send_otlp(port, request_of(entry, signal), tuple(map(tuple, headers)))
                for entry in spec["otlp"]
                for headers in spec.get("headers", [[]])
            ]
    return {"statuses": statuses, "exported": {name: normalise(sink.requests, {}) for name, sink in sinks.items()}}


def _config(spec, signal, port, sinks):
    connector = "count" if "count" in spec else "routing"
    exporters, pipelines = {}, {f"{signal}/in": {"receivers": ["otlp"], "exporters": [connector]}}
    for name, sink in sinks.items():
        exporter = f"otlp_grpc/{len(exporters)}"
        exporters[exporter] = {
            "endpoint": sink.endpoint,
            "tls": {"insecure": True},
            "sending_queue": {"enabled": False},
        }
        pipelines[name] = {"receivers": [connector], "exporters": [exporter]}
    return {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": f"127.0.0.1:{port}", "include_metadata": True}}}},
        "connectors": {connector: spec[connector]},
        "exporters": exporters,
        "service": {"telemetry": {"metrics": {"level": "none"}}, "pipelines": pipelines},
    }
