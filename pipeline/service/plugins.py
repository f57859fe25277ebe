"""Loads a plug-in's component, and checks that it follows the contract."""

import inspect
from functools import cache
from typing import Any

from pipeline.component import Component, Connector, Context, Source
from pipeline.config.schema import Schemas
from pipeline.config.settings import Settings, require
from pipeline.errors import PipelineError, SettingError, StartError
from pipeline.runtime.entry_points import Plugin
from pipeline.runtime.user_code import failure_and_location

_BASES = {"receivers": Source, "processors": Source, "connectors": Connector}


@cache
def component_of(plugin: Plugin) -> type[Component]:
    """Raises SettingError."""
    found, base = plugin.load(), _BASES.get(plugin.kind, Component)
    is_component = isinstance(found, type) and issubclass(found, base)
    require(is_component, f"{plugin} must be a subclass of pipeline.plugin.{base.__name__}")
    settings: Any = getattr(found, "Settings", None)
    has_settings = isinstance(settings, type) and issubclass(settings, Settings)
    require(has_settings, f"{plugin} must have `Settings`, a subclass of pipeline.plugin.Settings")
    if plugin.kind in ("processors", "exporters", "connectors"):
        consumes = inspect.iscoroutinefunction(getattr(found, "consume", None))
        require(consumes, f"{plugin} must have `async def consume(self, batch)`")
    try:
        Schemas().of(settings)
    except KeyError as error:
        hint = "a list is tuple[X, ...] and a map is Mapping[str, X]"
        raise SettingError(f"{plugin} has a setting of type {error}, which cannot be read; {hint}") from None
    except Exception as error:
        raise SettingError(f"{plugin} has settings that cannot be read: {failure_and_location(error)}") from None
    return _with_attributed_errors(found, plugin)


def _with_attributed_errors(component: Any, plugin: Plugin) -> type[Component]:
    """Returns a subclass that turns a crash in `__init__` or `start` into an error that names the plug-in."""

    def build(self: Component, settings: Settings, context: Context) -> None:
        try:
            component.__init__(self, settings, context)
        except PipelineError:
            raise
        except (Exception, SystemExit) as error:
            raise SettingError(f"{plugin} cannot be built: {failure_and_location(error)}") from error
        require(hasattr(self, "context"), f"{plugin} must call super().__init__(context)")

    async def start(self: Component) -> None:
        try:
            await component.start(self)
        except PipelineError:
            raise
        except (Exception, SystemExit) as error:
            raise StartError(f"{plugin} cannot start: {failure_and_location(error)}") from error

    about = component.__doc__ or getattr(inspect.getmodule(component), "__doc__", None) or ""
    members = {"__init__": build, "start": start, "__doc__": about}
    return type(component.__name__, (component,), members)
