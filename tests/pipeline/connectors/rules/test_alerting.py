"""The states of alerts, and what Alertmanager is sent."""

import pytest

from tests.pipeline.connectors.rules.compare import compare
from tests.pipeline.connectors.rules.support import alert, check, config, group, outcome, pod, record, ruled
from tests.support.programs import program

HIGH = group(alert("High", "load > 5", "30s", annotations={"summary": "at {{ $value }}"}))


def test_an_alert_is_pending_then_fires_then_ends(tmp_path):
    labels, annotations = {"where": "on {{ $labels.instance }}"}, {"summary": "{{ $labels.gpu }} at {{ $value }}"}
    rules = alert("Hot", "heat > 80", "30s", labels=labels, annotations=annotations), record("n", "count(ALERTS)")
    check(
        tmp_path,
        [group(*rules)],
        [pod(1, {0: 'heat{gpu="0"} 90', 45: 'heat{gpu="0"} 95', 60: 'heat{gpu="0"} 50'})],
        {"at": "15s", "alert": "Hot", "state": "pending", "count": 1},
        {"at": "15s", "alert": "Hot", "count": 0},
        {"at": "30s", "alert": "Hot", "labels": {"gpu": "0", "where": "on 10.0.0.1:80", "__name__": None}},
        {"at": "30s", "metric": "ALERTS", "attributes": {"alertname": "Hot", "alertstate": "firing"}, "value": 1},
        {"at": "30s", "metric": "ALERTS", "count": 1},
        {"at": "30s", "metric": "n", "value": 1},
        {"at": "45s", "alert": "Hot", "annotations": {"summary": "0 at 95"}, "value": 95},
        {"at": "60s", "alert": "Hot", "count": 0},
        {"at": "60s", "metric": "ALERTS", "count": 0},
    )


def test_keep_firing_for_bridges_a_dip(tmp_path):
    check(
        tmp_path,
        [group(alert("High", "load > 5", keep_firing_for="30s"))],
        [pod(1, {0: "load 9", 15: "load 1", 45: "load 9", 60: "load 1"})],
        *({"at": f"{at}s", "alert": "High", "count": count} for at, count in ((30, 1), (75, 1), (90, 0))),
    )


@pytest.mark.parametrize(
    ("expr", "at_first", "at_last"),
    [
        ("increase(done_total[5m]) < 100", 0, 0),
        ("100 > sum(done:increase5m)", 0, 0),
        ("absent(done:increase5m)", 0, 0),
        ("rate(done_total[1m]) > 2 * rate(done_total[5m])", 0, 0),
        ("done_total unless done_total offset 5m", 0, 0),
        ("increase(done_total[5m]) < 1000", 0, 1),
        ("absent_over_time(other[5m])", 0, 1),
        ("done:increase5m > 10", 1, 1),
        ("rate(done_total[5m]) / rate(done_total[5m]) < 2", 1, 1),
        ("increase(done_total[1h]) > 10 and rate(done_total[30s]) < 5", 1, 1),
    ],
)
def test_an_alert_waits_only_if_a_short_history_could_fire_it(tmp_path, expr, at_first, at_last):
    pages = {at: f"# TYPE done_total counter\ndone_total {at + 500}" for at in range(0, 345, 15)}
    check(
        tmp_path,
        [group(record("done:increase5m", "increase(done_total[5m])"), alert("A", expr))],
        [pod(1, pages)],
        *({"at": at, "alert": "A", "count": count} for at, count in (("0s", 0), ("45s", at_first), ("330s", at_last))),
    )


def test_templates_can_query_metrics_that_no_expression_selects(tmp_path):
    annotations = {
        "one": '{{ printf `limit{instance="%s"}` $labels.instance | query | first | value | humanize }}',
        "all": '{{range $n, $s := query "limit" | sortByLabel "gpu"}}{{$n}}:{{.Labels.gpu}}={{.Value}} {{end}}',
        "recorded": '{{ $q := "total" }}{{ with query $q }}{{ (index . 0).Value }} {{ first . | label "a" }}{{ end }}',
        "none": '{{ with query "limit < 0" }}some{{ else }}none{{ end }}',
        "fails": '{{ query "limit < 0" | first }}',
    }
    expanded = {"one": "2k", "all": "0:a=7 1:b=2000 ", "recorded": "9 b", "none": "none"}
    expanded["fails"] = "<error expanding template: first: the query has no result>"
    check(
        tmp_path,
        [group(record("total", "sum(load)", labels={"a": "b"}), alert("High", "load > 5", annotations=annotations))],
        [pod(1, {0: 'load 9\nlimit{gpu="b"} 2000'}), pod(2, {0: 'limit{gpu="a"} 7'})],
        {"at": "15s", "alert": "High", "annotations": expanded},
    )


def test_a_full_store_resolves_no_alert(tmp_path):
    many = "".join(f'load{{a="{row}"}} {row}\n' for row in range(20))
    check(
        tmp_path,
        [group(alert("High", "max(load) > 15"))],
        [pod(1, {0: "load 19", 30: many})],
        {"at": "90s", "alert": "High"},
        {"warning": "it may miss alerts, and resolves none"},
        max_series=10,
    )


@pytest.mark.parametrize(
    ("expected", "shown"),
    [
        ({"alert": "Hihg", "count": 0}, 'did you mean "High"?'),
        ({"at": "5s", "alert": "High", "count": 0}, "the rule has not been evaluated: the connector is warming up"),
        ({"at": "15s", "alert": "High"}, 'pending with {summary="at 9"} = 9'),
        ({"at": "1m", "alert": "High", "annotations": {"summary": "at 8"}}, 'firing with {summary="at 9"}'),
        ({"at": "1m", "alert": "High", "value": 8}, "= 9"),
    ],
)
def test_a_wrong_expectation_fails(tmp_path, expected, shown):
    result = outcome(tmp_path, config({"groups": [HIGH]}), [pod(1, {10: "load 9"})], [expected])

    mismatches = [failure.mismatch for failure in result.failures]
    assert shown in "\n".join([result.error, *(line for one in mismatches for line in (*one.actual, *one.nearest))])


def test_alerts_need_no_pipeline_behind_the_connector(tmp_path):
    collector = config({"groups": [HIGH]})
    del collector["service"]["pipelines"]["metrics/out"], collector["exporters"]
    expect = [{"at": "30s", "alert": "High"}, {"warning": "", "count": 0}]

    result = outcome(tmp_path, collector, [pod(1, {0: "load 9"})], expect)

    assert (result.error, result.failures) == ("", [])


async def test_alertmanager_is_sent_a_firing_alert_each_minute_and_then_its_end(tmp_path):
    async with ruled(tmp_path, HIGH, external_labels={"cluster": "eu"}) as rig:
        await rig.run(135, load=9)
        assert rig.metrics("rules_alerts") == {("pending",): 0, ("firing",): 1}
        await rig.run(15, load=1)

    times = [(rig.seconds(one["startsAt"]), rig.seconds(one["endsAt"])) for one in rig.notified]
    assert times == [(45, 45 + 240), (45, 120 + 240), (45, 150)]
    assert rig.notified[0]["labels"] == {"alertname": "High", "row": "0", "cluster": "eu"}
    assert rig.notified[0]["annotations"] == {"summary": "at 9"}


async def test_a_firing_alert_outlasts_a_restart(tmp_path):
    async with ruled(tmp_path, group(alert("High", "max_over_time(load[10m]) > 5", "1m"))) as rig:
        await rig.run(90, load=9)

    warm_up, history, pending, usual = 330, 600, 60, 240
    assert rig.seconds(rig.notified[-1]["endsAt"]) == 90 + warm_up + history + pending + usual


def test_promtool_agrees_on_every_series_and_alert():
    complaints, samples, alerts = compare(1, program("promtool"), is_version_3=False)

    assert (complaints, samples > 500, alerts > 100) == ("", True, True)
