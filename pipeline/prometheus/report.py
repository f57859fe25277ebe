"""The series that a scraper adds to each page to report on the scrape, such as `up`."""

from typing import NamedTuple


class FamilyMetadata(NamedTuple):
    type: str = "unknown"
    help: str = ""
    unit: str = ""


REPORT_METRICS = {
    "up": FamilyMetadata("gauge", "The scraping was successful"),
    "scrape_duration_seconds": FamilyMetadata("gauge", "Duration of the scrape", "seconds"),
    "scrape_samples_scraped": FamilyMetadata("gauge", "The number of samples the target exposed"),
    "scrape_samples_post_metric_relabeling": FamilyMetadata(
        "gauge", "The number of samples remaining after metric relabeling was applied"
    ),
    "scrape_series_added": FamilyMetadata("gauge", "The approximate number of new series in this scrape"),
}
EXTRA_REPORT_METRICS = ("scrape_timeout_seconds", "scrape_sample_limit", "scrape_body_size_bytes")
