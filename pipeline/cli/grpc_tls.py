"""Sets up gRPC's TLS for the command line's process, from the components that the pipelines use."""

from collections.abc import Iterator

from pipeline.net.grpc import cipher_suites
from pipeline.net.tls import Tls
from pipeline.service.config import CollectorConfig


def restrict(collector_config: CollectorConfig) -> None:
    """Set the cipher suites before gRPC starts. Warn of each component that gets fewer than its settings allow."""
    blocks = dict(_blocks(collector_config))
    common = cipher_suites.restrict(blocks.values())
    for place, tls in blocks.items():
        if common is not None and not set(cipher_suites.suites_for(tls)) <= set(common):
            allowed = f"TLS 1.3, and TLS 1.2 with {', '.join(common)}" if common else "TLS 1.3"
            collector_config.warnings.append(
                f"{place}: grpcio has one list of cipher suites for the whole process, so this too has only {allowed}"
            )


def _blocks(collector_config: CollectorConfig) -> Iterator[tuple[str, Tls]]:
    pipelines = collector_config.service.pipelines.values()
    for section in ("receivers", "exporters"):
        for name, definition in collector_config.definitions[section].items():
            is_used = any(name in getattr(pipeline, section) for pipeline in pipelines)
            # The settings of a component that uses gRPC have this method.
            if is_used and hasattr(definition.settings, "grpc_tls") and (tls := definition.settings.grpc_tls()):
                yield f"{section}::{name}", tls.tls()
