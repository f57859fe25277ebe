"""A plug-in's plain Python function as an OTTL function."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

from ottl_grammar.functions.declare import FUNCTIONS, EditedMap, Function, function
from ottl_grammar.runtime.values import EvaluationError
from pipeline.config.settings import require
from pipeline.data import checks
from pipeline.data.text import as_exported
from pipeline.errors import SettingError
from pipeline.processing.step import Part
from pipeline.runtime import entry_points
from pipeline.runtime.user_code import FAILURES, failure_and_location

_TYPES = (str, int, float, bool, bytes, list, dict, Any)


def plugin_names() -> list[str]:
    return entry_points.names("ottl_functions")


def plugin_function(name: str) -> Function:
    """name is one of `plugin_names`. Raises SettingError."""
    return _declared(entry_points.find("ottl_functions", name))


@functools.cache
def _declared(plugin: entry_points.Plugin) -> Function:
    body, is_editor = plugin.load(), plugin.name[0].islower()
    is_plain = inspect.isfunction(inspect.unwrap(body)) and not inspect.iscoroutinefunction(body)
    require(is_plain, f"{plugin} must be a plain function")
    hints = _parameter_types(body, plugin)
    if is_editor:
        first = next(iter(hints), "")
        takes_a_map = hints.get(first) is dict or get_origin(hints.get(first)) is dict
        require(takes_a_map, f"{plugin} starts in lower case, so it is an editor and must first take a dict")
        hints[first] = EditedMap

    @functools.wraps(body)
    def guarded(*arguments: Any) -> Any:
        # Pass copies, so that a failure leaves no partial edit and a converter cannot change the data.
        given = [as_exported(argument) for argument in arguments]
        try:
            result = body(*given)
            if not is_editor:
                return checks.value(result, "its result")
            edited = checks.attributes(given[0], "its map")
        except FAILURES as error:
            raise EvaluationError(f"{plugin} failed: {failure_and_location(error)}") from None
        arguments[0].clear()
        arguments[0].update(edited)
        return None

    guarded.__annotations__ = hints
    function(plugin.name, {}, reads=Part.NOTHING if getattr(body, "is_pure", False) else Part.EXTERNAL)(guarded)
    return FUNCTIONS.pop(plugin.name)  # That table holds only the built-in functions.


def _parameter_types(body: Callable[..., Any], plugin: entry_points.Plugin) -> dict[str, Any]:
    try:
        written = get_type_hints(body)
    except Exception as error:
        raise SettingError(f"{plugin} has annotations that cannot be read: {failure_and_location(error)}") from None
    hints = {}
    for name, parameter in inspect.signature(body).parameters.items():
        require(parameter.kind <= parameter.POSITIONAL_OR_KEYWORD, f"{plugin} must take {name} by position, and alone")
        hint = written.get(name, Any)
        hints[name] = list[Any] if hint is list else hint
        is_optional = type(None) in get_args(hint)
        members = [each for each in get_args(hint) if each is not type(None)] if is_optional else [hint]
        is_known = len(members) == 1 and (get_origin(members[0]) or members[0]) in _TYPES
        require(is_known, f"{plugin} must take {name} as str, int, float, bool, bytes, list, dict or Any")
    return hints
