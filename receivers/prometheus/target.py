"""Relabels a discovered address and its labels into a scrape target."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode

from pipeline.config.settings import require
from pipeline.gocompat import is_local, split_host_port
from pipeline.prometheus.durations import read_interval
from pipeline.prometheus.page import HistogramOptions
from pipeline.prometheus.relabel import Labels
from receivers.prometheus.job import HISTOGRAM_KEYS, ScrapeJob

_META = "__meta_kubernetes_"
# If several labels map to one attribute, the last one present wins.
_KUBERNETES_ATTRIBUTES = {
    "pod_name": "k8s.pod.name",
    "pod_uid": "k8s.pod.uid",
    "pod_container_name": "k8s.container.name",
    "namespace": "k8s.namespace.name",
    "endpoint_node_name": "k8s.node.name",
    "pod_node_name": "k8s.node.name",
    "node_name": "k8s.node.name",
}
_CONTROLLERS = {"ReplicaSet", "DaemonSet", "StatefulSet", "Job", "CronJob"}
_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "False", "FALSE"), False
)


class Target(NamedTuple):
    identity: tuple[tuple[str, str], ...]  # Targets of a job that have the same identity are scraped once.
    url: str
    labels: Labels  # The labels that are added to every sample.
    interval: float
    timeout: float
    discovered_attributes: Labels
    histograms: HistogramOptions

    @property
    def key(self) -> int:
        return key_of(self.identity)

    def resource_attributes(self, job: str, instance: str) -> Labels:
        host, port = split_host_port(instance) or (instance, "")
        address = {} if is_local(host) else {"server.address": host}
        return {
            "service.name": job,
            **address,
            "service.instance.id": instance,
            "server.port": port,
            **self.discovered_attributes,
        }


def key_of(identity: Hashable) -> int:
    """Return the integer that identifies a target on its resources. It is cheaper to hash than the tuple."""
    return hash(identity)


def make_target(job: ScrapeJob, address: str, group_labels: Mapping[str, str]) -> Target | None:
    """Return None if the job's rules drop the target. Raises SettingError if it cannot be scraped."""
    discovered = job.discovered_labels(address, group_labels)
    labels = dict(discovered)
    is_kept, hits = job.target_rules.apply(labels)
    if rule_group := job.target_rules.rule_group:
        rule_group.hits += hits
    if not is_kept:
        return None
    address = labels.get("__address__", "")
    require(address, "relabelling left it with no address")
    require("/" not in address, "its address is not of the form host:port")
    require("__unix_socket__" not in labels, "__unix_socket__ is not supported")
    # These two are not part of the identity, so that a new interval does not make the target's series stale.
    interval, timeout = (read_interval(labels.pop(name, "")) for name in ("__scrape_interval__", "__scrape_timeout__"))
    require(0 < timeout <= interval, "its scrape timeout must be positive, and no longer than its interval")
    labels.setdefault("instance", address)
    identity = tuple(sorted(pair for pair in labels.items() if not pair[0].startswith("__meta_")))
    public = {name: value for name, value in identity if not name.startswith("__")}
    histograms = HistogramOptions(*(_boolean_label(job, labels, key) for key in HISTOGRAM_KEYS))
    return Target(
        identity, _url(job, labels), public, interval, timeout, _discovered_attributes(discovered), histograms
    )


def _boolean_label(job: ScrapeJob, labels: Labels, key: str) -> bool:
    text = labels.get(f"__{key}__")
    require(text is None or text in _BOOLEANS, f'its label __{key}__ is "{text}", not true or false')
    return _BOOLEANS[text] if text else bool(getattr(job.settings, key))


def _url(job: ScrapeJob, labels: Labels) -> str:
    params = dict(job.settings.params)
    for label, value in labels.items():
        if (name := label.removeprefix("__param_")) != label:
            params[name] = (value, *params.get(name, ())[1:])
    path = quote(labels.get("__metrics_path__", "").removeprefix("/"), safe="/$&+,:;=@")
    query = urlencode(sorted(params.items()), doseq=True)
    return f"{labels.get('__scheme__', '')}://{labels['__address__']}/{path}" + (f"?{query}" if query else "")


def _discovered_attributes(discovered: Labels) -> Labels:
    """Derive resource attributes from the labels as they were before relabelling."""
    attributes = {"url.scheme": discovered["__scheme__"]}
    attributes |= {
        key: discovered[_META + name] for name, key in _KUBERNETES_ATTRIBUTES.items() if _META + name in discovered
    }
    kind, name = (discovered.get(f"{_META}pod_controller_{part}", "") for part in ("kind", "name"))
    return attributes | ({f"k8s.{kind.lower()}.name": name} if kind in _CONTROLLERS and name else {})
