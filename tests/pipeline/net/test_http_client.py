"""The HTTP client against unusual, broken and hostile servers, on each kind of loop that it runs on."""

import asyncio
import contextlib
import gc
import gzip
import random
import socket
import ssl
import struct
import tracemalloc
import zlib

import pytest
import trustme
from yarl import URL

from pipeline.net.http.client import BodyTooLargeError, HttpClient, HttpError
from pipeline.net.http.client.response import ResponseParser
from pipeline.net.http.client.stream import ReadTimeoutError, StreamingClient
from pipeline.net.proxy import Proxy
from pipeline.net.tls import Pem, Tls
from pipeline.runtime.tasks import fastest_loop
from tests.support.certificates import Authority
from tests.support.peers import eventually

OK = b"HTTP/1.1 200 OK\r\n"
PAGE = OK + b"Content-Length: 4\r\n\r\na 1\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
PACKED = gzip.compress(b"a ", mtime=0) + gzip.compress(b"1\n", mtime=0)


@pytest.fixture(params=[None, fastest_loop()], ids=["asyncio", "fastest"])
def run(request):
    """An error in one of the loop's callbacks fails the test."""
    faults = []
    with asyncio.Runner(loop_factory=request.param) as runner:
        runner.get_loop().set_exception_handler(lambda _, fault: faults.append(fault))
        yield lambda test: runner.run(test())
    assert not faults


class Server:
    """Answers each request with the next reply, and then goes on with the last. A reply is bytes or a function."""

    def __init__(self, *replies, host="127.0.0.1", tls=None):
        self._replies, self._host, self._tls = replies, host, tls
        self.heads, self.connections = [], []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, self._host, 0, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = URL.build(scheme="https" if self._tls else "http", host=self._host, port=self.port, path="/m")
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for connection in self.connections:
            connection.cancel()
        await asyncio.gather(*self.connections, return_exceptions=True)

    def _accept(self, reader, writer):
        self.connections.append(asyncio.create_task(self._serve(reader, writer)))

    async def _serve(self, reader, writer):
        try:
            with contextlib.suppress(asyncio.IncompleteReadError, OSError):
                while not writer.is_closing():
                    self.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
                    reply = self._replies[min(len(self.heads), len(self._replies)) - 1]
                    writer.write(reply) if isinstance(reply, bytes) else await reply(reader, writer)
        finally:
            writer.transport.abort()


def closing(sent=b"", *, bytewise=False):
    async def reply(_, writer):
        for piece in [sent[at : at + 1] for at in range(len(sent))] if bytewise else [sent]:
            writer.write(piece)
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            if writer.is_closing():
                return
        writer.close()
        await writer.wait_closed()

    return reply


def endless(start, more, pause=0):
    async def reply(_, writer):
        writer.write(start)
        while not writer.is_closing():
            writer.write(more)
            await writer.drain()
            await asyncio.sleep(pause)

    return reply


def resetting(sent):
    async def reply(_, writer):
        writer.write(sent)
        await asyncio.sleep(0.01)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()

    return reply


async def relay(reader, writer, port):
    async def pump(source, sink):
        with contextlib.suppress(OSError):
            while (data := await source.read(1 << 16)) and not sink.is_closing():
                sink.write(data)

    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))
    finally:
        far_writer.transport.abort()


def client(tls=None, proxy=None, **options):
    return ClosingClient(tls or Tls(), proxy or Proxy(), follow_redirects=True, **options)


class ClosingClient(HttpClient):
    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.close()

    async def body(self, url, headers=(), timeout=20, **options):
        return (await self.request(url, headers, timeout=timeout, **options)).require_ok().body


USABLE = {
    "length": PAGE,
    "chunks": CHUNKED + b"1;x=y\r\na\r\n3 \r\n 1\n\r\n0\r\nContent-Encoding: gzip\r\n\r\n",
    "until the close": OK + b"\r\na 1\n",
    "HTTP 1.0": b"HTTP/1.0 200 OK\r\n\r\na 1\n",
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: 4\n\na 1\n",
    "no reason": b"HTTP/1.1 200\r\nContent-Length: 4\r\n\r\na 1\n",
    "1xx": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nContent-Encoding: gzip\r\n\r\n" + PAGE,
    "two gzip streams": OK + b"content-ENCODING: gzip \r\n\r\n" + PACKED,
    "one length twice": OK + b"Content-Length: 4\r\ncontent-length:  4 \r\n\r\na 1\nb",
    "a length before chunked": OK + b"Content-Length: 1\r\n" + CHUNKED[len(OK) :] + b"4\r\na 1\n\r\n0\r\n\r\n",
    "a length after chunked": CHUNKED[:-2] + b"Content-Length: 1\r\n\r\n4\r\na 1\n\r\n0\r\n\r\n",
    "spaces in names": OK + b"X-A : b\r\nX A: b\r\nContent-Encoding : gzip\r\n" + PAGE[len(OK) :],
    "a space after Content-Length": OK + b"Content-Length : 1\r\n\r\na 1\n",
    "a space after Transfer-Encoding": OK + b"Transfer-Encoding : chunked\r\n\r\na 1\n",
    "a folded length": OK + b"Content-Length:\r\n 4\r\n\r\na 1\nb",
    "HTTP 1.0 has no chunks": b"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\na 1\n",
    "junk after": PAGE + b"junk",
    "a second answer": PAGE + OK + b"Content-Length: 1\r\n\r\nb",
}


@pytest.mark.parametrize("sent", USABLE.values(), ids=USABLE)
def test_a_response_is_read_however_it_is_framed_and_split(sent, run):
    @run
    async def _():
        for bytewise in (False, True):
            async with Server(closing(sent, bytewise=bytewise)) as server, client() as http:
                assert await http.body(server.url) == b"a 1\n"


LONG_HEAD = "malformed response: its headers are longer than 131072 bytes"
UNUSABLE = {
    "nothing": (closing(), "Server disconnected"),
    "no HTTP": (b"SSH-2.0-OpenSSH\r\n", "malformed response: "),
    "half a head": (closing(OK + b"Content-"), "the response is truncated"),
    "half a body": (closing(PAGE[:-1]), "the response is truncated"),
    "no last chunk": (closing(CHUNKED + b"4\r\na 1\n\r\n"), "the response is truncated"),
    "reset for an end": (resetting(OK + b"\r\na 1\n"), "reset"),
    "bad chunk": (CHUNKED + b"zz\r\n", "malformed response: "),
    "two lengths": (OK + b"Content-Length: 4\r\nContent-Length: 5\r\n\r\na 1\n", "Content-Length is not one number"),
    "no number beside chunked": (CHUNKED[:-2] + b"Content-Length: x\r\n\r\n", "Content-Length is not one number"),
    "chunked twice": (CHUNKED[:-2] + CHUNKED[len(OK) :], "Transfer-Encoding is not just chunked"),
    "a tab before the colon": (OK + b"X\t: y\r\n\r\n", "a header has no valid name"),
    "upgrade": (b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n\0", "status 101 Switching"),
    "endless header": (endless(OK + b"X: ", b"x" * 9000), LONG_HEAD),
    "endless headers": (endless(OK, b"X: y\r\n" * 1500), LONG_HEAD),
    "endless reason": (endless(b"HTTP/1.1 200 ", b"x" * 9000), LONG_HEAD),
    "endless 1xx": (endless(b"", b"HTTP/1.1 102 Processing\r\n\r\n" * 300), LONG_HEAD),
    "endless trailers": (endless(CHUNKED + b"1\r\na\r\n0\r\n", b"X: y\r\n" * 1500), LONG_HEAD),
    "endless chunks": (endless(CHUNKED, b"2\r\nab\r\n" * 1500), "the body reaches the size limit of 100000 bytes"),
    "redirect to a file": (b"HTTP/1.1 302 Found\r\nLocation: file:///m\r\n\r\n", "not a valid http or https URL"),
    "redirect to nowhere": (b"HTTP/1.1 302 Found\r\n\r\n", "status 302 Found"),
}


@pytest.mark.parametrize(("reply", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_a_bad_response_is_explained_and_does_not_affect_the_next(reply, cause, run):
    @run
    async def _():
        async with Server(reply, PAGE) as server, client() as http:
            with pytest.raises(HttpError, match=cause):
                await http.body(server.url, limit=100_000)
            assert await http.body(server.url) == b"a 1\n"
            assert len(server.connections) == 2


def test_a_response_that_arrives_whole_is_read_as_one_that_arrives_in_pieces():
    def read(pieces, limit, head_only):
        parser = ResponseParser()
        parser.expect(limit, head_only)
        try:
            return [parser.feed(piece) for piece in pieces][-1], parser.keep_alive
        except HttpError as error:
            return str(error)

    rng, answered = random.Random(1), 0
    starts = [OK] * 8 + [
        b"HTTP/1.0 200 OK\r\n",
        b"HTTP/1.1 200 Fine\r\n",
        b"HTTP/1.1 200 OK\n",
        b"HTTP/1.1 2000 OK\r\n",
    ]
    lengths = [b"Content-Length: 4"] * 6 + [b"content-length:04", b"Content-Length: 3", b"Content-Length: 5", b"A: b"]
    others = [
        *(
            b"Content-Type: text/plain",
            b"Content-Type: \xff",
            b"Date: today",
            b"Long: " + b"x" * 2000,
            b" folded",
            b"bad",
        ),
        *(
            b"Connection: close",
            b"Connection: keep-alive",
            b"Connection: upgrade",
            b"Upgrade: h2c",
            b"Content-Length: 0",
        ),
        *(b"Content-Encoding: gzip", b"Content-Encoding: identity", b"Transfer-Encoding: chunked"),
    ]
    for _ in range(3000):
        fields = [rng.choice(lengths), *rng.sample(others, rng.randrange(3))]
        rng.shuffle(fields)
        end = rng.choice([b"\r\n", b"\r\n", b"\n"])
        sent = rng.choice(starts) + end.join([*fields, b"", rng.choice([b"a 1\n", b"\r\n\r\n"])])
        options = rng.choice([4, 5, 100]), rng.choice([(), (), (200,)])

        whole = read([sent], *options)

        assert whole == read([sent[:1], sent[1:]], *options), sent
        answered += isinstance(whole, tuple) and whole[1]
    assert answered > 300


def test_a_body_may_be_one_byte_under_its_limit(run):
    @run
    async def _():
        async with Server(PAGE) as server, client() as http:
            assert await http.body(server.url, limit=5) == b"a 1\n"
            with pytest.raises(BodyTooLargeError):
                await http.body(server.url, limit=4)


def test_of_requests_that_start_together_only_the_slow_time_out_and_a_cancellation_is_not_a_timeout(run):
    @run
    async def _():
        async with Server(endless(CHUNKED, b"1\r\na\r\n", 0.02)) as slow, Server(PAGE) as quick, client() as http:

            async def outlast_the_deadline():
                body = await http.body(quick.url, timeout=0.3)
                await asyncio.wait([timed])
                return body

            timed, cancelled = (asyncio.create_task(http.body(slow.url, timeout=0.3)) for _ in range(2))
            other = asyncio.create_task(outlast_the_deadline())
            await asyncio.sleep(0)
            cancelled.cancel()

            assert await other == b"a 1\n"
            assert str(timed.exception()) == "no complete response within 0.3s"
            assert (timed.cancelling(), cancelled.cancelled()) == (0, True)


@pytest.mark.parametrize(
    ("reply", "connections"),
    [
        (PAGE, 1),
        (PAGE + b"\r\n", 1),
        (PAGE + OK + b"Content-Length: 1\r\n\r\nb", 3),
        (PAGE.replace(b"1.1", b"1.0"), 3),
        (PAGE.replace(OK, OK + b"Connection: close\r\n"), 3),
    ],
    ids=["plain", "an empty line after", "a second answer", "HTTP 1.0", "told to close"],
)
def test_a_connection_is_reused_only_while_it_is_healthy(reply, connections, run):
    @run
    async def _():
        async with Server(reply) as server, client() as http:
            assert [await http.body(server.url / str(number)) for number in range(3)] == [b"a 1\n"] * 3
            assert len(server.connections) == connections


@pytest.mark.parametrize(
    ("replies", "body", "requests", "works"),
    [
        ((closing(), PAGE), None, 3, True),
        ((resetting(b""), PAGE), None, 3, True),
        ((closing(),), None, 3, False),
        ((closing(OK), PAGE), None, 2, False),
        ((closing(), PAGE), b"", 2, False),
    ],
    ids=["closed", "reset", "only once", "not after a byte", "not a POST"],
)
def test_a_get_is_repeated_if_a_kept_connection_ends_unanswered(replies, body, requests, works, run):
    @run
    async def _():
        async with Server(PAGE, *replies) as server, client() as http:
            await http.body(server.url)
            with contextlib.nullcontext() if works else pytest.raises(HttpError):
                assert await http.body(server.url, body=body) == b"a 1\n"
            assert len(server.heads) == requests


def test_a_connection_that_is_no_longer_used_is_closed(run):
    @run
    async def _():
        async with Server(PAGE) as server, client(sweep_interval=0.02) as http:
            await http.body(server.url)
            await eventually(server.connections[0].done)
            assert await http.body(server.url) == b"a 1\n"


def test_the_body_of_a_redirect_is_not_waited_for(run):
    @run
    async def _():
        moved = b"HTTP/1.1 307 Moved\r\nLocation: /a b?c\r\nContent-Encoding: gzip\r\nContent-Length: 99\r\n\r\nno gzip"
        async with Server(moved, PAGE) as server, client() as http:
            assert await http.body(server.url) == b"a 1\n"
            assert server.heads[1].startswith("GET /a%20b?c HTTP/1.1\r\n")


def test_what_users_write_cannot_break_a_request(run):
    @run
    async def _():
        async with Server(PAGE) as server, client() as http:
            with pytest.raises(HttpError, match=r"^the value of X-Key holds a line break or another control \w+$"):
                await http.body(server.url, secret_headers=[("X-Key", "a\r\nX-More: b")])
            with pytest.raises(HttpError, match="is not a valid header name"):
                await http.body(server.url, [("X: a\r\nY", "b")])
            with pytest.raises(HttpError, match="not a valid http or https URL"):
                await http.body(URL(f"{server.url} HTTP/1.0", encoded=True))
            assert not server.connections

            own = [("host", "é.test"), ("user-agent", "me"), ("authorization", "Bearer t")]
            framing = [("Content-Length", "9"), ("Transfer-Encoding", "chunked")]
            await http.body(server.url.with_user("u").with_password("p"), own + framing, body=b"")
            lines = ["POST /m HTTP/1.1", *map(": ".join, own), "Content-Length: 0", "", ""]
            assert server.heads == ["\r\n".join(lines)]


@pytest.mark.parametrize(("address", "host"), [("127.0.0.1", "localhost"), ("::1", "[::1]")])
def test_a_server_is_found_by_name_and_by_ipv6(address, host, run):
    try:
        socket.create_server((address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError:
        pytest.skip("this machine has no IPv6")

    @run
    async def _():
        async with Server(closing(PAGE), host=address) as server, client() as http:
            url = URL(f"http://u:p@{host}:{server.port}/m")
            assert await asyncio.gather(http.body(url), http.body(url)) == [b"a 1\n"] * 2
            assert {f"Host: {host}:{server.port}", "Authorization: Basic dTpw"} < set(server.heads[0].splitlines())


@pytest.mark.parametrize("is_proxy_secure", [False, True])
def test_https_goes_through_a_tunnel_and_each_end_gets_only_its_own_secrets(is_proxy_secure, run, tmp_path):
    authority, proxy_ca = Authority(tmp_path), trustme.CA()
    both = Pem(text=(authority.pem + proxy_ca.cert_pem.bytes()).decode())
    tls = Tls(both, Pem(authority.files["cert_file"]), Pem(authority.files["key_file"]), server_name="peer.test")
    proxy_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    proxy_ca.issue_cert("127.0.0.1").configure_cert(proxy_tls)

    @run
    async def _():
        async with Server(PAGE, tls=authority.server_context()) as server:
            replies = b"HTTP/1.1 407 Not for-the-proxy\r\n\r\n", lambda *ends: relay(*ends, server.port)
            async with Server(*replies, tls=proxy_tls if is_proxy_secure else None) as proxy:
                url = str(proxy.url.with_user("u").with_password("p"))
                through = Proxy(url, connect_headers=(("X-Key", "for-the-proxy"),))
                async with client(tls, through) as http:
                    with pytest.raises(HttpError, match=r"^the proxy returned HTTP status 407 Not x{13}$"):
                        await http.body(server.url)
                    for _ in range(2):
                        assert await http.body(server.url, secret_headers=[("X-Key", "for-the-server")]) == b"a 1\n"
                if not is_proxy_secure:  # Before Python 3.11.8, asyncio trips over an error of TLS within TLS.
                    async with client(tls._replace(server_name="other.test"), through) as http:
                        with pytest.raises(HttpError, match=r"^TLS: .*Hostname mismatch"):
                            await http.body(server.url)

        first, *to_proxy = proxy.heads[1].splitlines()
        assert (first, len(server.connections)) == (f"CONNECT 127.0.0.1:{server.port} HTTP/1.1", 1)
        assert {"Proxy-Authorization: Basic dTpw", "X-Key: for-the-proxy"} < set(to_proxy)
        assert "for-the-server" not in proxy.heads[1]
        assert "for-the-server" in server.heads[0]
        assert "proxy" not in server.heads[0].lower()


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_stream_yields_small_parts_and_has_a_read_timeout(is_compressed, run):
    body = b"".join(b'{"name": "pod-%d"}\n' % number for number in range(50_000))
    packer = zlib.compressobj(wbits=31)
    sent = packer.compress(body) + packer.flush(zlib.Z_SYNC_FLUSH) if is_compressed else body
    head = CHUNKED.replace(OK, OK + b"Content-Encoding: gzip\r\n") if is_compressed else CHUNKED

    @run
    async def _():
        async with Server(head + b"%x\r\n%b\r\n" % (len(sent), sent)) as server:
            parts = []
            with pytest.raises(ReadTimeoutError, match=r"no data received for 0\.3s"):
                async for part in StreamingClient(Tls(), Proxy()).get(server.url, (), 0.3):
                    parts.append(part.body)
            await eventually(server.connections[0].done)
        assert b"".join(parts) == body
        assert max(map(len, parts)) <= 1 << 16


def test_bodies_that_arrive_together_are_not_held_together(run):
    size, count = 40_000, 40

    @run
    async def _():
        all_asked = asyncio.Barrier(count)
        sent = OK + b"Content-Length: %d\r\n\r\n" % size + b"x" * size

        async def reply(_, writer):
            await all_asked.wait()
            writer.write(sent)

        async def length():
            return len(await http.body(server.url))

        async with Server(reply) as server, client() as http:
            await asyncio.gather(*(length() for _ in range(count)))
            tracemalloc.start()
            try:
                assert await asyncio.gather(*(length() for _ in range(count))) == [size] * count
                peak = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
        assert peak < size * count / 2


def test_a_response_that_comes_too_late_is_not_taken_for_the_next(run):
    @run
    async def _():
        given_up = asyncio.Event()

        async def late(_, writer):
            await given_up.wait()
            if not writer.is_closing():
                writer.write(PAGE.replace(b"a 1", b"b 2"))

        async with Server(PAGE, late, PAGE) as server, client() as http:
            await http.body(server.url)
            with pytest.raises(HttpError, match="no complete response"):
                await http.body(server.url, timeout=0.05)
            given_up.set()
            assert await http.body(server.url) == b"a 1\n"


def test_a_lookup_that_fails_after_the_timeout_logs_no_error(run, monkeypatch):
    @run
    async def _():
        given_up = asyncio.Event()

        async def look_up(*_, **__):
            await given_up.wait()
            raise socket.gaierror("no such name")

        monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", look_up)
        async with client() as http:
            with pytest.raises(HttpError, match="no complete response"):
                await http.body(URL("http://localhost/"), timeout=0.01)
            given_up.set()
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            http._sweep()
        gc.collect()
