"""Exemplars are converted a column at a time. Each comes out as it would alone on its page."""

import random

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.fuzz.exposition import scraped
from tests.support.peers import OPENMETRICS

TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "B7AD6B7169203331"
NOW = 1_700_000_000 * 10**9
NAMES = ["trace_id", "span_id", "Trace_ID", "user", "a"]
ODD_TEXTS = ["", "abc", "0" * 32, "0" * 16, TRACE[:30] + "  ", TRACE + "00", TRACE[:30], "g" * 32, SPAN, "é" * 200]


def exemplars_of(*pages):
    """For each page, the exemplars of each of its points."""
    bodies, found = [f"{page}# EOF\n".encode() for page in pages], []
    for request, error in scraped(bodies, OPENMETRICS, 0, memoize=True)[:-1]:
        assert error is None
        metrics = ExportMetricsServiceRequest.FromString(request).resource_metrics[0].scope_metrics[0].metrics
        points = [point for one in metrics for point in [*one.sum.data_points, *one.histogram.data_points]]
        found.append([list(map(fields, point.exemplars)) for point in points])
    return found


def fields(exemplar):
    attributes = [(pair.key, pair.value.string_value) for pair in exemplar.filtered_attributes]
    return exemplar.as_double, exemplar.time_unix_nano, exemplar.trace_id.hex(), exemplar.span_id.hex(), attributes


def counters(ends):
    return "# TYPE c counter\n" + "".join(f'c_total{{n="{at}"}} 1{end}\n' for at, end in enumerate(ends))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("", ("", "", [])),
        (f'trace_id="{TRACE}",span_id="{SPAN}"', (TRACE, SPAN.lower(), [])),
        (f'z="1",TRACE_ID="{TRACE}",a=""', (TRACE, "", [("a", ""), ("z", "1")])),
        (f'trace_id="{"0" * 32}",span_id=""', ("", "", [("trace_id", "0" * 32)])),
        (f'trace_id="{TRACE[:30]}  "', ("", "", [("trace_id", f"{TRACE[:30]}  ")])),
        (f'trace_id="{TRACE}",trace_id="x",a="2",a="1"', (TRACE, "", [("a", "2"), ("trace_id", "x")])),
    ],
)
def test_valid_ids_become_ids_and_other_labels_attributes(labels, expected):
    assert exemplars_of(counters([f" # {{{labels}}} 0.5"])) == [[[(0.5, NOW, *expected)]]]


def test_exemplars_that_come_and_go_are_each_sent_as_when_alone():
    chance = random.Random(1)

    def end(names):
        usual = [SPAN if name == "span_id" else TRACE for name in names]
        texts = [chance.choice(ODD_TEXTS) if chance.random() < 0.1 else text for text in usual]
        labels = ",".join(f'{name}="{text}"' for name, text in zip(names, texts, strict=True))
        return f" # {{{labels}}} {chance.random()} {chance.randrange(-5, 10**9)}.25" if chance.random() < 0.8 else ""

    for _ in range(25):
        forms = [chance.choices(NAMES, k=chance.randrange(4)) for _ in range(chance.randint(1, 3))]
        pages = [[end(chance.choice(forms)) for _ in range(5)] for _ in range(4)]
        alone = [[exemplars_of(counters([one]))[0][0] for one in ends] for ends in pages]
        assert exemplars_of(*map(counters, pages)) == alone, pages


def test_a_histogram_gets_the_exemplars_of_its_own_lines_that_share_its_timestamp():
    page = """# TYPE h histogram
h_bucket{{n="a",le="1"}} 1 50 # {{}} 1
h_bucket{{n="b",le="1"}} 1 60 # {{}} 2
h_bucket{{n="a",le="2"}} 1 {} # {{}} 3 7
h_count{{n="a"}} 1 50
h_count{{n="b"}} 1 60
"""
    first, second, third = ((value, time * 10**9, "", "", []) for value, time in [(1, 50), (2, 60), (3, 7)])
    assert exemplars_of(page.format(50), page.format(51)) == [[[first, third], [second]], [[first], [second]]]
