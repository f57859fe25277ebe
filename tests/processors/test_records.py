"""Log records and spans in the processors, beyond what recordings show: counts, advice, memory and sharing."""

import contextlib
import gc
import random
import re

import pytest
import yaml

from pipeline import ConfigError
from pipeline.data.attributes import Attributes
from pipeline.data.layout import Layout
from tests.docs.ottl_page import PAGE
from tests.reference.harness import request_of
from tests.reference.normalise import normalise
from tests.support.peers import Sink, free_port, labels, send_otlp
from tests.support.rig import own_metrics, pipeline, receiving, running

_NESTING = {
    "logs": ("scopeLogs", "logRecords"),
    "traces": ("scopeSpans", "spans"),
    "metrics": ("scopeMetrics", "metrics"),
}


@contextlib.asynccontextmanager
async def collector(processors, pipelines=("logs", "traces"), **options):
    """Each of the pipelines has all the processors, unless they are a map that says which."""
    port = free_port()

    async def send(signal, items, **resource):
        scopes, key = _NESTING[signal]
        entry = {"resource": {"attributes": resource}, scopes: [{"scope": {"name": "lib"}, key: items}]}
        return await send_otlp(port, request_of([entry], signal))

    async with Sink() as sink:
        config = pipeline(receiving(port), sink, processors, sending_queue={"enabled": False})
        whole = config["service"]["pipelines"].pop("metrics")
        for name in pipelines:
            chain = pipelines[name] if isinstance(pipelines, dict) else list(processors)
            config["service"]["pipelines"][name] = whole | {"processors": chain}
        async with running(config, **options) as service:
            yield send, sink, service


async def test_the_manuals_recipe_redacts():
    recipe = yaml.safe_load(re.search(r"## Redacting.*?```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
    failure = {"name": "exception", "attributes": {"exception.message": "no ann@example.com"}}
    spans = [
        {"name": "a", "attributes": {"user.id": "ann", "Authorization": "ann"}},
        {"name": "b", "events": [failure]},
        {"name": "c", "attributes": {"http.route": "/healthz"}},
    ]

    async with collector(recipe["processors"]) as (send, sink, _):
        await send("logs", [{"body": '{"to": "ann@example.com"}'}, {"body": {"to": ["ann@example.com"]}}])
        await send("traces", spans)

    assert "ann" not in str(sink.requests)
    assert [one.body.string_value for one in sink.log_records] == ['{"to": "<email>"}', '{"to":["<email>"]}']
    assert labels(sink.log_records[0]) == {"to": "<email>"}
    assert [one.name for one in sink.spans] == ["a", "b"]


async def test_editing_a_body_leaves_it_alone_for_other_pipelines():
    edits = ['delete_key(log.body["in"], "secret")', 'set(log.body["in"]["list"][0], "edited")']
    pipelines = {"logs/a": ["transform"], "logs/b": [], "logs/c": ["transform"]}

    async with collector({"transform": {"log_statements": edits}}, pipelines) as (send, sink, _):
        await send("logs", [{"body": {"in": {"secret": 1, "list": [1]}}}])

    found = sorted(("secret" in str(one), "edited" in str(one)) for one in sink.log_records)
    assert found == [(False, True), (False, True), (True, False)]


async def test_events_have_an_index_and_can_be_cleared():
    processors = {
        "filter": {"trace_conditions": ["spanevent.event_index == 1"]},
        "transform": {"trace_statements": ['clear(span.events) where span.name == "b"']},
    }
    events = [{"name": name} for name in "xyz"]

    async with collector(processors) as (send, sink, _):
        await send("traces", [{"name": "a", "events": events}, {"name": "b", "events": events}])

    assert [[event.name for event in span.events] for span in sink.spans] == [["x", "z"], []]


@pytest.mark.parametrize(
    ("processors", "message"),
    [
        (
            {"transform": {"log_statements": [{"context": "span", "statements": ["a()"]}]}},
            "one of resource, scope, log",
        ),
        ({"transform": {"log_statements": ['set(logs.body, "a")']}}, 'did you mean "log"'),
        ({"transform": {"log_statements": ["scale_metric(1.0) where log.flags == 1"]}}, "needs the metric context"),
        ({"attributes": {"actions": [{"action": "delete", "key": "a"}], "include": {"services": ["a"]}}}, "to logs"),
        (
            {"filter": {"trace_conditions": ["span.kind == 1"], "spans": {"include": {"services": ["a"]}}}},
            "cannot be set together with spans",
        ),
    ],
)
async def test_a_refusal_names_the_cause(processors, message):
    with pytest.raises(ConfigError, match=message):
        async with collector(processors, ["logs"]):
            pass


async def test_an_unused_attributes_processor_may_be_for_any_signal():
    unused = {"actions": [{"action": "delete", "key": "a"}], "include": {"match_type": "strict", "services": ["a"]}}

    async with collector({"attributes": unused}, {"logs": []}) as (send, _, _):
        assert await send("logs", [{"body": "a"}]) == "OK"


async def test_each_pipeline_counts_and_judges_only_the_rules_of_its_signal():
    statements = {
        "metric_statements": ['set(datapoint.attributes["a"], 1) where datapoint.attributes["userId"] != nil'],
        "log_statements": ['set(log.attributes["a"], 1) where log.attributes["user_id"] != nil'],
        "trace_statements": ['set(spanevent.name, "a") where spanevent.attributes["user.id"] != nil'],
    }
    lists = {"logs": {"exclude": {"match_type": "strict", "bodies": ["noise"]}}}
    events = [{"attributes": {"user.id": 1}}, {}, {}]

    async with collector({"filter": lists, "transform": statements}, list(_NESTING)) as (send, _, service):
        await send("metrics", [{"name": "m", "gauge": {"dataPoints": [{"attributes": {"userId": 1}}]}}])
        await send("logs", [{"attributes": {"user_id": 1}}] * 3 + [{}, {"body": "noise"}])
        await send("traces", [{"attributes": {"user_id": 1}, "events": events}])
        counts = {
            (rule.owner.pipeline, rule.owner.component): (rule.tried, rule.matched) for rule in service.rules.all()
        }

        assert len(service.rules.all()) == 4
        assert counts == {
            ("metrics", "transform"): (1, 1),
            ("logs", "filter"): (5, 1),
            ("logs", "transform"): (4, 3),
            ("traces", "transform"): (3, 1),
        }
        assert service.rules.update_warnings() == []
        assert own_metrics(service)["processor_filter_logs_filtered", "filter"] == 1


@pytest.mark.parametrize(
    ("statements", "advice"),
    [
        (['delete_key(log.attributes, "userId")'], 'no log record attribute is named "userId"; did you mean "user_id"'),
        (['set(log.body, resource.attributes["user_id"])'], 'log records have it; read log.attributes["user_id"]'),
        (['set(log.body, log.attributes["service.name"])'], 'write resource.attributes["service.name"]'),
        (['merge_maps(log.attributes, ParseJSON(log.body), "upsert")', 'delete_key(log.attributes, "userId")'], None),
        (['delete_key(log.attributes, "token")'], None),
        (['set(log.body, log.attributes["job"])'], None),
    ],
)
async def test_advice_speaks_of_log_records_and_only_when_sure(statements, advice):
    async with collector({"transform": {"log_statements": statements}}) as (send, _, service):
        record = {"body": '{"userId": 1}', "attributes": {"user_id": 1, "tokens": 5}}
        await send("logs", [record], **{"service.name": "shop"})
        given = [rule.warning.message for rule in service.rules.update_warnings()]

    assert [advice in message for message in given] == ([True] if advice else [])


# Between them these read and write every part of a record, and some of them fail.
_OF_BOTH = [
    'set(X.attributes["from"], Concat([resource.attributes["zone"], scope.name, X.attributes["n"]], "/"))',
    'set(X.attributes["half"], X.attributes["n"] / 2)',
    'delete_key(X.attributes, "n") where X.flags == 1',
    'set(X.flags, 1) where X.attributes["n"] == true',
    'set(resource.attributes["zone"], X.attributes["n"])',
    'set(scope.name, Concat([scope.name, "+"], ""))',
]
_STATEMENTS = {
    "log": ['set(log.body["k"], log.attributes["n"])', 'set(log.attributes["body"], log.body)', "flatten(log.body)"],
    "span": [
        'set(spanevent.attributes["n"], span.attributes["n"])',
        'set(span.attributes["n"], spanevent.name)',
        'set(span.attributes["root"], IsRootSpan())',
        'set_semconv_span_name("1.40.0") where span.flags == 0',
    ],
}
_CONDITIONS = ['X.attributes["n"] + 1 == 2', 'resource.attributes["zone"] == "b"', 'X.flags == 1 and scope.name != ""']


def random_processors(rng):
    def some(templates, context, most):
        return [one.replace("X.", f"{context}.") for one in rng.sample(templates, rng.randint(1, most))]

    def groups(context):
        return [{"statements": some(_OF_BOTH + _STATEMENTS[context], context, 1)} for _ in range(4)]

    match = rng.choice([{"attributes": [{"key": "n", "value": 1}]}, {"resources": [{"key": "zone", "value": "a"}]}])
    processors = {
        "transform": {"log_statements": groups("log"), "trace_statements": groups("span")},
        "filter": {
            "log_conditions": some(_CONDITIONS, "log", 2),
            "trace_conditions": some([*_CONDITIONS, 'spanevent.name == "x"'], "span", 2),
        },
        "attributes": {"include": match | {"match_type": "strict"}, "actions": [{"action": "hash", "key": "n"}]},
    }
    return dict(rng.sample(list(processors.items()), 3))


async def observe(seed, *, memoize):
    rng = random.Random(seed)

    def record(**own):
        attributes = rng.choice([{}, {"http.method": "GET"}, *({"n": n} for n in (1, 1.0, True, "1", 4))])
        return {"attributes": attributes, "flags": rng.randrange(2), **own}

    async with collector(random_processors(rng), memoize=memoize) as (send, sink, service):
        for _ in range(4):
            logs = [record(body=rng.choice(["a", {"m": {"n": 1}}])) for _ in range(12)]
            spans = [
                record(kind=2, parentSpanId=rng.choice(["", "01" * 8]), events=[{"name": one} for one in "xy"[: n % 3]])
                for n in range(12)
            ]
            assert await send("logs", logs, zone=rng.choice("aabc")) == "OK"
            assert await send("traces", spans, zone=rng.choice("aabc")) == "OK"
        counts = [(rule.path, rule.tried, rule.matched) for rule in service.rules.all()]
        own = {key: value for key, value in own_metrics(service).items() if key[0].startswith("processor_")}
    return normalise(sink.requests, {}), counts, own


@pytest.mark.parametrize("seed", range(20))
async def test_output_and_counts_are_the_same_with_and_without_memoizing(seed):
    memoized = await observe(seed, memoize=True)

    assert memoized[0]
    assert memoized == await observe(seed, memoize=False)


async def test_memoized_results_are_freed_with_its_batch():
    bulk = ["x" * 2000]  # The decoder's own cache is bounded by size, and holds under 200 sets like this.
    statements = ['set(log.attributes["r"], resource.attributes["run"])', 'delete_key(log.attributes, "never")']
    processors = {"transform": {"log_statements": [{"statements": [one]} for one in statements]}}
    counts = []

    async with collector(processors) as (send, _, _):
        for batch in range(1, 61):
            await send("logs", [{}, *({"attributes": {f"k{batch}-{n}": bulk}} for n in range(100))], run=batch)
            if batch in (10, 60):
                gc.collect()
                counts.append(sum(isinstance(one, Attributes | Layout) for one in gc.get_objects()))

    assert counts[1] < counts[0] + 500, "5,000 attribute sets came and went in between"
