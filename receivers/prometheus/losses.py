"""Counts the scraped samples that end up in no point, by reason and metric."""

import enum
from typing import NamedTuple

from pipeline.data.attributes import Attributes


class LossReason(enum.Enum):
    """The lower-cased name is the counter's `reason` label. The value is the cause in the log."""

    DUPLICATE_LINE = "a series is on the page twice; the first is used"
    DUPLICATE_IN_HISTOGRAM = "a histogram has a bound, its count or its sum twice; one of each is used"
    IDENTICAL_SERIES = "several series have the same name and labels after relabelling; the last is used"
    TIMESTAMP_TOO_NEW = "a timestamp is over 10 minutes ahead"
    MIXED_TIMESTAMPS = "samples of one series have different timestamps; only those with the first are used"
    INVALID_BOUND = "the le of a bucket, or the quantile of a summary, is missing or not a number"
    INVALID_HISTOGRAM = "a histogram's buckets fall or do not fit its count or sum, or a count is out of range"
    UNUSED_CREATED = "a _created sample has no point to give a start time to"
    SCRAPE_FAILED = "the scrape failed"


class Loss(NamedTuple):
    samples: int
    labels: Attributes  # The labels of the first series that lost a sample.


class SampleLosses(dict[tuple[LossReason, str], Loss]):
    def add(self, reason: LossReason, metric: str, labels: Attributes, samples: int = 1) -> None:
        before = self.get((reason, metric))
        self[reason, metric] = Loss(before.samples + samples, before.labels) if before else Loss(samples, labels)

    def add_all(self, other: "SampleLosses") -> None:
        for (reason, metric), loss in other.items():
            self.add(reason, metric, loss.labels, loss.samples)
