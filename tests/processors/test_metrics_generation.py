import pytest

from tests.processors.points import STALE, counter, gauge, point, processed, resource
from tests.support.rig import logged

RULE = {"name": "share", "type": "calculate", "metric1": "used", "metric2": "size", "operation": "percent"}
PERCENT = {"metricsgeneration": {"rules": [RULE]}}
USED = gauge("used", point(10.0, gpu="0"), point(40.0, gpu="1"))


@pytest.mark.parametrize("gates", [(), ["metricsgeneration.MatchAttributes"]], ids=["no gate", "gate"])
async def test_points_are_paired_by_label(gates):
    size = gauge("size", point(80.0, gpu="1"), point(20.0, gpu="0"))

    result = await processed(PERCENT, [resource(USED, size)], gates=gates)

    assert result.series("share") == [("0", 50), ("1", 50)]


@pytest.mark.parametrize("labels", [{}, {"node": "a"}, {"gpu": "all"}])
async def test_a_single_point_matches_all(labels):
    result = await processed(PERCENT, [resource(USED, gauge("size", point(80.0, **labels)))])

    assert result.series("share") == [("0", 12.5), ("1", 50)]


async def test_the_last_size_on_a_page_serves_only_its_own_gpu(caplog):
    request = [resource(USED, gauge("size", point(80.0, gpu="1")))]

    result = await processed(PERCENT, request, request)

    assert result.series("share") == [("1", 50)] * 2
    assert result.dropped == {"no_partner": 2}
    assert [line["metric"] for line in logged(caplog, "Made no point where no point of metric2")] == ["share"]


async def test_a_result_keeps_its_labels_however_many_gpus_there_are():
    one, other = point(80.0, gpu="1", model="x"), point(20.0, gpu="0", model="x")

    result = await processed(PERCENT, [resource(USED, gauge("size", one, other))], [resource(USED, gauge("size", one))])

    assert result.series("share") == [("0", 50), ("1", 50), ("1", 50)]


async def test_several_matches_give_a_series_each_and_all_of_them_end():
    used, soft = gauge("used", point(10.0)), point(20.0, limit="soft")

    result = await processed(
        PERCENT,
        [resource(used, gauge("size", soft, point(40.0, limit="hard")))],
        [resource(used, gauge("size", soft, point(STALE, limit="hard")))],
    )

    assert result.series("share") == [("soft", 50), ("hard", 25), (50,), ("soft", STALE), ("hard", STALE)]


@pytest.mark.parametrize("operation", ["percent", "add"])
@pytest.mark.parametrize(("used", "size"), [(STALE, 20.0), (10.0, STALE), (STALE, STALE), (STALE, 0.0)])
async def test_a_result_ends_with_either_operand(used, size, operation):
    processors = {"metricsgeneration": {"rules": [{**RULE, "operation": operation}]}}

    result = await processed(processors, [resource(gauge("used", point(used)), gauge("size", point(size)))])

    assert result.series("share") == [(STALE,)]
    assert result.sink.points("share")[0].WhichOneof("value") is None
    assert result.dropped == {}


async def test_each_scrape_in_a_resource_is_paired_by_itself():
    used = gauge("used", point(10.0, time=1), point(40.0, time=2))

    result = await processed(PERCENT, [resource(used, gauge("size", point(20.0, time=1), point(80.0, time=2)))])

    assert result.series("share") == [(50,), (50,)]


async def test_what_cannot_be_computed_is_counted():
    size = gauge("size", point(0.0, gpu="0"), point(None, gpu="1"))

    result = await processed(PERCENT, [resource(USED, size)])

    assert result.series("share") == []
    assert result.dropped == {"zero_divisor": 1, "no_value": 1}


@pytest.mark.parametrize("temporality", [1, 2])
async def test_a_sum_keeps_its_temporality(temporality):
    used = counter("used", point(10.0), temporality=temporality)

    result = await processed(PERCENT, [resource(used, gauge("size", point(20.0)))])

    made = result.sink.resources[0].scope_metrics[0].metrics[-1]
    assert (made.name, made.sum.aggregation_temporality) == ("share", temporality)
