"""Lists the built-in components and finds plug-ins. A component is imported only when a config names it."""

import importlib
import importlib.util
from pathlib import Path

from pipeline.component import Component
from pipeline.errors import ConfigError, SettingError, suggestion
from pipeline.runtime import entry_points

# For each section of a config: the type's name, and the class in the module of that name.
COMPONENTS: dict[str, dict[str, str]] = {
    "receivers": {
        "app": "AppReceiver",
        "otlp": "OtlpReceiver",
        "prometheus": "PrometheusReceiver",
        "slurm": "SlurmReceiver",
    },
    "processors": {
        "attributes": "AttributesProcessor",
        "batch": "BatchProcessor",
        "cumulative_to_delta": "CumulativeToDeltaProcessor",
        "delta_to_rate": "DeltaToRateProcessor",
        "filter": "FilterProcessor",
        "gpu": "GpuProcessor",
        "group_by_attrs": "GroupByAttrsProcessor",
        "k8s_attributes": "K8sAttributesProcessor",
        "memory_limiter": "MemoryLimiterProcessor",
        "metric_start_time": "MetricStartTimeProcessor",
        "metrics_generation": "MetricsGenerationProcessor",
        "metrics_transform": "MetricsTransformProcessor",
        "python": "PythonProcessor",
        "resource": "ResourceProcessor",
        "resource_detection": "ResourceDetectionProcessor",
        "transform": "TransformProcessor",
    },
    "exporters": {
        "app": "AppExporter",
        "debug": "DebugExporter",
        "file": "FileExporter",
        "keda_scaler": "KedaScalerExporter",
        "nop": "NopExporter",
        "otlp_grpc": "OtlpGrpcExporter",
        "otlp_http": "OtlpHttpExporter",
        "prometheus": "PrometheusExporter",
        "prometheus_remote_write": "PrometheusRemoteWriteExporter",
    },
    "connectors": {
        "count": "CountConnector",
        "forward": "ForwardConnector",
        "routing": "RoutingConnector",
        "rules": "RulesConnector",
    },
    "extensions": {
        "basic_auth": "BasicAuthExtension",
        "bearer_token_auth": "BearerTokenAuthExtension",
        "file_storage": "FileStorageExtension",
        "health_check": "HealthCheckExtension",
        "status": "StatusExtension",
    },
}
# The Collector is moving to snake case. These are its older names; for a few components it has no other yet.
ALIASES: dict[str, dict[str, str]] = {
    "processors": {
        "cumulativetodelta": "cumulative_to_delta",
        "deltatorate": "delta_to_rate",
        "groupbyattrs": "group_by_attrs",
        "k8sattributes": "k8s_attributes",
        "metricstarttime": "metric_start_time",
        "metricsgeneration": "metrics_generation",
        "metricstransform": "metrics_transform",
        "resourcedetection": "resource_detection",
    },
    "exporters": {"otlp": "otlp_grpc", "otlphttp": "otlp_http", "prometheusremotewrite": "prometheus_remote_write"},
    "extensions": {"basicauth": "basic_auth", "bearertokenauth": "bearer_token_auth"},
}
# These two are not top-level packages, as their names are too common to claim.
_PACKAGES = {"connectors": "pipeline.connectors", "extensions": "pipeline.extensions"}
_REMOVED = {("exporters", "logging"): "debug"}

_INSTALLED_IN = Path(__file__).resolve().parents[2]


def built_in(section: str) -> list[str]:
    return [*COMPONENTS[section], *ALIASES.get(section, ())]


def names(section: str) -> list[str]:
    """Returns the built-in names without their aliases, then the names of plug-ins."""
    return [*COMPONENTS[section], *(name for name in entry_points.names(section) if name not in built_in(section))]


def find(section: str, type_name: str) -> type[Component]:
    classes, aliases = COMPONENTS[section], ALIASES.get(section, {})
    name = aliases.get(type_name, type_name)
    if name not in classes:
        plugins = entry_points.names(section)
        if name in plugins:
            from pipeline.service.plugins import component_of  # Slow to import, and rarely needed.

            return component_of(entry_points.find(section, name))
        # Suggest only names of similar length: logstransform is another component, not a typo of transform.
        alike = [one for one in (*classes, *aliases, *plugins) if abs(len(one) - len(name)) <= 2]
        successor = _REMOVED.get((section, name))
        hint = f'; the Collector replaced it with "{successor}"' if successor else suggestion(name, alike)
        supported = ", ".join(names(section))
        raise SettingError(f'the {section[:-1]} "{name}" is not supported (there are: {supported}){hint}')
    if section not in _PACKAGES:
        _check_not_shadowed(section)
    module = importlib.import_module(f"{_PACKAGES.get(section, section)}.{name}")
    component: type[Component] = getattr(module, classes[name])
    return component


def _check_not_shadowed(package: str) -> None:
    spec = importlib.util.find_spec(package)
    if spec and spec.origin and Path(spec.origin).resolve().parent != _INSTALLED_IN / package:
        raise ConfigError(
            f'{spec.origin} hides the package "{package}" of otel-pipeline; rename it, or run from another folder'
        )
