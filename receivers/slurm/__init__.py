"""Polls Slurm clusters for their nodes, CPUs, GPUs and jobs.

`commands` and `rest` fetch from a cluster and parse the responses into `records`.
`counts` adds the records up, and `scraper` records the counts as metrics.
"""

from collections.abc import Iterator

from pipeline.component.polling import PollingReceiver
from pipeline.version import __version__
from receivers.slurm.commands import CommandScraper
from receivers.slurm.rest import RestScraper
from receivers.slurm.scraper import ClusterScraper
from receivers.slurm.settings import SlurmSettings


class SlurmReceiver(PollingReceiver):
    Settings = SlurmSettings
    SCOPE = ("otel-pipeline/receivers/slurm", __version__)
    settings: SlurmSettings

    def scrapers(self) -> Iterator[ClusterScraper]:
        for cluster in self.settings.clusters:
            scraper_class = RestScraper if cluster.endpoint else CommandScraper
            yield scraper_class(cluster, self.settings.job_labels, self.context)
