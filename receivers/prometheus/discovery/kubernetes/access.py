"""Turns the settings of a `kubernetes_sd_configs` entry into an API server address and credentials."""

from dataclasses import dataclass, field

from pipeline.kubernetes.access import Access, in_cluster
from pipeline.kubernetes.kubeconfig import from_kubeconfig
from pipeline.net.http.client.signer import RequestSigner
from pipeline.net.http.prometheus_settings import HttpClientConfig
from pipeline.runtime.clock import Clock
from pipeline.telemetry.log import Log
from receivers.prometheus.config.kubernetes_settings import KubernetesSdSettings


def access_of(settings: KubernetesSdSettings, log: Log) -> Access:
    """Raises StartError."""
    if not settings.api_server:
        return from_kubeconfig(settings.kubeconfig_file) if settings.kubeconfig_file else in_cluster()
    # Keep only the HTTP settings, so that jobs with the same credentials share their watches.
    http_settings = HttpClientConfig(**settings.http_fields())
    return Access(settings.api_server, settings.tls_config.tls(), _Credentials(http_settings, log), settings.proxy())


@dataclass(frozen=True)
class _Credentials:
    settings: HttpClientConfig = field(hash=False)  # It holds dicts, which cannot be hashed.
    log: Log = field(compare=False)

    def signer(self, clock: Clock) -> RequestSigner:
        return RequestSigner(self.settings, clock, self.log)
