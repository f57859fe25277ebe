import json

import aiohttp

from pipeline.testing import own_metrics
from tests.pipeline.net.support import collector

PROTOBUF, JSON = "application/x-protobuf", "application/json"


def both_protocols(grpc_port, http_port, exporters=None, processors=None, extensions=None, **http):
    """A pipeline for each signal."""
    protocols = {"grpc": {"endpoint": f"127.0.0.1:{grpc_port}"}, "http": {"endpoint": f"127.0.0.1:{http_port}", **http}}
    config = collector({"otlp": {"protocols": protocols}}, exporters, extensions, processors)
    pipelines = config["service"]["pipelines"]
    pipelines["logs"] = pipelines["traces"] = {"receivers": ["otlp"], "exporters": list(config["exporters"])}
    pipelines["metrics"]["processors"] = list(processors or {})
    return config


def argument(config):
    return f"--config=yaml:{json.dumps(config)}"


async def post(port, body, signal="metrics", kind=PROTOBUF, **headers):
    """The status, and the answer's body."""

    async def whole():
        yield body

    headers = {"Content-Type": kind, "Content-Length": str(len(body))} | headers
    async with aiohttp.request("POST", f"http://127.0.0.1:{port}/v1/{signal}", data=whole(), headers=headers) as answer:
        return answer.status, await answer.read()


def refused_requests(service):
    """By transport and reason."""
    return {key[2:]: count for key, count in own_metrics(service).items() if key[0].endswith("refused_requests")}
