"""Everything that a plug-in imports. Built-in components use the same classes. See docs/guides/plugins.md."""

from collections.abc import Callable
from typing import TypeVar

from pipeline.component import Component, Connector, Context, Intake, Listener, Source
from pipeline.component.polling import MetricsBuilder, PollError, PollingReceiver, PollingSettings, Scraper
from pipeline.config.settings import Duration, Secret, Settings
from pipeline.data.batch import Batch
from pipeline.data.batch_view import BatchView
from pipeline.delivery.exporter import Exporter, Request
from pipeline.delivery.settings import QueueSettings, RetrySettings
from pipeline.errors import ConsumeError, SettingError, StartError
from pipeline.processing.processor import Processor
from pipeline.runtime.tasks import Tasks

__all__ = [
    "Batch",
    "BatchView",
    "Component",
    "Connector",
    "ConsumeError",
    "Context",
    "Duration",
    "Exporter",
    "Intake",
    "Listener",
    "MetricsBuilder",
    "PollError",
    "PollingReceiver",
    "PollingSettings",
    "Processor",
    "QueueSettings",
    "Request",
    "RetrySettings",
    "Scraper",
    "Secret",
    "SettingError",
    "Settings",
    "Source",
    "StartError",
    "Tasks",
    "pure",
]

_Function = TypeVar("_Function", bound=Callable[..., object])


def pure(function: _Function) -> _Function:
    """Declare that an OTTL function's result depends only on its arguments, so that it can be memoized."""
    function.is_pure = True  # type: ignore[attr-defined]
    return function
