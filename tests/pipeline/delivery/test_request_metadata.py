"""Request metadata in `batch` and in the sending queue. The recordings of `request_metadata` cover the rest."""

import asyncio
from importlib import import_module

import pytest

from pipeline.runtime.clock import ManualClock
from tests.pipeline.delivery.rig import FOR_EVER, Backend, storing
from tests.support.otlp import gauges, whole_gauges
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.rig import own_metrics, pipeline, receiving, running

INCLUDED = {"receivers::otlp::protocols::grpc::include_metadata": True}
BY_TENANT = {"metadata_keys": ["tenant"]}
TENANT_EXPORTER = """
from exporters.otlp_grpc import OtlpGrpcExporter

encoded = []

class it(OtlpGrpcExporter):
    def metadata_keys(self):
        return ["Tenant"]

    def encode(self, batch):
        encoded.append((dict(batch.metadata), batch.size))
        return super().encode(batch)
"""


@pytest.fixture
def exported(install):
    """Installs the exporter `by_tenant`, and lists the metadata and the size of each batch that it encodes."""
    install("exporters", "by_tenant", TENANT_EXPORTER)
    return import_module("acme").encoded


def with_exporter(name, config):
    config["exporters"] = {name: config["exporters"]["otlp_grpc"]}
    config["service"]["pipelines"]["metrics"]["exporters"] = [name]
    return config


async def send(port, tenant, number):
    request = (gauges, whole_gauges)[number % 2](n=float(number))
    assert await send_otlp(port, request, (("tenant", tenant), ("authorization", "Bearer s3cret"))) == "OK"


def requests_of(backend):
    return sorted(
        [one.scope_metrics[0].metrics[0].gauge.data_points[0].as_double for one in request.resource_metrics]
        for request in backend.requests
    )


@pytest.mark.parametrize(
    ("processors", "queue"),
    [
        ({"batch": {"timeout": "10m", "send_batch_size": 3, **BY_TENANT}}, {}),
        ({}, {"batch": {"flush_timeout": "10m", "min_size": 3, "partition": BY_TENANT}}),
    ],
    ids=["processor", "queue"],
)
async def test_a_full_tenant_leaves_at_once_and_each_other_at_its_timeout(processors, queue):
    port, clock = free_port(), ManualClock()
    async with Backend() as backend:
        config = pipeline(receiving(port), backend, processors, sending_queue=queue)
        async with running(config, INCLUDED, clock=clock):
            for number, tenant in enumerate("abcbb"):
                await send(port, tenant, number)
            await eventually(lambda: backend.requests)
            assert requests_of(backend) == [[1, 3, 4]]
            await clock.advance(600)
            await eventually(lambda: len(backend.requests) == 3)
    assert requests_of(backend) == [[0], [1, 3, 4], [2]]


async def test_the_parts_of_a_split_batch_keep_its_metadata(exported):
    port, batch = free_port(), {"batch": {"send_batch_size": 2, "send_batch_max_size": 2, **BY_TENANT}}
    async with (
        Backend() as backend,
        running(with_exporter("by_tenant", pipeline(receiving(port), backend, batch)), INCLUDED) as service,
    ):
        await send_otlp(port, whole_gauges(n=[1.0, 2.0, 3.0]), (("tenant", "a"),))
        assert own_metrics(service)["processor_batch_metadata_cardinality", "batch"] == 1
    assert exported == [({"tenant": ("a",)}, 2), ({"tenant": ("a",)}, 1)]


async def test_a_backlog_is_joined_only_within_a_tenant(exported):
    port, gate = free_port(), asyncio.Event()

    async def answer(*_):
        await gate.wait()

    async with Sink(answer=answer) as sink:
        config = pipeline(receiving(port), sink, sending_queue={"num_consumers": 1}, timeout="0s")
        async with running(with_exporter("by_tenant", config), INCLUDED):
            for number, tenant in enumerate("a" * 5 + "b" * 40):
                await send(port, tenant, number)
            gate.set()
    assert exported == [({"tenant": ("a",)}, 1), ({"tenant": ("a",)}, 4), ({"tenant": ("b",)}, 40)]


async def restart_with_a_backlog(folder, exporter="otlp_grpc", **queue):
    for is_up in (False, True):
        port = free_port()
        async with Backend(is_up=is_up) as backend:
            settings = {"storage": "file_storage", "num_consumers": 1, **queue}
            config = pipeline(receiving(port), backend, sending_queue=settings, retry_on_failure=FOR_EVER)
            async with running(with_exporter(exporter, config), INCLUDED, storing(folder)):
                if is_up:
                    await eventually(lambda backend=backend: len(backend.numbers) == 4)
                    break
                for number, tenant in enumerate(["ann", "bob", "ann", "bob"]):
                    await send(port, tenant, number)
        on_disk = b"".join(path.read_bytes() for path in folder.iterdir())
    return backend, on_disk


async def test_no_metadata_reaches_the_disk_unless_something_names_it(tmp_path):
    _, on_disk = await restart_with_a_backlog(tmp_path)
    assert (b"tenant" in on_disk, b"s3cret" in on_disk) == (False, False)


async def test_partitions_survive_a_restart(tmp_path):
    backend, on_disk = await restart_with_a_backlog(tmp_path, batch={"min_size": 2, "partition": BY_TENANT})
    assert requests_of(backend) == [[0, 2], [1, 3]]
    assert (b"tenant" in on_disk, b"s3cret" in on_disk) == (True, False)


async def test_an_exporter_gets_its_keys_back_from_the_disk(tmp_path, exported):
    (folder := tmp_path / "queue").mkdir()
    await restart_with_a_backlog(folder, "by_tenant")
    assert exported[-4:] == [({"tenant": (name,)}, 1) for name in ("ann", "bob", "ann", "bob")]
