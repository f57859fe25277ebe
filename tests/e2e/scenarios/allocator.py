"""With only the rights of operator-statefulset.yaml, the real allocator shares out a ServiceMonitor's targets."""

import re

import aiohttp
import grpc

from tests.e2e.objects import service, service_monitor
from tests.e2e.workloads import EXPORTER, MISTRAL_LOAD, NODES, gpu_operator, model
from tests.support.keda import Keda
from tests.support.pods import manifest, trigger_of


async def run(site):
    objects = manifest("operator-statefulset.yaml")
    trigger = trigger_of(objects)
    site.workloads.demand = 120
    await site.apply(model("llama", 4), model("mistral", 1), *gpu_operator(), *manifest("scaler.yaml"))
    # The same exporters again, under a monitor that the example does not select.
    other = service("gpu-operator", "other", EXPORTER, metrics=(9400, 9400))
    other["metadata"]["labels"] = {"app": "other"}
    await site.apply(other, service_monitor("gpu-operator", "other", "metrics", smName="other"))
    await site.apply(*(item for item in objects if item["kind"] != "ScaledObject"))

    async def ask(query):
        async with grpc.aio.insecure_channel(trigger["scalerAddress"]) as channel:
            return await Keda(channel).ask(query)

    async def comes_to(query, value, timeout):
        async def has_come():
            return await ask(query) == value

        await site.until(has_come, f"{query} is {value}", timeout)

    await comes_to(trigger["metricQuery"], 120, timeout=300)
    await comes_to("sum(DCGM_FI_DEV_GPU_UTIL{svc=mistral})", MISTRAL_LOAD, timeout=60)
    [allocator] = site.kubelet.labelled(app="gpu-targetallocator")
    shares = await targets_by_collector(allocator)
    site.say(f"targets: {shares}")
    exporters = [f"{pod.address}:9400" for pod in site.kubelet.labelled(app=EXPORTER)]
    assert sorted(target for share in shares.values() for target in share) == sorted(exporters)
    assert len(exporters) == len(NODES) == await ask("sum(up)")

    # The allocator's watches work too: a replaced exporter has a new address.
    await site.api.delete(next(pod for pod in site.kubelet.labelled(app=EXPORTER) if pod.node == "node-a").item)
    site.workloads.demand = 200
    await comes_to(trigger["metricQuery"], 200, timeout=120)
    denials = re.findall(r".*forbidden.*", site.kubelet.log(allocator))
    assert not denials, denials[0]


async def targets_by_collector(allocator):
    async with aiohttp.ClientSession(f"http://{allocator.address}:8080") as session:
        jobs = await (await session.get("/jobs")).json()
        assert list(jobs) == [f"serviceMonitor/gpu-operator/{EXPORTER}/0"], jobs
        [link] = (job["_link"] for job in jobs.values())
        shares = await (await session.get(link)).json()
    return {name: [each for group in share["targets"] for each in group["targets"]] for name, share in shares.items()}
