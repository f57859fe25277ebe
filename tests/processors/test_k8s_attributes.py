"""What `k8s_attributes` does as pods come and go. The reference case of that name covers a cluster at rest."""

import contextlib
import itertools

import pytest

from pipeline import ConfigError, StartError
from pipeline.runtime.clock import Clock, ManualClock
from pipeline.service.config import load
from processors.k8s_attributes.pod_index import PodIndex
from tests.reference.harness import request_of
from tests.reference.scenarios.k8s_attributes import post_from
from tests.support.keda import keda_client
from tests.support.peers import Sink, eventually, free_port, http_server, labels, page, send_otlp
from tests.support.rig import location, logged, pipeline, receiving, running, scraping

BY_LABELS = {
    "sources": [{"from": "datapoint_attribute", "name": name} for name in ("exported_pod", "exported_namespace")]
}
BY_ADDRESS = {"sources": [{"from": "resource_attribute", "name": "k8s.pod.ip"}]}
UID = {"metadata": ["k8s.pod.uid"]}

both_ways = pytest.mark.parametrize("memoize", [True, False], ids=["memoized", "plain"])


@pytest.fixture
def namespace(cluster, tmp_path):
    """The collector runs in a pod there, and may read its pods and nothing else."""
    name = cluster.namespace()
    token = cluster.service_account(name)
    cluster.grant(name, ["pods"])
    with cluster.in_cluster(tmp_path, token, name):
        yield name


def processor(namespace, **settings):
    return {"k8sattributes": {"wait_for_metadata": True, "filter": {"namespace": namespace}, **settings}}


def owned_by(kind, name):
    return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}]


def uid(pod):
    return pod["metadata"]["uid"]


def request(resource, points):
    metric = {"name": "m", "gauge": {"dataPoints": points}}
    return request_of([{"resource": {"attributes": resource}, "scopeMetrics": [{"metrics": [metric]}]}])


def gpu(pod, number="0", *, stale=False, **more):
    names = {"exported_pod": pod["metadata"]["name"], "exported_namespace": pod["metadata"]["namespace"]}
    return {"attributes": {"gpu": number, **names, **more}, **({"flags": 1} if stale else {"asDouble": 1})}


class Rig:
    def __init__(self, service, config, port, sink, clock):
        self.service, self.config, self.port, self.sink, self.clock = service, config, port, sink, clock

    async def send(self, *points, **resource):
        """Each point that comes out, as its attributes over its resource's, and whether it is a marker."""
        self.sink.requests.clear()
        assert await send_otlp(self.port, request(resource, list(points) or [{"asDouble": 1}])) == "OK"
        return [
            (labels(one.resource) | labels(point), bool(point.flags))
            for one in self.sink.resources
            for point in one.scope_metrics[0].metrics[0].gauge.data_points
        ]

    async def uids(self, *points, **resource):
        return [(found.get("k8s.pod.uid"), is_marker) for found, is_marker in await self.send(*points, **resource)]

    async def comes_to(self, expected, *points, **resource):
        async def has_come():
            return await self.uids(*points, **resource) == expected

        await eventually(has_come, str(expected))

    async def catch_up(self, cluster, namespace, _numbers=itertools.count(1)):  # noqa: B008
        """Returns once the collector has heard of all that was done to pods until now."""
        address = f"10.9.0.{next(_numbers)}"
        last = cluster.pod(namespace, f"last-{address}", address)
        await self.comes_to([(uid(last), False)], **{"k8s.pod.ip": address})


@contextlib.asynccontextmanager
async def enriching(namespace, memoize=True, **settings):
    port, clock = free_port(), ManualClock()
    settings = {"extract": UID, "pod_association": [BY_ADDRESS, BY_LABELS], **settings}
    async with Sink() as sink:
        config = pipeline(receiving(port), sink, processor(namespace, **settings), sending_queue={"enabled": False})
        async with running(config, clock=clock, memoize=memoize) as service:
            yield Rig(service, config, port, sink, clock)


async def test_the_scaler_sums_gpus_by_the_workload_that_owns_them(cluster, namespace):
    replica = {"labels": {"pod-template-hash": "5d8f"}, "ownerReferences": owned_by("ReplicaSet", "llama-5d8f")}
    first = cluster.pod(namespace, "llama-5d8f-a", **replica)
    cluster.pod(namespace, "llama-5d8f-b", **replica)
    cluster.pod(namespace, "llama-big-0", ownerReferences=owned_by("StatefulSet", "llama-big"))
    own = {"labels": {"pod-template-hash": "77"}, "ownerReferences": owned_by("ReplicaSet", "dcgm-77")}
    cluster.pod(namespace, "dcgm-77-x", "127.0.0.1", **own)
    readings = {"llama-5d8f-a": 1, "llama-5d8f-b": 2, "llama-big-0": 4, "late-0": 8}

    async def serve(_):
        lines = (f'UTIL{{gpu="{n}",pod="{pod}",namespace="{namespace}"}} {n}\n' for pod, n in readings.items())
        return page("".join(lines))

    exporter = {"sources": [{"from": "resource_attribute", "name": "k8s.pod.name"}]}
    extract = {"metadata": ["k8s.pod.name", "k8s.deployment.name", "k8s.statefulset.name"]}
    port = free_port()
    async with http_server(serve) as target:
        of_target = {"pod": "dcgm-77-x", "namespace": namespace, "__meta_kubernetes_pod_name": "dcgm-77-x"}
        targets = [{"targets": [f"127.0.0.1:{target}"], "labels": of_target}]
        sections = {
            "receivers": scraping(scrape_interval="200ms", static_configs=targets),
            "processors": processor(namespace, extract=extract, pod_association=[exporter, BY_LABELS]),
            "exporters": {"keda_scaler": {"endpoint": f"127.0.0.1:{port}", "stale_after": "1m"}},
        }
        service = {"pipelines": {"metrics": {name: list(ids) for name, ids in sections.items()}}}
        async with running({**sections, "service": service}, clock=Clock()), keda_client(port) as keda:
            await keda.comes_to(3, "sum(UTIL{k8s.deployment.name=llama})")
            assert await keda.ask("sum(UTIL{k8s.statefulset.name=llama-big})") == 4
            assert await keda.ask("sum(UTIL{k8s.pod.name=llama-5d8f-b})") == 2
            assert await keda.ask("sum(up{k8s.deployment.name=dcgm})") == 1

            cluster.pod(namespace, "late-0", ownerReferences=owned_by("StatefulSet", "late"))
            await keda.comes_to(8, "sum(UTIL{k8s.statefulset.name=late})")
            assert await keda.ask("sum(UTIL)") == 15

            cluster.delete(first)
            del readings["llama-5d8f-a"]
            await keda.comes_to(2, "sum(UTIL{k8s.deployment.name=llama})")


@both_ways
async def test_a_deleted_pod_is_known_for_the_grace_and_its_markers_for_longer(cluster, namespace, memoize):
    pod, address = cluster.pod(namespace, "a", "10.0.0.1"), {"k8s.pod.ip": "10.0.0.1"}
    async with enriching(namespace, memoize) as rig:
        cluster.delete(pod)
        await rig.catch_up(cluster, namespace)
        await rig.clock.advance(119)
        assert await rig.uids(gpu(pod)) == await rig.uids(**address) == [(uid(pod), False)]

        await rig.clock.advance(2)
        assert await rig.uids(gpu(pod, "1")) == [(None, False)]
        assert await rig.uids(gpu(pod, stale=True)) == await rig.uids({"flags": 1}, **address) == [(uid(pod), True)]
        assert await rig.uids(**address) == [(None, False)]


@both_ways
async def test_a_pod_that_takes_anothers_name_ends_that_ones_series(cluster, namespace, memoize):
    old = cluster.pod(namespace, "set-0")
    async with enriching(namespace, memoize) as rig:
        for _ in range(2):
            assert await rig.uids(gpu(old, "0"), gpu(old, "1")) == [(uid(old), False)] * 2
        cluster.delete(old)
        new = cluster.pod(namespace, "set-0")
        await rig.catch_up(cluster, namespace)

        ended = [(uid(old), True)] * 2
        assert await rig.uids(gpu(new, "0"), gpu(old, "1", stale=True)) == [*ended, (uid(new), False)]
        assert await rig.uids(gpu(new, "0")) == [(uid(new), False)]
        await rig.clock.advance(121)
        assert await rig.uids(gpu(new, "0")) == [(uid(new), False)]


async def test_an_address_is_that_of_the_pod_that_runs_on_it(cluster, namespace):
    address = {"k8s.pod.ip": "10.0.0.1"}
    done = cluster.run_pod(cluster.pod(namespace, "done"), "10.0.0.1", startTime="2026-01-01T00:00:00Z")
    async with enriching(namespace) as rig:
        assert await rig.uids(**address) == [(uid(done), False)]
        cluster.set_status(done, {"phase": "Succeeded"})
        # Its node's clock is behind.
        successor = cluster.run_pod(cluster.pod(namespace, "successor"), "10.0.0.1", startTime="2025-01-01T00:00:00Z")
        await rig.catch_up(cluster, namespace)
        assert await rig.uids({"flags": 1}, {"asDouble": 0}, **address) == [(uid(done), True), (uid(successor), False)]

        cluster.delete(done)
        await rig.catch_up(cluster, namespace)
        await rig.clock.advance(121)
        assert await rig.uids(**address) == [(uid(successor), False)]


async def test_a_deleted_pods_address_does_not_go_back_to_a_job_that_had_it_before(cluster, namespace):
    cluster.run_pod(cluster.pod(namespace, "job"), "10.0.0.1", startTime="2025-01-01T00:00:00Z", phase="Succeeded")
    last = cluster.run_pod(cluster.pod(namespace, "server"), "10.0.0.1", startTime="2026-01-01T00:00:00Z")
    async with enriching(namespace) as rig:
        cluster.delete(last)
        await rig.catch_up(cluster, namespace)
        assert await rig.uids(**{"k8s.pod.ip": "10.0.0.1"}) == [(uid(last), False)]


async def test_each_scopes_histogram_is_ended_by_a_marker_that_counts_nothing(cluster, namespace):
    names = {"exported_pod": "late", "exported_namespace": namespace}
    point = {"attributes": names, "count": 3, "sum": 6, "explicitBounds": [1], "bucketCounts": [1, 2]}
    metric = {"name": "m", "histogram": {"aggregationTemporality": 1, "dataPoints": [point]}}
    sent = request_of([{"scopeMetrics": [{"scope": {"name": name}, "metrics": [metric]} for name in "ab"]}])
    async with enriching(namespace) as rig:
        await send_otlp(rig.port, sent)
        cluster.pod(namespace, "late")
        await rig.catch_up(cluster, namespace)
        rig.sink.requests.clear()
        await send_otlp(rig.port, sent)
    assert [
        (scope.scope.name, one.flags, one.count, one.sum, list(one.bucket_counts))
        for resource in rig.sink.resources
        for scope in resource.scope_metrics
        for one in scope.metrics[0].histogram.data_points
    ] == [("a", 1, 0, 0, [0, 0]), ("b", 1, 0, 0, [0, 0]), ("a", 0, 3, 6, [1, 2]), ("b", 0, 3, 6, [1, 2])]


async def test_the_helm_charts_preset_works_with_the_rights_that_it_grants(cluster, namespace):
    cluster.grant(namespace, ["namespaces"], everywhere=True)
    tags = {"pod-template-hash": "5d8f", "app.kubernetes.io/version": "7"}
    pod = cluster.pod(namespace, "a", "127.0.0.1", labels=tags, ownerReferences=owned_by("ReplicaSet", "llama-5d8f"))
    names = [f"k8s.{kind}.name" for kind in ("namespace", "pod", "node", "deployment", "replicaset", "job", "cronjob")]
    extract = {
        "metadata": [*names, "k8s.cluster.uid", "container.image.tag", "service.name", "service.version"],
        "otel_annotations": True,
        "labels": [{"tag_name": "$$1", "key_regex": "(.*)", "from": "pod"}],
    }
    by_uid = {"sources": [{"from": "resource_attribute", "name": "k8s.pod.uid"}]}
    associations = [BY_ADDRESS, by_uid, {"sources": [{"from": "connection"}]}]
    async with enriching(namespace, extract=extract, pod_association=associations) as rig:
        [(found, _)] = await rig.send()
        assert await rig.send(**{"k8s.pod.uid": uid(pod)}) == [(found | {"k8s.pod.uid": uid(pod)}, False)]
    assert (tags | {"service.name": "llama", "service.version": "7"}).items() <= found.items()
    assert found["k8s.cluster.uid"] == cluster.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]


async def test_resources_get_their_namespaces_labels_when_only_points_name_pods(cluster, namespace):
    cluster.grant(namespace, ["namespaces"], everywhere=True)
    other = cluster.namespace(labels={"team": "ml"})
    extract = {"labels": [{"key": "team", "tag_name": "team", "from": "namespace"}]}
    async with enriching(namespace, extract=extract, pod_association=[BY_LABELS]) as rig:
        [(found, _)] = await rig.send(**{"k8s.namespace.name": other})
    assert found["team"] == "ml"


async def test_changed_labels_of_a_pod_and_of_its_namespace_are_picked_up(cluster, namespace):
    cluster.grant(namespace, ["namespaces"], everywhere=True)
    pod = cluster.pod(namespace, "a", labels={"tier": "low"})
    rules = [{"key": "tier", "tag_name": "tier"}, {"key": "team", "tag_name": "team", "from": "namespace"}]
    async with enriching(namespace, extract={"labels": rules}) as rig:

        async def shows(**expected):
            return expected.items() <= (await rig.send(gpu(pod)))[-1][0].items()

        assert await shows(tier="low")
        cluster.patch(pod, {"metadata": {"labels": {"tier": "high"}}})
        await eventually(lambda: shows(tier="high"))
        own = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
        cluster.patch(own, {"metadata": {"labels": {"team": "ml"}}})
        await eventually(lambda: shows(tier="high", team="ml"))


async def test_a_points_container_is_the_one_that_its_label_names(cluster, namespace):
    pod = cluster.pod(namespace, "a", spec={"containers": [{"name": name, "image": name} for name in ("x", "y")]})
    sources = [*BY_LABELS["sources"], {"from": "datapoint_attribute", "name": "exported_container"}]
    settings = {"extract": {"metadata": ["container.image.name"]}, "pod_association": [{"sources": sources}]}
    async with enriching(namespace, **settings) as rig:
        sent = await rig.send(*(gpu(pod, exported_container=name) for name in "yxz"))
    assert [found.get("container.image.name") for found, _ in sent] == ["y", "x", None]


async def test_a_steady_sender_costs_no_lookups_while_other_pods_come_and_go(cluster, namespace, monkeypatch):
    """Only a spy can show this: a needless lookup gives the same output, down to the identity of its layout."""
    pod, address = cluster.pod(namespace, "a", "10.0.0.1"), {"k8s.pod.ip": "10.0.0.1"}
    asked, find = [], PodIndex.pod
    monkeypatch.setattr(
        PodIndex, "pod", lambda self, dependencies, key: asked.append(key) or find(self, dependencies, key)
    )
    async with enriching(namespace) as rig:
        for _ in range(3):
            await rig.send(gpu(pod), **address)
        assert asked
        cluster.delete(cluster.pod(namespace, "other", "10.0.0.2"))
        cluster.set_status(pod, {"conditions": [{"type": "Ready", "status": "False"}]})
        await rig.catch_up(cluster, namespace)
        asked.clear()
        assert await rig.uids(gpu(pod), **address) == [(uid(pod), False)]
        assert not asked


async def test_a_reload_keeps_deleted_pods_and_what_series_were_given(cluster, namespace):
    pod = cluster.pod(namespace, "a")
    async with enriching(namespace) as rig:
        await rig.send(gpu(pod))
        cluster.delete(pod)
        await rig.catch_up(cluster, namespace)
        await rig.service.reload(load(map(location, [rig.config, {"exporters::otlp_grpc::timeout": "9s"}])))
        assert await rig.uids(gpu(pod, "1")) == [(uid(pod), False)]
        await rig.clock.advance(121)
        assert await rig.uids(gpu(pod, stale=True), gpu(pod, "2")) == [(uid(pod), True), (None, False)]


@pytest.mark.parametrize(("before", "expected"), [("gpu", ["127.0.0.2", "127.0.0.3"]), ("batch", [None, None])])
async def test_a_senders_address_lasts_until_batch(before, expected):
    port = free_port()
    receivers = {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}}
    processors = {"memory_limiter": {"check_interval": "1s", "limit_mib": 4000}, before: {}}
    async with Sink() as sink:
        config = pipeline(receivers, sink, processors | {"k8s_attributes": {"passthrough": True}})
        async with running(config, clock=Clock()):
            for address in ("127.0.0.2", "127.0.0.3"):
                await post_from(address, port, request({}, [{"asDouble": 1}]))
    assert sorted((labels(one.resource).get("k8s.pod.ip") for one in sink.resources), key=str) == expected


async def test_a_missing_permission_is_named_and_stops_only_a_collector_that_waits(cluster, namespace, caplog):
    pod, extract = cluster.pod(namespace, "a"), {"metadata": ["k8s.pod.uid", "k8s.deployment.uid"]}
    async with enriching(namespace, extract=extract, wait_for_metadata=False) as rig:
        await rig.comes_to([(uid(pod), False)], gpu(pod, "1"))
        await eventually(lambda: logged(caplog, "Kubernetes denies access"))
    assert {fields["resource"] for fields in logged(caplog, "Kubernetes denies access")} == {"replicasets"}
    with pytest.raises(StartError, match=r"did not list its replicasets.* wait_for_metadata_timeout of 200ms"):
        async with enriching(namespace, extract=extract, wait_for_metadata_timeout="200ms"):
            pass


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"auth_type": "none"}, 'auth_type: "none" is not supported'),
        ({"kubelet": {"enabled": True}}, "kubelet: this setting is not supported"),
        ({"extract": {"metadata": ["k8s.pod.nme"]}}, 'did you mean "k8s.pod.name"'),
        ({"extract": {"labels": [{"key": "a", "key_regex": "b"}]}}, "cannot be set together with key"),
        ({"extract": {"labels": [{"key_regex": "("}]}}, "key_regex: not a valid RE2 pattern"),
        ({"exclude": {"pods": [{"name": "("}]}}, "name: not a valid RE2 pattern"),
        ({"filter": {"node_from_env_var": "NO_SUCH_NODE"}}, "NO_SUCH_NODE is not set"),
        ({"filter": {"labels": [{"key": "a", "value": "b,c=d"}]}}, "cannot be the value of a Kubernetes label"),
        ({"pod_association": [BY_LABELS, {"sources": BY_LABELS["sources"][::-1]}]}, "has the same sources"),
        ({"pod_association": [{"sources": [{"from": "datapoint_attribute", "name": "gpu"}]}]}, 'found by "gpu"'),
        ({"pod_association": [{"sources": [*BY_LABELS["sources"], {"from": "connection"}]}]}, "cannot be used with"),
        ({"pod_association": [{"sources": BY_LABELS["sources"][1:]}]}, "does not tell one pod from another"),
    ],
)
async def test_a_mistake_is_named(settings, message):
    with pytest.raises(ConfigError, match=message):
        async with enriching("any", **settings):
            pass


@pytest.mark.parametrize(
    ("signal", "scopes", "key"), [("logs", "scopeLogs", "logRecords"), ("traces", "scopeSpans", "spans")]
)
async def test_log_records_and_spans_find_their_pods(cluster, namespace, signal, scopes, key):
    sender, named = cluster.pod(namespace, "sender", "10.1.0.1"), cluster.pod(namespace, "named", "10.1.0.2")
    record = {"attributes": gpu(named)["attributes"], "flags": 1}  # On a point, that flag would end the series.
    entry = {"resource": {"attributes": {"k8s.pod.ip": "10.1.0.1"}}, scopes: [{key: [record]}]}
    port, processors = free_port(), processor(namespace, pod_association=[BY_LABELS, BY_ADDRESS], extract=UID)

    async with Sink() as sink:
        config = pipeline(receiving(port), sink, processors, sending_queue={"enabled": False})
        config["service"]["pipelines"] = {signal: config["service"]["pipelines"]["metrics"]}
        async with running(config):
            assert await send_otlp(port, request_of([entry], signal)) == "OK"

    [resource] = getattr(sink.requests[0], "resource_logs" if signal == "logs" else "resource_spans")
    [enriched] = sink.log_records + sink.spans
    assert labels(resource.resource)["k8s.pod.uid"] == uid(sender)
    assert labels(enriched)["k8s.pod.uid"] == uid(named)
