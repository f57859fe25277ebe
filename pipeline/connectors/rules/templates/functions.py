"""The functions that a template can call."""

import ipaddress
import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from pipeline import gocompat
from pipeline.config.settings import require
from pipeline.connectors.rules.templates import humanize
from pipeline.connectors.rules.templates.printf import check_format, printf
from pipeline.connectors.rules.templates.syntax import Call, Constant
from pipeline.connectors.rules.templates.values import Query, QuerySample, TemplateError, check_size, text_of, type_name
from pipeline.errors import SettingError
from pipeline.gocompat.regex import Groups, compile_regex

# The keywords and functions that Prometheus has and we do not.
UNSUPPORTED = frozenset({
    "define", "template", "block", "break", "continue", "nil", "call", "html", "js", "slice",
    "args", "tmpl", "safeHtml",
    "toTime", "toDuration", "now", "parseDuration", "graphLink", "tableLink", "externalURL", "pathPrefix",
})  # fmt: skip

_EXPECTED: dict[type, str] = {str: "string", Mapping: "map", list: "query result", QuerySample: "sample"}

# A word goes on through digits, underscores, and one apostrophe, dot or colon at a time.
_WORD = re.compile(r"([^\W\d_])((?:['.:’·]?\w)*)")


class Function(NamedTuple):
    run: Callable[..., object]
    parameters: tuple[type, ...]
    is_variadic: bool = False  # Whether any further arguments may follow.


def check_call(call: Call, *, is_piped: bool) -> None:
    """Raises SettingError if the call would fail for every alert."""
    function, count = FUNCTIONS[call.function], len(call.arguments) + is_piped
    wanted = len(function.parameters)
    amount = f"{'at least ' if function.is_variadic else ''}{wanted} argument{'' if wanted == 1 else 's'}"
    require(count >= wanted if function.is_variadic else count == wanted, f"{call.function} takes {amount}")
    first = call.arguments[0] if call.arguments else None
    if isinstance(first, Constant) and isinstance(first.value, str):
        if call.function in ("match", "reReplaceAll"):
            compile_regex(first.value)
        elif call.function == "printf":
            try:
                check_format(first.value, count - 1)
            except TemplateError as error:
                raise SettingError(str(error)) from None


def run(name: str, arguments: list[object], query: Query) -> object:
    function = FUNCTIONS[name]
    try:
        for wanted, argument in zip(function.parameters, arguments, strict=False):
            if not isinstance(argument, wanted):
                raise TemplateError(f"expected a {_EXPECTED[wanted]}, not a {type_name(argument)}")
        return function.run(*arguments, query) if name == "query" else function.run(*arguments)
    except (TemplateError, SettingError) as error:  # A pattern that comes from a label may be invalid.
        raise TemplateError(f"{name}: {error}") from None


def _require_comparable(left: object, right: object, kinds: tuple[type, ...]) -> None:
    if type(left) is not type(right) or type(left) not in kinds:
        hint = "; write a number with a point, as in 1.0" if {type(left), type(right)} == {int, float} else ""
        raise TemplateError(f"cannot compare {type_name(left)} with {type_name(right)}{hint}")


def _equal(left: object, *others: object) -> bool:
    for right in others:
        _require_comparable(left, right, (bool, int, float, str))
        if left == right:
            return True
    return False


def _less(left: Any, right: Any) -> bool:
    _require_comparable(left, right, (int, float, str))
    return bool(left < right)


def _at_most(left: object, right: object) -> bool:
    return _less(left, right) or left == right


def _length(value: object) -> int:
    if not isinstance(value, str | Mapping | list):
        raise TemplateError(f"a {type_name(value)} has no length")
    return len(gocompat.to_bytes(value) if isinstance(value, str) else value)


def _index(items: object, key: object) -> object:
    if isinstance(items, Mapping) and isinstance(key, str):
        return items.get(key, "")
    if isinstance(items, list) and type(key) is int and 0 <= key < len(items):
        return items[key]
    raise TemplateError(f"a {type_name(items)} has no item {text_of(key)[:40]}")


def _query(text: str, query: Query) -> list[QuerySample]:
    return [QuerySample({"Labels": labels, "Value": value}) for labels, value in query(text)]


def _first(samples: list[QuerySample]) -> QuerySample:
    if not samples:
        raise TemplateError("the query has no result")
    return samples[0]


def _label(name: str, sample: QuerySample) -> str:
    return str(_index(sample.fields["Labels"], name))


def _print(*values: object) -> str:
    """Put a space between two values if neither is a string."""
    return "".join(
        text_of(value) if isinstance(before, str) or isinstance(value, str) else f" {text_of(value)}"
        for before, value in pairwise(("", *values))
    )


def _replace_all(pattern: str, replacement: str, text: str) -> str:
    regex, size = compile_regex(pattern), 0

    def replace(groups: Groups) -> str:
        nonlocal size
        check_size(replacement.count("$") * len(groups[0] or ""))
        part = regex.expand(replacement, groups)
        check_size(size := size + len(part))
        return part

    return regex.replace_each(text, replace)


def _strip_port(address: str) -> str:
    return parts[0] if (parts := gocompat.split_host_port(address)) else address


def _strip_domain(address: str) -> str:
    host, port = gocompat.split_host_port(address) or (address, "")
    try:
        ipaddress.ip_address(host)
    except ValueError:
        host = host.partition(".")[0]
        return f"{host}:{port}" if port else host
    return address


def _escape(*values: object) -> str:
    return quote_plus(gocompat.to_bytes(_print(*values)))


FUNCTIONS = {
    # The interpreter stops at the argument that decides these two.
    "and": Function(lambda *values: values[-1], (object,), is_variadic=True),
    "or": Function(lambda *values: values[-1], (object,), is_variadic=True),
    "not": Function(lambda value: not value, (object,)),
    "eq": Function(_equal, (object, object), is_variadic=True),
    "ne": Function(lambda left, right: not _equal(left, right), (object, object)),
    "lt": Function(_less, (object, object)),
    "le": Function(_at_most, (object, object)),
    "gt": Function(lambda left, right: not _at_most(left, right), (object, object)),  # As in Go, true for NaN.
    "ge": Function(lambda left, right: not _less(left, right), (object, object)),
    "index": Function(_index, (object, object)),
    "len": Function(_length, (object,)),
    "print": Function(_print, (), is_variadic=True),
    "println": Function(lambda *values: " ".join(map(text_of, values)) + "\n", (), is_variadic=True),
    "printf": Function(printf, (str,), is_variadic=True),
    "urlquery": Function(_escape, (), is_variadic=True),
    "urlQueryEscape": Function(_escape, (str,)),
    "humanize": Function(humanize.humanize, (object,)),
    "humanize1024": Function(humanize.humanize_1024, (object,)),
    "humanizeDuration": Function(humanize.humanize_duration, (object,)),
    "humanizePercentage": Function(humanize.humanize_percentage, (object,)),
    "humanizeTimestamp": Function(humanize.humanize_timestamp, (object,)),
    "query": Function(_query, (str,)),
    "first": Function(_first, (list,)),
    "label": Function(_label, (str, QuerySample)),
    "value": Function(lambda sample: sample.fields["Value"], (QuerySample,)),
    "strvalue": Function(partial(_label, "__value__"), (QuerySample,)),
    "sortByLabel": Function(lambda name, samples: sorted(samples, key=partial(_label, name)), (str, list)),
    "toUpper": Function(gocompat.upper, (str,)),
    "toLower": Function(gocompat.lower, (str,)),
    "title": Function(lambda text: _WORD.sub(lambda word: word[1].title() + word[2], text), (str,)),
    "match": Function(lambda pattern, text: compile_regex(pattern).matches(text), (str, str)),
    "reReplaceAll": Function(_replace_all, (str, str, str)),
    "stripPort": Function(_strip_port, (str,)),
    "stripDomain": Function(_strip_domain, (str,)),
}
