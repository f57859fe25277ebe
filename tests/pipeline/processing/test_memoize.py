"""Memoization changes what a scrape costs, and nothing else."""

import asyncio
import gc
import logging
import random
from collections import Counter

import pytest

from pipeline.data.attributes import Attributes
from pipeline.data.layout import Layout
from pipeline.prometheus.report import FamilyMetadata
from tests.reference.normalise import normalise
from tests.support.peers import OPENMETRICS, TEXT, Sink, http_server, page
from tests.support.rig import own_metrics, pipeline, running, scraping

# Between them these read and write every part of the data, and some of them fail.
STATEMENTS = [
    'set(datapoint.attributes["svc"], datapoint.attributes["pod"])',
    'replace_pattern(datapoint.attributes["pod"], "(.*)-[^-]+", "$1")',
    'delete_key(datapoint.attributes, "gpu") where metric.name == "load"',
    'set(datapoint.attributes["from"], Concat([metric.name, resource.attributes["zone"], scope.name], "/"))',
    'set(datapoint.attributes["n"], 1) where datapoint.attributes["gpu"] == "0"',
    'set(datapoint.attributes["n"], 1.0) where datapoint.attributes["gpu"] == "1"',
    'set(datapoint.attributes["n"], true) where datapoint.attributes["gpu"] == "2"',
    'keep_keys(datapoint.attributes, ["n", "pod"])',
    'set(datapoint.attributes["half"], datapoint.attributes["n"] / 2)',
    'set(datapoint.attributes["hot"], true) where datapoint.value_double > 5.0',
    'set(datapoint.attributes["stale"], datapoint.flags)',
    'set(datapoint.attributes["typed"], metric.type)',
    "set(datapoint.value_double, datapoint.value_double * 2.0)",
    'set(datapoint.value_double, datapoint.value_double / 100) where datapoint.attributes["n"] == 1',
    'set(datapoint.start_time_unix_nano, 0) where metric.name == "work_total"',
    'set(datapoint.cache["x"], Concat([datapoint.cache["x"], datapoint.attributes["gpu"]], ""))',
    'set(datapoint.attributes["cached"], datapoint.cache["x"])',
    'set(resource.attributes["zone"], datapoint.attributes["pod"])',
    'set(metric.unit, Concat([metric.unit, datapoint.attributes["gpu"]], ""))',
    'set(metric.name, resource.attributes["zone"]) where metric.name == "work_total"',
    'set(scope.attributes["seen"], metric.name)',
    'set(resource.attributes["marked"], true)',
]
CONDITIONS = [
    'metric.name == "work_total"',
    'datapoint.attributes["pod"] == nil and metric.name != "up"',
    'IsMatch(datapoint.attributes["pod"], "^b")',
    'metric.name == "load" and datapoint.value_double < 3.0',
    'datapoint.attributes["n"] + 1 == 2',
    'resource.attributes["zone"] == "z1"',
    'metric.name != "up" and HasAttrKeyOnDatapoint("hot")',
]
# These need the metric context, so they get groups of their own.
METRIC_STATEMENTS = [
    'copy_metric("twin") where metric.name == "load"',
    'convert_gauge_to_sum("delta", true) where metric.name == "load"',
    'convert_sum_to_gauge() where metric.name != "up"',
    'scale_metric(2.0, "x") where metric.name == "twin"',
    'aggregate_on_attributes("max", ["pod"]) where metric.name != "up"',
    'aggregate_on_attribute_value("sum", "gpu", ["0", "1"], "low") where metric.name != "up"',
    'extract_count_metric(true) where metric.name != "up"',
    'extract_percentile_metric(50.0) where metric.name == "wait"',
]
TRANSFORMS = [
    {"include": "^(lo|wo)", "match_type": "regexp", "action": "update", "new_name": "$$1"},
    {"include": "load", "experimental_match_labels": {"gpu": "1"}, "action": "insert", "new_name": "one"},
    {"include": "wait", "action": "group", "group_resource_labels": {"zone": "waiting"}},
    {"include": "(ad|rk)", "match_type": "regexp", "action": "combine", "new_name": "all", "aggregation_type": "sum"},
    *(
        {"include": "load", "action": "update", "operations": [operation]}
        for operation in (
            {"action": "delete_label_value", "label": "pod", "label_value": "a-1"},
            {"action": "update_label", "label": "gpu", "new_label": "n"},
            {"action": "toggle_scalar_data_type"},
            {"action": "aggregate_labels", "label_set": [], "aggregation_type": "median"},
        )
    ),
]
RATIO = {"name": "ratio", "type": "calculate", "metric1": "work_total", "metric2": "load", "operation": "divide"}
RULES = [
    {"source_labels": ["gpu"], "regex": "2", "action": "drop"},
    {"regex": "gpu", "action": "labeldrop"},
    {"source_labels": ["__name__", "gpu"], "regex": "load;1", "target_label": "__name__", "replacement": "work_total"},
]


def random_reshaping(rng, mode):
    groups = [{"statements": rng.sample(METRIC_STATEMENTS, rng.randint(1, 3))} for _ in range(rng.randint(1, 2))]
    return rng.choice(
        [
            ("transform", {"error_mode": mode, "metric_statements": groups}),
            ("metrics_transform", {"transforms": rng.sample(TRANSFORMS, rng.randint(1, 3))}),
            ("groupbyattrs", {"keys": rng.sample(["pod", "gpu", "n"], rng.randint(0, 2))}),
            ("metricsgeneration", {"rules": [RATIO]}),
        ]
    )


def random_processors(rng):
    processors = {}
    for number in range(rng.randint(1, 4)):
        mode = rng.choice(["ignore"] * 6 + ["silent", "propagate"])
        if rng.random() < 0.4:
            kind, settings = random_reshaping(rng, mode)
            processors[f"{kind}/{number}"] = settings
        elif rng.random() < 0.35:
            processors[f"filter/{number}"] = {
                "error_mode": mode,
                "metric_conditions": rng.sample(CONDITIONS, rng.randint(1, 2)),
            }
        else:
            groups = [{"statements": rng.sample(STATEMENTS, rng.randint(1, 6))} for _ in range(rng.randint(1, 3))]
            processors[f"transform/{number}"] = {"error_mode": mode, "metric_statements": groups}
    if rng.random() < 0.4:
        items = list(processors.items())
        items.insert(
            rng.randint(0, len(items)),
            ("batch", {"timeout": "0s", "send_batch_size": 0, "send_batch_max_size": rng.randint(3, 9)}),
        )
        return dict(items)
    return processors


def random_pages(rng, count):
    """Mostly the same series with new numbers; now and then other series, or a failure."""
    pods, zone, kind, is_open, timed = ["a-1", "b-1", ""], "z0", "gauge", False, False
    for _ in range(count):
        match rng.randrange(16):
            case 0 | 1 | 2:
                pods[rng.randrange(3)] = rng.choice(["", "a-1", "a-2", "b-1", "c-1"])
            case 3:
                zone = f"z{rng.randrange(3)}"
            case 4:
                kind = rng.choice(["gauge", "counter"])
            case 5:
                is_open = not is_open
            case 6:
                timed = not timed
        labels = [f'gpu="{gpu}",pod="{pod}"' for gpu, pod in enumerate(pods)]
        buckets = sorted(rng.choices(range(9), k=3), reverse=rng.random() < 0.1)
        lines = [f'target_info{{zone="{zone}"}} 1', f"# TYPE load {kind}"]
        lines += [f"load{{{text}}} {rng.choice([*range(9), 0.5, 'NaN', '+Inf'])}" for text in labels]
        lines += [f"work_total{{{text}}} {rng.randrange(99)}" + (" 1600000000" if timed else "") for text in labels]
        lines += ["# TYPE wait histogram", f'wait_bucket{{le="1",{labels[0]}}} {buckets[0]}']
        lines += [f'wait_bucket{{le="2",{labels[0]}}} {buckets[1]}', f"wait_count{{{labels[0]}}} {buckets[2]}"]
        if is_open and rng.random() < 0.3:
            lines[-2] += ' # {who="me"} 1.5'
        if rng.random() < 0.12:
            row = rng.randrange(len(lines))
            lines[row] = rng.choice(
                [lines[row] + "_0", lines[row] + "e999", "7", lines[row].rpartition(" ")[0] + " -NaN"]
            )
        text = "\n".join([*lines, "# EOF", ""])
        yield {
            "body": text,
            "content_type": OPENMETRICS if is_open else TEXT,
            "status": 500 if rng.random() < 0.06 else 200,
        }


async def observe(pages, processors, job, caplog, *, memoize):
    """All that can be seen of a run, at the moment that the last page has gone through."""
    caplog.clear()
    remaining, seen = iter(pages), asyncio.get_running_loop().create_future()

    async def serve(_):
        if entry := next(remaining, None):
            return page(**entry)
        if not seen.done():
            # How often a failure is repeated in the log goes by the clock.
            problems = {
                (r.args[0].partition("\t")[0], str(r.fields.get("error")), r.fields.get("cause"))
                for r in caplog.records
                if r.levelno > logging.INFO
            }
            failures = Counter()
            for record in caplog.records:
                failures[record.fields.get("statement"), record.fields.get("condition")] += record.fields.get(
                    "times", 0
                )
            counts = {key[:3]: value for key, value in own_metrics(service).items()}
            counts |= {(rule.path, rule.text): (rule.tried, rule.matched) for rule in service.rules.all()}
            seen.set_result((list(sink.requests), counts, problems, +failures))
        return page("")

    async with Sink() as sink, http_server(serve) as port:
        config = pipeline(scraping(port, **job), sink, processors, sending_queue={"enabled": False})
        async with running(config, {"service::telemetry::logs::sampling::enabled": False}, memoize=memoize) as service:
            requests, *rest = await asyncio.wait_for(seen, 60)
    return normalise(requests, {port: "PORT"}), *rest


@pytest.mark.parametrize("seed", range(60))
async def test_output_counters_and_errors_are_the_same_with_and_without(seed, caplog):
    rng = random.Random(seed)
    pages, processors = list(random_pages(rng, 30)), random_processors(rng)
    # A duration is no number that a rule could be held to.
    processors = {"filter/duration": {"metric_conditions": ['metric.name == "scrape_duration_seconds"']}, **processors}
    job = {"metric_relabel_configs": rng.sample(RULES, rng.choice([0, 0, 1, 2]))}
    job |= {"scrape_interval": "1s", "sample_limit": rng.choice([0, 0, 0, 9])}

    memoized = await observe(pages, processors, job, caplog, memoize=True)
    plain = await observe(pages, processors, job, caplog, memoize=False)

    assert (
        memoized[1]["receiver_accepted_metric_points", "prometheus", "http"]
        or memoized[1]["receiver_refused_metric_points", "prometheus", "http"]
    )
    assert memoized == plain


@pytest.mark.parametrize("sample_limit", [0, 5], ids=["working", "failing"])
async def test_memoized_results_are_freed_with_its_series(sample_limit):
    counts, done = [], asyncio.Event()
    scrapes = iter(range(1, 10**6))

    async def serve(_):
        scrape = next(scrapes)
        if scrape in (100, 300):  # By then the caches that have a bound have reached it.
            gc.collect()
            counts.append(sum(isinstance(one, Attributes | Layout | FamilyMetadata) for one in gc.get_objects()))
        if scrape == 300:
            done.set()
        return page(
            "".join(f'# TYPE m{scrape}_{n} gauge\nm{scrape}_{n}{{pod="p-{scrape}-{n}"}} 1\n' for n in range(50))
        )

    async with Sink() as sink, http_server(serve) as port:
        processors = {"transform": {"metric_statements": STATEMENTS[:2]}}
        async with running(pipeline(scraping(port, scrape_interval="1s", sample_limit=sample_limit), sink, processors)):
            await asyncio.wait_for(done.wait(), 60)

    assert counts[1] < counts[0] + 3000, "10,000 series came and went in between"
