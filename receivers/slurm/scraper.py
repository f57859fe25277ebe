"""What both ways of polling a cluster share: they record the same counts, and `up`."""

from collections.abc import Collection, Iterable
from itertools import groupby

from pipeline.component import BYTES_PER_POINT
from pipeline.component.polling import MetricsBuilder, Scraper
from receivers.slurm.counts import count
from receivers.slurm.records import Job, Node, Responses

_SUBJECTS = {
    "nodes": ("Nodes", "{node}"),
    "cpus": ("CPUs", "{cpu}"),
    "gpus": ("GPUs", "{gpu}"),
    "gpus.pending": ("GPUs that jobs wait for", "{gpu}"),
    "gpus.blocked": ("GPUs asked for by pending jobs that more GPUs would not start", "{gpu}"),
    "jobs.blocked": ("Pending jobs and array tasks that more GPUs would not start", "{job}"),
    "jobs": ("Jobs and array tasks", "{job}"),
}


class ClusterScraper(Scraper[Responses]):
    subject = "the Slurm cluster"

    def __init__(self, name: str, job_labels: Collection[str]) -> None:
        self._name, self._job_labels, self.log_fields = name, job_labels, {"cluster": name}
        self._resource = {"service.name": "slurm", "service.instance.id": name}

    def parse(self, responses: Responses) -> tuple[Iterable[Node], Iterable[Job]]:
        """Raises PollError."""
        raise NotImplementedError

    def estimate_points(self, fetched: Responses) -> int:
        return sum(map(len, fetched)) // BYTES_PER_POINT

    def record(self, fetched: Responses, metrics: MetricsBuilder) -> None:
        counts = count(*self.parse(fetched), self._job_labels)
        metrics.set_resource(self._resource)
        for (subject, is_partition), keys in groupby(sorted(counts), lambda key: (key.subject, bool(key.partition))):
            text, unit = _SUBJECTS[subject]
            if is_partition:
                points = metrics.gauge(f"slurm.partition.{subject}", f"{text}, in each partition.", unit)
            else:
                points = metrics.gauge(f"slurm.{subject}", f"{text}, each counted once.", unit)
            for key in keys:
                points.record(counts[key], key.attributes(self._name))
        self._record_up(metrics, 1.0)

    def record_failure(self, metrics: MetricsBuilder) -> None:
        metrics.set_resource(self._resource)
        self._record_up(metrics, 0.0)

    def _record_up(self, metrics: MetricsBuilder, value: float) -> None:
        """The description is the one that the prometheus receiver gives `up`."""
        metrics.gauge("up", "The scraping was successful").record(value, {"cluster": self._name})
