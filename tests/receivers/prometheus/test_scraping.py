"""What recordings cannot show: failures and their log lines, credentials, TLS, and stopping."""

import asyncio
import base64
import gzip
import signal

import pytest
from aiohttp import web

from pipeline.runtime.clock import ManualClock
from tests.support.certificates import Authority
from tests.support.peers import OPENMETRICS, Sink, eventually, free_port, http_server, labels, page
from tests.support.process import collector_process, spawned
from tests.support.programs import program
from tests.support.rig import location, logged, pipeline, running, scraping

FAILED = "Failed to scrape Prometheus endpoint"


def always(*arguments, **options):
    async def serve(_):
        return page(*arguments, **options)

    return serve


def answering(**options):
    async def serve(_):
        return web.Response(**options)

    return serve


async def never(_):
    await asyncio.Event().wait()


async def first_up(port, **job):
    async with Sink() as sink, running(pipeline(scraping(port, **job), sink)):
        return (await eventually(lambda: sink.values("up")))[0]


def ups_of(sink, port):
    own = [one for one in sink.resources if labels(one.resource)["server.port"] == str(port)]
    return [m.gauge.data_points[0].as_double for one in own for m in one.scope_metrics[0].metrics if m.name == "up"]


@pytest.mark.parametrize(
    ("serve", "cause"),
    [
        (always('a 1\nb{gpu="0"} oops\n'), """line 2: the value is not a number: 'b{gpu="0"} oops'"""),
        (always("a 1\r\n"), r"line 1: the line ends in CRLF, but Prometheus takes only LF: 'a 1\r'"),
        (always("\ufeffa 1\n"), "line 1: the page starts with a byte order mark"),
        (always("<html>\n", "text/html"), "line 1: this looks like HTML or JSON; is metrics_path right?"),
        (always("a 1\n", OPENMETRICS), "line 2: the page does not end with # EOF"),
        (always('a{x="1",x="2"} 1\n'), """the label "x" is there twice: 'a{x="1",x="2"}'"""),
        (always("", status=403), "server returned HTTP status 403 Forbidden"),
        (answering(body=b"plain text", headers={"Content-Encoding": "gzip"}), "not valid gzip"),
        (
            answering(body=gzip.compress(b"a 1\n")[:-4], headers={"Content-Encoding": "gzip"}),
            "the gzip body is cut short",
        ),
        (
            answering(body=gzip.compress(b"\n" * 10**7), headers={"Content-Encoding": "gzip"}),
            "the size limit of 1048576 bytes",
        ),
        (answering(headers={"Content-Encoding": "gzip"}), "the gzip body is cut short"),
        (answering(status=302, headers={"Location": "/again"}), "stopped after 10 redirects"),
        (never, "no complete response within 1s"),
    ],
)
async def test_a_bad_target_is_down_and_explained_while_others_go_on(serve, cause, caplog):
    async with Sink() as sink, http_server(serve) as bad, http_server(always("a 1\n")) as good:
        async with running(pipeline(scraping(bad, good, scrape_timeout="1s", body_size_limit="1MB"), sink)):
            await eventually(lambda: ups_of(sink, bad) and len(ups_of(sink, good)) > 1)

    assert set(ups_of(sink, bad)) == {0}
    assert set(ups_of(sink, good)) == {1}
    failure = logged(caplog, FAILED)[0]
    assert (failure["job"], failure["target"]) == ("test", f"http://127.0.0.1:{bad}/metrics")
    assert cause in failure["error"]


async def test_each_dead_target_is_named_once_and_so_is_its_return(caplog):
    ports = [free_port() for _ in range(15)]

    async with Sink() as sink, running(pipeline(scraping(*ports, scrape_interval="1s"), sink)):
        await eventually(lambda: all(len(ups_of(sink, port)) >= 3 for port in ports))
        causes = [failure["error"] for failure in logged(caplog, FAILED)]
        async with http_server(always("a 1\n"), port=ports[0]):
            await eventually(lambda: logged(caplog, "Scraping the Prometheus endpoint works again"))

    assert set(causes) == {f"cannot connect to 127.0.0.1:{port}: Connection refused" for port in ports}
    assert len(causes) < len(sink.values("up"))


@pytest.mark.parametrize("address", ["[127.0.0.1]x:1", "[::1:9400", "me:secret@127.0.0.1:port"])
async def test_a_malformed_address_is_down_while_others_go_on(address, caplog):
    async with Sink() as sink, http_server(always("a 1\n")) as good:
        statics = [{"targets": [address, f"127.0.0.1:{good}"]}]
        async with running(pipeline(scraping(static_configs=statics), sink)):
            await eventually(lambda: set(sink.values("up")) == {0, 1})

    assert "secret" not in logged(caplog, FAILED)[0]["target"]


async def test_a_page_too_large_for_the_loop_arrives_whole():
    body = "".join(f'n{{row="{row}",padding="{"x" * 200}"}} {row}\n' for row in range(30_000))
    processors = {
        "transform": {"metric_statements": ['set(datapoint.attributes["copy"], datapoint.attributes["row"])']}
    }

    async with Sink() as sink, http_server(always(body)) as port:
        async with running(pipeline(scraping(port, scrape_interval="1m", scrape_timeout="1m"), sink, processors)):
            await eventually(lambda: sink.values("up"))

    time = sink.points("up")[0].time_unix_nano
    first = [point for point in sink.points("n") if point.time_unix_nano == time]
    arrived = [(int(labels(point)["copy"]), point.as_double) for point in first]
    assert sorted(arrived) == [(row, row) for row in range(30_000)]


async def test_a_rotated_token_is_used_at_once(tmp_path):
    token, seen = tmp_path / "token", []
    token.write_text("first\n")

    async def serve(request):
        seen.append(request.headers["Authorization"])
        token.write_text("second\r\n")
        return page("a 1\n")

    async with Sink() as sink, http_server(serve) as port:
        async with running(pipeline(scraping(port, authorization={"credentials_file": str(token)}), sink)):
            await eventually(lambda: len(seen) >= 2)

    assert seen[:2] == ["Bearer first", "Bearer second"]


async def test_credentials_do_not_follow_a_redirect_to_another_host():
    seen = []

    async def serve(request):
        seen.append((request.headers.get("Authorization"), request.headers.get("X-Key")))
        places = {"/metrics": "/same-host", "/same-host": f"http://127.0.0.2:{other}/other-host"}
        return (
            web.Response(status=307, headers={"Location": places[request.path]})
            if request.path in places
            else page("a 1\n")
        )

    async with http_server(serve) as port, http_server(serve, host="127.0.0.2") as other:
        assert await first_up(port, bearer_token="t", http_headers={"X-Key": {"secrets": ["k"]}}) == 1

    assert seen[:3] == [("Bearer t", "k"), ("Bearer t", "k"), (None, None)]


async def test_an_oauth2_token_is_fetched_once_and_then_reused():
    grants, seen = [], []

    async def serve(request):
        if request.path == "/token":
            grants.append((request.headers["Authorization"], dict(await request.post())))
            return web.json_response({"access_token": "granted", "expires_in": 10**6})
        seen.append(request.headers["Authorization"])
        return page("a 1\n")

    async with Sink() as sink, http_server(serve) as port:
        oauth2 = {
            "client_id": "id",
            "client_secret": "s",
            "token_url": f"http://127.0.0.1:{port}/token",
            "scopes": ["a", "b"],
        }
        async with running(pipeline(scraping(port, oauth2=oauth2), sink)):
            await eventually(lambda: len(seen) >= 2)

    assert grants == [
        ("Basic " + base64.b64encode(b"id:s").decode(), {"grant_type": "client_credentials", "scope": "a b"})
    ]
    assert set(seen) == {"Bearer granted"}


async def test_a_proxy_is_used_only_when_the_job_says_so(monkeypatch):
    asked = []

    async def proxy(request):
        asked.append(request.raw_path)
        return page("a 1\n")

    dead = free_port()
    async with http_server(proxy) as port:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{port}")
        assert await first_up(dead) == 0
        assert await first_up(dead, proxy_url=f"http://127.0.0.1:{port}", no_proxy="127.0.0.0/8") == 0
        assert await first_up(dead, proxy_url=f"http://127.0.0.1:{port}") == 1

    assert set(asked) == {f"http://127.0.0.1:{dead}/metrics"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, None),
        ({"ca_file": "", "server_name": "", "insecure_skip_verify": True}, None),
        ({"ca_file": ""}, "certificate verify failed"),
        ({"server_name": "other.test"}, "Hostname mismatch"),
        ({"cert_file": "", "key_file": ""}, ""),
        ({"ca_file": "/no/such/ca.pem"}, "/no/such/ca.pem: No such file or directory"),
        ({"ca_file": __file__}, f"cannot use the PEM data in {__file__}"),
    ],
    ids=["mutual", "unverified", "unknown authority", "wrong name", "no client certificate", "no file", "no PEM"],
)
async def test_tls(changes, cause, tmp_path, caplog):
    authority = Authority(tmp_path)

    async with http_server(always("a 1\n"), ssl=authority.server_context()) as port:
        up = await first_up(port, scheme="https", tls_config=authority.files | {"server_name": "peer.test"} | changes)

    assert up == (cause is None)
    assert cause is None or cause in logged(caplog, FAILED)[0]["error"]


async def test_over_its_target_limit_a_job_reports_every_target_down(caplog):
    async with Sink() as sink, http_server(always("a 1\n")) as first, http_server(always("a 1\n")) as second:
        async with running(pipeline(scraping(first, second, target_limit=1), sink)):
            await eventually(lambda: ups_of(sink, first) and ups_of(sink, second))

    assert set(sink.values("up")) == {0}
    assert "more than its target_limit of 1" in logged(caplog, FAILED)[0]["error"]


async def test_scrape_on_shutdown_takes_a_last_reading_and_marks_nothing_stale():
    async with Sink() as sink, http_server(always("a 7\n")) as port:
        config = pipeline(scraping(port), sink)
        config["receivers"]["prometheus"] |= {"scrape_on_shutdown": True, "initial_scrape_offset": "100h"}
        async with running(config):
            pass

    assert [(point.as_double, point.flags) for point in sink.points("a")] == [(7, 0)]


async def test_jobs_come_from_scrape_config_files_too(tmp_path):
    async with Sink() as sink, http_server(always("a 1\n")) as port:
        job = f"{{job_name: filed, scrape_interval: 1s, static_configs: [{{targets: ['127.0.0.1:{port}']}}]}}"
        (tmp_path / "one.yml").write_text(f"scrape_configs: [{job}]")
        async with running(pipeline({"prometheus": {"config": {"scrape_config_files": [f"{tmp_path}/*.yml"]}}}, sink)):
            await eventually(lambda: sink.values("a"))

    assert labels(sink.resources[0].resource)["service.name"] == "filed"


async def test_a_live_node_exporter_and_a_live_prometheus(tmp_path, caplog):
    node, server = free_port(), free_port()
    (tmp_path / "empty.yml").write_text("")
    prometheus = [program("prometheus"), f"--config.file={tmp_path}/empty.yml", f"--storage.tsdb.path={tmp_path}/data"]
    node_exporter = [program("prometheus-node-exporter"), "--collector.disable-defaults", "--collector.cpu"]

    async with (
        Sink() as sink,
        spawned(*node_exporter, f"--web.listen-address=127.0.0.1:{node}"),
        spawned(*prometheus, f"--web.listen-address=127.0.0.1:{server}"),
        running(pipeline(scraping(node, server, scrape_interval="30s"), sink)),
    ):
        await eventually(lambda: 1 in ups_of(sink, node) and sink.points("prometheus_http_request_duration_seconds"))

    kinds = {m.name: m.WhichOneof("data") for one in sink.resources for m in one.scope_metrics[0].metrics}
    assert kinds["node_cpu_seconds_total"] == "sum"
    assert kinds["go_gc_duration_seconds"] == "summary"
    requests = sink.points("prometheus_http_request_duration_seconds")[0]
    assert sum(requests.bucket_counts) == requests.count > 0
    assert not logged(caplog, "Part of a page is not used")


async def test_a_target_is_not_blamed_for_time_in_which_the_collector_had_no_cpu():
    collector, has_paused = None, False

    async def serve(request):
        nonlocal has_paused
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        if collector and not has_paused:
            has_paused = True
            collector.child.send_signal(signal.SIGSTOP)
            await asyncio.sleep(1.5)
            collector.child.send_signal(signal.SIGCONT)
        await response.write_eof(b"load 1\n" + b"# Enough for several reads.\n" * 40_000)
        return response

    async with http_server(serve) as port, Sink() as sink:
        config = pipeline(scraping(port, scrape_interval="1s"), sink) | {"service::telemetry::metrics::level": "none"}
        async with collector_process(f"--config={location(config)}") as collector:
            await eventually(lambda: has_paused)
            scrapes = len(sink.values("up"))
            await eventually(lambda: len(sink.values("up")) > scrapes + 1)
    assert set(sink.values("up")) == {1}


async def test_the_last_scrape_that_falls_due_during_a_slow_one_runs_at_once():
    clock, asked_at, is_asked, clock_rests = ManualClock(), [], asyncio.Event(), asyncio.Event()

    async def serve(_):
        is_asked.set()
        await clock_rests.wait()  # Else a step of the loop below may be added to the 12 s.
        asked_at.append(clock.monotonic())
        if len(asked_at) == 1:
            await clock.advance(12)
        return page("a 1\n")

    async with Sink() as sink, http_server(serve) as port, running(pipeline(scraping(port), sink), clock=clock):
        while not is_asked.is_set():
            await clock.advance(0.05)
            await asyncio.sleep(0.001)
        clock_rests.set()
        await eventually(lambda: len(sink.values("up")) == 2)
        await clock.advance(5)
        await eventually(lambda: len(sink.values("up")) == 3)

    assert [at - asked_at[0] for at in asked_at] == pytest.approx([0, 12, 17])
