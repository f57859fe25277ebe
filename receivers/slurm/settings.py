"""The settings of the slurm receiver."""

import re
from typing import Literal

from pipeline.component.polling import PollingSettings
from pipeline.config.settings import Secret, Settings, at_most_one, require
from pipeline.net.settings import ClientTlsSettings, Url, check_header

_NO_TLS = ClientTlsSettings()


class ClusterSettings(Settings):
    name: str
    endpoint: Url = ""  # slurmrestd's URL. Without it, the receiver runs sinfo and squeue.
    user: str = ""
    token: Secret = ""
    token_file: str = ""
    tls: ClientTlsSettings = _NO_TLS
    local: bool = False  # Leaves out --clusters, which needs slurmdbd.

    def __post_init__(self) -> None:
        require(self.name, "must not be empty", "name")
        if self.endpoint:
            at_most_one(self, "endpoint", "local")
            at_most_one(self, "token", "token_file")
            check_header("X-SLURM-USER-NAME", self.user, "user")
            return
        for key in ("user", "token", "token_file"):
            require(not getattr(self, key), "needs an endpoint", key)
        require(self.tls == _NO_TLS, "needs an endpoint", "tls")
        # Given several clusters, Slurm would silently leave out a dead one.
        is_one_cluster = re.fullmatch(r"[^,\s\x00]+", self.name) and self.name.lower() != "all"
        require(self.local or is_one_cluster, "must be the name of one cluster, as --clusters takes it", "name")


class SlurmSettings(PollingSettings):
    clusters: tuple[ClusterSettings, ...]
    job_labels: tuple[Literal["account", "user"], ...] = ()  # Each multiplies the number of job series.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.clusters, "needs at least one cluster", "clusters")
        names = [cluster.name for cluster in self.clusters]
        for index, name in enumerate(names):
            require(name not in names[:index], f'another cluster is named "{name}" too', "clusters", index, "name")
