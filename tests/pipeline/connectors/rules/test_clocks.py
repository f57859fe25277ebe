"""Clocks that are set, and samples that come late or early."""

import pytest

from tests.pipeline.connectors.rules.support import alert, group, record, ruled
from tests.support.otlp import gauges


@pytest.mark.parametrize("step", [-3600, 3600])
async def test_setting_the_clock_raises_and_resolves_no_alert(tmp_path, step):
    rules = record("samples", "count_over_time(load[1m])"), alert("High", "load > 5"), alert("Gone", "absent(load)")
    async with ruled(tmp_path, group(*rules, alert("Slow", "load > 5", "30m")), warm_up="1s") as rig:
        await rig.run(120, load=9)
        rig.clock.set_by, fired_at = step, rig.seconds(rig.notified[0]["startsAt"])
        await rig.run(30)
        rig.exported.clear()
        await rig.run(300, load=9)

        assert set(rig.values("samples")) - {None} == {4}
        assert {one["labels"]["alertname"] for one in rig.notified} == {"High"}
        assert all(rig.seconds(one["endsAt"]) - rig.seconds(one["startsAt"]) >= 240 for one in rig.notified)
        assert rig.seconds(rig.notified[-1]["startsAt"]) == fired_at + step


@pytest.mark.parametrize(
    ("delay", "offset", "warning"),
    [(0, "0s", ""), (40, "0s", "raise query_offset"), (40, "45s", ""), (400, "0s", "over 5m"), (-400, "0s", "ahead")],
)
async def test_samples_far_from_their_arrival_get_a_warning(tmp_path, delay, offset, warning):
    async with ruled(tmp_path, group(record("growth", "delta(load[1m])"), query_offset=offset)) as rig:
        for _ in range(8):
            request = gauges(load=1)
            point = request.resource_metrics[0].scope_metrics[0].metrics[0].gauge.data_points[0]
            point.time_unix_nano = rig.clock.time_ns() + (14 - delay) * 10**9
            await rig.run(15, request)

        assert [warning in one for one in rig.rule("growth").warnings] == ([True] if warning else [])
