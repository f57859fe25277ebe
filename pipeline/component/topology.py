"""Answers questions about how a config's pipelines are wired, from what their components declare."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast

from pipeline.config.settings import Settings
from pipeline.data.signals import Signal


class PipelineSettings(Settings):
    receivers: tuple[str, ...] = ()
    processors: tuple[str, ...] = ()
    exporters: tuple[str, ...] = ()


def signal_of(pipeline_id: str) -> Signal:
    return cast(Signal, pipeline_id.partition("/")[0])


class Topology(NamedTuple):
    pipelines: Mapping[str, PipelineSettings]
    classes: Mapping[str, Mapping[str, type[Any]]]  # Of the components, by section and then by id.

    def receiving_from(self, component_id: str, signal: Signal) -> list[str]:
        """Returns the pipelines of signal that list a receiver or a connector among their receivers."""
        pipelines = self.pipelines.items()
        return [name for name, one in pipelines if component_id in one.receivers and signal_of(name) == signal]

    def exporting_to(self, component_id: str, signal: Signal) -> list[str]:
        pipelines = self.pipelines.items()
        return [name for name, one in pipelines if component_id in one.exporters and signal_of(name) == signal]

    def pairs_in_use(self, connector: str) -> list[tuple[Signal, Signal]]:
        """Returns the connector's pairs of signals that have a pipeline on each side that needs one."""
        kind = self.classes["connectors"][connector]
        fed = [one for one in kind.SIGNAL_PAIRS if self.exporting_to(connector, one[0])]
        return [one for one in fed if not kind.NEEDS_OUTPUT or self.receiving_from(connector, one[1])]

    def feeders(self, pipeline: str) -> list[str]:
        """Returns the pipelines that send to this one through a connector."""
        connectors = self.classes["connectors"].keys() & self.pipelines[pipeline].receivers
        return [
            name
            for name, other in self.pipelines.items()
            if any(
                (signal_of(name), signal_of(pipeline)) in self.classes["connectors"][one].SIGNAL_PAIRS
                for one in connectors.intersection(other.exporters)
            )
        ]

    def receivers_feeding(self, pipelines: Iterable[str]) -> dict[str, type[Any]]:
        """Returns the receivers whose data reaches any of the pipelines, directly or through connectors."""
        upstream, receivers = list(pipelines), self.classes.get("receivers", {})
        for name in upstream:  # The list grows during the loop.
            upstream += [one for one in self.feeders(name) if one not in upstream]
        return {one: receivers[one] for name in upstream for one in self.pipelines[name].receivers if one in receivers}

    def exporters_fed_by(self, pipelines: Iterable[str]) -> dict[str, type[Any]]:
        """Returns the exporters that the pipelines' data reaches, directly or through connectors."""
        downstream, exporters = list(pipelines), self.classes.get("exporters", {})
        for name in downstream:  # The list grows during the loop.
            downstream += [one for one in self.pipelines if one not in downstream and name in self.feeders(one)]
        listed = (one for name in downstream for one in self.pipelines[name].exporters)
        return {one: exporters[one] for one in listed if one in exporters}

    def reads_data(self, receiver: str, signal: Signal) -> bool:
        """Whether anything in the receiver's pipelines looks inside the batches. A connector is assumed to."""
        for name in self.receiving_from(receiver, signal):
            pipeline, exporters = self.pipelines[name], self.classes["exporters"]
            if any(self.classes["processors"][one].READS_DATA for one in pipeline.processors):
                return True
            if any(one not in exporters or exporters[one].READS_DATA for one in pipeline.exporters):
                return True
        return False
