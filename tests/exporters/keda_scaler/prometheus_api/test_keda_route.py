"""The query route under /keda, as KEDA's `prometheus` trigger asks it."""

from tests.exporters.keda_scaler.prometheus_api.rig import scaler_with_api
from tests.exporters.keda_scaler.rig import gauge
from tests.support.rig import logged

GO = {"User-Agent": "Go-http-client/1.1"}
AS_KEDA = "/api/v1/query?query=sum%28load%29&time=2001-02-03T04:05:06Z&namespace=inference"


def value(reply):
    [sample] = reply.result
    assert reply.json["data"]["resultType"] == "vector"
    return sample["value"][1]


async def test_the_answer_is_one_sample_for_now_whatever_the_time_says():
    async with scaler_with_api() as (s, api):
        await s.pods(llama1=10, llama2=20.5)
        assert value(await api.request("GET", f"/keda{AS_KEDA}", headers=GO)) == "30.5"
        assert value(await api.request("POST", "/keda/api/v1/query", data={"query": "scalar(max(load))"})) == "20.5"
        assert value(await api.keda('sum(load{svc="other"})')) == "0"
        assert (await api.keda("sum by (svc) (load)")).result[0]["metric"] == {"svc": "llama"}


async def test_an_outage_is_unavailable_where_prometheus_has_no_series():
    async with scaler_with_api() as (s, api):
        await s.pods(up=1, llama1=10)
        async for _ in s.rounds(7, interval=50):
            await s.send(gauge("up", 0))
        assert (await api.query("sum(load)")).result == []
        reply = await api.keda("sum(load)")
        assert await s.ask("sum(load)") == "UNAVAILABLE"
    assert (reply.error, reply.json["error"]) == ((503, "unavailable"), s.details)


async def test_several_series_are_an_error_that_names_them():
    async with scaler_with_api() as (s, api):
        await s.pods(llama1=10, llama2=20)
        reply = await api.keda("sum by (pod) (load)")
    assert reply.error == (422, "execution") and "llama2" in reply.json["error"]


async def test_keda_without_the_prefix_is_logged_once(caplog):
    async with scaler_with_api() as (_, api):
        await api.request("GET", f"/keda{AS_KEDA}", headers=GO)
        await api.request("GET", AS_KEDA.replace(":", "%3A"), headers=GO)
        await api.request("GET", AS_KEDA, headers={"User-Agent": "curl/8"})
        assert not logged(caplog, "KEDA seems to ask")
        for _ in range(2):
            assert (await api.request("GET", AS_KEDA, headers=GO)).result == []
    assert len(logged(caplog, "KEDA seems to ask")) == 1
