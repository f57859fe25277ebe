"""Decodes a whole config, and validates the references between its sections."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pipeline.component import Component
from pipeline.component.topology import PipelineSettings, Topology, signal_of
from pipeline.config.decode import Decoder
from pipeline.config.inline import Inline
from pipeline.config.node import KeyPath, Node
from pipeline.config.settings import Settings, require
from pipeline.config.sources import resolve
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import SettingError, suggestion, within
from pipeline.service import registry
from pipeline.service.telemetry_settings import TelemetrySettings

_TYPE = re.compile(r"[a-zA-Z][0-9a-zA-Z_]{0,62}")
_SIGNALS = (*ALL_SIGNALS, "profiles")


class ServiceSettings(Settings):
    extensions: tuple[str, ...] = ()
    pipelines: Mapping[str, PipelineSettings] = field(default_factory=dict)
    telemetry: TelemetrySettings = TelemetrySettings()


class _Sections(Settings):
    receivers: Mapping[str, Node] = field(default_factory=dict)
    processors: Mapping[str, Node] = field(default_factory=dict)
    exporters: Mapping[str, Node] = field(default_factory=dict)
    connectors: Mapping[str, Node] = field(default_factory=dict)
    extensions: Mapping[str, Node] = field(default_factory=dict)
    service: ServiceSettings = ServiceSettings()


class ComponentDefinition(NamedTuple):
    component: type[Component]
    settings: Any
    path: KeyPath


@dataclass(frozen=True)
class CollectorConfig:
    root: Node
    definitions: dict[str, dict[str, ComponentDefinition]]  # By section, then by id.
    service: ServiceSettings
    warnings: list[str]

    @property
    def topology(self) -> Topology:
        classes = {
            section: {name: one.component for name, one in defined.items()}
            for section, defined in self.definitions.items()
        }
        return Topology(self.service.pipelines, classes)

    def with_only(self, signal: Signal) -> "CollectorConfig":
        """Returns the config without other signals and whatever only they feed. Raises ConfigError if none is left."""
        pipelines = {name: one for name, one in self.service.pipelines.items() if signal_of(name) == signal}
        topology = self.topology._replace(pipelines=pipelines)
        pipelines = {name: one for name, one in pipelines.items() if topology.receivers_feeding([name])}
        if not pipelines:
            message = f"this needs a {signal} pipeline, and there is none"
            raise self.root.error(SettingError(message, "service", "pipelines"))
        return replace(self, service=replace(self.service, pipelines=pipelines))


def load(locations: Iterable[str | Inline]) -> CollectorConfig:
    """Raises ConfigError."""
    root, warnings = resolve(locations)
    decoder = Decoder(warn=lambda path, message: warnings.append(root.locate(path, message)))
    try:
        require(root.value, "the config is empty")
        sections = decoder.block(_Sections, root, ())
        definitions = {name: _define(name, getattr(sections, name), decoder) for name in registry.COMPONENTS}
        for connector in definitions["connectors"]:
            is_unique = connector not in definitions["receivers"] | definitions["exporters"]
            require(is_unique, "a receiver or an exporter has this id too", "connectors", connector)
        with within("service"):
            config = CollectorConfig(root, definitions, _validated(sections.service, definitions), warnings)
        _validate_connectors(config.topology)
    except SettingError as error:
        raise root.error(error) from None
    return config


def _define(section: str, nodes: Mapping[str, Node], decoder: Decoder) -> dict[str, ComponentDefinition]:
    definitions: dict[str, ComponentDefinition] = {}
    for key, node in nodes.items():
        with within(section, key):
            component_id = _canonical_id(key)
            require(component_id not in definitions, f'"{component_id}" is defined twice')
            component = registry.find(section, component_id.partition("/")[0])
        settings = decoder.block(component.Settings, node, (section, key))
        definitions[component_id] = ComponentDefinition(component, settings, (section, key))
    return definitions


def _canonical_id(written: str) -> str:
    type_name, slash, name = (part.strip() for part in written.partition("/"))
    require(_TYPE.fullmatch(type_name), f'"{written}" is not an id of the form type or type/name')
    require(name or not slash, "the name after the / is empty")
    for character in name:
        require(unicodedata.category(character)[0] not in "ZCS", f"a name may not hold {character!r}")
    return type_name + slash + name


def _validated(service: ServiceSettings, definitions: dict[str, dict[str, ComponentDefinition]]) -> ServiceSettings:
    require(service.pipelines, "at least one pipeline is needed", "pipelines")
    pipelines = {}
    for key, written in service.pipelines.items():
        with within("pipelines", key):
            signal = signal_of(_canonical_id(key))
            require(signal in _SIGNALS, f'"{signal}" is not a signal{suggestion(signal, _SIGNALS)}')
            require(signal in ALL_SIGNALS, f"{signal} pipelines are not supported")
            stages = {}
            for section, ids in vars(written).items():
                connectors = {} if section == "processors" else definitions["connectors"]
                stages[section] = _references(section, ids, definitions[section] | connectors, signal)
            for section in ("receivers", "exporters"):
                require(stages[section], f"a pipeline needs at least one {section[:-1]}", section)
            pipelines[_canonical_id(key)] = PipelineSettings(**stages)
    extensions = _references("extensions", service.extensions, definitions["extensions"])
    return ServiceSettings(extensions=extensions, pipelines=pipelines, telemetry=service.telemetry)


def _validate_connectors(topology: Topology) -> None:
    """Each pipeline that lists a connector needs a pipeline on the other side, of a signal that the connector pairs."""
    for name, connector in topology.classes["connectors"].items():
        sides = (
            (topology.exporting_to, "exports to it, but no {} pipeline has it as a receiver"),
            (topology.receiving_from, "has it as a receiver, but no {} pipeline exports to it"),
        )
        for side, (pipelines_of, message) in enumerate(sides):
            connected = {pair[side] for pair in topology.pairs_in_use(name)}
            for signal in ALL_SIGNALS:
                if signal not in connected and pipelines_of(name, signal):
                    others = " or ".join(pair[1 - side] for pair in connector.SIGNAL_PAIRS if pair[side] == signal)
                    raise SettingError(f"a {signal} pipeline {message.format(others)}", "connectors", name)


def _references(
    section: str, written: Iterable[str], defined: Mapping[str, ComponentDefinition], signal: Signal | None = None
) -> tuple[str, ...]:
    ids: list[str] = []
    for index, text in enumerate(written):
        with within(section, index):
            component_id = _canonical_id(text)
            if component_id not in defined:
                hint = suggestion(component_id, defined)
                raise SettingError(f'"{component_id}" is not defined under {section}{hint}')
            require(section != "processors" or component_id not in ids, f'"{component_id}" is listed twice')
            signals = defined[component_id].component.signals_as(section)
            message = f'"{component_id}" does not take {signal}, only {" and ".join(signals)}'
            require(signal in (None, *signals), message)
        ids.append(component_id)
    return tuple(dict.fromkeys(ids))
