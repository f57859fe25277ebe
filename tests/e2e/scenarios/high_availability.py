"""Under scaler-ha.yaml, KEDA's answer does not change when either replica is killed, rolled or evicted."""

import asyncio
import signal

from tests.e2e.autoscaling import ERROR, Autoscaled, without_scale_down_window
from tests.e2e.workloads import NODES, gpu_operator, model
from tests.examples.kubernetes.layouts import sending_to_both
from tests.support.pods import manifest, the

_LOAD = 160
_SCALER = "keda-otel-scaler"
_FAILOVER = 5  # Seconds in which the Service may still send KEDA to a killed replica.


async def run(site):
    site.start_keda()
    objects, scaler = sending_to_both(manifest("statefulset.yaml")), manifest("scaler-ha.yaml")
    example = the("ScaledObject", objects)
    scaled_object = without_scale_down_window(example)
    site.workloads.demand = _LOAD
    await site.apply(model("llama", 4), model("mistral", 1), *gpu_operator())
    # The scheduler would now put both replicas on the one other node, but for the manifest's constraint.
    for node in list(NODES)[1:]:
        await site.add_node(node, [{"key": "busy", "effect": "PreferNoSchedule"}], model=NODES[node], gpus="yes")
    await site.apply(*scaler, *(item for item in objects if item is not example), scaled_object)
    llama = Autoscaled(site, scaled_object)

    def replicas():
        return site.kubelet.labelled(app=_SCALER)

    def serving():
        return len(site.services.ready("keda", _SCALER, "keda"))

    await site.until(lambda: serving() == 2, "both replicas are ready", timeout=300)
    assert len({pod.node for pod in replicas()}) == 2
    await llama.reads(_LOAD, timeout=180)  # KEDA has backed off while the Service had no endpoint.

    for pod in replicas():
        async with llama.readings(f"{pod.name} is killed", interval=0.25) as readings:
            pod.processes["collector"].send_signal(signal.SIGKILL)
            await asyncio.sleep(_FAILOVER)
        assert set(readings) - {ERROR} == {_LOAD}
        assert serving() == 1
        async with llama.readings("it warms up", interval=0.5) as readings:
            [other] = (each for each in replicas() if each is not pod)
            assert not await site.evicts(other), "the budget let the only ready replica go"
            await site.until(lambda: serving() == 2, f"{pod.name} is ready again", timeout=240)
        assert set(readings) == {_LOAD}, llama.last_error

    def all_new():
        return serving() == 2 and not {pod.address for pod in replicas()} & before

    async with llama.readings("both are rolled", interval=0.25) as readings:
        before = {pod.address for pod in replicas()}
        restart = {"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}
        await site.api.patch(the("StatefulSet", scaler), restart)
        await site.until(all_new, "both replicas are new and ready", timeout=480)
    assert set(readings) == {_LOAD}, llama.last_error

    async with llama.readings("one is evicted", interval=0.25) as readings:
        [_, last] = replicas()  # KEDA is connected to it, as it was alone while the other was rolled.
        await site.until(lambda: site.evicts(last), "the budget lets one go", timeout=20)
        await asyncio.sleep(20)
    assert set(readings) == {_LOAD}, llama.last_error
    assert llama.replicas == [4], llama.replicas
