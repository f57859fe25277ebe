"""A layout of unusual shape costs in proportion to its size, and is freed after use."""

import gc
import tracemalloc
from collections import Counter

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from exporters.debug import detailed
from ottl_grammar.groups import Group, statement_step
from pipeline.data.attributes import NO_ATTRIBUTES, Attributes
from pipeline.data.batch import Batch, Chunk
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout
from pipeline.processing.memoize import runner_for
from tests.support.otlp import encode_chunk


def gauge(name, *points, description=""):
    return MetricLayout(Descriptor(name, MetricType.GAUGE, description), tuple(map(Attributes, points)))


def chunk_of(*scopes, resource=NO_ATTRIBUTES):
    layout = Layout(Resource(resource), tuple(ScopeLayout(Scope("s"), tuple(one)) for one in scopes))
    return Chunk(layout, [1.0] * layout.size, 9)


def runner(statement):
    return runner_for(statement_step(Group(context="datapoint"), [statement], "ignore"), memoize=True)


def kept_after(work):
    tracemalloc.start()
    try:
        work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_many_empty_metrics_and_scopes_are_encoded_between_the_points():
    """To add each to the bytes before it would copy 50 GB here."""
    empty = [gauge("m" * 1000)] * 10_000
    chunk = chunk_of([gauge("first", {}), *empty], *[[]] * 1000, [*empty[:2], gauge("last", {}, {})], [])

    (resource,) = ExportMetricsServiceRequest.FromString(encode_chunk(chunk)).resource_metrics

    found = [[(one.name, len(one.gauge.data_points)) for one in scope.metrics] for scope in resource.scope_metrics]
    assert found == [[(one.name, len(points)) for one, points in metrics] for _, metrics in chunk.layout.scopes]


class HashCountingAttributes(Attributes):
    times_hashed = 0

    def __hash__(self):
        self.times_hashed += 1
        return super().__hash__()


def test_a_rule_that_reads_the_resource_hashes_it_once_for_all_its_metrics():
    run = runner('set(attributes["at"], Concat([resource.attributes["zone"], scope.name, metric.name], "/"))')
    resource = HashCountingAttributes({"zone": "z"})
    chunk = chunk_of(*[[gauge("a", {}), gauge("b", {})]] * 20, resource=resource)

    result = run(chunk, Counter())

    assert [metric.points[0].to_dict()["at"] for metric in result.layout.metrics()] == ["z/s/a", "z/s/b"] * 20
    assert resource.times_hashed == 1


def test_errors_that_quote_the_data_are_not_kept():
    run = runner('set(attributes["b"], ParseJSON("{}")[attributes["key"]])')

    def work():
        for turn in range(30):
            key, problems = f"{turn}{'x' * 100_000}", Counter()
            run(chunk_of([gauge("m", {"key": key})]), problems)
            assert [key in str(problem) for problem in problems] == [True]

    assert kept_after(work) < 1 << 20, "3 MB of errors went through"


def test_debug_does_not_keep_ever_new_long_descriptions():
    def work():
        for turn in range(60):
            text = f"{turn}{'x' * 200_000}"
            assert text in detailed.render(
                Batch([chunk_of([gauge("a", {}), gauge("b", {}, description=text)])], "metrics")
            )

    assert kept_after(work) < 10 << 20, "12 MB of text went through, in several forms"
