"""The status page's JSON, from a running collector."""

import asyncio
import json
import ssl

import aiohttp
import grpc
import pytest
import trustme
from aiohttp import web

from pipeline.runtime.clock import Clock, ManualClock
from pipeline.service.config import load
from tests.pipeline.extensions.status.conftest import group, scraping
from tests.support.allocator import COLLECTOR, Allocator, dcgm_endpoint, service_monitor_job
from tests.support.keda import keda_client
from tests.support.peers import Sink, free_port, http_server, page
from tests.support.rig import location, running

KEEP_LOAD = {"filter": {"metrics": {"include": {"match_type": "strict", "metric_names": ["load"]}}}}
DROP_UNWANTED = {"action": "drop", "source_labels": ["__meta_unwanted"], "regex": "yes"}


async def two_gpus(_):
    return page('load{gpu="0",Hostname="a"} 30\nload{gpu="1",Hostname="a"} 12\nheat 70\n')


def by_name(body):
    return {(one["id"], one["pipeline"]): one for one in body["components"]}


async def test_targets_come_worst_first_with_their_labels_before_and_after(status):
    rules = [DROP_UNWANTED, {"source_labels": ["__meta_node"], "target_label": "node"}]
    async with http_server(two_gpus) as port:
        groups = group(port, __meta_node="a"), group(free_port()), group(port, __meta_unwanted="yes")
        async with running(status.config(scraping(*groups, relabel_configs=rules)), clock=Clock()):
            counts = {"down": 1, "pending": 0, "up": 1, "dropped": 1}
            [warning] = (await status.until(lambda body: body["jobs"][0]["targets"] == counts))["warnings"]
            down, up, dropped = (await status.get("targets"))["items"]
            found = await status.get("targets", search="NODE=a up")

    assert (down["health"], up["health"], dropped["health"]) == ("down", "up", "dropped")
    assert "refused" in down["error"]
    assert warning["message"] == f"1 of 2 targets is down: {down['error']}"
    assert up["labels"] == {"instance": f"127.0.0.1:{port}", "job": "test", "node": "a"}
    assert (up["discovered_labels"]["__meta_node"], up["last_scrape"]["points"]) == ("a", 8)
    assert dropped["discovered_labels"]["__meta_unwanted"] == "yes"
    assert [one["id"] for one in found["items"]] == [up["id"]]


async def test_dropped_targets_are_all_counted_and_a_few_kept_until_they_leave(status, tmp_path):
    file = tmp_path / "targets.json"
    file.write_text(json.dumps([group(port, __meta_unwanted="yes") for port in range(1, 301)]))
    discovery = [{"files": [str(file)], "refresh_interval": "1s"}]
    async with running(status.config(scraping(file_sd_configs=discovery, relabel_configs=[DROP_UNWANTED]))):
        body = await status.until(lambda body: body["jobs"][0]["targets"]["dropped"] == 300)
        assert body["warnings"][0]["message"] == "relabel_configs dropped every target (300 discovered)"
        assert (await status.get("targets", health="dropped"))["total"] == 20

        file.write_text(json.dumps([group(7, __meta_unwanted="yes")]))
        await status.until(lambda body: body["jobs"][0]["targets"]["dropped"] == 1)
        assert [one["url"] for one in (await status.get("targets"))["items"]] == ["127.0.0.1:7"]


async def test_a_processor_in_two_pipelines_is_counted_apart(status):
    pipelines = {
        "metrics/a": {"receivers": ["prometheus"], "processors": ["filter"], "exporters": ["forward", "nop"]},
        "metrics/b": {"receivers": ["forward", "prometheus"], "processors": ["filter"], "exporters": ["nop"]},
    }
    async with http_server(two_gpus) as port:
        config = status.config(scraping(group(port)), KEEP_LOAD, connectors={"forward": {}}, pipelines=pipelines)
        async with running(config, clock=Clock()):
            body = await status.until(lambda body: by_name(body)["nop", None]["points_out"])

    out = {name: one["points_out"] for name, one in by_name(body).items()}
    scrapes = out.pop(("prometheus", None)) / 8
    assert {name: points / scrapes for name, points in out.items()} == {
        ("filter", "metrics/a"): 2,
        ("forward", None): 2,
        ("filter", "metrics/b"): 4,
        ("nop", None): 6,
    }
    assert body["pipelines"] == pipelines


async def test_a_full_queue_and_its_cause_show_until_the_backend_is_back(status):
    is_away = True

    async def answer(_, call):
        if is_away:
            await call.abort(grpc.StatusCode.UNAVAILABLE, "down for repairs")

    async with http_server(two_gpus) as port, Sink(answer=answer) as sink:
        exporter = {"endpoint": sink.endpoint, "tls": {"insecure": True}, "sending_queue": {"queue_size": 2}}
        exporter["retry_on_failure"] = {"initial_interval": "50ms", "max_interval": "50ms"}
        async with running(status.config(scraping(group(port)), exporters={"otlp": exporter}), clock=Clock()):
            body = await status.until(lambda body: by_name(body)["otlp", None]["points_dropped"])
            is_away = False
            after = await status.until(lambda body: not any(one["message"][0].islower() for one in body["warnings"]))

    exporter = by_name(body)["otlp", None]
    assert exporter["queue"] == {"size": 2, "capacity": 2, "unit": "requests", "on_disk": False}
    assert (exporter["points_held"], list(exporter["points_dropped"])) == (16, ["queue_full"])
    failing, rejecting, commit, full = body["warnings"]
    assert rejecting["message"].startswith("Exporting failed. Rejecting data (")
    assert commit["source"] == "prometheus, job test"
    assert [one["source"] for one in after["warnings"]] == ["otlp", "prometheus, job test"]  # The losses stay a while.
    assert "down for repairs" in failing["message"]
    assert full["message"] == "its queue holds 2 of 2 requests"


async def test_a_rule_with_a_near_miss_comes_first(status):
    statements = [f'set(datapoint.attributes["x"], datapoint.attributes["{name}"])' for name in ("gpu", "hostname")]
    processors = {**KEEP_LOAD, "transform": {"metric_statements": statements}}
    async with http_server(two_gpus) as port, running(status.config(scraping(group(port)), processors), clock=Clock()):
        [warning] = (await status.until(lambda body: body["warnings"]))["warnings"]
        slip, entry, _ = (await status.get("rules"))["items"]

    assert (slip["text"], slip["warning"]) == (statements[1], warning["message"])
    assert '"Hostname"' in slip["warning"]
    assert entry["text"] == "load"
    assert 0 < entry["matched"] < entry["tried"]


async def test_a_query_has_its_answers_and_the_state_of_each_series(status):
    is_second_up, scaler = True, free_port()

    async def second(_):
        return page('load{gpu="7"} 8\n') if is_second_up else web.Response(status=500)

    exporters = {"keda_scaler": {"endpoint": f"127.0.0.1:{scaler}"}}
    async with http_server(two_gpus) as one, http_server(second) as two, keda_client(scaler) as keda:
        async with running(status.config(scraping(group(one), group(two)), exporters=exporters), clock=Clock()):
            await keda.comes_to(50, "sum(load)")
            await keda.ask("sum(lod)")
            unknown, query = (await status.get("queries"))["items"]
            is_second_up = False
            series = await status.until(lambda body: body["items"][0]["state"] != "live", "series", query=query["id"])
            with pytest.raises(grpc.aio.AioRpcError):
                await keda.spec(metricQuery="sum(load)", targetValue="40%")
            warnings = "\n".join(one["message"] for one in (await status.get("status"))["warnings"])

    assert f"/127.0.0.1:{two} is failing, and held since 20" in warnings
    assert 'targetValue must be a number above 0, not "40%"' in warnings
    assert (query["answers"][-1]["value"], query["matches"], query["error"]) == (50, 3, None)
    assert unknown["answers"][-1]["value"] is None
    assert "no metric named lod" in unknown["error"]
    states = [(one["labels"]["gpu"], one["state"], one["value"]) for one in series["items"]]
    assert states == [("7", "held", 8), ("0", "live", 30), ("1", "live", 12)]


async def test_only_the_last_120_answers_are_kept(status):
    clock, scaler = ManualClock(), free_port()
    config = status.config(scraping(), exporters={"keda_scaler": {"endpoint": f"127.0.0.1:{scaler}"}})
    async with running(config, clock=clock), keda_client(scaler) as keda:
        for number in range(130):
            await clock.advance(1)
            await keda.ask("1000", clampMax=str(number))
        [query] = (await status.get("queries"))["items"]

    assert [one["value"] for one in query["answers"]] == list(range(10, 130))


async def test_no_secret_shows_or_can_be_searched_for(status):
    async def repeat(request):
        return web.Response(status=403, reason=request.query_string)

    labels = {"__meta_note": "hush-copied", "link": "see https://me:hush-link@wiki/?key=hush-query"}
    labels |= {"__meta_kubernetes_pod_annotation_kubectl_kubernetes_io_last_applied_configuration": "hush-env"}
    rules = [
        {"source_labels": ["__meta_note"], "target_label": "__param_sig"},
        {"source_labels": ["__param_key"], "target_label": "copy"},
        {"target_label": "__param_pin", "replacement": "hush-rule"},
        DROP_UNWANTED,
    ]
    job = {"params": {"key": ["hush-first", "hush-second"]}, "authorization": {"credentials": "hush-bearer"}}
    processors = {"transform": {"metric_statements": ['set(resource.attributes["api.token"], "hush-statement")']}}
    async with http_server(repeat) as port:
        with_user = [
            {"targets": [f"me:hush-user@127.0.0.1:{port}"], "labels": {"__meta_unwanted": it}} for it in ("yes", "no")
        ]
        receivers = scraping(group(port, **labels), *with_user, relabel_configs=rules, **job)
        exporter = {"endpoint": f"http://me:hush-exporter@127.0.0.1:{port}", "headers": {"X-Key": "hush-header"}}
        async with running(status.config(receivers, processors, {"otlphttp": exporter}), clock=Clock()):
            await status.until(lambda body: body["jobs"][0]["targets"]["down"] == 2 and len(body["warnings"]) == 3)
            shown = json.dumps([await status.get(route) for route in ("status", "targets", "rules")])
            found = [(await status.get(route, search="hush"))["total"] for route in ("targets", "rules")]

    assert "hush" not in shown
    assert found == [0, 0]
    assert "metrics?key=xxxxx&key=xxxxx&pin=xxxxx&sig=xxxxx" in shown
    assert "api.token" in shown


@pytest.mark.parametrize(
    ("method", "path", "host", "code", "text"),
    [
        ("GET", "", "localhost:8080", 200, "<!doctype html>"),
        ("HEAD", "api/status", "[::1]:8080", 200, ""),
        ("GET", "api/status", "rebound.example", 403, "listens on loopback"),
        ("GET", "", "localhost.example:80", 403, "listens on loopback"),
        ("POST", "api/status", "localhost", 405, "read-only"),
        ("GET", "..%2f__init__.py", "localhost", 404, "there are only"),
        ("GET", "api/targets?limit=-1", "localhost", 400, "limit must be a whole number"),
        ("GET", "api/targets?limit=1001", "localhost", 400, "use offset"),
        ("GET", "api/targets?health=ill", "localhost", 400, "health must be one of down, pending, up, dropped"),
        ("GET", "api/series", "localhost", 400, "query must be the id"),
    ],
)
async def test_what_is_answered_and_what_is_refused(status, method, path, host, code, text):
    async with running(status.config(scraping())):
        async with aiohttp.request(method, status.url + path, headers={"Host": host}) as response:
            assert response.status == code
            assert text in await response.text()
            assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


async def test_it_asks_for_credentials_if_told_to(status):
    config = status.config(scraping())
    config["extensions"]["status"]["auth"] = {"authenticator": "basicauth"}
    config["extensions"]["basicauth"] = {"htpasswd": {"inline": "me:word"}}
    config["service"]["extensions"].append("basicauth")
    async with running(config):
        for user, code in (("", 401), ("me:word@", 200)):
            async with aiohttp.request("GET", f"http://{user}{status.endpoint}/api/status") as response:
                assert response.status == code
                assert response.headers["WWW-Authenticate"].startswith("Basic")


async def test_it_serves_tls(status):
    authority, config, trusting = trustme.CA(), status.config(scraping()), ssl.create_default_context()
    authority.configure_trust(trusting)
    own = authority.issue_cert("127.0.0.1")
    pems = {"cert_pem": own.cert_chain_pems[0], "key_pem": own.private_key_pem}
    config["extensions"]["status"]["tls"] = {key: pem.bytes().decode() for key, pem in pems.items()}
    async with running(config), aiohttp.ClientSession() as session:
        async with session.get(f"https://{status.endpoint}/api/status", ssl=trusting) as response:
            assert (await response.json())["jobs"][0]["job"] == "test"


async def test_an_allocators_job_shows_with_its_targets_and_rules(status):
    name = "serviceMonitor/gpu-operator/dcgm/0"
    async with http_server(two_gpus) as port, Allocator().serving() as allocator:
        allocator.jobs[name] = job = service_monitor_job(name, "200ms")
        allocator.targets[name] = [dcgm_endpoint(port, "a"), dcgm_endpoint(free_port(), "b", phase="Failed")]
        block = {"endpoint": f"http://127.0.0.1:{allocator.port}", "collector_id": COLLECTOR, "interval": "5s"}
        config = status.config({"prometheus": {"discovery_reload_on_startup": True, "target_allocator": block}})
        async with running(config, clock=Clock(), env={"SHARD": "0"}):
            body = await status.until(lambda body: body["jobs"] and body["jobs"][0]["targets"]["up"])
            up, dropped = (await status.get("targets"))["items"]
            rules = (await status.get("rules"))["items"]

    assert body["warnings"] == []
    assert (up["job"], up["labels"]["pod"], dropped["health"]) == (name, "dcgm-a", "dropped")
    assert [rule["job"] for rule in rules] == [name] * len(job["relabel_configs"])


async def test_it_shows_the_new_pipeline_after_a_reload_and_answers_meanwhile(status):
    async with http_server(two_gpus) as port, running(status.config(scraping(group(port))), clock=Clock()) as service:
        reload = asyncio.create_task(service.reload(load([location(status.config(scraping(group(port)), KEEP_LOAD))])))
        await status.until(lambda body: by_name(body).get(("filter", "metrics"), {}).get("points_out"))
        await reload
        assert (await status.get("rules"))["total"] == 1
