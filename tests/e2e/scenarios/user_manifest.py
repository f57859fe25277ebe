"""The pipeline and ScaledObject of a kedify user take a Deployment from 1 replica to 4 and back."""

import asyncio

import yaml

from tests.e2e.autoscaling import Autoscaled
from tests.e2e.site import SkippedError
from tests.e2e.workloads import gpu_operator, model
from tests.support.pods import OPERATED, manifest, the
from tests.support.process import ROOT

SOURCE = ROOT.parent / "shared/inputs/dcgm-keda-manifest.yaml"
_SCALE_DOWN_WINDOW = 60  # In place of its 1200 s.


async def run(site):
    if not SOURCE.exists():
        raise SkippedError(f"there is no {SOURCE}")
    site.start_keda()
    # A pod has no 0.0.0.0 of its own here, so the collector scrapes itself through its Service.
    own_metrics = "collector-with-ta-prometheus-cr-collector-monitoring:8888"
    objects = list(yaml.safe_load_all(SOURCE.read_text().replace("0.0.0.0:8888", own_metrics)))
    scaled_object, collector = the("ScaledObject", objects), the(OPERATED, objects)
    scaled_object["metadata"]["namespace"] = "inference"
    behavior = scaled_object["spec"]["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]
    behavior["scaleDown"]["stabilizationWindowSeconds"] = _SCALE_DOWN_WINDOW

    site.workloads.demand = 20
    await site.apply(model("llama", 1), model("mistral", 1), *gpu_operator(), *manifest("scaler.yaml"))
    await site.apply(*allocator_rights(collector["spec"]["targetAllocator"]["serviceAccount"]), collector)
    await site.apply(scaled_object)
    llama = Autoscaled(site, scaled_object)
    await llama.reads(20, timeout=300)
    await asyncio.sleep(20)  # The HPA asks every 15 s.
    assert llama.replicas == [1], llama.replicas

    site.workloads.demand = 200
    await llama.comes_to(4, timeout=240)
    site.workloads.demand = 20
    await llama.comes_to(1, timeout=300)
    site.say(f"replicas: {llama.replicas}")
    peak = llama.replicas.index(4)
    assert llama.replicas == sorted(llama.replicas[:peak]) + sorted(llama.replicas[peak:], reverse=True)


def allocator_rights(account):
    """The manifest leaves them to another chart, so its account gets those of our example."""
    text = yaml.safe_dump_all(manifest("operator-statefulset.yaml")).replace("gpu-allocator", account)
    return [item for item in yaml.safe_load_all(text) if item["metadata"]["name"] == account]
