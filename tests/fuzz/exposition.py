"""Pages in a row from one target. The first byte chooses the format and the job; BREAK separates the pages."""

from functools import cache

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from pipeline.config.decode import Decoder
from pipeline.config.node import Node
from pipeline.otlp.encode import encode_batch
from receivers.prometheus.config.settings import PrometheusSettings
from receivers.prometheus.convert.converter import ScrapeConverter
from receivers.prometheus.convert.scrape_cache import ScrapeCache
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.target import make_target
from tests.fuzz.recorded import specs
from tests.reference.harness import PROTOBUF, protobuf_page
from tests.support.peers import OPENMETRICS, TEXT

BREAK = b"\xfe\xfe"
WORDS = (
    *(BREAK, "# HELP ", "# TYPE ", "# UNIT ", "# EOF\n", " # {", '="', '",', '"} ', "\\n", '\\"', "\\\\", "\r\n"),
    *("counter", "gauge", "histogram", "gaugehistogram", "summary", "info", "stateset", "unknown", "untyped"),
    *("_bucket", "_count", "_sum", "_total", "_created", "_info", 'le="', 'quantile="', "target_info", "up"),
    *("__name__", "job", "instance", "otel_scope_name", "trace_id", "span_id", "exported_"),
    *("NaN", "+Inf", "-Inf", "-0", "1e308", "1e999", "0x1p-2", "9223372036854775807", "18446744073709551616"),
    *(b"\0\0\0\0\0\0\xf0\x7f", b"\0\0\0\0\0\0\xf8\x7f", b"\0\0\0\0\0\0\xf0\xff", b"\xff" * 9 + b"\x01"),
)

_FORMATS = {"text": TEXT, "openmetrics": OPENMETRICS, "protobuf": PROTOBUF}
_JOBS = (
    {},
    {"scrape_native_histograms": True, "always_scrape_classic_histograms": True, "track_timestamps_staleness": True},
    {"convert_classic_histograms_to_nhcb": True, "honor_labels": True, "honor_timestamps": False},
    {
        "scrape_native_histograms": True,
        "native_histogram_bucket_limit": 3,
        "native_histogram_min_bucket_factor": 1.5,
        "sample_limit": 12,
        "label_limit": 8,
        "label_value_length_limit": 40,
        "metric_name_validation_scheme": "legacy",
        "metric_relabel_configs": [
            {"source_labels": ["a"], "regex": "2", "action": "drop"},
            {"source_labels": ["b"], "regex": "(.+)", "target_label": "__name__"},
            {"regex": "c(.*)", "action": "labelmap"},
        ],
    },
)
_CHOICES = [(name, job) for name in _FORMATS for job in range(len(_JOBS))]
_NOW_MS = 1_700_000_000_000


def run(data):
    """A bad page is a failed scrape, so nothing may be raised. Memoization must change nothing."""
    name, job = _CHOICES[data[0] % len(_CHOICES) if data else 0]
    pages = data[1:].split(BREAK)
    memoized, plain = (scraped([*pages, pages[-1]], _FORMATS[name], job, memoize=one) for one in (True, False))
    assert memoized == plain
    for request, _ in memoized:
        ExportMetricsServiceRequest.FromString(request)


def scraped(pages, content_type, job, *, memoize):
    converter, sent = ScrapeConverter(*job_and_target(job), ScrapeCache(), memoize=memoize), []
    for turn, body in enumerate(pages):
        outcome = converter.convert(converter.read(body, content_type), _NOW_MS + turn * 1000, 0.01)
        sent.append((encode_batch(outcome.batch), outcome.error))
    return [*sent, (encode_batch(converter.end_of_run_staleness(_NOW_MS + len(pages) * 1000)), None)]


@cache
def job_and_target(number):
    written = {"config": {"scrape_configs": [{"job_name": "fuzz", **_JOBS[number]}]}}
    settings = Decoder(warn=print).block(PrometheusSettings, Node.of(written, "job"), ())
    job = ScrapeJob(settings.config.scrape_configs[0], settings)
    return job, make_target(job, "node:9400", {"pod": "exporter"})


def seeds():
    for spec in (spec for spec in specs() if "pages" in spec):
        name, pages = spec.get("format", "text"), BREAK.join(map(_body, spec["pages"][:3]))
        for number, choice in enumerate(_CHOICES):
            if choice[0] == name and (choice[1] == 0 or name == "protobuf" or b"histogram" in pages):
                yield bytes([number]) + pages


def _body(entry):
    if not isinstance(entry, dict):
        entry = {"body": entry} if isinstance(entry, str) else {"families": entry}
    text = entry.get("body", "").encode(entry.get("charset", "utf-8"))
    return text + protobuf_page(entry.get("families", ())) + bytes.fromhex(entry.get("hex", ""))
