"""Parses a Prometheus page into a batch, with the receiver's own code."""

import time

from pipeline.data import checks
from pipeline.data.batch_view import BatchView
from pipeline.data.checks import DataError
from pipeline.errors import SettingError
from receivers.prometheus.config.settings import JobSettings, PrometheusFile, PrometheusSettings
from receivers.prometheus.convert.converter import ScrapeConverter
from receivers.prometheus.convert.scrape_cache import ScrapeCache
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.target import make_target


def parse_page(
    page: str | bytes, /, *, content_type: str | None = None, job: str = "page", instance: str = "localhost"
) -> BatchView:
    """Return what a scrape of this page would give now, without `up` and the `scrape_` series. Raises DataError.

    Without a content type, a page that ends in `# EOF` is OpenMetrics, and any other is Prometheus's text format.
    """
    body = page if isinstance(page, bytes) else checks.text(page, "a page").encode()
    if content_type is None:
        content_type = "application/openmetrics-text" if body[-7:].rstrip(b"\n").endswith(b"# EOF") else "text/plain"
    content_type = checks.text(content_type, "content_type")
    try:
        settings = JobSettings(job_name=checks.text(job, "job"), scrape_native_histograms=True)
        scraped = ScrapeJob(settings, PrometheusSettings(config=PrometheusFile(scrape_configs=(settings,))))
        target = make_target(scraped, checks.text(instance, "instance"), {})
    except SettingError as error:
        raise DataError(f"job and instance do not make a target: {error}") from None
    assert target  # Only relabelling can drop a target.
    converter = ScrapeConverter(scraped, target, ScrapeCache(), memoize=True, reports=False)
    outcome = converter.convert(converter.read(body, content_type), time.time_ns() // 10**6, 0.0)
    if outcome.error:
        raise DataError(outcome.error)
    return BatchView(outcome.batch)
