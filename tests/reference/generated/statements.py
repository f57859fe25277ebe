"""OTTL statements and conditions, built from the declared functions and the grammar."""

import re
from collections import defaultdict
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from ottl_grammar.calls import match_arguments
from ottl_grammar.functions import FUNCTIONS
from ottl_grammar.parse import syntax
from ottl_grammar.parse.parser import parse
from pipeline.processing.step import Cursor

LEFT_OUT = {
    "Log": "Go and C round its last digit differently",
    "IsRootSpan": "only metrics are generated",
    "set_semconv_span_name": "only metrics are generated",
    "ParseSeverity": "the Collector tries the levels in a random order",
    "Now": "it reads the clock",
    "UUID": "it is random",
    "UUIDv7": "it is random",
}
# The rest is what the compatibility page lists. There is no arithmetic as a key and no `instrumentation_scope` either.
_NEVER_NESTED = {"Split": "in the Collector its result equals no list"}
_ONLY_PATHS = {("SliceToMap", "target"): "only we accept a written list of maps"}
_ONLY_SCALAR_ITEMS = dict.fromkeys(
    [("ContainsValue", "target"), ("Index", "target")], "only we search a written list with a map or a time in it"
) | {("Sort", "target"): "only we sort a list that holds lists, maps or bytes"}
_NEVER_NEGATIVE = {("scale_metric", "multiplier"): "only we accept that"}
_NEVER_EMPTY = dict.fromkeys([("SliceToMap", "key_path"), ("SliceToMap", "value_path")], "only we take it for none")
_NEVER_GIVEN = {("Time", "locale"): "it is not supported"}
_ALWAYS_TRUE = {"utf8_safe": "the Collector would export a cut character, which protobuf forbids"}
_ALWAYS = {("copy_metric", "name"): '"copy"'}  # Under its old name, the Collector would copy it for ever.
_ONLY_TEXT = dict.fromkeys(
    [("copy_metric", "description"), ("copy_metric", "unit")], "if it fails, the Collector keeps a half-made copy"
)
# In merging, the Collector loses the metadata of gpu_util and the points of a summary, and miscounts a lone point.
_MERGED_ALIKE = {
    "aggregate_on_attributes": 'metric.name != "gpu_util"',
    "aggregate_on_attribute_value": 'metric.name != "gpu_util" and metric.name != "size"',
}
_NO_LONE_COUNT = ' and metric.name != "requests"'
_ONLY_SCALARS = {("append", "value"): "the Collector takes a list only if it is written out"}
_TEXT_CONVERTERS = ("SHA256", "ToUpperCase", "FNV")  # With one that takes any value, the Collector fails the batch.
_NEVER_FAILING = {  # Only we report a failure here, and keep the key.
    ("replace_all_patterns", "function"): ("SHA256", "ToUpperCase"),
    ("replace_all_patterns", "replacement_format"): ('"<%s>"',),
}
_FIRST_POINT = {("HasAttrOnDatapoint", "expected_val"): ('"0"', '"a"')}  # The Collector does not look at later points.
# What may be a time, a duration, an id or bucket counts. The Collector stores nil for it.
_UNSTORABLE = re.compile(r"\b((start_)?time|bucket_counts)\b(?! =)|(Time|Unix|Duration|ID)\(")
# A map that may hold the target. The Collector empties the target before it copies the map.
_WHOLE_MAP = re.compile(r'(attributes|metadata)(\["(map|list|texts)"\])?(?!\[)')

_LITERALS = {
    "str": ('""', '"a"', '"gpu"', '"pod"', '"-"', '" "', '"1"', '"-2.5"', '"true"', '"Größe fooBar"', '"$$1"', '"*"'),
    "int": ("0", "1", "2", "3", "-1", "10", "64"),
    "float": ("0.0", "0.5", "1.0", "-2.5", "1.0e21", "1.0e-7", "100.0"),
    "bool": ("true", "false"),
    "bytes": ("0x01ff", "0x0102030405060708", "0x0102030405060708090a0b0c0d0e0f10"),
    "list": ("[]", '["gpu", "pod"]', "[2, 1]", '[1.5, "a", true]', "[[1], nil]"),
    "dict": ("{}", '{"k": "v"}', '{"gpu": {"n": [1]}}'),  # One key each, as Go gives more in a random order.
    "regex": ('"^g"', '"(.*)-[^-]+"', r'"\\d+"', '""', '"(?P<n>[a-z]+)"', '"(?i)G|ö"', '"x*"', '".$$"'),
    "nil": ("nil",),
}
_KEYS = {
    "str": ('["gpu"]', '["pod"]', '["text"]', '["number"]', '["json"]', '["map"]["k"]', '["list"][1]'),
    "int": ('["i"]', '["list"][0]', '["map"]["inner"]["n"]'),
    "float": ('["f"]',),
    "bool": ('["t"]',),
    "bytes": ('["b"]',),
    "list": ('["list"]', '["texts"]'),
    "dict": ("", "", '["map"]'),
    "nil": ('["e"]', '["missing"]', '["list"][9]', '["gpu"]["x"]'),
}
_CONTEXTS = ("resource", "scope", "metric", "datapoint")
_FIELDS = {
    "resource": {"int": ("dropped_attributes_count",)},
    "scope": {"str": ("name", "version")},
    "metric": {
        "str": ("name", "unit", "description"),
        "int": ("type", "aggregation_temporality"),
        "bool": ("is_monotonic",),
    },
    "datapoint": {
        "int": ("value_int", "count", "flags", "time_unix_nano", "scale"),
        "float": ("value_double", "sum"),
        "list": ("bucket_counts", "explicit_bounds"),
        "time": ("time", "start_time"),
    },
}
_TYPES = (
    "str",
    "str",
    "str",
    "int",
    "int",
    "float",
    "float",
    "bool",
    "bytes",
    "list",
    "dict",
    "nil",
    "time",
    "duration",
)
_COMPARISONS = ("==", "==", "!=", "<", "<=", ">", ">=")


def transform_case(rng):
    function = rng.choice([*_functions("transform"), *[FUNCTIONS["set"]] * 10])
    writer = _Writer(rng, "transform", function)
    before = []
    if function.name[0].islower() and function.name != "set":
        statement = writer.call(function, 2)
    else:
        if function.name == "set":
            target, value = writer.path(rng.choice(_TYPES), is_edited=True), writer.value(None, 2)
        else:
            target, value = f'{writer.attributes(writer.context)}["out"]', writer.call(function, 2)
        if target.endswith("]") and (_UNSTORABLE.search(value) or _WHOLE_MAP.search(value)):
            before, value = [f"set({writer.cached}, {value})"], writer.cached
        statement = f"set({target}, {value})"
    if function.name == "copy_metric":  # The Collector visits the copies too, so it must stop by itself.
        statement += ' where metric.name == "gpu_util"'
    elif function.name == "scale_metric":  # It has an int, which the Collector cuts to a whole number.
        statement += ' where metric.name != "gpu_util"'
    elif function.name.startswith("aggregate_on_"):
        statement += f" where {_MERGED_ALIKE[function.name]}" + _NO_LONE_COUNT * ('"count"' in statement)
    elif rng.random() < 0.15:
        statement += f" where {writer.condition(1)}"
    group = {"context": writer.context, "statements": [*before, writer.mistyped(statement)]}
    return {
        "otlp": ["every_value"],
        "error_mode": rng.choice(("silent", "silent", "silent", "propagate")),
        "statements": [group] if rng.random() < 0.8 or not writer.has_prefixes else group["statements"],
    }


def filter_case(rng):
    writer = _Writer(rng, "filter", None)
    group = {"context": writer.context, "conditions": [writer.mistyped(writer.condition(2))]}
    settings = {"error_mode": rng.choice(("silent", "propagate")), "metric_conditions": [group]}
    return {"otlp": ["every_value"], "processors": {"filter": settings}}


@cache
def _functions(processor):
    usable = (one for name, one in sorted(FUNCTIONS.items()) if name not in LEFT_OUT)
    return [one for one in usable if one.processor in (None, processor)]


def _type_of(hint):
    """The name of a declared type here, or the texts to choose from, or None for any."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated or type(None) in arguments:
        return _type_of(arguments[0])
    if origin is Literal:
        return tuple(f'"{choice}"' for choice in arguments)
    name = getattr(origin or hint, "__name__", "").lower().replace("iterable", "list")
    return name if name in _LITERALS or name in _TYPES else None


@cache
def _types(name):
    """Of a function's parameters, and of its result."""
    hints = get_type_hints(FUNCTIONS[name].body, include_extras=True)
    result = _type_of(hints.pop("return", Any))
    return [_type_of(hint) for hint in hints.values() if hint is not Cursor], result


@cache
def _examples(name):
    """Each example's arguments that name no path. They supply what a type cannot: layouts, modes, documents."""
    function, found = FUNCTIONS[name], []
    for source in function.examples:
        for node in parse(source, "statement").walk():
            if isinstance(node, syntax.Call) and node.name == name:
                given = enumerate(match_arguments(function, node))
                found.append({at: source[slice(*one.span)].replace("$", "$$") for at, one in given if _is_fixed(one)})
    return found or [{}]


def _is_fixed(argument):
    return argument is not None and not any(
        (isinstance(node, syntax.Path) and not isinstance(argument, syntax.Lambda))
        or (isinstance(node, syntax.Call) and node.name in LEFT_OUT)
        for node in argument.walk()
    )


class _Writer:
    def __init__(self, rng, processor, function):
        self._rng = rng
        needed = function.level if function else None
        self.context = rng.choice((*_CONTEXTS, "datapoint", "datapoint")) if needed is None else needed.name.lower()
        self.has_prefixes = rng.random() < 0.5
        self.cached = self._prefixed(self.context, 'cache["value"]')
        self._converters = defaultdict(list)
        for one in _functions(processor):
            if one.name in _NEVER_NESTED:
                continue
            if one.name[0].isupper() and (one.level is None or one.level.name.lower() == self.context):
                self._converters[_types(one.name)[1]].append(one)

    def mistyped(self, source):
        if self._rng.random() > 0.02:
            return source
        at = self._rng.randrange(len(source))
        return source if "$" in source else source[:at] + self._rng.choice(("", "", " ", ",", ")")) + source[at + 1 :]

    def _prefixed(self, context, field):
        return f"{context}.{field}" if self.has_prefixes or context != self.context else field

    def attributes(self, context):
        return self._prefixed(context, "metadata" if context == "metric" else "attributes")

    def path(self, wanted, *, is_edited=False):
        rng, context = self._rng, self.context
        if not is_edited and rng.random() < 0.2:
            context = rng.choice(_CONTEXTS[: _CONTEXTS.index(context) + 1])
        fields = _FIELDS[context].get(wanted)
        if fields and (wanted not in _KEYS or rng.random() < 0.35):
            return self._prefixed(context, rng.choice(fields))
        return self.attributes(context) + rng.choice(_KEYS.get(wanted, _KEYS["str"]))

    def value(self, wanted, depth):
        rng = self._rng
        if wanted is None or rng.random() < 0.07:
            wanted = rng.choice(_TYPES)
        roll = rng.random()
        converters = self._converters[wanted]
        if wanted in ("time", "duration") and converters and roll < 0.7:
            return self.call(rng.choice(converters), 0, is_faithful=True)
        if depth and roll < 0.15 and (converters := converters + self._converters[None]):
            return self.call(rng.choice(converters), depth - 1)
        if depth and roll < 0.35 and wanted in ("int", "float"):
            return self._arithmetic(wanted, depth)
        if depth and roll < 0.35 and wanted == "list":
            written = self._list(depth)
            return self._scalars(1) if _UNSTORABLE.search(written) else written
        if wanted in _LITERALS and (wanted == "regex" or rng.random() < 0.4):
            return rng.choice(_LITERALS[wanted])
        return self.path(wanted)

    def _list(self, depth):
        return f"[{', '.join(self.value(None, max(depth - 1, 0)) for _ in range(self._rng.randint(1, 3)))}]"

    def _scalar(self):
        wanted = self._rng.choice(("str", "int", "float", "bool", "nil"))
        return self._rng.choice((self._rng.choice(_LITERALS[wanted]), self.path(wanted)))

    def _scalars(self, fewest):
        return f"[{', '.join(self._scalar() for _ in range(self._rng.randint(fewest, 3)))}]"

    def _varied(self, text):
        """A string that is nearly right shows where a parser draws its line."""
        rng = self._rng
        if not re.fullmatch(r'"[^"\\$]+"', text) or rng.random() < 0.8:
            return text
        at = rng.randrange(1, len(text) - 1)
        varied = text[:at] + rng.choice(("", " ", "0", "é", text[at] * 2)) + text[at + 1 :]
        return text if re.search("%%[Lfs]", varied) else varied  # Only we accept that in a time format.

    def _arithmetic(self, wanted, depth):
        left, right = (self.value(wanted, depth - 1) for _ in range(2))
        return self._rng.choice(("{}", "{}", "({})", "-({})")).format(f"{left} {self._rng.choice('+-*/')} {right}")

    def condition(self, depth):
        rng = self._rng
        roll = rng.random()
        if depth and roll < 0.25:
            both = f"{self.condition(depth - 1)} {rng.choice(('and', 'or'))} {self.condition(depth - 1)}"
            return rng.choice(("{}", "({})", "not ({})")).format(both)
        if roll < 0.45:
            return rng.choice(("", "not ")) + self.call(rng.choice(self._converters["bool"]), depth)
        wanted = rng.choice(_TYPES)
        other = wanted if rng.random() < 0.7 else None
        return f"{self.value(wanted, depth)} {rng.choice(_COMPARISONS)} {self.value(other, depth)}"

    def call(self, function, depth, *, is_faithful=False):
        rng, arguments, skipped, needs_names = self._rng, [], set(), False
        example = rng.choice(_examples(function.name))
        for at, (parameter, wanted) in enumerate(zip(function.parameters, _types(function.name)[0], strict=True)):
            place = function.name, parameter.name
            is_optional = not parameter.is_required and parameter.name not in _ALWAYS_TRUE and place not in _ALWAYS
            is_lone_format = parameter.name == "replacement_format" and "function" in skipped  # Only we apply it.
            is_skipped = is_optional and rng.random() < (0.2 if at in example else 0.7)
            if place in _NEVER_GIVEN or is_lone_format or is_skipped:
                needs_names = True
                skipped.add(parameter.name)
                continue
            if place in _ALWAYS:
                text = _ALWAYS[place]
            elif choices := _NEVER_FAILING.get(place) or _FIRST_POINT.get(place):
                text = rng.choice(choices)
            elif parameter.name in _ALWAYS_TRUE:
                text = "true"
            elif place in _ONLY_TEXT:
                text = rng.choice(_LITERALS["str"])
            elif place in _ONLY_PATHS:
                text = self.path("list")
            elif place in _ONLY_SCALARS:
                text = self._scalar()
            elif at in example and (is_faithful or rng.random() < (0.7 if at else 0.3)):
                text = example[at] if is_faithful else self._varied(example[at])
            elif isinstance(wanted, tuple):
                text = rng.choice(wanted)
            elif parameter.kind.is_converter:
                text = rng.choice(_TEXT_CONVERTERS)
            elif function.name == "Format" and at:
                # Go would print the addresses and private fields of a map, a list or a time.
                text = self._scalars(0)
            elif parameter.kind.is_lazy_list:
                text = self._list(depth)
            elif parameter.kind.is_edited:
                text = self.path(wanted or rng.choice(_TYPES), is_edited=True)
            elif parameter.kind.is_literal and wanted in _LITERALS and rng.random() < 0.95:
                text = rng.choice(_LITERALS[wanted])
            else:
                text = self.value(wanted, depth)
            if place in _ONLY_SCALAR_ITEMS and text.startswith("[") and text not in _LITERALS["list"]:
                text = self._scalars(1)
            if place == ("Sort", "target") and ("[[" in text or "Values(" in text):
                text = self._scalars(1)
            if place == ("append", "target"):  # Only we can append to bucket counts.
                text = text.replace("bucket_counts", "explicit_bounds")
            text = text.lstrip("-") if place in _NEVER_NEGATIVE else text
            text = '["k"]' if place in _NEVER_EMPTY and text == "[]" else text
            needs_names |= rng.random() < 0.03
            arguments.append(f"{parameter.name} = {text}" if needs_names else text)
        return f"{function.name}({', '.join(arguments)})"
