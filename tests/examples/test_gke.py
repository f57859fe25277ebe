"""examples/gke.yaml, with a server on loopback in the place of Google's."""

import contextlib
import re

import pytest
from aiohttp import web
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from examples.demo import dcgm
from tests.support.peers import eventually, http_server, labels, page
from tests.support.process import ROOT
from tests.support.rig import running

EXAMPLE = ROOT / "examples/gke.yaml"
MIB = 2**20
READINGS = {"GPU_UTIL": 85, "FB_USED": 60000, "FB_FREE": 21000, "FB_RESERVED": 559}
RESERVED_LABELS = {"project_id", "location", "cluster", "namespace", "job", "instance"}
RESOURCE = {"gcp.project_id": "ml-prod", "location": "europe-west4", "cluster": "training"}


class CloudMonitoring:
    """Refuses what Google's documented limits refuse."""

    def __init__(self):
        self.series = {}  # By name and labels: the points.
        self.sizes, self.faults, self.tokens = [], [], []
        self.is_busy_once = False

    async def serve(self, request):
        body = await request.read()
        if self.is_busy_once:
            self.is_busy_once = False
            return web.Response(status=429, headers={"Retry-After": "90"})
        self.tokens.append(request.headers.get("Authorization"))
        points = [
            (labels(resource.resource), metric.name, point)
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics
            for scope in resource.scope_metrics
            for metric in scope.metrics
            for point in getattr(metric, metric.WhichOneof("data")).data_points
        ]
        keys = [(name, frozenset((resource | labels(point)).items())) for resource, name, point in points]
        rules = {
            "the path": request.path == "/v1/metrics",
            "200 points": len(points) <= 200,
            "no series twice": len(set(keys)) == len(keys),
        }
        faults = [rule for rule, holds in rules.items() if not holds]
        for key, (resource, name, point) in zip(keys, points, strict=True):
            earlier = self.series.setdefault(key, [])
            faults += self._broken_rules(resource, name, point, earlier)
            earlier.append(point)
        self.sizes.append(len(points))
        self.faults += faults
        return web.Response(status=400 if faults else 200)

    def _broken_rules(self, resource, name, point, earlier):
        rules = {
            "required labels": all(map(resource.get, ("location", "gcp.project_id", "service.instance.id"))),
            "metric name": re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_:./]*", name) and not name.startswith("kubernetes.io/"),
            "label keys": all(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.]*", key) for key in labels(point)),
            "reserved labels": not RESERVED_LABELS & labels(point).keys(),
            "an integer value": point.WhichOneof("value") == "as_int" and not point.flags,
            "in order, 5 s apart": not earlier or point.time_unix_nano - earlier[-1].time_unix_nano >= 5 * 10**9,
        }
        return [rule for rule, holds in rules.items() if not holds]

    def points(self, name, pod):
        return [
            point
            for (known, pairs), points in self.series.items()
            if known == f"accelerator/{name}" and dict(pairs).get("pod") == pod
            for point in points
        ]


@pytest.fixture
def token(tmp_path):
    path = tmp_path / "token"
    path.write_text("first\n")
    return path


@contextlib.asynccontextmanager
async def example(google, token, pods, readings=READINGS):
    async def exporter(_):
        return page(dcgm.page("node-1", pods, lambda name, _: readings.get(name.removeprefix("DCGM_FI_DEV_"), 1)))

    async with http_server(exporter) as dcgm_port, http_server(google.serve) as google_port:
        endpoint = f"http://127.0.0.1:{google_port}"
        env = {
            "DCGM_EXPORTER": f"127.0.0.1:{dcgm_port}",
            "GCP_OTLP_ENDPOINT": endpoint,
            "GCP_TOKEN_FILE": str(token),
            "GCP_PROJECT": "ml-prod",
            "GCP_LOCATION": "europe-west4",
            "GKE_CLUSTER": "training",
        }
        # Were the variable renamed, the test would otherwise write to Google.
        assert "endpoint: ${env:GCP_OTLP_ENDPOINT:-" in EXAMPLE.read_text()
        async with running(EXAMPLE, env=env):
            yield
    assert google.faults == []


async def test_a_large_page_arrives_whole_in_requests_of_200_points(token):
    google, pods = CloudMonitoring(), [f"llama-{gpu}" for gpu in range(149)] + [None]

    async with example(google, token, pods):
        await eventually(lambda: sum(google.sizes) >= 2 * 450)

    assert max(google.sizes) == 200
    assert len(google.series) == 450
    assert all(RESOURCE.items() <= pairs for _, pairs in google.series)
    assert all(bool(dict(pairs).get("namespace")) == ("pod" in dict(pairs)) for _, pairs in google.series)
    for name, value in {"duty_cycle": 85, "memory_used": 60000 * MIB, "memory_total": 81559 * MIB}.items():
        for pod in ("llama-148", None):
            assert {point.as_int for point in google.points(name, pod)} == {value}


async def test_neither_staleness_markers_nor_blanks_are_sent(token):
    google, pods = CloudMonitoring(), ["llama-1"]

    async with example(google, token, pods, READINGS | {"GPU_UTIL": 9223372036854775794}):
        await eventually(lambda: google.points("memory_used", "llama-1"))
        pods[0] = "llama-2"
        await eventually(lambda: google.points("memory_used", "llama-2"))

    assert {name for name, _ in google.series} == {"accelerator/memory_used", "accelerator/memory_total"}


async def test_later_points_wait_for_a_request_that_is_retried(token):
    google = CloudMonitoring()
    google.is_busy_once = True

    async with example(google, token, ["llama-1"]):
        await eventually(lambda: len(google.points("duty_cycle", "llama-1")) >= 6)


async def test_a_renewed_token_is_picked_up(token):
    google = CloudMonitoring()

    async with example(google, token, ["llama-1"]):
        await eventually(lambda: google.tokens)
        token.write_text("renewed\n")
        await eventually(lambda: google.tokens[-1] == "Bearer renewed")

    assert google.tokens[0] == "Bearer first"
