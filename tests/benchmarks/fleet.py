"""Targets that cost little to serve, each on a port of its own."""

import asyncio
import contextlib
import functools
import resource
import time

from isal import igzip

from tests.benchmarks.pages import Dcgm


class Target:
    """A page, the labels that discovery gives it, and when it was asked for."""

    def __init__(self, page):
        self.page = page
        self.samples = page.samples
        self.labels = {"pod": f"exporter-{page.node}"}
        self.instance = f"node-{page.node}:9400"
        self.times = []


class Load:
    """Where a run's samples come from. A round is one scrape of each target."""

    def __init__(self, pages):
        self.targets = [Target(page) for page in pages]
        self.samples = 0
        self.on_round = lambda: None  # Called before the round's first sample leaves.
        self._scrapes = 0

    def count(self, target):
        if self._scrapes % len(self.targets) == 0:
            self.on_round()
        self._scrapes += 1
        self.samples += target.samples
        target.times.append(time.monotonic())


class Fleet(Load):
    def __init__(self, pages, *, gzip=False):
        super().__init__(pages)
        self._gzip = gzip
        self._servers, self._connections = [], {}

    @classmethod
    def of_gpu_nodes(cls, size):
        return cls(map(Dcgm, range(size)))

    async def __aenter__(self):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        for target in self.targets:
            target.page.text(0)  # Its template is made before the run.
            self._servers.append(await asyncio.start_server(functools.partial(self._serve, target), "127.0.0.1", 0))
            target.port = self._servers[-1].sockets[0].getsockname()[1]
            target.instance = f"127.0.0.1:{target.port}"
        return self

    async def __aexit__(self, *_):
        for server in self._servers:
            server.close()
        for writer in self._connections.values():
            writer.transport.abort()
        await asyncio.gather(*self._connections)

    async def _serve(self, target, reader, writer):
        self._connections[asyncio.current_task()] = writer
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                request = await reader.readuntil(b"\r\n\r\n")
                self.count(target)
                body, head = (
                    target.page.text(len(target.times) - 1),
                    f"Content-Type: {target.page.content_type}".encode(),
                )
                if self._gzip and b"gzip" in request:
                    body, head = igzip.compress(body, 1), head + b"\r\nContent-Encoding: gzip"
                writer.write(b"HTTP/1.1 200 OK\r\n%s\r\nContent-Length: %d\r\n\r\n%s" % (head, len(body), body))

    def static_configs(self):
        return [{"targets": [target.instance], "labels": target.labels} for target in self.targets]
