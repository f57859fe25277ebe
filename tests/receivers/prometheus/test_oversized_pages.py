"""Pages that are huge, slow or endless, against a collector that has as much memory as a small pod."""

import asyncio
import contextlib
import sys
import zlib
from collections import Counter

import aiohttp
import pytest
from aiohttp import web

from pipeline.protobuf import wire
from tests.receivers.prometheus.test_scraping import FAILED, always, ups_of
from tests.reference.harness import PROTOBUF
from tests.support.keda import keda_client
from tests.support.peers import TEXT, Sink, eventually, free_port, http_server, page
from tests.support.process import collector_process
from tests.support.prometheus_proto import MetricFamily
from tests.support.rig import location, logged, pipeline, running, scraping

POD_MIB = 300
# A test cannot make a cgroup, so the collector gets the limit that it would read there.
IN_A_SMALL_POD = (
    sys.executable,
    "-c",
    f"import pipeline.runtime.memory as m, runpy; m.limit = lambda: {POD_MIB} << 20;"
    "runpy.run_module('pipeline', run_name='__main__')",
)
TOO_LARGE = "the body reaches the size limit of 14417920 bytes; body_size_limit sets it"
TOO_MANY = "the page has more than 56320 lines; give the collector more memory, or the job a higher sample_limit"


@pytest.fixture
def small_pod(monkeypatch):
    monkeypatch.setattr("pipeline.runtime.memory.limit", lambda: POD_MIB << 20)


class Stream:
    """Serves its first request in parts. It holds back all but the first part until it may go on."""

    def __init__(self, parts, *, gzip):
        self._parts, self._gzip = parts, gzip
        self.has_begun, self.may_go_on, self.has_ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def serve(self, request):
        if self.has_begun.is_set():
            return web.Response(status=503)
        response = web.StreamResponse(
            headers={"Content-Type": TEXT} | ({"Content-Encoding": "gzip"} if self._gzip else {})
        )
        packer = zlib.compressobj(1, wbits=31)
        await response.prepare(request)
        try:
            async for part in self._parts(self):
                await response.write(packer.compress(part) + packer.flush(zlib.Z_SYNC_FLUSH) if self._gzip else part)
                self.has_begun.set()
                await asyncio.sleep(0)
            await response.write_eof(packer.flush() if self._gzip else b"")
        except ConnectionError:
            pass
        finally:
            self.has_ended.set()
        return response


def pod_lines(number):
    """No two share their labels, which is what takes the most memory."""
    line = b'kube_pod_info{namespace="inference",pod="llama-%d",uid="604ac76c-d9cf-fef3-62e9-%012d",node="n1"} 1\n'
    return b"".join(line % (index, index) for index in range(number))


async def endless(stream):
    yield b"a 1\n"
    await stream.may_go_on.wait()
    while True:
        yield b"a 1\n" * 100_000


async def dripping(stream):
    while not stream.may_go_on.is_set():
        yield b"#"
        await asyncio.sleep(0.01)
    yield b"\nslow 1\n"


def whole(make):
    async def parts(stream):
        body = make()
        yield body[:1]
        await stream.may_go_on.wait()
        yield body[1:]

    return parts


@pytest.mark.parametrize("gzip", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    ("parts", "refusal", "samples"),
    [
        (endless, TOO_LARGE, 0),
        (dripping, None, 1),
        (whole(lambda: b"".join(b"a%d 1\n" % number for number in range(900_000))), TOO_MANY, 0),
        (whole(lambda: pod_lines(56_000)), None, 56_000),
    ],
    ids=["endless", "slow", "too many lines", "huge"],
)
async def test_one_page_holds_up_no_other_target_nor_health_nor_the_scaler(parts, refusal, samples, gzip):
    stream, scrapes, health_port, scaler_port = Stream(parts, gzip=gzip), Counter(), free_port(), free_port()

    async def count(_):
        scrapes["good"] += 1
        return page(f"turn {scrapes['good']}\n")

    async def all_go_on():
        """A scrape that starts after now comes out of the scaler."""
        turn = scrapes["good"]

        async def is_newer():
            answer = await keda.ask("turn")
            return isinstance(answer, float) and answer > turn

        await eventually(is_newer, "a newer answer")
        async with session.get(f"http://127.0.0.1:{health_port}/") as response:
            assert response.status == 200

    answers = iter([count])

    async def misbehave(request):
        """Only from the second scrape on, as the scaler waits for a first round of all targets."""
        return await next(answers, stream.serve)(request)

    async with contextlib.AsyncExitStack() as stack:
        sink = await stack.enter_async_context(Sink())
        bad, good = [await stack.enter_async_context(http_server(serve)) for serve in (misbehave, count)]
        config = pipeline(scraping(good, scrape_interval="100ms"), sink)
        [job] = scraping(bad, job_name="bad", scrape_interval="5s", scrape_timeout="5s")["prometheus"]["config"][
            "scrape_configs"
        ]
        config["receivers"]["prometheus"]["config"]["scrape_configs"].append(job)
        config["exporters"]["keda_scaler"] = {"endpoint": f"127.0.0.1:{scaler_port}"}
        config["extensions"] = {"health_check": {"endpoint": f"127.0.0.1:{health_port}"}}
        config["service"] |= {"extensions": ["health_check"], "telemetry": {"metrics": {"level": "none"}}}
        config["service"]["pipelines"]["metrics"]["exporters"].append("keda_scaler")
        process = await stack.enter_async_context(
            collector_process("--config", location(config), command=IN_A_SMALL_POD)
        )
        keda = await stack.enter_async_context(keda_client(scaler_port))
        session = await stack.enter_async_context(aiohttp.ClientSession())

        await all_go_on()
        await eventually(stream.has_begun.is_set)
        await all_go_on()
        assert not stream.has_ended.is_set()
        stream.may_go_on.set()
        await eventually(stream.has_ended.is_set)
        await all_go_on()
        if samples > 1:  # It has all been sent, and the collector is still at work on it.
            assert not ups_of(sink, bad)[1:]
        await eventually(lambda: ups_of(sink, bad)[1:], max_wait=120)
        await all_go_on()
        peak = process.peak_mebibytes()

    print(f"peak {peak:.0f} MiB")
    assert ups_of(sink, bad)[1] == (refusal is None)
    assert refusal in process.output if refusal else samples in sink.values("scrape_samples_scraped")
    assert peak < POD_MIB


async def test_endless_gzip_with_no_output_is_refused(caplog):
    async def serve(request):
        response = web.StreamResponse(headers={"Content-Encoding": "gzip"})
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            await response.write(zlib.compressobj(wbits=31).flush(zlib.Z_SYNC_FLUSH))
            while True:
                await response.write(b"\0\0\0\xff\xff" * 10_000)  # Empty blocks.
                await asyncio.sleep(0)
        return response

    async with Sink() as sink, http_server(serve) as port:
        async with running(pipeline(scraping(port, body_size_limit="1KB"), sink)):
            await eventually(lambda: sink.values("up"))

    assert "the body reaches the size limit of 1024 bytes" in logged(caplog, FAILED)[0]["error"]


def labelled(number):
    return "a{" + ",".join(f'l{index}="1"' for index in range(number)) + "} 1\n"


def in_protobuf(**family):
    message = MetricFamily(name=b"a", **family).SerializeToString()
    return wire.varint(len(message)) + message


def long_histogram():
    buckets = [{"upper_bound": bound} for bound in range(10_000)]
    label = {"name": b"l", "value": b"x" * 500_000}
    return in_protobuf(type="HISTOGRAM", metric=[{"label": [label], "histogram": {"bucket": buckets}}])


@pytest.mark.parametrize(
    ("body", "content_type", "cause"),
    [
        (lambda: 'a{b="' + "x" * 2**20 + '"} 1\n', TEXT, "line 1: the line is longer than 1048576 bytes"),
        (lambda: 'a{b="' + ("x" * 1023 + "\n") * 1024 + '"} 1\n', TEXT, "line 1: expected HELP, TYPE, or a sample"),
        (lambda: labelled(1001), TEXT, "a series has more than 1000 labels; a higher label_limit allows more"),
        (lambda: "\n" * 56_321, TEXT, TOO_MANY),
        (lambda: in_protobuf(metric=[{}] * 56_320), PROTOBUF, TOO_MANY),
        (lambda: b"\0" * 56_321, PROTOBUF, TOO_MANY),
        (long_histogram, PROTOBUF, TOO_MANY),
    ],
    ids=["line", "raw newlines", "labels", "lines", "samples", "families", "labels on each bucket"],
)
async def test_a_page_over_a_limit_fails_and_names_the_limit(body, content_type, cause, small_pod, caplog):
    async with Sink() as sink, http_server(always(body(), content_type)) as port:
        async with running(pipeline(scraping(port), sink)):
            await eventually(lambda: sink.values("up"))

    assert sink.values("up")[0] == 0
    assert cause in logged(caplog, FAILED)[0]["error"]


@pytest.mark.parametrize(
    ("body", "job"),
    [
        (lambda: 'a{b="' + "x" * (2**20 - 9) + '"} 1\n', {}),
        (lambda: labelled(1000), {}),
        (lambda: labelled(1001), {"label_limit": 2000}),
        (lambda: "\n" * 56_320 + "a 1\n", {"sample_limit": 20_000}),
        (lambda: ("#" * 10**6 + "\n") * 15 + "a 1\n", {"body_size_limit": "15MB"}),
    ],
    ids=["line", "labels", "label_limit", "sample_limit", "body_size_limit"],
)
async def test_a_page_at_a_limit_or_under_a_raised_one_is_read(body, job, small_pod):
    async with Sink() as sink, http_server(always(body())) as port, running(pipeline(scraping(port, **job), sink)):
        await eventually(lambda: sink.values("up"))

    assert sink.values("a")[0] == 1
