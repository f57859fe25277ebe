"""List and watch against a real API server, seen by which pods are scraped."""

import asyncio
import itertools

import pytest
from aiohttp import web

from pipeline.kubernetes.access import Access
from pipeline.kubernetes.api import ApiClient, WatchQuery
from pipeline.kubernetes.kinds import PODS
from pipeline.kubernetes.reflector import Reflector
from pipeline.service.config import load
from tests.pipeline.kubernetes.watching import discovering, relay_to, scrapes
from tests.support.peers import eventually
from tests.support.rig import FastClock, location, logged, running

IP = "127.0.0.2"
FAILED, DENIED, RECOVERED = "Cannot watch Kubernetes", "Kubernetes denies access", "Watching Kubernetes again"
EXPIRED = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}


@pytest.fixture
def namespace(cluster):
    """It has the pod a."""
    name = cluster.namespace()
    cluster.pod(name, "a", IP)
    return name


@pytest.fixture
async def relay(cluster):
    async with relay_to(cluster) as started:
        yield started


def once(wanted, response):
    left = [response]
    return lambda query: left.pop() if left and wanted in query else None


async def test_one_list_and_one_watch_follow_pods_that_come_and_go(cluster, namespace, relay):
    async with discovering(relay.discovery(namespace, selectors=[{"role": "pod", "label": "app!=off"}])) as seen:
        await seen.reach("a")
        b, c = cluster.pod(namespace, "b", IP), cluster.pod(namespace, "c", IP)
        await seen.reach("a", "b", "c")
        cluster.delete(b)
        cluster.patch(c, {"metadata": {"labels": {"app": "off"}}})
        await seen.reach("a")
    assert relay.lists == [{"labelSelector": "app!=off", "limit": "500", "resourceVersion": "0"}]
    assert len(relay.watches) == 1
    assert not relay.was_asked_to_close  # Over TLS, that cuts off a long list that is read slowly.
    await eventually(lambda: relay.open_watches == 0, "the watch to end with the collector")


async def test_a_watch_that_ends_resumes_from_its_bookmark(cluster, namespace, relay, caplog):
    relay.overrides["timeoutSeconds"] = "3"  # A bookmark comes 2 s before the end.
    async with discovering(relay.discovery(namespace)) as seen:
        await seen.reach("a")
        elsewhere = int(cluster.pod(cluster.namespace(), "other")["metadata"]["resourceVersion"])
        await eventually(lambda: relay.watches and int(relay.watches[-1]["resourceVersion"]) >= elsewhere, "a bookmark")
        cluster.pod(namespace, "b", IP)
        await seen.reach("a", "b")
    assert (len(relay.lists), logged(caplog, FAILED)) == (1, [])


@pytest.mark.parametrize("as_event", [False, True])
async def test_410_brings_a_list_in_pages_that_replaces_what_was_known(cluster, namespace, relay, caplog, as_event):
    relay.overrides["limit"] = "2"
    gone = (
        web.json_response({"type": "ERROR", "object": EXPIRED}) if as_event else web.json_response(EXPIRED, status=410)
    )
    b = cluster.pod(namespace, "b", IP)
    async with discovering(relay.discovery(namespace)) as seen:
        await seen.reach("a", "b")
        await relay.freeze()
        cluster.delete(b)
        for name in "cdef":
            cluster.pod(namespace, name, IP)
        relay.answer = once("watch", gone)
        await relay.cut()
        await seen.reach(*"acdef")
        assert seen.ended() == {"b"}
    assert [set(query) - {"limit"} for query in relay.lists] == [{"resourceVersion"}, set(), {"continue"}, {"continue"}]
    assert not [fields for fields in logged(caplog, FAILED) if "410" in fields["error"]]


async def test_a_page_that_has_expired_brings_one_whole_list(cluster, namespace, relay):
    relay.overrides["limit"] = "1"
    async with discovering(relay.discovery(namespace)) as seen:
        await seen.reach("a")
        await relay.freeze()
        cluster.pod(namespace, "b", IP)
        gone = once("watch", web.json_response(EXPIRED, status=410))
        relay.answer = lambda query: web.json_response(EXPIRED, status=410) if "continue" in query else gone(query)
        await relay.cut()
        await seen.reach("a", "b")
    assert relay.lists[-1] == {}


async def test_targets_stay_while_the_api_server_restarts(cluster, namespace, tmp_path, caplog):
    b = cluster.pod(namespace, "b", IP)
    async with discovering(
        {"kubeconfig_file": cluster.kubeconfig(tmp_path), "namespaces": {"names": [namespace]}}
    ) as seen:
        await seen.reach("a", "b")
        with cluster.without_api_server():
            await eventually(lambda: logged(caplog, FAILED), "the warning")
            await seen.go_on()
            assert [(one["server"], one["resource"]) for one in logged(caplog, FAILED)] == [(cluster.url, "pods")]
        cluster.delete(b)
        cluster.pod(namespace, "c", IP)
        await seen.reach("a", "c")
        assert seen.ended() == {"b"}
        await eventually(lambda: logged(caplog, RECOVERED), "the all-clear")


async def test_large_pods_come_through_a_compressed_list_and_a_watch(cluster, tmp_path):
    namespace, bulk = cluster.namespace(), {"bulk": "☃" * 80_000}  # The server compresses answers over 128 KiB.
    for name in "abc":
        cluster.pod(namespace, name, IP, annotations=bulk)
    async with scrapes() as seen:
        job = seen.job({"kubeconfig_file": cluster.kubeconfig(tmp_path), "namespaces": {"names": [namespace]}})
        whole = {"action": "keep", "source_labels": ["__meta_kubernetes_pod_annotation_bulk"], "regex": "☃+"}
        job["relabel_configs"].append(whole)
        async with running(seen.config(job)):
            await seen.reach(*"abc")
            cluster.pod(namespace, "d", IP, annotations=bulk)
            await seen.reach(*"abcd")
    for name in "abcd":  # Other tests list all namespaces.
        cluster.delete({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}})


async def test_a_selector_that_only_the_server_can_judge_is_logged_with_its_message(cluster, tmp_path, caplog):
    selectors = [{"role": "pod", "field": "spec.node=gpu-1"}]
    async with discovering({"kubeconfig_file": cluster.kubeconfig(tmp_path), "selectors": selectors}):
        [entry] = await eventually(lambda: logged(caplog, FAILED), "the warning")
    assert entry["error"] == "status 400: field label not supported: spec.node"


async def test_a_connection_that_dies_silently_is_replaced(cluster, namespace, relay):
    clock, failures = FastClock(), []
    api = ApiClient(Access(relay.url), clock, idle_timeout=1.5)
    query = WatchQuery(PODS, namespace, "", "")
    reflector = Reflector(api, query, clock, lambda *_: None, lambda *failure: failures.append(failure), lambda: None)
    task = asyncio.create_task(reflector.run())
    try:
        await relay.freeze()
        cluster.pod(namespace, "b", IP)
        await eventually(lambda: set(reflector.objects) == {f"{namespace}/a", f"{namespace}/b"}, "the new pod")
    finally:
        task.cancel()
        await asyncio.wait([task])
        await api.close()
    assert (len(relay.lists), failures) == (1, [])


class RecordingClock(FastClock):
    def __init__(self):
        super().__init__()
        self.delays = []

    async def sleep(self, seconds):
        if asyncio.current_task().get_name() == "watch pods":
            self.delays.append(seconds)
        await super().sleep(seconds)


async def test_429_is_waited_out_for_ever_longer_and_costs_no_list(cluster, namespace, relay, caplog):
    asked = iter([{}] * 7 + [{"Retry-After": "100"}])

    def busy(query):
        headers = next(asked, None) if "watch" in query else None
        return None if headers is None else web.Response(status=429, headers=headers, text="Too many requests")

    relay.answer, clock = busy, RecordingClock()
    async with discovering(relay.discovery(namespace), clock=clock) as seen:
        await seen.reach("a")
        cluster.pod(namespace, "b", IP)
        await seen.reach("a", "b")
    *growing, last = clock.delays
    for delay, least in zip(growing, [0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30], strict=True):
        assert least <= delay <= 2 * least
    assert (last, len(relay.lists)) == (100, 1)
    assert [fields["error"] for fields in logged(caplog, FAILED)] == ["status 429: Too many requests"]


@pytest.mark.parametrize(
    ("verb", "body", "cause"),
    [
        ("list", "<html>Sign in</html>", "it is not a JSON object"),
        ("list", '{"metadata": {"resourceVersion": "1"}, "items": [', "broken or cut short"),
        ("list", '{"metadata": {"resourceVersion": "1"}, "items": [3]}', "not what a Kubernetes API sends"),
        ("list", "{}", "not what a Kubernetes API sends"),
        ("watch", "", "closed at once"),
        ("watch", "[]", "not what a Kubernetes API sends"),
        ("watch", '{"type": "ERROR", "object": {"code": 500, "message": "etcd is down"}}', "status 500: etcd is down"),
    ],
)
async def test_a_bad_answer_is_logged_once_and_ends_no_target(cluster, namespace, relay, caplog, verb, body, cause):
    count = itertools.count()

    def bad(query):
        if ("watch" in query) == (verb == "watch"):
            return web.Response(text=body) if next(count) < 3 else None
        return web.json_response(EXPIRED, status=410) if "watch" in query and len(relay.lists) == 1 else None

    relay.answer = lambda query: bad(query) if relay.watches else None
    async with discovering(relay.discovery(namespace)) as seen:
        await eventually(lambda: relay.open_watches, "a good watch")
        cluster.pod(namespace, "b", IP)
        await seen.reach("a", "b")
        assert seen.ended() == set()
    [entry] = logged(caplog, FAILED)
    assert (entry["verb"], cause in entry["error"]) == (verb, True)


async def test_a_missing_permission_is_logged_once_with_what_to_grant(cluster, namespace, tmp_path, caplog):
    def denials():
        return [record.getMessage().split("\t")[0] for record in caplog.records if DENIED in record.getMessage()]

    clock = RecordingClock()
    with cluster.in_cluster(tmp_path, cluster.service_account(namespace), namespace):
        async with discovering({"namespaces": {"own_namespace": True}}, clock=clock) as seen:
            await eventually(lambda: len(clock.delays) >= 3, "three tries")
            cluster.grant(namespace, ["pods"], verbs=["list"])
            await seen.reach("a")
            await eventually(lambda: len(denials()) > 1, "the second denial")
            cluster.grant(namespace, ["pods"], verbs=["watch"])
            await eventually(lambda: logged(caplog, RECOVERED), "the all-clear")
    where = f'on the resource "pods" in the API group "", with a Role in the namespace "{namespace}"'
    assert denials() == [
        f'{DENIED}: grant the verbs "list" and "watch" {where}',
        f'{DENIED}: grant the verb "watch" {where}',
    ]


async def test_a_right_for_all_namespaces_needs_a_cluster_role(cluster, namespace, tmp_path, caplog):
    with cluster.in_cluster(tmp_path, cluster.service_account(namespace), namespace):
        async with discovering({"role": "ingress"}):
            await eventually(lambda: logged(caplog, DENIED), "the denial")
    assert 'the resource "ingresses" in the API group "networking.k8s.io", with a ClusterRole' in caplog.text


async def test_a_rotated_token_is_picked_up(cluster, namespace, tmp_path, caplog):
    old, new = cluster.service_account(namespace, "old"), cluster.service_account(namespace, "new")
    cluster.grant(namespace, ["pods"], name="old")
    with cluster.in_cluster(tmp_path, old, namespace) as account:
        async with discovering({"namespaces": {"own_namespace": True}}) as seen:
            await seen.reach("a")
            (account / "token").write_text(new + "\n")
            with cluster.without_api_server():  # It ends the watch that the old token opened.
                pass
            await eventually(lambda: any(f"{namespace}:new" in one["error"] for one in logged(caplog, DENIED)), "it")
            cluster.grant(namespace, ["pods"], name="new")
            cluster.pod(namespace, "b", IP)
            await seen.reach("a", "b")
    assert old not in caplog.text
    assert new not in caplog.text


async def test_a_token_that_the_server_repeats_is_not_logged(namespace, relay, caplog):
    relay.answer = lambda _: web.Response(status=401, text="bad token open-sesame")
    async with discovering(relay.discovery(namespace, authorization={"credentials": "open-sesame"})):
        [entry] = await eventually(lambda: logged(caplog, FAILED), "the warning")
    assert entry["error"] == "status 401: bad token xxxxxxxxxxx"


class SlowExpiryClock(FastClock):
    """An unused watch lasts its real time, so that a slow reload cannot outlast it."""

    async def sleep(self, seconds):
        is_expiry = asyncio.current_task().get_name() == "watch expiry"
        await (asyncio.sleep if is_expiry else super().sleep)(seconds)


async def test_components_share_a_watch_and_keep_it_through_a_reload(cluster, namespace, relay):
    discovery = relay.discovery(namespace)
    async with scrapes() as seen:
        config = seen.config(seen.job(discovery, "one"), seen.job(discovery, "two"))
        async with running(config, clock=SlowExpiryClock()) as service:
            for job in "one", "two":
                await seen.reach("a", job=job)
            await service.reload(load([location(seen.config(seen.job(discovery, "three")))]))
            cluster.pod(namespace, "b", IP)
            await seen.reach("a", "b", job="three")
    assert (len(relay.lists), len(relay.watches)) == (1, 1)


async def test_a_watch_that_a_reload_leaves_unused_ends(cluster, namespace, relay):
    other = cluster.namespace()
    cluster.pod(other, "b", IP)
    async with scrapes() as seen, running(seen.config(seen.job(relay.discovery(namespace)))) as service:
        await seen.reach("a")
        await service.reload(load([location(seen.config(seen.job(relay.discovery(other), "other")))]))
        await seen.reach("b", job="other")
        await eventually(lambda: (len(relay.watches), relay.open_watches) == (2, 1), "the first watch to end")


async def test_two_collectors_in_one_process_share_nothing(cluster, namespace, relay):
    async with discovering(relay.discovery(namespace)) as first:
        async with discovering(relay.discovery(namespace)) as second:
            await second.reach("a")
        cluster.pod(namespace, "b", IP)
        await first.reach("a", "b")
    assert len(relay.lists) == 2
