"""kubernetes_sd_configs on a real API server. The labels of each role are in the recorded case `kubernetes_sd`."""

import contextlib

from pipeline.kubernetes.kinds import ENDPOINTS, PODS
from pipeline.service.config import load
from receivers.prometheus.config.kubernetes_settings import KubernetesSdSettings
from receivers.prometheus.discovery.kubernetes.group_builder import TargetGroupBuilder
from receivers.prometheus.target_groups import count_targets
from tests.pipeline.kubernetes.watching import discovering, relay_to, scrapes
from tests.support.kubernetes import in_own_network
from tests.support.peers import Sink, eventually, http_server, labels, page
from tests.support.rig import location, logged, pipeline, running

META = "__meta_kubernetes_"


def scraping(sink, role, kubeconfig, namespace, *rules):
    found = {"role": role, "kubeconfig_file": kubeconfig, "namespaces": {"names": [namespace]}}
    job = {"job_name": role, "scrape_interval": "10s", "kubernetes_sd_configs": [found], "relabel_configs": rules}
    config = pipeline({"prometheus": {"config": {"scrape_configs": [job]}}}, sink)
    return config | {"service::telemetry::metrics::level": "none"}


def endpoints_of(namespace, name, pods, port):
    addresses = [
        {"ip": ip, "targetRef": {"kind": "Pod", "namespace": namespace, "name": pod}} for pod, ip in pods.items()
    ]
    subset = {"addresses": addresses, "ports": [{"name": "metrics", "port": port}]}
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata, "subsets": [subset]}


async def test_an_annotated_pod_is_scraped_at_its_own_address_until_it_is_deleted(cluster, tmp_path):
    async def metrics(request):
        return page(f'load{{asked="{request.host}{request.path}"}} 7\n')

    rules = (
        {"source_labels": [f"{META}pod_annotation_prometheus_io_scrape"], "regex": "true", "action": "keep"},
        {"source_labels": [f"{META}pod_annotation_prometheus_io_path"], "target_label": "__metrics_path__"},
    )
    namespace = cluster.namespace()
    async with Sink() as sink, http_server(metrics, host="127.0.0.2") as port:
        annotations = {"prometheus.io/scrape": "true", "prometheus.io/path": "/stats"}
        pod = cluster.pod(namespace, "vllm-0", ports=[port], annotations=annotations)
        cluster.pod(namespace, "other", "127.0.0.2", ports=[port])
        async with running(scraping(sink, "pod", cluster.kubeconfig(tmp_path), namespace, *rules)):
            cluster.run_pod(pod, "127.0.0.2")
            await eventually(lambda: 7 in sink.values("load"), "a scrape")
            cluster.delete(pod)
            await eventually(lambda: sink.points("load")[-1].flags, "a staleness marker")

    assert {labels(point)["asked"] for point in sink.points("load")} == {f"127.0.0.2:{port}/stats"}
    resources = [labels(one.resource) for one in sink.resources]
    assert {(one["k8s.pod.name"], one["k8s.pod.uid"]) for one in resources} == {("vllm-0", pod["metadata"]["uid"])}


async def scrape_endpoints(cluster, folder):
    """By role, what each page said of itself and the label of its pod, before and after that label changes."""

    async def metrics(request):
        return page(f'load{{served_at="{request.transport.get_extra_info("sockname")[0]}"}} 1\n')

    namespace, pods = cluster.namespace(), {"a": "10.244.1.1", "b": "10.244.1.2"}
    made = [cluster.pod(namespace, name, ip, ports=[9400], labels={"model": name}) for name, ip in pods.items()]
    endpoints = cluster.create(endpoints_of(namespace, "dcgm", pods, 9400))
    listed = [{"addresses": [one["ip"]], "targetRef": one["targetRef"]} for one in endpoints["subsets"][0]["addresses"]]
    head = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4"}
    metadata = {"namespace": namespace, "name": "dcgm"}
    cluster.create(head | {"metadata": metadata, "ports": [{"port": 9400}], "endpoints": listed})

    def seen(sink):
        return sorted({(labels(point)["served_at"], labels(point)["model"]) for point in sink.points("load")})

    rule = {"source_labels": [f"{META}pod_label_model"], "target_label": "model"}
    sinks = {"endpoints": Sink(), "endpointslice": Sink()}
    async with contextlib.AsyncExitStack() as stack:
        for ip in pods.values():
            await stack.enter_async_context(http_server(metrics, host=ip, port=9400))
        for role, sink in sinks.items():
            await stack.enter_async_context(sink)
            await stack.enter_async_context(running(scraping(sink, role, cluster.kubeconfig(folder), namespace, rule)))
        await eventually(lambda: all(len(seen(sink)) >= 2 for sink in sinks.values()), "both pods")
        cluster.patch(made[1], {"metadata": {"labels": {"model": "new"}}})
        await eventually(lambda: all(len(seen(sink)) >= 3 for sink in sinks.values()), "the new label")
    return {role: seen(sink) for role, sink in sinks.items()}


def test_endpoints_are_scraped_at_their_addresses_and_follow_the_labels_of_their_pods(tmp_path):
    expected = [["10.244.1.1", "a"], ["10.244.1.2", "b"], ["10.244.1.2", "new"]]

    assert in_own_network(scrape_endpoints, tmp_path) == {"endpoints": expected, "endpointslice": expected}


async def test_own_namespace_needs_rights_in_that_namespace_alone(cluster, tmp_path):
    own, other = cluster.namespace(), cluster.namespace()
    token = cluster.service_account(own)
    cluster.grant(own, ["pods"])
    cluster.pod(own, "ours", "127.0.0.2")
    cluster.pod(other, "theirs", "127.0.0.2")

    with cluster.in_cluster(tmp_path, token, own):
        async with discovering({"namespaces": {"own_namespace": True}}) as seen:
            await seen.reach("ours")


async def test_a_namespace_that_is_denied_does_not_keep_the_others_from_being_scraped(cluster, tmp_path):
    allowed, denied = cluster.namespace(), cluster.namespace()
    (tmp_path / "token").write_text(cluster.service_account(allowed))
    cluster.grant(allowed, ["pods"])
    cluster.pod(allowed, "first", "127.0.0.2")
    cluster.pod(denied, "second", "127.0.0.2")
    discovery = {
        "api_server": cluster.url,
        "tls_config": {"ca_file": cluster.ca_file},
        "authorization": {"credentials_file": str(tmp_path / "token")},
        "namespaces": {"names": [denied, allowed]},
    }

    async with discovering(discovery) as seen:
        await seen.reach("first")
        (tmp_path / "token").write_text(cluster.admin_token)
        await seen.reach("first", "second")


async def test_a_reload_keeps_the_targets_of_a_namespace_until_its_list_is_in(cluster, tmp_path):
    prompt, late = cluster.namespace(), cluster.namespace()
    cluster.pod(prompt, "stays", "127.0.0.2")
    goes, goes_late = cluster.pod(prompt, "goes", "127.0.0.2"), cluster.pod(late, "goes-late", "127.0.0.2")
    (tmp_path / "token").write_text(cluster.service_account(prompt))
    cluster.grant(prompt, ["pods"])
    discovery = {
        "api_server": cluster.url,
        "tls_config": {"ca_file": cluster.ca_file},
        "namespaces": {"names": [prompt, late]},
    }

    async with scrapes() as seen:
        before = seen.config(seen.job(discovery | {"bearer_token": cluster.admin_token}))
        after = seen.config(seen.job(discovery | {"bearer_token_file": str(tmp_path / "token")}))
        async with running(before) as service:
            await seen.reach("stays", "goes", "goes-late")
            await service.reload(load([location(after)]))
            cluster.delete(goes)
            await eventually(lambda: "goes" in seen.ended(), "the first list after the reload")
            await seen.go_on()
            assert seen.ended() == {"goes"}
            cluster.delete(goes_late)
            (tmp_path / "token").write_text(cluster.admin_token)
            await seen.reach("stays")


def stored(kind, *things):
    return {record.meta.key: record for record in map(kind.read, things)}


class CountingLabels(dict):
    reads = 0

    def items(self):
        self.reads += 1
        return super().items()


def test_counting_the_targets_of_a_pod_does_not_build_their_labels():
    written = {"metadata": {"namespace": "n", "name": "a"}, "spec": {"containers": [{"name": "c"}]}}
    pod, pod_labels = stored(PODS, written | {"status": {"podIP": "127.0.0.2"}})["n/a"], CountingLabels(app="a")
    pods = {"n/a": pod._replace(meta=pod.meta._replace(labels=pod_labels))}

    ((_, groups),) = TargetGroupBuilder(KubernetesSdSettings(role="pod"), lambda _: pods).rebuild()

    assert (count_targets(groups), pod_labels.reads) == (1, 1)  # Once, to learn what they depend on.
    assert ([group.labels[f"{META}pod_label_app"] for group in groups], pod_labels.reads) == (["a"], 2)


async def test_jobs_with_the_same_client_keys_share_a_watch(cluster):
    namespace = cluster.namespace()
    cluster.pod(namespace, "a", "127.0.0.2")

    async with relay_to(cluster) as relay, scrapes() as seen:
        discovery = relay.discovery(namespace, bearer_token="t", http_headers={"X-Tenant": {"values": ["a"]}})
        other = discovery | {"attach_metadata": {"job": True}}
        async with running(seen.config(seen.job(discovery), seen.job(other, "more"))):
            await seen.reach("a")
            await seen.reach("a", job="more")

    assert len(relay.lists) == 1


async def test_a_kubeconfig_that_is_missing_is_named_and_used_once_it_is_there(cluster, tmp_path, caplog):
    namespace, path = cluster.namespace(), str(tmp_path / "kubeconfig")
    cluster.pod(namespace, "a", "127.0.0.2")

    async with discovering({"kubeconfig_file": path, "namespaces": {"names": [namespace]}}) as seen:
        failures = await eventually(lambda: logged(caplog, "Cannot discover Kubernetes targets"))
        assert path in failures[0]["error"]
        cluster.kubeconfig(tmp_path)
        await seen.reach("a")


def test_a_change_rebuilds_only_the_sources_that_depend_on_it():
    web, db = (endpoints_of("n", name, {f"{name}-0": "10.1.0.1"}, 80) for name in ("web", "db"))
    objects = {ENDPOINTS: stored(ENDPOINTS, web, db), PODS: {}}
    builder = TargetGroupBuilder(KubernetesSdSettings(role="endpoints"), lambda kind: objects.get(kind, {}))
    assert dict(builder.rebuild()).keys() == {"n/web", "n/db"}

    for name in ("web-0", "bystander"):
        objects[PODS] |= stored(PODS, {"metadata": {"namespace": "n", "name": name}})
        builder.note_change(PODS, f"n/{name}")
    ((key, groups),) = builder.rebuild()
    assert (key, groups[0].labels[f"{META}pod_name"]) == ("n/web", "web-0")

    del objects[ENDPOINTS]["n/web"]
    builder.note_change(ENDPOINTS, "n/web")
    assert dict(builder.rebuild()) == {"n/web": ()}
    builder.note_change(PODS, "n/web-0")
    assert not dict(builder.rebuild())
