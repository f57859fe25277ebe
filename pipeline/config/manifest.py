"""The Collector config inside a Kubernetes manifest."""

from collections.abc import Callable, Iterable

from pipeline.config.node import Node, merge
from pipeline.config.yaml_reader import read_documents
from pipeline.errors import ConfigError

_KIND = "OpenTelemetryCollector"
_JOB_KEYS = ("scrape_configs", "scrape_config_files")


def is_kubernetes_object(document: Node) -> bool:
    return bool(document.find("apiVersion") and document.find("kind"))


def config_of(documents: Iterable[Node], source: str, warn: Callable[[str], None]) -> Node:
    objects = [item for document in documents for item in objects_in(document)]
    collectors = [item for item in objects if _text(item, "kind") == _KIND]
    if len(collectors) != 1:
        found = ", ".join(f"{_text(item, 'kind')} {_text(item, 'metadata', 'name')}" for item in collectors or objects)
        hint = "; save a ConfigMap's entry as a file of its own" if "ConfigMap" in found else ""
        raise ConfigError(f"{source}: a Kubernetes manifest must hold exactly one {_KIND}; found {found}{hint}")
    collector = collectors[0]
    config = collector.find("spec", "config")
    if config and isinstance(config.value, str):  # In v1alpha1 it is a string of YAML.
        config = next(read_documents(config.value, source, config.line + 1), None)
    if config is None or not isinstance(config.value, dict):
        raise ConfigError(collector.locate(("spec", "config"), f"the {_KIND} has no config"))
    enabled = collector.find("spec", "targetAllocator", "enabled")
    if enabled and enabled.value and not config.find("receivers", "prometheus", "target_allocator"):
        message = (
            "only the OpenTelemetry Operator can wire in this target allocator, so ServiceMonitors and PodMonitors "
            "are not scraped unless receivers::prometheus::target_allocator is set some other way"
        )
        warn(collector.locate(("spec", "targetAllocator"), message))
        receiver = config.find("receivers", "prometheus")
        jobs = [config.find("receivers", "prometheus", "config", key) for key in _JOB_KEYS]
        if receiver and not any(job and job.value for job in jobs):
            return merge(config, _allocator_of(_text(collector, "metadata", "name"), source))
    return config


def _allocator_of(name: str, source: str) -> Node:
    """Return the `target_allocator` block that the operator adds. A receiver with no jobs needs it."""
    allocator = {
        "endpoint": f"http://{name}-targetallocator:80",
        "interval": "30s",
        "collector_id": f"${{env:POD_NAME:-{name}-collector-0}}",
    }
    return Node.of({"receivers": {"prometheus": {"target_allocator": allocator}}}, source)


def objects_in(document: Node) -> list[Node]:
    """`kubectl get -o yaml` wraps objects in a List."""
    items = document.find("items")
    if items and isinstance(items.value, list):
        return items.value
    return [document] if is_kubernetes_object(document) else []


def _text(node: Node, *path: str) -> str:
    found = node.find(*path)
    return str(found.value) if found else ""
