"""Turns the settings of a `kubernetes_sd_configs` entry into an API server address and credentials."""

from dataclasses import dataclass, field, fields

from pipeline.kubernetes.access import Access, in_cluster
from pipeline.kubernetes.kubeconfig import from_kubeconfig
from pipeline.runtime.clock import Clock
from pipeline.telemetry.log import Log
from receivers.prometheus.config.http_settings import HttpSettings
from receivers.prometheus.config.kubernetes_settings import KubernetesSdSettings
from receivers.prometheus.scrape.client import Signer


def access_of(settings: KubernetesSdSettings, log: Log) -> Access:
    """Raises StartError."""
    if not settings.api_server:
        return from_kubeconfig(settings.kubeconfig_file) if settings.kubeconfig_file else in_cluster()
    # Keep only the HTTP settings, so that jobs with the same credentials share their watches.
    client_keys = HttpSettings(**{one.name: getattr(settings, one.name) for one in fields(HttpSettings)})
    return Access(settings.api_server, settings.tls_config.tls(), _Credentials(client_keys, log), settings.proxy())


@dataclass(frozen=True)
class _Credentials:
    settings: HttpSettings = field(hash=False)  # It holds dicts, which cannot be hashed.
    log: Log = field(compare=False)

    def signer(self, clock: Clock) -> Signer:
        return Signer(self.settings, clock, self.log)
