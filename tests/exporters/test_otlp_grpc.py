import asyncio
import contextlib
import os

import grpc
import pytest
from grpc.aio import insecure_channel
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from pipeline import StartError
from pipeline.net.grpc import pregzipped
from tests.support.certificates import Authority
from tests.support.otlp import gauges, retry_after
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.rig import logged, own_metrics, pipeline, receiving, running

DROPPED = "Exporting failed. Dropping data."
RETRYING = "Exporting failed. Will retry"


class PublicChannel:
    """Has only a channel's public methods, like a release of grpcio whose private parts have changed."""

    def __init__(self, *arguments):
        channel = insecure_channel(*arguments)
        self.unary_unary, self.close = channel.unary_unary, channel.close

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.close()


@pytest.fixture(params=["we gzip", "grpcio gzips"])
def either_way(request, monkeypatch):
    if request.param == "grpcio gzips":
        monkeypatch.setattr(grpc, "__version__", f"{grpc.__version__}1")
        monkeypatch.setattr(grpc.aio, "insecure_channel", PublicChannel)
    elif not pregzipped.is_supported():
        reason = f"grpcio {grpc.__version__} is not listed in pipeline/net/grpc/pregzipped.py"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@contextlib.asynccontextmanager
async def relay(sink, **exporter):
    """Yields a function that sends, and one that reads the exporter's counts."""
    port = free_port()
    async with running(pipeline(receiving(port), sink, **exporter)) as service:

        def count(name):
            return next(value for key, value in own_metrics(service).items() if key[0] == f"exporter_{name}")

        yield lambda **values: send_otlp(port, gauges(**values)), count


def failing(code, times, retry_seconds=None):
    failures = iter(range(times))

    async def answer(_, call):
        if next(failures, None) is not None:
            if retry_seconds is not None:
                call.set_trailing_metadata(retry_after(grpc.StatusCode[code], "no", retry_seconds))
            await call.abort(grpc.StatusCode[code], "no")

    return answer


async def test_a_token_that_the_peer_repeats_is_not_logged(caplog):
    async def answer(_, call):
        await call.abort(grpc.StatusCode.UNAUTHENTICATED, "unknown token planted-secret")

    async with (
        Sink(answer=answer) as sink,
        relay(sink, headers={"Authorization": "Bearer planted-secret"}) as (send, _),
    ):
        await send(a=1.0)

    assert logged(caplog, DROPPED)[0]["error"] == "UNAUTHENTICATED: unknown token xxxxxxxxxxxxxx"


@pytest.mark.usefixtures("either_way")
async def test_headers_and_our_name_reach_the_server():
    async with Sink() as sink, relay(sink, headers={"X-Team": "ml"}) as (send, _):
        await send(a=1.0)

    assert sink.metadata[0]["x-team"] == "ml"
    assert sink.metadata[0]["user-agent"].startswith("otel-pipeline/")


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(("settings", "is_plain"), [({}, False), ({"compression": "none"}, True)])
async def test_requests_are_gzipped_unless_told_otherwise(settings, is_plain):
    wire, name = bytearray(), "plain_to_see_" * 50

    async def copy(reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                wire.extend(data)
                writer.write(data)

    async def tap(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", sink.port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)
        closed.set()

    closed = asyncio.Event()
    async with Sink() as sink, await asyncio.start_server(tap, "127.0.0.1") as server:
        async with relay(Sink(port=server.sockets[0].getsockname()[1]), **settings) as (send, _):
            await send(**{name: 1.0})
        await closed.wait()

    assert sink.values(name) == [1]
    assert (name.encode() in wire) == is_plain


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("code", "retry_seconds", "arrives"),
    [
        ("UNAVAILABLE", None, True),
        ("RESOURCE_EXHAUSTED", 1, True),
        ("RESOURCE_EXHAUSTED", None, False),
        ("INTERNAL", None, False),
    ],
)
async def test_the_status_decides_between_retry_and_drop(code, retry_seconds, arrives, caplog):
    async with Sink(answer=failing(code, 2, retry_seconds)) as sink, relay(sink) as (send, count):
        await send(a=[1.0, 2.0])
        await eventually(lambda: count("sent_metric_points") or count("send_failed_metric_points"))

    assert sink.values("a") == ([1, 2] if arrives else [])
    assert (count("sent_metric_points"), count("send_failed_metric_points")) == ((2, 0) if arrives else (0, 2))
    assert [(line["error"], line["dropped_items"]) for line in logged(caplog, DROPPED)] == (
        [] if arrives else [(f"{code}: no", 2)]
    )


async def test_waits_grow_to_their_cap_until_the_time_is_up(caplog):
    retry = {
        "initial_interval": "4s",
        "multiplier": 2,
        "max_interval": "20s",
        "max_elapsed_time": "65s",
        "randomization_factor": 0,
    }

    async with Sink(answer=failing("UNAVAILABLE", 99)) as sink, relay(sink, retry_on_failure=retry) as (send, _):
        await send(a=1.0)
        [drop] = await eventually(lambda: logged(caplog, DROPPED))

    assert [line["interval"] for line in logged(caplog, RETRYING)] == ["4s", "8s", "16s", "20s"]
    assert drop["error"].startswith("no more retries left")


async def test_the_servers_own_delay_is_kept_to_and_shutdown_cuts_it_short(caplog):
    retry = {"max_elapsed_time": "0s"}

    async with Sink(answer=failing("UNAVAILABLE", 1, 10**5)) as sink, relay(sink, retry_on_failure=retry) as (send, _):
        await send(a=1.0)
        [wait] = await eventually(lambda: logged(caplog, RETRYING))
        assert not sink.requests

    assert wait["interval"] == "1e+05s"
    assert sink.values("a") == [1]


async def test_a_full_queue_refuses_the_newest_and_keeps_the_rest():
    release = asyncio.Event()

    async def answer(*_):
        await release.wait()

    queue = {"queue_size": 2, "num_consumers": 1}
    async with Sink(answer=answer) as sink, relay(sink, sending_queue=queue, timeout="0s") as (send, count):
        assert [await send(a=value) for value in (1.0, 2.0, 3.0)] == ["OK", "OK", "UNAVAILABLE"]
        assert (count("queue_size"), count("enqueue_failed_metric_points")) == (2, 1)
        release.set()

    assert sink.values("a") == [1, 2]


async def test_with_block_on_overflow_senders_wait_for_room():
    queue = {"queue_size": 2, "sizer": "items", "block_on_overflow": True}

    async with Sink(answer=lambda *_: asyncio.sleep(0.01)) as sink, relay(sink, sending_queue=queue) as (send, _):
        assert set(await asyncio.gather(*(send(a=[value, value]) for value in range(5)))) == {"OK"}
        assert await send(a=[1.0, 2.0, 3.0]) == "UNAVAILABLE"

    assert sorted(sink.values("a")) == sorted([*range(5)] * 2)


async def test_a_server_that_comes_up_late_gets_what_waited(caplog):
    sink = Sink(port=free_port())

    async with relay(sink, retry_on_failure={"max_elapsed_time": "0s"}) as (send, _):
        await send(a=1.0)
        await eventually(lambda: logged(caplog, RETRYING))
        async with sink:
            assert await eventually(lambda: sink.values("a")) == [1]


@pytest.mark.usefixtures("either_way")
async def test_partial_success_is_logged_and_not_sent_again(caplog):
    async def answer(*_):
        return ExportMetricsServiceResponse(partial_success={"rejected_data_points": 1, "error_message": "too old"})

    async with Sink(answer=answer) as sink, relay(sink) as (send, _):
        await send(a=1.0)

    assert len(sink.requests) == 1
    assert [(line["message"], line["dropped_data_points"]) for line in logged(caplog, "Partial success")] == [
        ("too old", 1)
    ]


@pytest.mark.parametrize("compression", ["gzip", "none"])
async def test_a_call_waits_for_its_peer_until_the_timeout(compression, caplog):
    settings = {"wait_for_ready": True, "timeout": "50ms", "retry_on_failure": {"enabled": False}}

    async with relay(Sink(port=free_port()), compression=compression, **settings) as (send, _):
        await send(a=1.0)

    assert logged(caplog, DROPPED)[0]["error"].startswith("DEADLINE_EXCEEDED")


async def test_mutual_tls(tmp_path):
    authority = Authority(tmp_path)
    pair = authority.server.private_key_pem.bytes(), authority.server.cert_chain_pems[0].bytes()
    credentials = grpc.ssl_server_credentials([pair], authority.pem, require_client_auth=True)
    tls = authority.files | {"server_name_override": "peer.test"}

    async with Sink(credentials=credentials) as sink:
        for value, settings in enumerate([tls, tls | {"ca_file": ""}, tls | {"cert_file": "", "key_file": ""}]):
            async with relay(sink, tls=settings) as (send, _):
                await send(a=value)

    assert sink.values("a") == [0]


async def test_http_in_the_endpoint_does_not_switch_tls_off():
    async with Sink() as sink, relay(sink, endpoint=f"http://{sink.endpoint}", tls={}) as (send, count):
        await send(a=1.0)

    assert (sink.requests, count("send_failed_metric_points")) == ([], 1)


async def test_a_missing_certificate_stops_start_up():
    with pytest.raises(StartError, match=r"exporters::otlp_grpc: TLS: /no/such\.pem: No such file"):
        async with relay(Sink(port=1), tls={"ca_file": "/no/such.pem"}):
            pass
