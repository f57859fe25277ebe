"""examples/kubernetes/scaler-ha.yaml with real processes. `make e2e` does the same with a real KEDA."""

import contextlib
import signal

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.examples.kubernetes.layouts import queueing, sending_to_both, warming_up_for
from tests.support.keda import Keda
from tests.support.peers import eventually
from tests.support.pods import from_checkout, manifest, plain_pod, started, the, trigger_of

SCALER = manifest("scaler-ha.yaml")
SIDECAR = sending_to_both(manifest("sidecar.yaml"))
TRIGGER = trigger_of(SIDECAR)
[CONTAINER] = the("StatefulSet", SCALER)["spec"]["template"]["spec"]["containers"]
PROBE = CONTAINER["readinessProbe"]["grpc"]


async def answer_if_ready(pod):
    """What KEDA gets from a replica, or None if its Service would send nobody there."""
    async with grpc.aio.insecure_channel(f"{pod.address}:{PROBE['port']}") as channel:
        health = await health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=PROBE["service"])
        )
        return await Keda(channel).ask(**TRIGGER) if health.status == health.SERVING else None


async def test_killing_one_replica_and_rolling_the_other_changes_no_answer(tmp_path):
    launch = from_checkout(tmp_path)
    replicas = [warming_up_for("8s", plain_pod(SCALER, index)) for index in range(2)]
    routes, answers = replicas[0].routes() | replicas[1].routes(), set()

    async def all_are_ready(*pods):
        given = [await answer_if_ready(pod) for pod in pods]
        answers.update(given)
        return None not in given

    async with contextlib.AsyncExitStack() as stack:
        first = [
            await stack.enter_async_context(started(pod, launch, status=status))
            for pod, status in zip(replicas, (-signal.SIGKILL, 0), strict=True)
        ]
        for index, waiting in enumerate((3, 5)):
            sidecar = plain_pod(SIDECAR, index)
            await stack.enter_async_context(queueing(sidecar, waiting))
            await stack.enter_async_context(started(sidecar, launch, routes))
        await eventually(lambda: all_are_ready(*replicas))

        for index, how in enumerate((signal.SIGKILL, signal.SIGTERM)):
            stopped, other = replicas[index], replicas[1 - index]
            await first[index].stop(how)
            assert await all_are_ready(other)
            await stack.enter_async_context(started(stopped, launch))
            assert await answer_if_ready(stopped) is None
            await eventually(lambda: all_are_ready(*replicas), max_wait=60)

    assert answers == {None, 8}


def test_only_samples_reach_a_replica_that_is_not_ready():
    ports = {
        (port["name"], item["spec"].get("publishNotReadyAddresses", False))
        for item in SCALER
        if item["kind"] == "Service"
        for port in item["spec"]["ports"]
    }
    assert ports == {("otlp", True), ("keda", False), ("http", False)}
