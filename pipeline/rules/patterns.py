"""The names that a regexp asks for."""

import re
from dataclasses import replace

from pipeline.errors import SettingError
from pipeline.gocompat.regex import compile_regex
from pipeline.rules.rule import Space, Want

_PLAIN = r"(?:[^()\[\]|\\{}]|\\[^Q])*"
_ONE_GROUP = re.compile(rf"({_PLAIN})\((?:\?:)?({_PLAIN}(?:\|{_PLAIN})*)\)(?![*+?])({_PLAIN})")
_NO_GROUP = re.compile(rf"{_PLAIN}(?:\|{_PLAIN})*")
_ENDS = re.compile(r"^\^?(?:\.\*)?|(?:\.\*)?\$?$")
_ESCAPE = re.compile(r"\\(\W)")


def dropped(wants: list[Want]) -> list[Want]:
    return [replace(want, is_dropped=True) for want in wants]


def wants_of(space: Space, pattern: str, *, anchored: bool) -> list[Want]:
    """One for each choice in `a|b` or `x_(a|b)`, as any of them may be the one that is wrong."""
    choices = [pattern]
    if "\\|" not in pattern:
        if _NO_GROUP.fullmatch(pattern):
            choices = pattern.split("|")
        elif group := _ONE_GROUP.fullmatch(pattern):
            choices = [group[1] + choice + group[3] for choice in group[2].split("|")]
    wants = []
    for choice in filter(None, choices):
        text, whole = _ESCAPE.sub(r"\1", _ENDS.sub("", choice)), f"^(?s:{choice})$" if anchored else choice
        try:
            compile_regex(whole)
        except SettingError:
            return []  # It does not come apart as it seemed to.
        is_a_name = anchored and choice.replace(":", "_").isidentifier()
        wants.append(Want(space, text, None if is_a_name else whole))
    return wants
