"""Runs generated pages through rules, and lets promtool check every result at every evaluation.

python -m tests.pipeline.connectors.rules.compare [SEED [RUNS]]    # Needs `make build/prometheus/built`.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from pipeline.cli.test.series import latest_series
from pipeline.service.config import load
from pipeline.simulation import Simulation
from pipeline.simulation.pages import read_saved
from tests.pipeline.connectors.rules.support import alert, config, group, record
from tests.support.prometheus3 import PROMTOOL
from tests.support.rig import location

STEPS, PODS, INTERVAL = 40, 3, 15
# These send nothing before this step, where Prometheus would send a number from part of their input.
FIRST_STEPS = {"alerts": 1, "speed": 4, "late": 6, "top_speed": 7}


def _groups(rng, is_version_3):
    def duration():
        return f"{rng.choice([0, 15, 20, 45, 60])}s"

    texts = {"summary": "{{ $labels.gpu }} of {{ $labels.instance }} is at {{ $value | humanize }}"}
    first = [
        record("gpu:load", "sum by (gpu) (load)", labels={"unit": "x"}),
        record("busy", "load > 4"),
        record("share", "busy / on (gpu) group_left gpu:load"),
        alert("High", "load > 3", duration(), keep_firing_for=duration(), annotations=texts),
        alert(
            "Sum", "gpu:load > 10", duration(), labels={"level": "{{ if gt $value 16.0 }}page{{ else }}mail{{ end }}"}
        ),
        alert("Down", "up == 0", duration(), keep_firing_for=duration()),
        alert("Idle", "absent(busy)", duration()),
    ]
    second = [record("alerts", "count by (alertstate) (ALERTS)"), alert("Many", "alerts > 2", duration())]
    if not is_version_3:  # 2.42 has other ranges, and no labels on a group.
        return [group(*first), group(*second, name="second")]
    second += [
        record("speed", "sum by (gpu) (rate(tokens_total[1m]))"),
        record("top_speed", "max_over_time(speed[1m])"),
        record("late", "max_over_time(sum(load offset 30s)[1m:])"),
        alert("Slow", "speed < 0.5", duration(), annotations=texts),
    ]
    return [group(*first, labels={"team": "ml"}), group(*second, name="second")]


def _scrapes(rng):
    """For each step, the samples of one pod's page. None is a scrape that fails."""
    totals, loads = dict.fromkeys("01", 0), dict.fromkeys("01", 0)
    for step in range(STEPS):
        page = {}
        for gpu in totals:
            totals[gpu] = 0 if rng.random() < 0.05 else totals[gpu] + rng.randrange(9)
            loads[gpu] = rng.randrange(9) if rng.random() < 0.4 else loads[gpu]
            if rng.random() > 0.1:
                page |= {("load", gpu): loads[gpu], ("tokens_total", gpu): totals[gpu]}
        yield None if step and rng.random() < 0.15 else page


def _input_series(pods):
    for number, scrapes in enumerate(pods):
        target = f'job="llm",instance="10.0.0.{number}:80"'
        yield {"series": f"up{{{target}}}", "values": " ".join(str(int(page is not None)) for page in scrapes)}
        for key in {key for page in scrapes for key in page or ()}:
            given = [(page or {}).get(key) for page in scrapes]
            pairs = zip(given, [None, *given], strict=False)
            values = [str(now) if now is not None else "_" if before is None else "stale" for now, before in pairs]
            yield {"series": f'{key[0]}{{gpu="{key[1]}",{target}}}', "values": " ".join(values)}


def _labels(series):
    own = {"job": series.resource.get("service.name"), "instance": series.resource.get("service.instance.id")}
    pairs = (f'{key}="{text}"' for key, text in (own | series.attributes).items() if text)
    return f"{series.metric}{{{','.join(pairs)}}}"


def _our_results(groups, pods):
    names = ["ALERTS", *(rule["record"] for one in groups for rule in one["rules"] if "record" in rule)]
    queries, alerts = [], []
    with Simulation(load([location(config({"groups": groups}))])) as simulation:
        targets = [simulation.target(simulation.job(), {}, f"10.0.0.{number}:80") for number in range(PODS)]
        for step in range(STEPS):
            for target, scrapes in zip(targets, pods, strict=True):
                lines = (f'{name}{{gpu="{gpu}"}} {value}\n' for (name, gpu), value in (scrapes[step] or {}).items())
                target.answer = None if scrapes[step] is None else read_saved("".join(lines).encode()).page
                if not step:
                    target.keep_scraping()
            simulation.advance(step * INTERVAL - simulation.clock.monotonic())
            simulation.run_due_rules()
            at, live = (
                f"{step * INTERVAL}s",
                [one for one in latest_series(simulation.exported["nop"]) if not one.is_stale],
            )
            for name in names:
                samples = [{"labels": _labels(one), "value": one.value} for one in live if one.metric == name]
                if step >= FIRST_STEPS.get(name, 0):
                    queries.append({"expr": name, "eval_time": at, "exp_samples": samples})
            for rule in (rule for rule in simulation.evaluated_rules() if rule.kind == "alerting"):
                firing = [one for one in rule.alerts() if one.state == "firing"]
                listed = [{"exp_labels": one.labels, "exp_annotations": one.annotations} for one in firing]
                alerts.append({"alertname": rule.name, "eval_time": at, "exp_alerts": listed})
    return queries, alerts


def compare(seed, promtool, *, is_version_3):
    """Return promtool's complaints, and the number of samples and firing alerts that it checked."""
    rng = random.Random(seed)
    groups, pods = _groups(rng, is_version_3), [list(_scrapes(rng)) for _ in range(PODS)]
    queries, alerts = _our_results(groups, pods)
    test = {"interval": f"{INTERVAL}s", "input_series": list(_input_series(pods))}
    suite = {
        "rule_files": ["rules.json"],
        "evaluation_interval": f"{INTERVAL}s",
        "group_eval_order": ["main", "second"],
    }
    suite |= {"tests": [test | {"promql_expr_test": queries, "alert_rule_test": alerts}]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.json").write_text(json.dumps({"groups": groups}))
        Path(folder, "test.json").write_text(json.dumps(suite | ({"fuzzy_compare": True} if is_version_3 else {})))
        run = subprocess.run([promtool, "test", "rules", "test.json"], cwd=folder, capture_output=True, check=False)
    counts = sum(len(one["exp_samples"]) for one in queries), sum(len(one["exp_alerts"]) for one in alerts)
    return (run.stdout + run.stderr).decode() if run.returncode else "", *counts


def main(seed=None, runs=20):
    seed, failed, samples, alerts = int(seed or random.randrange(10**6)), 0, 0, 0
    for one in range(seed, seed + int(runs)):
        complaints, more_samples, more_alerts = compare(one, PROMTOOL, is_version_3=True)
        failed, samples, alerts = failed + bool(complaints), samples + more_samples, alerts + more_alerts
        if complaints:
            print(f"Seed {one}: {complaints[:2000]}")
    print(f"From seed {seed}: {failed} of {runs} runs differ, over {samples:,} samples and {alerts:,} firing alerts.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
