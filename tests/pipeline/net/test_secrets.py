"""A marker is planted in every setting that holds a secret, and must come out nowhere."""

import asyncio
import base64
import contextlib
import copy
import json
import re
from collections.abc import Mapping

import pytest
import yaml
from aiohttp import web

from pipeline.cli.main import main
from pipeline.config.decode import fields_of
from pipeline.config.settings import Settings
from pipeline.service import registry
from pipeline.service.config import load
from tests.pipeline.net.support import all_settings, collector, declarer, otlp
from tests.support.certificates import Authority
from tests.support.otlp import gauges
from tests.support.peers import eventually, free_port, http_server, page, send_otlp
from tests.support.process import OURS, collector_process, spawned
from tests.support.rig import location, running, scraping

MARKER = "hunter2secret"
PEM = f"-----BEGIN PRIVATE KEY-----\n{MARKER}\n-----END PRIVATE KEY-----\n"
TLS = {"ca_pem": PEM, "cert_pem": PEM, "key_pem": PEM}
HEADERS = {"X-Key": f"Key {MARKER}"}


def url(port):
    return f"http://{MARKER}:{MARKER}@127.0.0.1:{port}/path?token={MARKER}"


def jobs(port):
    ways = [
        {"basic_auth": {"username": "a", "password": MARKER}, "params": {"X-Key": [MARKER]}},
        {"authorization": {"credentials": MARKER}, "http_headers": {"X-Key": {"secrets": [MARKER]}}},
        {"http_headers": {"X-Key": {"values": [MARKER]}}},
        {"oauth2": {"client_id": "a", "token_url": url(port), "endpoint_params": {"X-Key": MARKER}}},
        {"bearer_token": MARKER, "proxy_url": url(port), "proxy_connect_header": {"X-Key": [MARKER]}},
        {"oauth2": {"client_id": "a", "client_secret": MARKER, "token_url": url(port)}},
        {"scheme": "https", "tls_config": {"cert": "a", "key": PEM}},
        {"scheme": "https", "proxy_url": url(port), "proxy_connect_header": {"X-Key": [MARKER]}},
        {"static_configs": [{"targets": [f"a:{MARKER}@127.0.0.1:{port}"]}]},
        {"http_sd_configs": [{"url": url(port)}]},
        {"kubernetes_sd_configs": [{"role": "pod", "api_server": url(port)}]},
    ]
    static = {"static_configs": [{"targets": [f"127.0.0.1:{port}"]}], "scrape_interval": "200ms"}
    return [{"job_name": f"job-{number}", **static, **way} for number, way in enumerate(ways)]


def clients(port):
    """Configs by section and id. Each client connects to `port`."""
    client = {"endpoint": url(port), "headers": HEADERS, "retry_on_failure": {"enabled": False}}
    signals = {f"{signal}_endpoint": url(port) for signal in ("metrics", "traces", "logs", "profiles")}
    allocator = {
        "endpoint": url(port),
        "headers": HEADERS,
        "proxy_url": url(port),
        "collector_id": "a",
        "interval": "1s",
    }
    cluster = {"name": "a", "endpoint": url(port), "token": MARKER}
    return {
        **{("receivers", f"prometheus/{job['job_name']}"): {"config": {"scrape_configs": [job]}} for job in jobs(port)},
        ("receivers", "prometheus/allocated"): {"target_allocator": allocator},
        ("receivers", "slurm"): {"clusters": [cluster], "initial_delay": "0s"},
        ("exporters", "otlp_grpc"): client | {"endpoint": f"127.0.0.1:{port}", "tls": {"insecure": True}},
        ("exporters", "otlp_http"): client | signals,
        ("exporters", "otlp_http/proxied"): client | {"proxy_url": url(port)},
        ("exporters", "prometheus_remote_write"): client,
    }


def components():
    server = {"endpoint": f"127.0.0.1:{free_port()}", "tls": TLS}
    push = {"protocol": "http/protobuf", "endpoint": url(free_port()), "headers": HEADERS}
    rules = {"name": "a", "rules": [{"alert": "A", "expr": "up"}]}
    alerting = {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{free_port()}"]}]}]}
    return clients(free_port()) | {
        ("service", "telemetry"): {"metrics": {"readers": [{"periodic": {"exporter": {"otlp": push}}}]}},
        ("processors", "python"): {"function": "json:loads", "options": {"cls": MARKER}},
        ("exporters", "otlp_grpc/tls"): server,
        ("exporters", "keda_scaler"): server,
        ("connectors", "rules"): {"groups": [rules], "external_url": url(free_port()), "alerting": alerting},
        ("extensions", "health_check"): server | {"response_headers": HEADERS},
        ("extensions", "bearertokenauth"): {"token": MARKER},
        ("extensions", "bearertokenauth/several"): {"tokens": [MARKER]},
        ("extensions", "basicauth/client"): {"client_auth": {"username": "a", "password": MARKER}},
        ("extensions", "basicauth/server"): {"htpasswd": {"inline": f"a:{MARKER}"}},
    }


def config_of(parts):
    sections = {}
    for (section, name), settings in parts.items():
        sections.setdefault(section, {})[name] = settings
    return json.loads(json.dumps(collector(**sections)))


def leaks(text):
    return [line for line in text.splitlines() if MARKER in line]


def marked_fields(value):
    if isinstance(value, Settings):
        for key, (field, _) in fields_of(type(value)).items():
            inner = getattr(value, field.name)
            if MARKER in repr(inner):
                yield declarer(type(value), field), key
            yield from marked_fields(inner)
    elif isinstance(value, Mapping | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from marked_fields(inner)


def test_the_marker_is_in_every_setting_that_holds_a_secret():
    collector_config = load([location(config_of(components()))])
    defined = [one.settings for by_id in collector_config.definitions.values() for one in by_id.values()]
    marked = set(marked_fields((*defined, collector_config.service)))
    looks_secret = re.compile(r"(password|token|secret|credentials|_pem|_url)s?$")

    wanted = {
        (owner, key)
        for owner, key, _, hint in all_settings()
        if "is_secret=True" in repr(hint) or looks_secret.search(key)
    }

    assert {(owner.__name__, key) for owner, key in wanted - marked} == {("StaticAlertmanagers", "targets")}


def test_an_alertmanager_with_a_password_in_its_address_is_refused_without_showing_it(capsys):
    """No valid target holds a secret, so the tests above cannot cover this one."""
    alerting = {"alertmanagers": [{"static_configs": [{"targets": [f"a:{MARKER}@127.0.0.1:9093"]}]}]}
    config = config_of({("connectors", "rules"): components()["connectors", "rules"] | {"alerting": alerting}})

    assert main(["validate", "--config", location(config)]) == 1
    output = "".join(capsys.readouterr())
    assert ("expected a host and a port" in output, leaks(output)) == (True, [])


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(inner, (*path, key))
    elif MARKER in str(value):
        yield path


def with_mistake(config, path):
    """YAML texts, each with one mistake at path."""
    config = copy.deepcopy(config)
    holder, key = config, path[-1]
    for step in path[:-1]:
        holder = holder[step]
    secret, holder[key] = json.dumps(holder[key]), "HERE"
    block, flow = (yaml.safe_dump(config, default_flow_style=style, width=10**6) for style in (False, True))
    for written in (f"[[{secret}]]", f"{{a: {secret}}}", secret[:-1], f"{secret} a", f"*{MARKER}", f"@{MARKER}: a"):
        yield block.replace("HERE", written)
    for variable in ("VALUE", "UNSET_REFERENCE", "BAD_REFERENCE", f"VALUE:{MARKER}"):
        yield block.replace("HERE", f"${{env:{variable}}}")
    if isinstance(key, str):
        yield block.replace(f"{key}: HERE", f"{key}x: {secret}")
        yield flow.replace(f"{key}: HERE", f"{key}:{MARKER}")
        yield flow.replace(f"{key}: HERE", f"{key}={MARKER}")
        if key not in HEADERS:  # There, the rest is a header like any other.
            yield flow.replace("HERE", f"a,{MARKER}")


@pytest.mark.parametrize("component", components(), ids="::".join)
def test_neither_a_printed_config_nor_a_mistake_in_it_shows_a_secret(component, tmp_path, capsys, monkeypatch):
    config, file = config_of({component: components()[component]}), tmp_path / "config.yaml"
    monkeypatch.setenv("VALUE", f"http://a:{MARKER}@127.0.0.1")
    monkeypatch.setenv("UNSET_REFERENCE", f"http://a:${{{MARKER}}}@127.0.0.1")
    monkeypatch.setenv("BAD_REFERENCE", f"a${{{MARKER}:a}}")

    assert main(["print-config", "--config", location(config), "--mode", "unredacted"]) == 0
    assert leaks(capsys.readouterr().out)
    statuses = set()
    for text in (json.dumps(config), *(text for path in places(config) for text in with_mistake(config, path))):
        file.write_text(text)
        statuses.add(main(["print-config", "--config", str(file)]))
        main(["validate", "--config", str(file)])
        assert not leaks("".join(capsys.readouterr())), text
    assert statuses == {0, 1}


@pytest.mark.parametrize(
    ("argument", "reason"),
    [
        (f"--set=extensions.bearertokenauth.token:{MARKER}", "expected key=value"),
        (f"--set=exporters.otlp_grpc.endpoint={MARKER}@127.0.0.1:4317", "is not of the form host:port"),
        (f"--set=exporters.otlp_grpc.endpoint=https://127.0.0.1:4317/?token={MARKER}", "is not of the form host:port"),
        (f"--set=exporters.otlp_http.endpoint=ftp://a:{MARKER}@127.0.0.1", "expected a URL that starts with http://"),
        (f"--config={url(free_port())}", "Connection refused"),
        (f"--config=http://a:b/{MARKER}@127.0.0.1/config.yaml", "the URL or the answer is not valid HTTP"),
    ],
    ids=range(6),
)
def test_a_bad_argument_is_refused_without_its_secret(argument, reason, capsys):
    assert main(["validate", "--config", location(collector()), argument]) == 1
    assert reason in (said := "".join(capsys.readouterr()))
    assert not leaks(said)


async def test_a_start_that_fails_on_bad_pem_data_does_not_show_it():
    config = config_of({("extensions", "health_check"): components()["extensions", "health_check"]})

    async with spawned(*OURS, "--config", location(config)) as ours:
        assert await ours.child.wait() == 1

    assert "cannot use the PEM data" in ours.output
    assert not leaks(ours.output)


@contextlib.asynccontextmanager
async def failing_peer(how):
    async def repeat_in_a_refusal(request):
        said = f"{request.raw_path} {request.headers.get('X-Key')} {request.headers.get('X-SLURM-USER-TOKEN')}"
        return web.Response(status=401, reason=f"Refused {request.raw_path}", text=said)

    async def echo(reader, writer):
        writer.write(await reader.read(1 << 16))
        writer.close()

    if how == "refuses":
        async with http_server(repeat_in_a_refusal) as port:
            yield port
    elif how == "speaks no HTTP":
        async with await asyncio.start_server(echo, "127.0.0.1") as server:
            yield server.sockets[0].getsockname()[1]
    else:
        yield free_port()


@pytest.mark.parametrize("how", ["is away", "refuses", "speaks no HTTP"])
async def test_failures_are_logged_without_secrets(how):
    async with failing_peer(how) as port:
        parts = clients(port)
        config = config_of(parts)
        config["service"]["telemetry"]["logs"] = {"level": "debug", "sampling": {"enabled": False}}

        async with collector_process("--config", location(config)) as ours:
            for _, name in parts:
                complaint = re.compile(rf'\t(warn|error)\t.*"{name}"')
                await eventually(lambda complaint=complaint: complaint.search(ours.output), f"{name} to fail")

    assert not leaks(ours.output)


@pytest.mark.parametrize("elsewhere", ["127.0.0.1", "127.0.0.2"], ids=["another port", "another host"])
@pytest.mark.parametrize("client", ["scrape", "target_allocator", "otlp_http", "prometheus_remote_write", "config"])
async def test_no_secret_follows_a_redirect_elsewhere(client, elsewhere):
    first, second, intake = [], [], free_port()

    def told(request):
        basic = request.headers.get("Authorization", "").partition("Basic ")[2]
        return f"{request.headers} {base64.b64decode(basic)}"

    async def redirect(request):
        first.append(told(request))
        return web.Response(status=307, headers={"Location": f"//{elsewhere}:{other}/moved"})

    async def serve(request):
        second.append(told(request) + request.raw_path)
        return page("{}")

    async with http_server(redirect) as port, http_server(serve, host=elsewhere) as other:
        keys, receivers = {"endpoint": url(port), "headers": HEADERS}, otlp("grpc", intake)
        if client == "scrape":
            receivers |= scraping(port, bearer_token=MARKER, http_headers={"X-Key": {"secrets": [MARKER]}})
        elif client == "target_allocator":
            receivers["prometheus"] = {client: keys | {"collector_id": "a", "interval": "5s"}}
        elif client == "config":
            await asyncio.to_thread(main, ["validate", "--config", url(port)])
        async with running(
            collector(receivers, {client: keys} if client in registry.COMPONENTS["exporters"] else None)
        ):
            await send_otlp(intake, gauges(a=1))
            await eventually(lambda: second)

    assert MARKER in first[0]
    assert not leaks("\n".join(second))


async def test_no_secret_follows_a_redirect_from_https_to_http(tmp_path):
    authority, seen = Authority(tmp_path), []

    async def serve(request):
        seen.append((request.scheme, request.headers.get("Authorization")))
        moved = web.Response(status=307, headers={"Location": f"http://127.0.0.1:{plain}/"})
        return moved if request.secure else page("a 1\n")

    async with http_server(serve, ssl=authority.server_context()) as port, http_server(serve) as plain:
        tls = authority.files | {"server_name": "peer.test"}
        async with running(collector(scraping(port, scheme="https", tls_config=tls, bearer_token=MARKER))):
            await eventually(lambda: len(seen) > 1)

    assert seen[:2] == [("https", f"Bearer {MARKER}"), ("http", None)]
