"""examples/kubernetes: a real API server takes each manifest, and each config in them runs."""

import contextlib
import copy
import hashlib
import re

import pytest
import yaml

from pipeline.cli.main import main
from tests.examples.kubernetes.layouts import (
    LLAMA_PODS,
    allocated_gpus,
    assert_untroubled,
    central_scaler,
    gpus,
    keda_gets,
    queueing,
    run_sidecars,
    run_with_allocator,
    serving,
    warming_up_for,
)
from tests.support.kubernetes import ApiError
from tests.support.peers import eventually
from tests.support.pods import (
    MANIFESTS,
    OPERATED,
    from_checkout,
    keda_at,
    manifest,
    operated_pod,
    plain_pod,
    pod_address,
    started,
    the,
    trigger_of,
)
from tests.support.process import OURS, spawned

NAMES = sorted(path.name for path in MANIFESTS.glob("*.yaml"))
OBJECTS = [item for name in NAMES if name != "scaler-ha.yaml" for item in manifest(name)]
# Its names are those of scaler.yaml.
OBJECTS += [item | {"metadata": item["metadata"] | {"namespace": "keda-ha"}} for item in manifest("scaler-ha.yaml")]
SHARD_ROLE = the("ClusterRole", manifest("statefulset.yaml"))


@pytest.fixture(scope="module")
def installed(cluster):
    """The cluster with all the manifests in it, but for their custom resources."""
    built_in = [item for item in OBJECTS if item["kind"] not in (OPERATED, "ScaledObject")]
    for name in {item["metadata"].get("namespace") for item in built_in} - {None}:
        cluster.namespace(name, labels={"pod-security.kubernetes.io/enforce": "restricted"})
    for item in built_in:
        cluster.create(item)
    return cluster


def pod_specs(item):
    """Of a custom resource: the fields that the operator copies into its pods."""
    if item["kind"] == OPERATED:
        parts = filter(None, (item["spec"], item["spec"].get("targetAllocator")))
        copied = [{key: part[key] for key in ("securityContext", "resources")} for part in parts]
        return [{"containers": [{"name": "main", "image": "main:1", **fields}]} for fields in copied]
    return [item["spec"]["template"]["spec"]] if item["kind"] in ("Deployment", "StatefulSet") else []


def try_pod(cluster, spec):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tried"}, "spec": spec}
    return cluster.request("POST", "/api/v1/namespaces/inference/pods?dryRun=All&fieldValidation=Strict", pod)


@pytest.mark.parametrize("name", NAMES)
def test_the_api_server_takes_it_and_admits_its_pods_as_restricted(installed, name):
    specs = [spec for item in manifest(name) for spec in pod_specs(item)]
    assert specs
    for spec in specs:
        try_pod(installed, spec)
        lax = copy.deepcopy(spec)
        del lax["containers"][0]["securityContext"]["capabilities"]
        with pytest.raises(ApiError, match="violates PodSecurity"):
            try_pod(installed, lax)


@pytest.mark.parametrize("name", NAMES)
def test_its_config_is_valid(name, capsys, monkeypatch):
    objects = manifest(name)
    if any(item["kind"] == OPERATED for item in objects):
        source, env = MANIFESTS / name, {"POD_NAME": "collector-0"}
    else:
        pod = plain_pod(objects)
        [source], env = (f"yaml:{text}" for text in pod.files.values()), pod.env
    for variable, value in env.items():
        monkeypatch.setenv(variable, value)

    assert main(["validate", f"--config={source}"]) == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["scaler.yaml", "scaler-ha.yaml"])
def test_the_scalers_policy_closes_only_the_port_that_shows_every_series(name):
    objects = manifest(name)
    [pod] = (item["spec"]["template"] for item in objects if pod_specs(item))
    policy = the("NetworkPolicy", objects)["spec"]
    declared = {port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
    open_to_all = {port["port"] for rule in policy["ingress"] if "from" not in rule for port in rule["ports"]}
    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert open_to_all == declared - {9090}


def test_no_scaled_object_has_a_fallback():
    """With a real KEDA, a static one scales a loaded service down, and any one wakes an idle service."""
    assert {"fallback" in item["spec"] for item in OBJECTS if item["kind"] == "ScaledObject"} == {False}


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("scaler")])
def test_its_filter_keeps_up(name):
    objects = manifest(name)
    if any(item["kind"] == OPERATED for item in objects):
        config = the(OPERATED, objects)["spec"]["config"]
    else:
        config = yaml.safe_load(the("ConfigMap", objects)["data"]["collector.yaml"])
    assert "up" in config["processors"]["filter/load"]["metrics"]["include"]["metric_names"]


@pytest.mark.parametrize(("name", "pod_of"), [("sidecar.yaml", plain_pod), ("operator-sidecar.yaml", operated_pod)])
async def test_the_scaler_sums_the_queues_of_two_sidecars(tmp_path, name, pod_of):
    launch = from_checkout(tmp_path)
    async with central_scaler(launch) as routes:
        await run_sidecars(manifest(name), pod_of, launch, routes)


async def test_a_pod_that_still_loads_its_model_adds_nothing_and_one_that_stops_leaves_at_once(tmp_path):
    objects, launch = manifest("sidecar.yaml"), from_checkout(tmp_path)
    query = trigger_of(objects)["metricQuery"]
    staying, stopping, loading = (plain_pod(objects, index) for index in range(3))
    stopping.env["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
    async with central_scaler(launch) as routes, keda_at(trigger_of(objects), routes) as keda:
        async with queueing(staying, 3), queueing(stopping, 5), started(staying, launch, routes):
            async with started(stopping, launch, routes):
                await keda.comes_to(8, query, "last_one")
                async with started(loading, launch, routes):
                    await keda.comes_to(3, "count(up)", "last_one")
                    assert await keda.ask(query, "last_one") == 8
            assert await keda.ask(query, "last_one") == 3


async def test_the_allocators_gpus_reach_the_scaler(tmp_path):
    launch = from_checkout(tmp_path)
    async with central_scaler(launch) as routes:
        await run_with_allocator(manifest("operator-statefulset.yaml"), launch, routes)


async def test_a_restarted_scaler_has_no_answer_until_the_sum_is_back(tmp_path):
    objects, scaler, launch = (
        manifest("operator-statefulset.yaml"),
        warming_up_for("8s", plain_pod(manifest("scaler.yaml"))),
        from_checkout(tmp_path),
    )
    trigger, routes = trigger_of(objects), scaler.routes()
    async with allocated_gpus() as allocator, started(operated_pod(objects, allocator), launch, routes):
        for _ in range(2):
            async with started(scaler, launch), keda_at(trigger, routes) as keda:
                assert set(await keda.comes_to(60, **trigger)) == {"UNAVAILABLE", 60}


def address_of_shard(shard, shards):
    while True:
        address = pod_address()
        if int.from_bytes(hashlib.md5(f"{address}:9400".encode()).digest()[8:]) % shards == shard:
            return address


def create_pod(cluster, namespace, name, owner=None, **metadata):
    if owner:
        reference = {"apiVersion": "apps/v1", "kind": owner[0], "name": owner[1], "uid": owner[1], "controller": True}
        metadata["ownerReferences"] = [reference]
    [spec] = pod_specs(the(OPERATED, manifest("operator-sidecar.yaml")))  # Any that is restricted.
    spec["containers"][0]["ports"] = [{"containerPort": 9400}]
    return cluster.pod(namespace, name, spec=spec, **metadata)


async def test_two_shards_find_the_gpus_and_their_owners_with_the_manifests_rights(installed, tmp_path):
    objects = manifest("statefulset.yaml")
    [spec] = pod_specs(the("StatefulSet", objects))
    token = installed.token("gpu-operator", spec["serviceAccountName"])
    launch = from_checkout(tmp_path, (*installed.as_pod(tmp_path, token, "gpu-operator"), *OURS))
    shards = the("StatefulSet", objects)["spec"]["replicas"]
    assert plain_pod(objects).env["SHARDS"] == str(shards)
    create_pod(installed, "inference", "mistral-5c8d7b9f4-klmno", owner=("StatefulSet", "mistral"))

    async with central_scaler(from_checkout(tmp_path)) as routes, contextlib.AsyncExitStack() as stack:
        for shard, llama in zip(range(shards), LLAMA_PODS, strict=True):
            address, labels = address_of_shard(shard, shards), {"app": "nvidia-dcgm-exporter"}
            await stack.enter_async_context(serving(gpus(f"node-{shard}", llama), host=address, port=9400))
            installed.run_pod(create_pod(installed, "gpu-operator", f"dcgm-{shard}", labels=labels), address)
            owner, labels = ("ReplicaSet", "llama-7d4b9c6f5"), {"pod-template-hash": "7d4b9c6f5"}
            create_pod(installed, "inference", llama, owner=owner, labels=labels)

        for shard in range(shards):
            process = await stack.enter_async_context(started(plain_pod(objects, shard), launch, routes))
            await keda_gets(30 * (shard + 1), objects, routes)
            assert_untroubled(process)
        async with keda_at(trigger_of(objects), routes) as keda:
            assert await keda.ask("sum(DCGM_FI_DEV_MEM_COPY_UTIL{k8s.statefulset.name=mistral})") == 14


@pytest.mark.parametrize(
    ("resource", "verb"),
    [(resource, verb) for rule in SHARD_ROLE["rules"] for resource in rule["resources"] for verb in rule["verbs"]],
)
async def test_the_shards_need_each_of_their_rights(installed, tmp_path, resource, verb):
    namespace = installed.namespace()
    token = installed.service_account(namespace)
    for rule in SHARD_ROLE["rules"]:
        for name in rule["resources"]:
            verbs = [each for each in rule["verbs"] if (name, each) != (resource, verb)]
            installed.grant(namespace, [name], verbs=verbs, group=rule["apiGroups"][0], everywhere=True)
    pod = plain_pod(manifest("statefulset.yaml"))
    [config] = (f"--config=yaml:{pod.localised(text, {})}" for text in pod.files.values())

    async with spawned(*installed.as_pod(tmp_path, token), *OURS, config, env=pod.env) as process:
        denial = f'denies access.*"{verb}".* on the resource "{resource}".*ClusterRole'
        await eventually(lambda: re.search(denial, process.output))
        assert await process.stop() == 0  # Even while start-up waits for the pods.
