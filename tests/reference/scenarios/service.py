"""A whole config of the case's own, with callers before it and a sink, a web server and a file behind it.

In `config`, ${GRPC}, ${HTTP} and ${HEALTH} are addresses to listen on, ${SINK} is an OTLP/gRPC server,
${WEB} a web server that gives each of `answers` in turn, and ${FILE} a path that holds one old line.
`signal` is that of the pipeline and of the calls. `counts` names own metrics to record, other than zeros.
A header whose value is a list is sent once for each item. `any_order` sorts requests that are exported concurrently.
"""

import base64
import gzip
import json
import re
import tempfile
import zlib
from functools import partial
from pathlib import Path

import aiohttp
import cramjam
import grpc
from aiohttp import web
from google.protobuf.json_format import ParseDict
from google.rpc.status_pb2 import Status

from tests.reference.harness import REQUESTS, request_of
from tests.reference.normalise import normalise
from tests.support.peers import SERVICES, Sink, free_port, http_server

_CODECS = {
    "gzip": (gzip.compress, gzip.decompress),
    "zlib": (zlib.compress, zlib.decompress),
    "deflate": (zlib.compress, zlib.decompress),
    "snappy": (cramjam.snappy.compress_raw, cramjam.snappy.decompress_raw),
    "x-snappy-framed": (cramjam.snappy.compress, cramjam.snappy.decompress),
    "zstd": (cramjam.zstd.compress, cramjam.zstd.decompress),
    "lz4": (cramjam.lz4.compress, cramjam.lz4.decompress),
}
_SHOWN_HEADERS = ("content-type", "content-encoding", "authorization", "x-team")
_BASE = """
receivers: {otlp: {protocols: {grpc: {endpoint: "${GRPC}"}, http: {endpoint: "${HTTP}"}}}}
exporters: {otlp_grpc: {endpoint: "${SINK}", tls: {insecure: true}, sending_queue: {enabled: false}}}
service: {telemetry: {metrics: {level: none}}, pipelines: {SIGNAL: {receivers: [otlp], exporters: [otlp_grpc]}}}
"""


async def run(spec, launch):
    posted, answers = [], iter(spec.get("answers", []))
    spec = {"signal": "metrics"} | spec
    kind, _ = REQUESTS[spec["signal"]]

    async def serve(request):
        headers = {name: request.headers[name] for name in _SHOWN_HEADERS if name in request.headers}
        body = await request.content.read()
        body = bytes(_CODECS[headers["content-encoding"]][1](body)) if "content-encoding" in headers else body
        posted.append(
            {"path": request.raw_path, **headers, "body": _content(kind, body, "json" in headers["content-type"])}
        )
        answer = next(answers, {})
        return web.Response(
            status=answer.get("status", 200), body=answer.get("body", "").encode(), headers=answer.get("headers")
        )

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in {
            "base.yaml": _BASE.replace("SIGNAL", spec["signal"]),
            "case.yaml": spec.get("config", ""),
            "out": "old\n",
            "secret": spec.get("secret", ""),
        }.items():
            (folder / file).write_text(text)
        async with Sink() as sink, http_server(serve, auto_decompress=False) as port:
            env = {name: f"127.0.0.1:{free_port()}" for name in ("GRPC", "HTTP", "HEALTH")}
            env |= {
                "SINK": sink.endpoint,
                "HEALTH_PORT": env["HEALTH"].partition(":")[2],
                "WEB": f"http://127.0.0.1:{port}",
                "FILE": f"{name}/out",
                "SECRET_FILE": f"{name}/secret",
            }
            async with launch([folder / "base.yaml", folder / "case.yaml"], env):
                replies = [
                    await (_call_grpc if "grpc" in call else _call_http)(call, spec, env) for call in spec["calls"]
                ]
                counts = {"counts": await _counts(env["HEALTH"], spec["counts"])} if "counts" in spec else {}
        exported = normalise(sink.requests, {})
        if spec.get("any_order"):
            exported.sort(key=partial(json.dumps, sort_keys=True))
        outcome = {**counts, "replies": replies, "exported": exported, "posted": posted}
        return outcome | (
            {"file": _file_content(kind, (folder / "out").read_bytes(), spec["file"])} if "file" in spec else {}
        )


async def _counts(address, names):
    async with aiohttp.request("GET", f"http://{address}/metrics") as response:
        page = re.sub(r'server_port="\d+"', "server_port=PORT", await response.text())
    samples = re.findall(r"(?m)^otelcol_(\w+?)(?:_total)?\{(.*)\} (\S+)$", page)
    return sorted(
        f"{name} {' '.join(sorted(labels.split(',')))} {float(value):g}"
        for name, labels, value in samples
        if name in names and float(value)
    )


def _payload(call, spec):
    if "json" in call:
        return json.dumps(call["json"]).encode()
    return call["body"].encode() if "body" in call else request_of(spec["otlp"][0], spec["signal"]).SerializeToString()


async def _call_grpc(call, spec, env):
    async with grpc.aio.insecure_channel(
        env["GRPC"], compression=grpc.Compression.Gzip if call.get("gzip") else None
    ) as channel:
        method = channel.unary_unary(call["grpc"] or f"/{SERVICES[REQUESTS[spec['signal']][0]]}/Export")
        try:
            await method(_payload(call, spec) * call.get("times", 1), metadata=_pairs(_headers(call)), timeout=30)
        except grpc.aio.AioRpcError as error:
            return error.code().name
        return "OK"


def _headers(call):
    basic = {"authorization": f"Basic {base64.b64encode(call['basic'].encode()).decode()}"} if "basic" in call else {}
    return basic | call.get("headers", {})


def _pairs(headers):
    lists = {name: value if isinstance(value, list) else [value] for name, value in headers.items()}
    return tuple((name, value) for name, values in lists.items() for value in values)


async def _call_http(call, spec, env):
    body = _payload(call, spec) * call.get("times", 1)
    headers = {"content-type": "application/json" if "json" in call else "application/x-protobuf"} | _headers(call)
    if kind := call.get("compress"):
        body, headers["content-encoding"] = bytes(_CODECS[kind][0](body)), kind
    url = f"http://{env[call.get('to', 'HTTP')]}{call.get('path', '/v1/' + spec['signal'])}"
    async with aiohttp.request(call.get("method", "POST"), url, data=body, headers=_pairs(headers)) as response:
        content, reply = await response.read(), {"status": response.status}
    reply |= {
        name.lower(): value
        for name, value in response.headers.items()
        if name.lower().startswith(("access-control", "x-team"))
    }
    if call.get("to") == "HEALTH":
        is_json = response.content_type == "application/json"
        return reply | {
            "said": [sorted(json.loads(content)), json.loads(content)["status"]] if is_json else content.decode()
        }
    if response.status == 200:
        return reply | {"type": response.content_type, "body": content.decode()}
    if response.status == 400 or response.status >= 500:  # The wording of an error is each collector's own.
        is_json = response.content_type == "application/json"
        return reply | {
            "type": response.content_type,
            "code": json.loads(content)["code"] if is_json else Status.FromString(content).code,
        }
    return reply


def _content(kind, body, is_json):
    if not is_json:
        return normalise([kind.FromString(body)], {})
    plain = json.loads(body)
    ParseDict(plain, kind())  # Raises for a key that OTLP does not have.
    return plain


def _file_content(kind, data, form):
    if form == "lines":
        return [line if line == "old" else _content(kind, line, is_json=True) for line in data.decode().splitlines()]
    messages = []
    while data:
        size = int.from_bytes(data[:4])
        message, data = data[4 : 4 + size], data[4 + size :]
        messages.append(
            _content(kind, bytes(cramjam.zstd.decompress(message)) if "zstd" in form else message, "json" in form)
        )
    return messages
