"""Converters for strings."""

import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any, Literal

from ottl_grammar.functions.declare import Arguments, Const, LazyList, StringLike, function
from ottl_grammar.functions.sprintf import sprintf
from ottl_grammar.runtime.limits import check_size, size_checked
from ottl_grammar.runtime.values import EvaluationError, expect
from pipeline.gocompat import from_bytes, lower, to_bytes, upper
from pipeline.gocompat.regex import Regex

_WORD_BREAK = re.compile(r"[ .-]|(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Za-z])|(?<=[A-Z])(?=[0-9]|[A-Z][a-z])")
_CAMEL_PART = re.compile(r"(?P<first>(?<![^ ._0-9-])[A-Za-z])|(?P<inner>(?<=[A-Z])[A-Z])|[^A-Za-z0-9]")


@function("IsMatch", {'IsMatch(attributes["pod"], "^llama-")': True, 'IsMatch(attributes["missing"], ".*")': False})
def is_match(target: StringLike, pattern: Regex) -> bool:
    """Whether the pattern is found anywhere in target."""
    return target is not None and pattern.matches(target)


@function("ExtractPatterns", {'ExtractPatterns(attributes["pod"], "^(?P<app>[a-z]+)-")': {"app": "llama"}})
def extract_patterns(target: str, pattern: Regex) -> dict[str, str]:
    """The named groups of the first match; an empty map if there is none."""
    if not any(pattern.group_names):
        raise EvaluationError("the pattern needs a named group, such as (?P<name>...)")
    groups = pattern.search(target) or ()
    return {name: text or "" for name, text in zip(pattern.group_names, groups, strict=False) if name}


@function("Concat", {'Concat(["gpu", attributes["gpu"], 1.5, nil], "-")': "gpu-0-1.5-<nil>"})
def concat(vals: list[StringLike], delimiter: str) -> str:
    """Joins values as text."""
    check_size(len(delimiter) * (len(vals) - 1))
    texts: list[Any] = ["<nil>" if text is None else text for text in vals] if None in vals else vals
    return delimiter.join(texts)


@function("Format", {'Format("%s: %05.1f", [metric.name, value_double])': "gpu_util: 040.0"})
def format_(format_: Const[str], vals: LazyList) -> str:
    """Go's Sprintf. A verb that does not suit its value shows in the text, and is no error."""
    return sprintf(format_, size_checked(list(vals)))


@function("HasPrefix", {'HasPrefix(metric.name, "gpu_")': True})
def has_prefix(target: str, prefix: str) -> bool:
    """Whether target starts with prefix. Nil is an error."""
    return target.startswith(prefix)


@function("HasSuffix", {'HasSuffix(metric.name, "_total")': False})
def has_suffix(target: str, suffix: str) -> bool:
    """Whether target ends with suffix. Nil is an error."""
    return target.endswith(suffix)


@function("Split", {'Split(metric.name, "_")': ["gpu", "util"]})
def split(target: str, delimiter: str) -> list[str]:
    """The parts between delimiters. An empty delimiter gives the characters."""
    return target.split(delimiter) if delimiter else list(target)


@function("Substring", {'Substring(attributes["pod"], 0, 5)': "llama"})
def substring(target: str, start: int, length: int, utf8_safe: Const[bool] = False) -> str:
    """length bytes from start; running past the end is an error. utf8_safe leaves out characters that are cut."""
    data, end = to_bytes(target), start + length
    if not 0 <= start < end <= len(data):
        raise EvaluationError(f"cannot take {length} bytes from position {start} of the string")
    while utf8_safe and start < end and data[start] & 0xC0 == 0x80:
        start += 1
    while utf8_safe and start < end < len(data) and data[end] & 0xC0 == 0x80:
        end -= 1
    return from_bytes(data[start:end])


@function("Trim", {'Trim("_-a-b_", "-_")': "a-b"})
def trim(target: str, replacement: Const[str] = " ") -> str:
    """Removes these characters from both ends; by default, spaces."""
    return target.strip(replacement)


@function("TrimPrefix", {'TrimPrefix(metric.name, "gpu_")': "util"})
def trim_prefix(target: str, prefix: str) -> str:
    """Removes the prefix once, if it is there."""
    return target.removeprefix(prefix)


@function("TrimSuffix", {'TrimSuffix(metric.name, "_util")': "gpu"})
def trim_suffix(target: str, suffix: str) -> str:
    """Removes the suffix once, if it is there."""
    return target.removesuffix(suffix)


@function("ToLowerCase", {'ToLowerCase("GPU")': "gpu"})
def to_lower_case(target: str) -> str:
    """In lower case."""
    return lower(target)


@function("ToUpperCase", {"ToUpperCase(metric.name)": "GPU_UTIL"})
def to_upper_case(target: str) -> str:
    """In upper case."""
    return upper(target)


@function("ToSnakeCase", {'ToSnakeCase("k8s.podName")': "k_8_s_pod_name"})
def to_snake_case(target: str) -> str:
    """In snake case. A run of digits is a word of its own."""
    return from_bytes(to_bytes(_WORD_BREAK.sub("_", target.strip())).lower())


@function("ToCamelCase", {"ToCamelCase(metric.name)": "GpuUtil"})
def to_camel_case(target: str) -> str:
    """In camel case, starting with a capital. Only ASCII letters and digits stay."""
    return _CAMEL_PART.sub(lambda part: (part["first"] or "").upper() + (part["inner"] or "").lower(), target.strip())


_Case = Callable[[str], str]
_CASES: dict[str, _Case] = {"lower": lower, "upper": upper, "snake": to_snake_case, "camel": to_camel_case}


@function("ConvertCase", {'ConvertCase("gpuUtil", "snake")': "gpu_util"})
def convert_case(target: str, to_case: Literal["lower", "upper", "snake", "camel"]) -> str:
    """In `lower`, `upper`, `snake` or `camel` case."""
    return _CASES[to_case](target)


@lru_cache(maxsize=1024)
def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    with suppress(ValueError):
        if text.partition("/")[2].isdigit():
            return ipaddress.ip_network(text, strict=False)
    raise EvaluationError(f'"{text}" is not a network such as 10.0.0.0/8')


def _check_networks(given: Arguments) -> str | None:
    """As in the Collector, a literal after a computed network need only be a string."""
    try:
        texts = [item if item is ... else expect(str, item) for item in given["networks"]]
        for text in takewhile(lambda text: text is not ..., texts):
            _network(text)
    except EvaluationError as error:
        return str(error)
    return None


@function("IsInCIDR", {'IsInCIDR("10.1.2.3", ["10.0.0.0/8"])': True}, check=_check_networks)
def is_in_cidr(target: str, networks: LazyList) -> bool:
    """Whether target is an IP address in one of the networks."""
    try:
        address = ipaddress.ip_address(target)
    except ValueError:
        return False
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return "%" not in target and any(address in _network(expect(str, item)) for item in networks)
