"""Each layout of examples/kubernetes, from its targets to KEDA's answer. The image's check runs them too."""

import contextlib
import copy
import dataclasses
import re

import yaml

from examples.demo import dcgm
from tests.support.allocator import Allocator, dcgm_endpoint, service_monitor_job
from tests.support.peers import http_server, page
from tests.support.pods import keda_at, manifest, operated_pod, plain_pod, started, the, trigger_of
from tests.support.process import ROOT

LLAMA_PODS = ["llama-7d4b9c6f5-abcde", "llama-7d4b9c6f5-fghij"]
_MONITOR = "serviceMonitor/gpu-operator/nvidia-dcgm-exporter/0"


def serving(text, **address):
    async def serve(_):
        return page(text)

    return http_server(serve, **address)


def gpus(node, llama_pod):
    """llama's GPU reads 30. Another service's and an idle one must not count."""
    return dcgm.page(node, [llama_pod, "mistral-5c8d7b9f4-klmno", None], lambda _, gpu: (30, 7, 1)[gpu])


@contextlib.asynccontextmanager
async def allocated_gpus():
    """An allocator with two dcgm-exporters, on which llama's sum is 60."""
    async with contextlib.AsyncExitStack() as stack:
        allocator = await stack.enter_async_context(Allocator().serving())
        allocator.jobs[_MONITOR], allocator.targets[_MONITOR] = service_monitor_job(_MONITOR, "200ms"), []
        for node, pod in zip("ab", LLAMA_PODS, strict=True):
            port = await stack.enter_async_context(serving(gpus(node, pod)))
            allocator.targets[_MONITOR].append(dcgm_endpoint(port, node))
        yield allocator


def queueing(pod, waiting):
    """The vLLM server beside a sidecar."""
    queue = f'# TYPE vllm:num_requests_waiting gauge\nvllm:num_requests_waiting{{engine="0"}} {waiting}\n'
    return serving(queue, host=pod.localhost, port=8000)


def warming_up_for(duration, scaler):
    return dataclasses.replace(scaler, arguments=[*scaler.arguments, f"--set=exporters.keda_scaler.warm_up={duration}"])


@contextlib.asynccontextmanager
async def central_scaler(launch):
    scaler = warming_up_for("0s", plain_pod(manifest("scaler.yaml")))
    scaler.arguments.append("--set=exporters.keda_scaler.retention=3s")  # Collectors start one by one, and `avg` lags.
    async with started(scaler, launch):
        yield scaler.routes()


def sending_to_both(objects):
    """A layout with a ConfigMap, after the change for scaler-ha.yaml in docs/guides/kubernetes.md."""
    section = (ROOT / "docs/guides/kubernetes.md").read_text().partition("## High availability")[2]
    change, objects = yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.S)[1]), copy.deepcopy(objects)
    files = the("ConfigMap", objects)["data"]
    config = yaml.safe_load(files["collector.yaml"])
    config["exporters"] = change["exporters"]
    config["service"]["pipelines"]["metrics"] |= change["service"]["pipelines"]["metrics"]
    files["collector.yaml"] = yaml.safe_dump(config)
    return objects


async def keda_gets(expected, objects, routes):
    trigger = trigger_of(objects)
    async with keda_at(trigger, routes) as keda:
        await keda.comes_to(expected, **trigger)


async def run_sidecars(objects, pod_of, launch, routes):
    async with contextlib.AsyncExitStack() as stack:
        for index, waiting in enumerate((3, 5)):
            pod = pod_of(objects, index=index)
            await stack.enter_async_context(queueing(pod, waiting))
            process = await stack.enter_async_context(started(pod, launch, routes))
        await keda_gets(8, objects, routes)
    assert_untroubled(process)


async def run_with_allocator(objects, launch, routes):
    """Returns the collector's output."""
    async with allocated_gpus() as allocator:
        pod = operated_pod(objects, allocator)
        async with started(pod, launch, routes) as process:
            await keda_gets(60, objects, routes | pod.routes())
    assert_untroubled(process)
    return process.output


def assert_untroubled(process):
    """KEDA may well ask before the first scrape."""
    complaints = re.findall(r"\t(?:warn|error)\t(?!A query has no answer).*", process.output)
    assert not complaints, complaints
