"""Random protobuf pages give the same requests, errors and losses with the fast paths as without them."""

import io
import math
import random
from itertools import accumulate, pairwise

import pytest
from google.protobuf import proto
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from pipeline.config.decode import Decoder
from pipeline.config.node import Node
from pipeline.data.batch import Rows
from pipeline.data.points import Buckets, ExponentialHistogram
from pipeline.otlp.encode import encode_batch
from pipeline.protobuf import wire
from receivers.prometheus.config.settings import PrometheusSettings
from receivers.prometheus.convert.converter import ScrapeConverter
from receivers.prometheus.convert.scrape_cache import ScrapeCache
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.target import make_target
from tests.reference.harness import PROTOBUF
from tests.support.peers import TEXT
from tests.support.prometheus_proto import MetricFamily

NATIVE, CUSTOM = {"scrape_native_histograms": True}, {"convert_classic_histograms_to_nhcb": True}
CLASSIC_TOO = {"always_scrape_classic_histograms": True}
JOBS = [
    {},
    NATIVE,
    NATIVE | CLASSIC_TOO,
    NATIVE | CUSTOM,
    CUSTOM | CLASSIC_TOO,
    NATIVE | CUSTOM | {"native_histogram_bucket_limit": 4},
    NATIVE | {"native_histogram_min_bucket_factor": 1.5},
    NATIVE | {"metric_relabel_configs": [{"source_labels": ["id"], "regex": "1", "action": "drop"}]},
]
ODD_INTS = [-1, 2**63 - 1, -(2**63), 2**62]
ODD_FLOATS = [-1.0, -0.0, -0.5, 0.5, 2.0**64, math.inf, math.nan]


class Pages:
    """The series mostly stay from one page to the next, the spans often do, and the values never."""

    def __init__(self, seed):
        self.seed, self.values = seed, random.Random(seed)
        self.odds = self.values.choice([0, 0, 0.003, 0.03])

    def next(self):
        self.series = random.Random(f"series {self.seed} {self.values.random() < 0.15}")
        self.spans = random.Random(f"spans {self.seed} {self.values.random() < 0.3}")
        page = io.BytesIO()
        for name in b"abc":
            kind = self.series.choice(["HISTOGRAM"] * 6 + ["GAUGE_HISTOGRAM", "COUNTER", "GAUGE", "SUMMARY"])
            forms = {form for form in ("native", "native", "classic", "exemplars") if self.series.random() < 0.6}
            forms |= {form for form in ("floats", "negative", "times") if self.series.random() < 0.2}
            metrics = [self.metric(number, forms) for number in range(self.series.randint(1, 4))]
            family = MetricFamily(name=bytes([self.odd(name, b"a")]), type=kind, metric=metrics)
            proto.serialize_length_prefixed(family, page)
        return page.getvalue()

    def odd(self, usual, unusual):
        return self.values.choice(unusual) if self.values.random() < self.odds else usual

    def count(self):
        return self.values.choice([0, 1, 100, 20_000, 2**40]) * self.values.randint(1, 3)

    def exemplar(self):
        trace = {"name": b"trace_id", "value": self.odd(self.values.randbytes(16).hex().encode(), [b"", b"\xff"])}
        time = {"seconds": self.odd(self.values.randint(1, 3), [0]), "nanos": self.odd(5_000_000, [0, -1_500_000])}
        others = [{"name": b"a", "value": b"b"}] * self.spans.randrange(self.seed % 3 + 1)
        return {"label": [trace, *others], "value": self.odd(0.5, [0]), "timestamp": self.odd(time, [None])}

    def metric(self, number, forms):
        exemplar = self.exemplar() if "exemplars" in forms else None
        return {
            "label": [{"name": b"id", "value": self.odd(b"%d" % number, [b"0", b"\xff", b"x" * 600])}],
            "timestamp_ms": self.count() if "times" in forms else 0,
            "gauge": {"value": self.count()},
            "counter": {"value": self.count(), "exemplar": exemplar},
            "summary": {
                "sample_count": self.count(),
                "quantile": [{"quantile": self.odd(0.5, ODD_FLOATS), "value": 1}],
            },
            "histogram": self.histogram(forms ^ self.odd(set(), [{"native"}, {"floats"}, {"negative"}])),
        }

    def histogram(self, forms):
        cumulative = list(accumulate(self.count() for _ in range(4)))
        fields = {"sample_count": self.odd(cumulative[-1], [0, 2**64 - 1]), "sample_sum": self.odd(1.5, ODD_FLOATS)}
        if "floats" in forms:
            fields["sample_count_float"] = self.odd(cumulative[-1], ODD_FLOATS)
        if "classic" in forms:
            fields["bucket"] = [
                {
                    "upper_bound": self.odd(bound, [1, *ODD_FLOATS]),
                    "cumulative_count": self.odd(count, [0]),
                    "cumulative_count_float": self.odd(0, ODD_FLOATS),
                    "exemplar": self.exemplar() if "exemplars" in forms and self.spans.random() < 0.5 else None,
                }
                for bound, count in zip([1, 2, 3, math.inf][: self.seed % 5], cumulative, strict=False)
            ]
        if "native" in forms:
            fields["schema"] = self.odd(self.spans.randint(-4, 8), [-53, -9, 9, 60])
            fields["zero_threshold"] = self.odd(self.spans.choice([0, 0.001, 0.001]), ODD_FLOATS)
            fields |= {"zero_count": self.count(), "zero_count_float": self.odd(0, ODD_FLOATS)}
            fields |= self.side("positive", forms) | (self.side("negative", forms) if "negative" in forms else {})
            if "exemplars" in forms:
                fields["exemplars"] = [self.exemplar() for _ in range(self.spans.randrange(3))]
        return fields

    def side(self, name, forms):
        spans = [
            {"offset": self.odd(self.spans.randint(-3, 6), [-(2**31), 2**31 - 1]), "length": self.spans.randrange(5)}
            for _ in range(self.spans.randrange(4))
        ]
        counts = [self.count() for _ in range(sum(span["length"] for span in spans))]
        spans, counts = self.odd(spans, [[]]), self.odd(counts, [[*counts, 1], counts[1:]])
        if "floats" in forms:
            return {
                f"{name}_span": spans,
                f"{name}_count": [self.odd(count / (1 + self.seed // 8 % 2), ODD_FLOATS) for count in counts],
            }
        deltas = [self.odd(later - earlier, ODD_INTS) for earlier, later in pairwise((0, *counts))]
        return {f"{name}_span": spans, f"{name}_delta": deltas}


def converter(job, *, memoize=True):
    written = {"config": {"scrape_configs": [{"job_name": "test", **job}]}}
    settings = Decoder(warn=print).block(PrometheusSettings, Node.of(written, "job"), ())
    job = ScrapeJob(settings.config.scrape_configs[0], settings)
    return ScrapeConverter(job, make_target(job, "node:9400", {}), ScrapeCache(), memoize=memoize)


def outcomes(scraper, pages, content_type=PROTOBUF):
    for turn, body in enumerate(pages):
        batch, error, losses = scraper.convert(scraper.read(body, content_type), 1_700_000_000_000 + turn, 0.01)
        yield encode_batch(batch), [repr(list(chunk.values)) for chunk in batch.chunks], error, losses


def page_of(**histogram):
    page = io.BytesIO()
    proto.serialize_length_prefixed(MetricFamily(name=b"h", type="HISTOGRAM", metric=[{"histogram": histogram}]), page)
    return page.getvalue()


@pytest.mark.parametrize("job", range(len(JOBS)))
def test_random_pages(job):
    for seed in range(25):
        source = Pages(seed * len(JOBS) + job)
        pages = [source.next() for _ in range(5)]

        fast, plain = (list(outcomes(converter(JOBS[job], memoize=one), pages)) for one in (True, False))

        assert fast == plain, seed


@pytest.mark.parametrize("job", [CUSTOM, CUSTOM | CLASSIC_TOO, CUSTOM | {"native_histogram_bucket_limit": 2}])
def test_random_text_pages_with_custom_buckets(job):
    for seed in range(60):
        source, bounds = Pages(seed), random.Random(seed).choice([[1, 2, "+Inf"], [1, 2], [2, 1], [1, 1.0], []])
        pages = []
        for _ in range(3):
            counts = [source.odd(count, ODD_FLOATS) for count in accumulate(source.count() for _ in range(3))]
            lines = [f'h_bucket{{le="{bound}"}} {count}' for bound, count in zip(bounds, counts, strict=False)]
            lines += [f"h_count {source.odd(counts[-1], [0])}"] * bool(seed % 7) + ["h_sum 1"] * bool(seed % 5)
            pages.append("\n".join(["# TYPE h histogram", *lines, ""]).encode())

        fast, plain = (list(outcomes(converter(job, memoize=one), pages, TEXT)) for one in (True, False))

        assert fast == plain, seed


def test_a_field_that_one_bucket_repeats_and_the_next_lacks_stays_with_its_own():
    twice = wire.integer(1, 1) + wire.integer(1, 2) + wire.double(2, 1)
    histogram = wire.integer(1, 2) + wire.message(3, wire.double(2, 0.5)) + wire.message(3, twice)
    family = wire.text(1, "h") + wire.integer(3, 4) + wire.message(4, wire.message(7, histogram))
    scraper = converter({})

    batch = scraper.convert(scraper.read(wire.varint(len(family)) + family, PROTOBUF), 1, 0.01).batch

    assert batch.chunks[0].values[0].counts == (0, 2, 0)


@pytest.mark.parametrize("last", [5, 2**64 - 1])
def test_a_packed_point_reads_as_an_ordinary_one(last):
    spans = [{"offset": -2, "length": 2}, {"offset": 1, "length": 4}]
    deltas = [0, 300, 0, last // 2 - 300, last // 2, 1]
    scraper = converter(NATIVE)
    body = page_of(sample_count=9, sample_sum=1.5, schema=2, positive_span=spans, positive_delta=deltas)

    batch = scraper.convert(scraper.read(body, PROTOBUF), 1, 0.01).batch

    counts, [chunk] = (300, 0, 300, last // 2, last - 1, last), batch.chunks
    expected = ExponentialHistogram(9, 1.5, 2, 0, 0.0, Buckets(-2, counts), Buckets())
    assert chunk.values[0] == next(iter(chunk.values)) == chunk.values[:1][0] == expected
    assert chunk.with_layout(chunk.layout, Rows([1, 0])).values[1] == expected
    [metric, *_] = (
        ExportMetricsServiceRequest.FromString(encode_batch(batch)).resource_metrics[0].scope_metrics[0].metrics
    )
    assert tuple(metric.exponential_histogram.data_points[0].positive.bucket_counts) == counts
