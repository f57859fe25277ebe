"""What fuzzing, and trying ten times the size, have found. Each is kept with the right answer."""

import pytest
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from ottl_grammar.parse import parser as ottl
from ottl_grammar.parse.syntax import OttlError
from pipeline.errors import ConfigError
from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.otlp.encode import encode_batch
from pipeline.promql.errors import QueryError
from pipeline.promql.parser import parse
from pipeline.protobuf import wire
from pipeline.service.config import load
from pipeline.service.service import Service
from tests.fuzz import exposition
from tests.fuzz.limits import limited
from tests.reference.harness import PROTOBUF, protobuf_page
from tests.support.configs import changed


def nested_request(lists):
    value = b""
    for _ in range(lists):
        value = wire.message(5, wire.message(1, value))
    body = wire.text(1, "a") + wire.message(2, value)
    for field in (7, 1, 5, 2, 2, 1):  # From the attribute out to the request.
        body = wire.message(field, body)
    return body


def test_no_attribute_is_taken_that_is_too_deep_for_a_peer_to_read():
    ExportMetricsServiceRequest.FromString(encode_batch(CachingDecoder().decode(nested_request(46))))
    with pytest.raises(DecodeError, match="nested too deep"):
        CachingDecoder().decode(nested_request(47))


def test_a_native_histogram_with_a_wide_gap_is_sent_in_little_memory():
    spans = "positive_span {offset: 0 length: 1} positive_span {offset: 3900000 length: 1}"
    page = protobuf_page([f'name: "h" type: HISTOGRAM metric {{histogram {{{spans} positive_delta: [1, 0]}}}}'])

    with limited():
        (sent, error), _ = exposition.scraped([page], PROTOBUF, 1, memoize=True)

    metrics = ExportMetricsServiceRequest.FromString(sent).resource_metrics[0].scope_metrics[0].metrics
    [counts] = [one.exponential_histogram.data_points[0].positive.bucket_counts for one in metrics if one.name == "h"]
    assert (error, len(counts), counts[0], counts[-1]) == (None, 3_900_002, 1, 1)


def test_a_dash_before_a_call_is_a_minus_however_long_the_names():
    name = "a" * 8000

    tree = parse(f"{name}-{name}-max(b)", unquoted=True, joined_names=True)
    assert (tree.left.name, tree.operator, tree.right.operator) == (f"{name}-{name}", "-", "max")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (f"body_size_limit: {'9' * 400}MB", "is not a size such as"),
        ("body_size_limit: 8EB", "does not fit in 64 bits"),
        (
            f"metric_name_validation_scheme: legacy\n          relabel_configs: [{{target_label: {'a' * 100}$1-}}]",
            "is not a label name under legacy validation",
        ),
    ],
    ids=["size", "size in 64 bits", "label template"],
)
def test_an_extreme_key_of_a_job_is_a_config_error(keys, cause):
    with pytest.raises(ConfigError, match=cause), limited():
        Service(load([f"yaml:{changed('scrape_interval: 5s', keys)}"]), embedded=True)


@pytest.mark.parametrize("text", ['"' + "\\" * 200, '"a\\"'], ids=["many backslashes", "an escaped quote"])
def test_a_string_that_is_not_closed_is_refused_at_once(text):
    with pytest.raises(OttlError, match="this string is not closed"), limited():
        ottl.parse(f"name == {text}", "condition")
    for quote in "\"'":
        with pytest.raises(QueryError, match="is a quote missing"), limited():
            parse("a{b=" + text.replace('"', quote) + "}", unquoted=True)
