"""The globs of replace_match, as regular expressions."""

import re
from functools import lru_cache

from ottl_grammar.runtime.values import EvaluationError
from pipeline.errors import SettingError
from pipeline.gocompat.regex import Regex

_TOKEN = re.compile(r"\\(?P<escaped>.?)|\[(?P<negated>!?)(?P<members>(?:\\.|[^\]\\])*)\]|.", re.DOTALL)
_WILDCARDS = {"*": ".*", "?": "."}


@lru_cache(maxsize=128)
def compile_glob(glob: str) -> Regex:
    """The glob must match the whole text. No character is a separator, so `*` crosses `/`."""
    parts, open_braces = [], 0
    for token in _TOKEN.finditer(glob):
        text = token[0]
        if token["escaped"] is not None:
            parts.append(_quoted(token["escaped"]))
        elif token["members"]:
            parts.append(f"[{'^' if token['negated'] else ''}{_members(token['members'])}]")
        elif text.startswith("["):
            raise EvaluationError("not a valid glob: [ needs characters and then ]")
        elif text == "{":
            open_braces += 1
            parts.append("(?:")
        elif text in ",}" and open_braces:
            open_braces -= text == "}"
            parts.append("|" if text == "," else ")")
        else:
            parts.append(_WILDCARDS.get(text) or _quoted(text))
    try:
        return Regex(f"(?s)^{''.join(parts)}{')' * open_braces}$")
    except SettingError:
        raise EvaluationError(f'"{glob}" is not a valid glob') from None


def _members(text: str) -> str:
    if text[1:2] == "-" and text[0] != "\\":
        if len(text) != 3:
            raise EvaluationError("not a valid glob: a range stands alone in its brackets, as in [a-z]")
        return f"{_quoted(text[0])}-{_quoted(text[2])}"
    return _quoted(re.sub(r"\\(.)", r"\1", text))


def _quoted(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)
