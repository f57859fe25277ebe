"""One cluster's counts as batches, with `up` and staleness markers. No I/O, no clock."""

from collections.abc import Mapping
from itertools import groupby

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk, compact
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.version import __version__
from receivers.slurm.counts import CountKey

_SCOPE = Scope("otel-pipeline/receivers/slurm", __version__)
_UP = Descriptor("up", MetricType.GAUGE, "The scraping was successful")  # As the prometheus receiver describes it.
_SUBJECTS = {
    "nodes": ("Nodes", "{node}"),
    "cpus": ("CPUs", "{cpu}"),
    "gpus": ("GPUs", "{gpu}"),
    "gpus.pending": ("GPUs that jobs wait for", "{gpu}"),
    "gpus.blocked": ("GPUs asked for by pending jobs that more GPUs would not start", "{gpu}"),
    "jobs.blocked": ("Pending jobs and array tasks that more GPUs would not start", "{job}"),
    "jobs": ("Jobs and array tasks", "{job}"),
}


class Reporter:
    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._resource = Resource(Attributes({"service.name": "slurm", "service.instance.id": cluster}))
        self._live: set[CountKey] = set()
        self._rows: dict[CountKey, Attributes] = {}
        self._layout = self._lay_out()

    def batch(self, counts: Mapping[CountKey, int] | None, time: int) -> Batch:
        """counts is None if the poll failed."""
        live = counts or {}
        sent, self._live = live.keys() | self._live, set(live)
        if sent != self._rows.keys():
            self._rows = {series: self._rows.get(series) or self._attributes(series) for series in sorted(sent)}
            self._layout = self._lay_out()
        values = [live.get(series) for series in self._rows]
        flags = [NO_RECORDED_VALUE if value is None else 0 for value in values]
        return Batch(
            [Chunk(self._layout, [*values, float(counts is not None)], time, flags=compact([*flags, 0]))], "metrics"
        )

    def _attributes(self, series: CountKey) -> Attributes:
        labels = {"cluster": self._cluster, **series._asdict()}
        return Attributes({key: value for key, value in labels.items() if value and key != "subject"})

    def _lay_out(self) -> Layout:
        metrics = [
            MetricLayout(descriptor, tuple(self._rows[series] for series in members))
            for descriptor, members in groupby(self._rows, _descriptor)
        ]
        up = MetricLayout(_UP, (Attributes({"cluster": self._cluster}),))
        return Layout(self._resource, (ScopeLayout(_SCOPE, (*metrics, up)),))


def _descriptor(series: CountKey) -> Descriptor:
    words, unit = _SUBJECTS[series.subject]
    if series.partition:
        return Descriptor(f"slurm.partition.{series.subject}", MetricType.GAUGE, f"{words}, in each partition.", unit)
    return Descriptor(f"slurm.{series.subject}", MetricType.GAUGE, f"{words}, each counted once.", unit)
