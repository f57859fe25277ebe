"""Under operator-statefulset.yaml, a loaded service keeps its replicas while exporters fail and the scaler restarts."""

import asyncio

from tests.e2e.autoscaling import ERROR, Autoscaled, with_fallback, without_scale_down_window
from tests.e2e.workloads import bystander, gpu_operator, model
from tests.support.pods import manifest, the

_LOAD = 160  # 40 on each of 4 GPUs.


async def run(site):
    site.start_keda()
    objects = manifest("operator-statefulset.yaml")
    example = the("ScaledObject", objects)
    scaled_object = without_scale_down_window(example)
    site.workloads.demand = _LOAD
    await site.apply(model("llama", 4), model("mistral", 1), *gpu_operator(), *manifest("scaler.yaml"))
    await site.apply(*(item for item in objects if item is not example))
    await site.apply(scaled_object)
    llama = Autoscaled(site, scaled_object)
    async with llama.readings("everything starts") as readings:
        await llama.reads(_LOAD, timeout=300)
    assert set(readings) <= {_LOAD, ERROR}

    # This one shows that the outage is one that can scale a service down.
    static = with_fallback(scaled_object, "static-fallback", replicas=1)
    await site.apply(bystander("static-fallback", 4), static)
    with_static_fallback = Autoscaled(site, static)

    async with llama.readings("one of llama's two exporters fails") as readings:
        site.workloads.failing = {"node-a"}
        await asyncio.sleep(60)
    assert set(readings) == {_LOAD}
    assert with_static_fallback.replicas == [4], with_static_fallback.replicas

    site.workloads.failing = {"node-a", "node-b"}
    await llama.reads(ERROR, timeout=20)
    async with llama.readings("both fail, and mistral's is healthy") as readings:
        await asyncio.sleep(300)
    assert set(readings) == {ERROR}
    site.say(f"replicas: {llama.replicas}; with a static fallback: {with_static_fallback.replicas}")
    assert with_static_fallback.replicas == [4, 1]
    site.say(f"KEDA's last event: {(await llama.events())[-1]}")

    async with llama.readings("they recover, 20 s apart") as readings:
        site.workloads.failing = {"node-b"}
        await asyncio.sleep(20)
        site.workloads.failing = set()
        await asyncio.sleep(10)
    assert set(readings) - {ERROR} == {_LOAD}

    async with llama.readings("the scaler restarts") as readings:
        [scaler] = site.kubelet.labelled(app="keda-otel-scaler")
        await site.api.delete(scaler.item)
        await llama.reads(ERROR, timeout=30)
        await llama.reads(_LOAD, timeout=240)
        await asyncio.sleep(20)  # The HPA asks every 15 s.
    assert set(readings) == {_LOAD, ERROR}
    assert llama.replicas == [4], llama.replicas

    site.workloads.demand = 0
    await site.until(lambda: llama.replicas[-1] < 4, "with no load, the HPA does scale down", timeout=90)
