"""Adds a scrape's lost samples to a counter, and logs an example for each metric."""

from pipeline.component import Context
from pipeline.telemetry.log import Log
from pipeline.telemetry.meters import Meter
from pipeline.telemetry.redaction import Redactor
from receivers.prometheus.losses import LossReason, SampleLosses

_DROPPED = Meter(
    "receiver_prometheus_dropped_samples", "counter", "Samples that were scraped, but are in no point.", loss=""
)
_MAX_LOGGED_METRICS = 100  # Per job and reason. A page may have new names at every scrape.
_MAX_SERIES_TEXT = 1000


def report_losses(
    losses: SampleLosses, logged: dict[LossReason, set[str]], url: str, context: Context, log: Log
) -> None:
    """`logged` holds the metrics that are already in the log. A job's targets share it, as they lose the same ones."""
    for (reason, metric), loss in losses.items():
        label = reason.name.lower()
        context.meters.count(_DROPPED, receiver=context.id, reason=label).value += loss.samples
        known = logged.setdefault(reason, set())
        if reason is LossReason.SCRAPE_FAILED:  # The scrape loop logs this one.
            continue
        is_new = metric not in known
        if is_new and len(known) >= _MAX_LOGGED_METRICS:
            if len(known) == _MAX_LOGGED_METRICS:
                known.add(metric)
                log.unsampled().warning("More metrics of this job lose samples; they are not logged", reason=label)
            continue
        known.add(metric)
        given = {name: str(value) for name, value in loss.labels.to_dict().items()}
        shown = Redactor.for_target(url, given).labels(given)
        labels = ",".join(f'{name}="{value}"' for name, value in shown.items())
        series = f"{metric}{{{labels}}}" if labels else metric
        log.unsampled().once(is_new=is_new).warning(
            "Part of a page is not used",
            cause=f"{metric}: {reason.value}",
            series=series[:_MAX_SERIES_TEXT],
            reason=label,
            samples=loss.samples,
        )
