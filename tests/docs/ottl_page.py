"""Writes the functions' part of docs/reference/ottl.md from their declarations: python -m tests.docs.ottl_page"""

import inspect
import json

from ottl_grammar.functions import FUNCTIONS
from tests.support.process import ROOT

PAGE = ROOT / "docs/reference/ottl.md"
_HEADING = "## Editors\n"


def literal(value):
    """As OTTL writes it."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    return "nil" if value is None else json.dumps(value, ensure_ascii=False)


def is_editor(function):
    return function.name[0].islower()


def _row(function):
    text = " ".join(inspect.getdoc(function.body).split())
    places = [f"`{function.processor}`"] if function.processor else []
    places += [f"the {function.level.name.lower()} context"] if function.level else []
    text += f" Only in {', in '.join(places)}." if places else ""
    arrow = " then " if is_editor(function) else " is "
    examples = [
        f"`{source}`{arrow}`{result if is_editor(function) else literal(result)}`"
        for source, result in function.examples.items()
    ]
    return (
        "| "
        + " | ".join(cell.replace("|", r"\|") for cell in (f"`{function.signature}`", text, "<br>".join(examples)))
        + " |\n"
    )


def rendered():
    head = "\n| Function | What it does | Example |\n|---|---|---|\n"
    functions = [FUNCTIONS[name] for name in sorted(FUNCTIONS)]
    editors = "".join(_row(one) for one in functions if is_editor(one))
    converters = "".join(_row(one) for one in functions if not is_editor(one))
    return f"{PAGE.read_text().partition(_HEADING)[0]}{_HEADING}{head}{editors}\n## Converters\n{head}{converters}"


if __name__ == "__main__":
    PAGE.write_text(rendered())
