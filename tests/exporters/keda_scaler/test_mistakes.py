"""A query that matches nothing because of a mistake is not an idle service."""

import grpc
import pytest

from tests.exporters.keda_scaler.rig import gauge, point, scaler
from tests.support.rig import logged

POD = "llama-6c9f7d8b4-k2x7p"


@pytest.mark.parametrize(
    ("labels", "matcher", "named"),
    [
        ({"svc": "llama"}, "service=llama", 'some have svc="llama"; did you mean "svc"?'),
        ({"svc": "llama-2"}, "service=~llama.*", 'did you mean "svc"?'),
        ({"pod": POD, "svc": None}, "svc=llama", f'some have pod="{POD}"'),
        ({"svc": "embed"}, "scv=llama", 'did you mean "svc"?'),
        ({"model_name": "embed"}, "modelName=llama", 'did you mean "model_name"?'),
        ({"exported_pod": "embed-0"}, "pod=llama-0", 'did you mean "exported_pod"?'),
    ],
)
async def test_a_label_that_no_series_has_is_named_if_there_is_a_sign_of_a_mistake(labels, matcher, named):
    async with scaler(value_if_not_found=0) as s:
        await s.send(gauge("load", point(90, **labels)))
        assert await s.ask(f"sum(load{{{matcher}}})") == "UNAVAILABLE"
        assert named in s.details


@pytest.mark.parametrize("matcher", ["svc=llama", "exported_pod=~llama-.*", "exported_namespace=inference"])
async def test_a_label_that_comes_only_with_load_is_no_mistake_while_all_is_idle(matcher):
    async with scaler() as s:
        await s.send(gauge("load", point(0, gpu="0", pod="dcgm-exporter-x7k2p", namespace="gpu-operator")))
        assert await s.ask(f"sum(load{{{matcher}}})") == 0


@pytest.mark.parametrize(("there", "is_near"), [("chat-router", True), ("Chat", True), ("chatter", False)])
async def test_a_value_that_is_nearly_there_gives_0_and_a_warning(there, is_near, caplog):
    async with scaler() as s:
        await s.send(gauge("load", point(5, name=there)))
        assert [await s.ask('load{name="chat"}') for _ in range(2)] == [0, 0]
    expected = [f'no series of load has name="chat"; did you mean "{there}"?'] * is_near
    assert [fields["cause"] for fields in logged(caplog, "A query may not")] == expected


async def test_a_renamed_metric_is_no_empty_term():
    async with scaler() as s:
        await s.send(gauge("queue", 1), gauge("vllm:kv_cache_usage_perc", 0.9), gauge("vllm:num_requests_waiting", 2))
        assert await s.ask("queue + vllm:num_requests_running") == 1
        assert await s.ask("queue + vllm:gpu_cache_usage_perc") == "UNAVAILABLE"
        assert 'did you mean "vllm:kv_cache_usage_perc"?' in s.details


async def test_a_target_value_that_is_no_number_is_logged_once(caplog):
    async with scaler() as s:
        for _ in range(3):
            with pytest.raises(grpc.aio.AioRpcError):
                await s.spec(metricQuery="load", targetValue="40%")
    [fields] = logged(caplog, "A trigger is invalid")
    assert (fields["scaled_object"], fields["cause"]) == ("model", 'targetValue must be a number above 0, not "40%"')


@pytest.mark.parametrize("key", ["activationThreshold", "activationTargetValue"])
async def test_a_trigger_is_active_only_above_its_activation_threshold(key, caplog):
    async with scaler() as s:
        await s.send(gauge("load", 2))
        kedas = {"scalerAddress": "x:1", "enableTLS": "false", "tokenFromEnv": "y", "metricQuery": "load"}
        assert [await s.is_active(**kedas, **{key: value}) for value in ("10", "2", "1.5")] == [False, False, True]
        assert (await s.stream(**kedas, **{key: "10"}).read()).result is False
    assert logged(caplog, "A query may not") == []
