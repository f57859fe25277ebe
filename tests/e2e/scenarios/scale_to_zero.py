"""Under scale-to-zero.yaml, an idle service goes to zero, stays there while its load is unknown, and wakes."""

import asyncio

from tests.e2e.autoscaling import ERROR, Autoscaled, with_fallback
from tests.e2e.objects import workload
from tests.e2e.otel_operator import sidecar
from tests.e2e.workloads import bystander, model
from tests.support.pods import OPERATED, manifest, the


async def run(site):
    site.start_keda()
    objects = manifest("scale-to-zero.yaml")
    scaled_object = the("ScaledObject", objects)
    containers = [{"name": "gateway", "image": "gateway"}, sidecar(the(OPERATED, objects))]
    site.workloads.requests = 3
    await site.apply(model("llama", 1), workload("Deployment", "inference", "gateway", containers, 1))
    await site.apply(*manifest("scaler.yaml"), *objects)
    # This one shows why the example has no fallback.
    cautious = with_fallback(scaled_object, "with-fallback", replicas=1, behavior="currentReplicasIfHigher")
    llama = Autoscaled(site, scaled_object)
    await llama.reads(3, timeout=240)
    await site.apply(bystander("with-fallback", 1), cautious)
    with_any_fallback = Autoscaled(site, cautious)
    await asyncio.sleep(10)
    assert llama.replicas == [1], llama.replicas

    site.workloads.requests = 0
    await llama.comes_to(0, timeout=300)
    await with_any_fallback.comes_to(0, timeout=30)

    site.workloads.failing = {"gateway"}
    await llama.reads(ERROR, timeout=20)
    await with_any_fallback.comes_to(1, timeout=90)
    await asyncio.sleep(60)
    site.workloads.failing = set()
    await llama.reads(0, timeout=20)
    assert llama.replicas == [1, 0], llama.replicas

    site.workloads.requests = 1
    await llama.comes_to(1, timeout=20)
    site.say(f"replicas: {llama.replicas}")
