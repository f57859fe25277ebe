"""Configs with one of each of our servers or clients."""

import inspect
from typing import get_args

from pipeline.config.decode import fields_of
from pipeline.config.settings import Settings
from pipeline.service import registry
from pipeline.service.config import ServiceSettings
from tests.support.peers import free_port


def collector(receivers=None, exporters=None, extensions=None, processors=None, service=None, connectors=None):
    receivers = receivers or {"otlp": {"protocols": {"grpc": {"endpoint": f"127.0.0.1:{free_port()}"}}}}
    exporters = exporters or {"nop": {}}
    pipeline = {"receivers": list(receivers), "exporters": [*exporters, *(connectors or {})]}
    usual = {"extensions": list(extensions or {}), "pipelines": {"metrics": pipeline}}
    usual["telemetry"] = {"metrics": {"level": "none"}}
    sections = {"receivers": receivers, "processors": processors or {}, "exporters": exporters}
    sections |= {"connectors": connectors} if connectors else {}
    return sections | {"extensions": extensions or {}, "service": usual | (service or {})}


def otlp(transport, port, **keys):
    return {"otlp": {"protocols": {transport: {"endpoint": f"127.0.0.1:{port}", **keys}}}}


def serving(server, port, **keys):
    settings = {"endpoint": f"127.0.0.1:{port}", **keys}
    if server.startswith("otlp_"):
        return collector(receivers=otlp(server.removeprefix("otlp_"), port, **keys))
    if server == "health_check":
        return collector(extensions={server: settings})
    if server == "keda_scaler_http":
        settings |= {"endpoint": f"127.0.0.1:{free_port()}", "http_endpoint": settings["endpoint"]}
    return collector(exporters={server.removesuffix("_http"): settings})


def all_settings():
    """The declaring class, key, field and type of each setting that any component has."""
    waiting = [
        registry.find(section, name).Settings for section, names in registry.COMPONENTS.items() for name in names
    ]
    waiting, seen = [*waiting, ServiceSettings], []
    while waiting:
        hint = waiting.pop()
        if not (isinstance(hint, type) and issubclass(hint, Settings)):
            waiting += get_args(hint)
        elif hint not in seen:
            seen.append(hint)
            for key, (field, inner) in fields_of(hint).items():
                yield declarer(hint, field), key, field, inner
                waiting.append(inner)


def declarer(block, field):
    return next(owner for owner in block.__mro__ if field.name in inspect.get_annotations(owner))
