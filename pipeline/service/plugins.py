"""A plug-in's component, held to the contract before it is used."""

import inspect
from functools import cache
from typing import Any

from pipeline.component import Component, Context, Source
from pipeline.config.schema import Schemas
from pipeline.config.settings import Settings, require
from pipeline.errors import PipelineError, SettingError, StartError
from pipeline.runtime.entry_points import Plugin
from pipeline.runtime.user_code import failure_and_location


@cache
def component_of(plugin: Plugin) -> type[Component]:
    """Raises SettingError."""
    found, base = plugin.load(), Source if plugin.kind in ("receivers", "processors") else Component
    is_component = isinstance(found, type) and issubclass(found, base)
    require(is_component, f"{plugin} must be a subclass of pipeline.plugin.{base.__name__}")
    settings: Any = getattr(found, "Settings", None)
    has_settings = isinstance(settings, type) and issubclass(settings, Settings)
    require(has_settings, f"{plugin} must have `Settings`, a subclass of pipeline.plugin.Settings")
    if plugin.kind in ("processors", "exporters"):
        consumes = inspect.iscoroutinefunction(getattr(found, "consume", None))
        require(consumes, f"{plugin} must have `async def consume(self, batch)`")
    try:
        Schemas().of(settings)
    except KeyError as error:
        hint = "a list is tuple[X, ...] and a map is Mapping[str, X]"
        raise SettingError(f"{plugin} has a setting of type {error}, which cannot be read; {hint}") from None
    except Exception as error:
        raise SettingError(f"{plugin} has settings that cannot be read: {failure_and_location(error)}") from None
    return _blamed(found, plugin)


def _blamed(component: Any, plugin: Plugin) -> type[Component]:
    """The same, but a crash before it runs is an error that says whose it is."""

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
    # Its module is this one, so that a rehearsal never takes it for a component of ours with a like module name.
    members = {"__init__": build, "start": start, "__module__": __name__, "__doc__": about}
    return type(component.__name__, (component,), members)
