"""A collector that scrapes the pods it discovers, and a relay before the real API server that can misbehave."""

import asyncio
import contextlib
import ssl

import aiohttp
from aiohttp import web

from tests.support.peers import Sink, eventually, http_server, labels, page
from tests.support.rig import pipeline, running

_NO_RECORDED_VALUE = 1


class Scrapes:
    def __init__(self, sink, port):
        self._sink, self._port = sink, port

    def job(self, discovery, name="pods"):
        rules = [
            {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"},
            {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "instance"},
            {"target_label": "found_by", "replacement": name},
            {"target_label": "__address__", "replacement": f"127.0.0.1:{self._port}"},
        ]
        found = [{"role": "pod", **discovery}]
        return {"job_name": name, "scrape_interval": "10s", "kubernetes_sd_configs": found, "relabel_configs": rules}

    def config(self, *jobs):
        """Each job has a receiver of its own."""
        receivers = {f"prometheus/{job['job_name']}": {"config": {"scrape_configs": [job]}} for job in jobs}
        return pipeline(receivers, self._sink) | {"service::telemetry::metrics::level": "none"}

    def _ups(self, job):
        return [point for point in self._sink.points("up") if labels(point)["found_by"] == job]

    def ended(self, job="pods"):
        return {labels(point)["pod"] for point in self._ups(job) if point.flags & _NO_RECORDED_VALUE}

    async def reach(self, *pods, job="pods"):
        """Waits until just these are scraped."""

        def live():
            latest = {labels(point)["pod"]: point for point in self._ups(job)}
            return {pod for pod, point in latest.items() if not point.flags & _NO_RECORDED_VALUE}

        await eventually(lambda: live() == set(pods), f"the targets {pods}")

    async def go_on(self, job="pods"):
        enough = len(self._ups(job)) + 5
        await eventually(lambda: len(self._ups(job)) >= enough, "more scrapes")


@contextlib.asynccontextmanager
async def scrapes():
    async def metrics(_):
        return page("load 1\n")

    async with Sink() as sink, http_server(metrics) as port:
        yield Scrapes(sink, port)


@contextlib.asynccontextmanager
async def discovering(discovery, **options):
    async with scrapes() as seen, running(seen.config(seen.job(discovery)), **options):
        yield seen


class Relay:
    """Passes requests on as the administrator. `answer` may return a response of its own instead."""

    def __init__(self, cluster, session):
        self._cluster, self._session = cluster, session
        self.url, self.answer, self.was_asked_to_close = None, None, False
        self.lists, self.watches = [], []
        self.overrides = {}  # New values for parameters that a request has, to shorten pages or watches.
        self._open, self._frozen = set(), set()

    @property
    def open_watches(self):
        return len(self._open)

    def discovery(self, namespace, **more):
        return {"api_server": self.url, "namespaces": {"names": [namespace]}, **more}

    async def cut(self):
        await eventually(lambda: self._open, "a watch")
        for transport in self._open:
            transport.abort()

    async def freeze(self):
        """The watches that are open stay so, but nothing more comes through them."""
        await eventually(lambda: self._open, "a watch")
        self._frozen |= self._open

    async def handle(self, request):
        is_watch, transport = "watch" in request.query, request.transport
        (self.watches if is_watch else self.lists).append(dict(request.query))
        self.was_asked_to_close |= not request.keep_alive
        if self.answer and (own := self.answer(request.query)) is not None:
            return own
        headers = {"Authorization": f"Bearer {self._cluster.admin_token}", "Accept": request.headers["Accept"]}
        params = {name: self.overrides.get(name, value) for name, value in request.query.items()}
        async with self._session.get(self._cluster.url + request.path, params=params, headers=headers) as real:
            response = web.StreamResponse(status=real.status)
            await response.prepare(request)
            self._open |= {transport} if is_watch else set()
            try:
                async for data in real.content.iter_any():
                    if transport in self._frozen:
                        await asyncio.Event().wait()
                    await response.write(data)
            except ConnectionError:
                pass
            finally:
                self._open.discard(transport)
                if real.connection and real.connection.transport:  # A graceful TLS close could outlast the test.
                    real.connection.transport.abort()
            return response


@contextlib.asynccontextmanager
async def relay_to(cluster):
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=cluster.ca_file))
    async with aiohttp.ClientSession(connector=connector) as session:
        relay = Relay(cluster, session)
        async with http_server(relay.handle) as port:
            relay.url = f"http://127.0.0.1:{port}"
            yield relay
