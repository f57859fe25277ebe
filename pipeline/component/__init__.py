"""The contract between the framework and receivers, processors, exporters, connectors and extensions."""

from pipeline.component.base import Component, Consumer, Listener, Source
from pipeline.component.connector import SAME_SIGNAL, Connector, Output, Outputs
from pipeline.component.context import BYTES_PER_POINT, MAX_POINTS_ON_THE_LOOP, Context, Shared
from pipeline.component.intake import Intake, meter_for, no_pipeline

__all__ = [
    "BYTES_PER_POINT",
    "MAX_POINTS_ON_THE_LOOP",
    "SAME_SIGNAL",
    "Component",
    "Connector",
    "Consumer",
    "Context",
    "Intake",
    "Listener",
    "Output",
    "Outputs",
    "Shared",
    "Source",
    "meter_for",
    "no_pipeline",
]
