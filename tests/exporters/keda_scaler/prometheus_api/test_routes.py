"""What the recording of Prometheus's answers cannot show."""

import asyncio
import json

from tests.exporters.keda_scaler.prometheus_api.rig import FORM, scaler_with_api
from tests.exporters.keda_scaler.rig import counter, gauge, point
from tests.support.programs import program


async def test_a_mistake_has_prometheuss_position_and_our_caret():
    async with scaler_with_api() as (_, api):
        for ask in (api.query, api.keda):
            reply = await ask('x{a="é"} +\n  rat(load[1m])')
            first, *_, caret = reply.json["error"].split("\n")
            assert reply.error == (400, "bad_data")
            assert first.startswith('invalid parameter "query": 2:3: parse error: ') and "rate" in first
            assert caret.strip() == "^^^"
        assert ": 1:13: parse error" in (await api.query('x{a="é"} + *')).json["error"]


async def test_grafanas_health_check_and_metrics_browser():
    async with scaler_with_api() as (s, api):
        health = await api.request("POST", "/api/v1/query", data="query=1%2B1&time=4", headers=FORM)
        assert health.json == {"status": "success", "data": {"resultType": "scalar", "result": [4, "2"]}}
        build = (await api.get("/api/v1/status/buildinfo")).json["data"]
        assert build["version"] == "3.15.0" and "features" not in build

        await s.send(gauge("load", point(1, pod="a")) | {"description": "The load."}, counter("asks_total", 1))
        hour = {"start": s.clock.time_ns() // 10**9 - 3600, "end": s.clock.time_ns() // 10**9 + 60, "limit": 40000}
        assert (await api.get("/api/v1/label/__name__/values", **hour)).json["data"] == ["asks_total", "load"]
        assert (await api.get("/api/v1/metadata")).json["data"] == {
            "asks_total": [{"type": "counter", "unit": "", "help": ""}],
            "load": [{"type": "gauge", "unit": "", "help": "The load."}],
        }
        assert list((await api.get("/api/v1/metadata", metric="load")).json["data"]) == ["load"]
        assert len((await api.get("/api/v1/metadata", limit=1)).json["data"]) == 1


async def test_status_tsdb_names_what_takes_the_most_series():
    async with scaler_with_api() as (s, api):
        await s.send(gauge("few", 1), gauge("many", *(point(1, user=str(number)) for number in range(9))))
        data = (await api.get("/api/v1/status/tsdb", limit=1)).json["data"]
    assert data["headStats"]["numSeries"] == 10
    assert data["seriesCountByMetricName"] == [{"name": "many", "value": 9}]
    assert data["labelValueCountByLabelName"] == [{"name": "user", "value": 9}]
    assert [len(data[key]) for key in ("memoryInBytesByLabelName", "seriesCountByLabelValuePair")] == [1, 1]


async def test_a_large_answer_is_compressed_only_for_a_client_that_accepts_it():
    target, replies = "/api/v1/query_range?query=time()&start=0&end=999&step=1", {}
    async with scaler_with_api() as (_, api):
        for accepted in ("br, gzip;q=0.5", "gzip;q=0", "identity"):
            replies[accepted] = await api.request("GET", target, headers={"Accept-Encoding": accepted})
    assert [reply.headers.get("Content-Encoding") for reply in replies.values()] == ["gzip", None, None]
    assert all(reply.result[0]["values"] == [[time, str(time)] for time in range(1000)] for reply in replies.values())


async def test_a_forms_parameters_come_before_those_of_the_url_and_slashes_may_repeat():
    async with scaler_with_api() as (_, api):
        assert (await api.request("POST", "//api/v1/query?query=1&time=7", data={"query": "2"})).result == [7, "2"]
        assert (await api.request("POST", "/keda//api/v1/query?query=3")).result[0]["value"][1] == "3"


async def test_a_request_that_cannot_be_read_is_told_why():
    async with scaler_with_api() as (_, api):
        for cause, status, reply in [
            ("must be a form", 400, await api.request("POST", "/api/v1/query", json={"query": "1"})),
            ("larger than", 413, await api.request("POST", "/api/v1/query", data={"query": "1" * 200_000})),
            ("UTF-8", 400, await api.request("GET", "/api/v1/query?query=%ff")),
            ("1,000 parameters", 400, await api.request("GET", "/api/v1/series?" + "a=1&" * 1001)),
            ("timestamp", 400, await api.query("1", time="NaN")),
            ("timestamp", 400, await api.query("1", time="1e30")),
            ("always 5m", 400, await api.query("1", lookback_delta="1m")),
            ("at least 1ms", 400, await api.get("/api/v1/query_range", query="1", start=1, end=1, step=0.0001)),
        ]:
            assert reply.error == (status, "bad_data") and cause in reply.json["error"]


async def test_no_route_writes_and_no_other_site_may_read():
    async with scaler_with_api() as (_, api):
        for path in ("write", "otlp/v1/metrics", "admin/tsdb/delete_series", "admin/tsdb/snapshot"):
            assert (await api.request("POST", f"/api/v1/{path}")).status == 404
        assert (await api.get("/keda/api/v1/query_range")).status == 404
        for method in ("GET", "OPTIONS"):
            reply = await api.request(method, "/api/v1/query?query=1", headers={"Origin": "https://example.com"})
            assert reply.status < 300 and not [name for name in reply.headers if name.startswith("Access-Control")]


async def test_requests_are_counted_by_route_and_outcome():
    async with scaler_with_api() as (s, api):
        for query in ("1", "2", "sum("):
            await api.query(query)
        await api.get("/api/v1/label/pod/values")
        counts = [
            s.counted("scaler_api_requests", f"/api/v1/{route}", outcome)
            for route, outcome in (("query", "success"), ("query", "bad_data"), ("label/:name/values", "success"))
        ]
    assert counts == [2, 1, 1]


async def promtool(*arguments):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    child = await asyncio.create_subprocess_exec(program("promtool"), "query", *arguments, **pipes)
    output, _ = await child.communicate()
    return child.returncode, output.decode()


async def test_promtool_reads_the_answers():
    async with scaler_with_api() as (s, api):
        await s.pods(llama1=10, llama2=20.5)
        now = s.clock.time_ns() // 10**9 + 1
        period = f"--start={now}", f"--end={now + 10}"

        code, instant = await promtool("instant", f"--time={now}", api.url, "sum by (svc) (load)")
        assert (code, instant) == (0, f'{{svc="llama"}} => 30.5 @[{now}]\n')
        code, ranged = await promtool("-o", "json", "range", *period, "--step=10s", api.url, "max(load)")
        assert (code, json.loads(ranged)) == (0, [{"metric": {}, "values": [[now, "20.5"], [now + 10, "20.5"]]}])
        code, series = await promtool("series", '--match=load{pod="llama1"}', api.url)
        assert (code, series) == (0, '{__name__="load", instance="a", job="job", pod="llama1", svc="llama"}\n')
        assert await promtool("labels", api.url, "pod") == (0, "llama1\nllama2\n")
        code, refusal = await promtool("instant", api.url, "sum(load")
        assert code == 1 and 'bad_data: invalid parameter "query": 1:9: parse error' in refusal
