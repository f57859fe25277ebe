"""What the recordings of the reference cannot show: memoization, markers, own metrics, reloads and the commands."""

import random

import aiohttp
import pytest

from pipeline.cli.main import main
from pipeline.service.config import load
from pipeline.testing import eventually, location, own_metrics, running
from tests.pipeline.connectors.rig import STALE, config, connected, ottl_calls
from tests.support.keda import keda_client
from tests.support.otlp import gauges, logs
from tests.support.peers import free_port, http_server, page, send_otlp
from tests.support.rig import FastClock, logged, receiving, scraping

OUTPUTS = ["a", "b", "rest"]


def route(condition, output, context="datapoint", **keys):
    return {"context": context, "condition": condition, "pipelines": [f"metrics/{output}"], **keys}


def table(*routes, **keys):
    return {"table": list(routes), "default_pipelines": ["metrics/rest"], **keys}


def pods(points):
    return {name: {attributes["pod"]: value for _, attributes, value in got} for name, got in points.items()}


@pytest.mark.parametrize("memoize", [True, False])
async def test_a_steady_scrape_evaluates_no_condition_and_keeps_its_output_layouts(memoize):
    settings = table(
        route('attributes["team"] == "none"', "a", "resource"),
        route('name == "other"', "a", "metric"),
        route('attributes["pod"] == "a"', "a"),
        route("value_double > 5.0", "b"),
    )
    async with connected("routing", settings, OUTPUTS, memoize=memoize) as rig:
        first = await rig.scrape(1.0, 6.0, 2.0)
        with ottl_calls() as calls:
            second = await rig.scrape(2.0, 7.0, 3.0)

        assert (not calls) == memoize
        assert [second[name][0].layout is first[name][0].layout for name in OUTPUTS] == [memoize] * 3
        assert [list(second[name][0].values) for name in OUTPUTS] == [[2.0], [7.0], [3.0]]
        assert rig.hits() == [(2, 0), (2, 0), (6, 2), (4, 2)]


@pytest.mark.parametrize("action", ["move", "copy"])
async def test_a_marker_reaches_each_output_that_got_its_series_with_or_without_memoization(action):
    settings = table(route("value_double > 5.0", "a", action=action), route("not (value_double > 1.0)", "b"))
    choose, live = random.Random(1).choice, {name: set() for name in OUTPUTS}
    async with (
        connected("routing", settings, OUTPUTS) as fast,
        connected("routing", settings, OUTPUTS, memoize=False) as plain,
    ):
        values = [STALE] * 3
        for _ in range(300):
            values = [
                choose([last, last, 0.0, 3.0, 9.0, STALE] if last is not STALE else [0.0, 3.0, 9.0]) for last in values
            ]
            points = await fast.points(*values)
            assert points == await plain.points(*values)
            ended = {pod for pod, value in zip("abc", values, strict=True) if value is STALE}
            for name, got in pods(points).items():
                assert {pod for pod, value in got.items() if value is STALE} == ended & live[name]
                live[name] = (live[name] | got.keys()) - ended
            assert {key for got in points.values() for _, attributes, _ in got for key in attributes} == {"pod"}
        assert fast.hits() == plain.hits()


async def test_series_that_end_without_a_marker_expire():
    class FasterClock(FastClock):
        async def sleep(self, seconds):
            await super().sleep(min(seconds, 1))

    async with connected("routing", table(route("value_double > 5.0", "a")), OUTPUTS, clock=FasterClock()) as rig:
        await rig.scrape(1.0, 6.0, 2.0)
        assert own_metrics(rig.service)["connector_tracked_series", "routing"]
        await eventually(lambda: not own_metrics(rig.service)["connector_tracked_series", "routing"])


async def test_a_condition_is_evaluated_once_so_each_point_goes_one_way():
    async with connected("routing", table(route('IsMatch(UUID(), "^[0-7]")', "a")), OUTPUTS) as rig:
        for _ in range(30):
            assert sorted(pod for got in pods(await rig.points(1.0, 2.0, 3.0)).values() for pod in got) == list("abc")


async def test_unrouted_points_and_ignored_errors_are_counted_at_every_scrape(caplog):
    routes = [route('attributes["pod"] == "a"', "a"), route('Len(attributes["absent"]) > 0', "b")]
    async with connected("routing", {"table": routes, "error_mode": "ignore"}, OUTPUTS) as rig:
        for _ in range(2):
            assert pods(await rig.points(1.0, 2.0, 3.0)) == {"a": {"a": 1.0}, "b": {}, "rest": {}}
        counts = own_metrics(rig.service)

    assert (counts["connector_unrouted_points", "routing"], counts["connector_rule_errors", "routing"]) == (4, 4)
    assert logged(caplog, "failed to eval condition")[0]["times"] == 2


async def test_the_status_page_shows_hits_and_routes_that_cannot_match():
    port, status = free_port(), free_port()
    settings = table(route('request["x-team"] == "a"', "a", "request"), route("true", "b", "log"), route("true", "b"))
    extension = {"extensions::status::endpoint": f"127.0.0.1:{status}", "service::extensions": ["status"]}

    async with running(config("routing", settings, OUTPUTS, receiving(port)), extension) as service:
        await send_otlp(port, gauges(queue=[1, 2]), (("x-team", "a"),))
        service.rules.update_warnings()
        async with aiohttp.request("GET", f"http://127.0.0.1:{status}/api/rules") as response:
            shown = await response.text()

        assert [(rule.tried, rule.matched) for rule in service.rules.all()] == [(1, 0), (0, 0), (2, 2)]
    assert "set include_metadata in the receiver" in shown
    assert "metrics have no log context, so this route never matches" in shown


async def test_each_scaler_gets_its_namespace_also_after_a_reload():
    ports = {"a": free_port(), "b": free_port()}

    def by_namespace(target, **namespaces):
        routes = [route('metric.name == "up"', name, action="copy") for name in ports]
        routes += [route(f'attributes["namespace"] == "{one}"', name) for name, one in namespaces.items()]
        routed = config("routing", {"table": routes}, ports, scraping(target))
        routed["exporters"] = {f"keda_scaler/{name}": {"endpoint": f"127.0.0.1:{port}"} for name, port in ports.items()}
        for name in ports:
            routed["service"]["pipelines"][f"metrics/{name}"]["exporters"] = [f"keda_scaler/{name}"]
        return routed

    async def serve(_):
        return page('queue{namespace="red"} 3\nqueue{namespace="blue"} 5\nqueue{namespace="green"} 7\n')

    async with (
        http_server(serve) as target,
        running(by_namespace(target, a="red", b="blue")) as service,
        keda_client(ports["a"]) as first,
        keda_client(ports["b"]) as second,
    ):
        await first.comes_to(3, "sum(queue)")
        await second.comes_to(5, "sum(queue)")
        await service.reload(load([location(by_namespace(target, a="red", b="green"))]))
        await second.comes_to(7, "sum(queue{namespace=green})")
        assert await first.ask("sum(queue)") == 3


async def test_a_warning_about_a_log_route_speaks_of_log_records():
    port, routes = free_port(), [{"condition": 'attributes["team"] == "a"', "pipelines": ["logs/out"]}]
    pipelines = {
        "logs": {"receivers": ["otlp"], "exporters": ["routing"]},
        "logs/out": {"receivers": ["routing"], "exporters": ["nop"]},
    }
    sections = {"receivers": receiving(port), "connectors::routing::table": routes, "exporters::nop": {}}
    request = logs("hello")
    request.resource_logs[0].scope_logs[0].log_records[0].attributes.add(key="team", value={"string_value": "a"})

    async with running(sections | {"service::pipelines": pipelines}) as service:
        await send_otlp(port, request)
        [rule] = service.rules.update_warnings()

    assert 'log records have it; read log.attributes["team"]' in rule.warning.message


def test_explain_shows_what_each_route_matched_and_a_misspelt_name(tmp_path, capsys):
    settings = table(route('attributes["namespace"] == "red"', "a"), route('metric.name == "queue_dpth"', "b"))
    (text := tmp_path / "page.prom").write_text('queue{namespace="red"} 3\nqueue_depth{namespace="blue"} 5\n')

    main(["explain", "--config", location(config("routing", settings, OUTPUTS, scraping(1))), f"--input={text}"])

    explained = " ".join(capsys.readouterr().out.split())
    assert 'attributes["namespace"] == "red" (1 match)' in explained
    assert 'did you mean "queue_depth"' in explained.lower()
    assert "Exporter nop/a would get 1 point" in explained
