"""Resolves a call: finds its function, and matches its arguments to the parameters."""

from ottl_grammar.functions import FUNCTIONS
from ottl_grammar.functions.declare import Function
from ottl_grammar.functions.plugins import plugin_function, plugin_names
from ottl_grammar.parse.syntax import Call, OttlError, Syntax, TextSpan
from pipeline.errors import SettingError, suggestion
from pipeline.processing.step import Level

# The Collector has these; we do not.
_UNSUPPORTED = {
    *("ParseXML", "ParseSimplifiedXML", "GetXML", "InsertXML", "RemoveXML"),
    *("ConvertAttributesToElementsXML", "ConvertTextToElementsXML"),
    *("ExtractGrokPatterns", "UserAgent", "URL", "CommunityID", "ToValidUTF8"),
    *("All", "Any", "Filter", "Find", "MapEach", "MapKeys", "Reduce", "When"),
    *("ParseCEF", "ParseCLF", "ParseELF", "ParseLEEF"),
}


def find_function(name: str, span: TextSpan, level: Level, processor: str | None) -> Function:
    try:
        function = FUNCTIONS.get(name) or (plugin_function(name) if name in plugin_names() else None)
    except SettingError as error:
        raise OttlError(str(error), span) from None
    if function is None:
        if name in _UNSUPPORTED:
            raise OttlError(f'the Collector\'s function "{name}" is not supported', span)
        similar = suggestion(name, [*FUNCTIONS, *plugin_names()])
        hint = '; use Decode(..., "base64")' if name == "Base64Decode" else similar
        raise OttlError(f'no function named "{name}"{hint}', span)
    if processor and function.processor not in (None, processor):
        raise OttlError(f"only the {function.processor} processor has {name}", span)
    if function.level is not None and function.level != level:
        own, needed = level.name.lower(), function.level.name.lower()
        is_of_this_signal = level.sees(function.level) or function.level.sees(level)
        fix = "; give it a group of its own" if is_of_this_signal else ""
        raise OttlError(f"{name} needs the {needed} context, but this group runs in {own}{fix}", span)
    return function


def match_arguments(function: Function, call: Call) -> list[Syntax | None]:
    """Return the argument for each parameter, or None where the default applies."""
    names = [parameter.name for parameter in function.parameters]
    spellings = {name.replace("_", ""): name for name in names}  # regex_pattern or regexPattern.
    given: dict[str, Syntax] = {}
    for position, argument in enumerate(call.arguments):
        if argument.name is not None:
            name = spellings.get(argument.name.replace("_", "").lower())
            if name is None:
                message = f'{function.signature} has no parameter "{argument.name}"{suggestion(argument.name, names)}'
                raise OttlError(message, argument.span)
        elif position and call.arguments[position - 1].name:
            raise OttlError("an argument without a name cannot follow one with a name", argument.span)
        elif position >= len(names):
            raise OttlError(f"too many arguments for {function.signature}", argument.span)
        else:
            name = names[position]
        if name in given:
            raise OttlError(f"{name} is given twice", argument.span)
        given[name] = argument.value
    for parameter in function.parameters:
        if parameter.is_required and parameter.name not in given:
            raise OttlError(f"{function.signature} needs the argument {parameter.name}", call.span)
    return [given.get(name) for name in names]
