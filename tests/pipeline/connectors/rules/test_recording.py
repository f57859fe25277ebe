"""Recording rules, through the `test` command."""

import pytest

from tests.pipeline.connectors.rules.support import alert, check, group, pod, record


def counter(until, rate=2):
    return pod(1, {at: f"tokens_total {rate * at}" for at in range(0, until + 1, 15)})


def test_no_rule_runs_before_each_target_has_been_scraped(tmp_path):
    check(
        tmp_path,
        [group(record("total", "sum(load)"))],
        [pod(1, {0: "load 3"}), pod(2, {10: "load 4"})],
        {"at": "9s", "metric": "total", "count": 0},
        {"at": "10s", "metric": "total", "value": 7},
    )


def test_a_series_that_leaves_the_result_goes_stale(tmp_path):
    check(
        tmp_path,
        [group(record("busy", "load > 0"), record("busy_pods", "count(busy) or vector(0)"))],
        [pod(1, {0: "load 3", 30: "load 0"})],
        {"at": "15s", "metric": "busy", "resource": {"service.name": "llm", "service.instance.id": "10.0.0.1:80"}},
        {"at": "15s", "metric": "busy_pods", "value": 1},
        {"at": "30s", "metric": "busy", "count": 0},
        {"at": "30s", "metric": "busy_pods", "value": 0},
    )


def test_a_rules_labels_beat_its_groups_and_those_beat_external_ones(tmp_path):
    rule = record("total", "load", labels={"a": "rule", "old": ""})
    check(
        tmp_path,
        [group(rule, labels={"a": "group", "b": "group"})],
        [pod(1, {0: 'load{a="page",old="x"} 3'})],
        {"metric": "total", "attributes": {"a": "rule", "b": "group", "c": "external", "old": None}},
        external_labels={"b": "external", "c": "external"},
    )


def test_other_rules_see_a_result_that_is_not_a_number(tmp_path):
    check(
        tmp_path,
        [group(record("ratio", "load / load")), group(record("ratios", "count(ratio)"), name="other")],
        [pod(1, {0: "load 0"})],
        {"metric": "ratio", "value": float("nan")},
        {"metric": "ratios", "value": 1},
    )


def test_a_rule_waits_for_its_range_and_for_the_rules_that_it_reads(tmp_path):
    rules = (
        record("speed", "rate(tokens_total[5m])"),
        record("total", "sum(speed) or vector(0)"),
        record("samples", "count_over_time(speed[1m])"),
        alert("Fast", "speed > 0"),
    )
    check(
        tmp_path,
        [group(*rules)],
        [counter(360)],
        {"at": "30s", "alert": "Fast"},
        *({"at": "285s", "metric": name, "count": 0} for name in ("speed", "total")),
        *({"at": "300s", "metric": name, "value": 2} for name in ("speed", "total")),
        {"at": "330s", "metric": "samples", "count": 0},
        {"at": "345s", "metric": "samples", "value": 4},
        {"warning": "", "count": 0},
    )


def test_a_range_counts_from_the_end_of_the_warm_up(tmp_path):
    late = pod(1, {}) | {"pages": [{"at": "50s", "text": "load 1"}], "scrape_interval": "1m"}
    check(
        tmp_path,
        [group(record("samples", "sum(count_over_time(load[2m]))"))],
        [pod(2, {0: "load 1"}), late],
        {"at": "140s", "metric": "samples", "count": 0},
        {"at": "155s", "metric": "samples", "value": 8 + 2},
    )


def test_a_rule_waits_for_a_later_group_that_it_reads(tmp_path):
    groups = [group(record("second", "first or vector(0)")), group(record("first", "sum(load)"), name="later")]
    check(
        tmp_path,
        groups,
        [pod(1, {0: "load 3"})],
        {"at": "0s", "metric": "second", "count": 0},
        {"at": "15s", "metric": "second", "value": 3},
    )


def test_a_rule_may_read_itself(tmp_path):
    rule = record("ticks", "(ticks + 1) or vector(1)")
    check(tmp_path, [group(rule)], [pod(1, {0: "load 3"})], {"at": "45s", "metric": "ticks", "value": 4})


def test_query_offset_reads_the_past_and_never_the_warm_up(tmp_path):
    check(
        tmp_path,
        [group(record("total", "sum(tokens_total) or vector(-1)"), query_offset="3m")],
        [counter(240)],
        {"at": "165s", "metric": "total", "count": 0},
        {"at": "240s", "metric": "total", "value": 120},
    )


def test_a_series_that_moves_between_rules_does_not_go_stale(tmp_path):
    check(
        tmp_path,
        [group(record("level", "load > 5"), record("level", "load <= 5"), record("levels", "count(level)"))],
        [pod(1, {0: "load 3", 15: "load 9", 30: "load 1"})],
        *({"at": f"{at}s", "metric": "level", "value": value} for at, value in ((15, 9), (30, 1))),
        *({"at": f"{at}s", "metric": "levels", "value": 1} for at in (15, 30)),
    )


@pytest.mark.parametrize(
    ("rules", "settings", "cause"),
    [
        (group(record("out", "load"), limit=2), {}, "it gives 3 series, and the limit of its group is 2"),
        (group(record("out", "load", labels={"a": "x"})), {}, "two series of the result have the same labels"),
        (group(record("out", "sum(load)")), {"max_samples": 2}, "more than 2 samples"),
        (group(record("out", "sum(load)")), {"max_series": 7}, "max_series keeps out some of the series"),
    ],
)
def test_a_rule_that_fails_sends_nothing_and_says_why(tmp_path, rules, settings, cause):
    page = "".join(f'load{{a="{row}"}} 1\n' for row in range(8 if "max_series" in settings else 3))
    check(tmp_path, [rules], [pod(1, {0: page})], {"metric": "out", "count": 0}, {"warning": cause}, **settings)


def test_metrics_that_no_rule_selects_take_no_room(tmp_path):
    page = "".join(f'other{{a="{row}"}} 1\n' for row in range(50)) + "load 3\nlead 4"
    groups = [group(record("total", 'sum({__name__=~"l.ad"})'))]
    check(tmp_path, groups, [pod(1, {0: page})], {"metric": "total", "value": 7}, max_series=10)


@pytest.mark.parametrize(
    ("expr", "hint"),
    [
        ("sum(vllm:num_request_waiting)", 'did you mean "vllm:num_requests_waiting"?'),
        ("absent(vllm:num_requests_wating)", 'did you mean "vllm:num_requests_waiting"?'),
        ("nothing_like_it", "no metric named nothing_like_it has arrived"),
        ('vllm:num_requests_waiting{model="llama"}', 'but some have model_name="llama"'),
        ('vllm:num_requests_waiting{model_name="Llama"}', 'did you mean "llama"?'),
        ("sum by (modelname) (vllm:num_requests_waiting)", 'did you mean "model_name"?'),
        ("wait_seconds_buckets", 'did you mean "wait_seconds_bucket"?'),
        ("rate(wait_seconds[1m])", "select its _bucket, _sum or _count"),
        ("nothing_like_it or vector(0)", "no metric named nothing_like_it has arrived"),
        ("nothing_like_it or vllm:num_requests_waiting", None),
        ("absent(nothing_like_it)", None),
        ('vllm:num_requests_waiting{model_name="qwen",job="llm",zone!="a"}', None),
        ('sum by (le, zone) (wait_seconds_bucket{le="+Inf"})', None),
    ],
)
def test_a_rule_is_told_why_it_matches_nothing(tmp_path, expr, hint):
    page = 'vllm:num_requests_waiting{model_name="llama"} 1\n# TYPE wait_seconds histogram\n'
    page += 'wait_seconds_bucket{le="+Inf"} 1\nwait_seconds_sum 1\nwait_seconds_count 1'
    expected = {"at": "2m", "warning": hint or "", "count": 1 if hint else 0}
    check(tmp_path, [group(record("out", expr))], [pod(1, {0: page})], expected)


def test_a_range_that_does_not_fit_in_memory_gives_no_result(tmp_path):
    page = "".join(f'load{{a="{row}"}} 1\n' for row in range(10))
    check(
        tmp_path,
        [group(record("samples", "sum(count_over_time(load[10m]))"))],
        [pod(1, {0: page})],
        {"at": "20m", "metric": "samples", "count": 0},
        {"at": "20m", "warning": "max_history_samples allows no more", "count": 1},
        max_history_samples=50,
    )


def test_the_history_of_results_is_limited_too(tmp_path):
    check(
        tmp_path,
        [group(record("total", "sum(load)"), record("samples", "count_over_time(total[15m])"))],
        [pod(1, {0: "load 1"})],
        {"at": "20m", "metric": "samples", "count": 0},
        {"at": "20m", "warning": "max_history_samples allows no more", "count": 1},
        max_history_samples=10,
    )
