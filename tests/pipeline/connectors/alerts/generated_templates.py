"""Random templates, and the alerts that they are expanded for."""

LABELS = {
    "instance": "node-7.rack.example:9400",
    "address": "[2001:db8::1]:80",
    "ip": "10.0.0.1:9100",
    "pod": "llama-6c9f7d8b4-k2x7p",
    "text": "it's a gpu_node, 2nd try: o'neil.x ÉTÉ été straße",
    "quoted": 'a "b"\\c\n\td {{ $value }} <&>',
    "size": "1536",
    "ratio": "0.25",
}
EXTERNAL_LABELS = {"cluster": "eu-1"}
EXTERNAL_URL = "http://collector.test/prefix"
VALUES = ["0", "1", "-0.00012345", "0.99996", "59.5", "999.96", "1234567", "1700000000.25", "-3e21", "NaN", "Inf"]

_STRINGS = [
    '""', '"a"', '"x }} y"', r'"\t\u00e9\x41\101\""', r"`raw\n`", '"1e3"', '"eu-1"', '"host:"', '"a.b:c:1"',
    "$labels.missing", "$externalLabels.cluster", ".ExternalLabels.cluster", "$externalURL", "$.ExternalURL",
    '(index $labels "pod")', '(index .Labels "no-such")', "($labels).ip", "$.Labels.pod",
    *(f"$labels.{name}" for name in LABELS),
]  # fmt: skip
_FLOATS = ["$value", "$value", "$.Value", "0.0", "1.0", "-2.5", ".5", "1e6", "1e-7", "86400.0", "1024.0", "1_000.5"]
_INTEGERS = ["0", "1", "-17", "0x1F", "017", "3600", "(len $labels)", "(len $labels.text)"]
_PATTERNS = ['"^llama"', '"(.*):.*"', r'"\\d+"', '""', "`(?P<word>[a-z]+)-`", '"(?i)É"', '"x*"', r"`\b`"]
_REPLACEMENTS = ['""', '"$1"', '"${1}x"', '"$1x"', '"<$0>"', '"$word"', '"$$"']
_HUMANIZE = ["humanize", "humanize1024", "humanizeDuration", "humanizePercentage", "humanizeTimestamp"]
_OF_STRINGS = ["toUpper", "toLower", "title", "stripPort", "stripDomain", "urlquery", "urlQueryEscape"]
_TEXTS = ["", " ", "a", " b \n", "}} ", "%", "é", "- "]


def template(random, depth=2):
    return "".join(random.choice(_TEXTS) + _part(random, depth) for _ in range(random.choice([1, 1, 2])))


def _part(random, depth):
    def action(body):
        return f"{{{{{random.choice(['', ' ', ' ', '- '])}{body}{random.choice(['', ' ', ' ', ' -'])}}}}}"

    def block(opening, *middles):
        parts = [action(one) + template(random, depth - 1) for one in (opening, *middles)]
        return "".join(parts) + random.choice(_TEXTS) + action("end")

    value, name = _any(random, 2), random.choice(["$a", "$b"])
    match random.randrange(16) if depth else None:
        case 0:
            return block(f"if {value}", *random.choice([[], ["else"], [f"else if {_any(random, 1)}", "else"]]))
        case 1:
            other = random.choice(["", action("else") + "no", action(f"else with {_any(random, 1)}") + action(".")])
            return action(f"with {value}") + action(".") + other + action("end")
        case 2:
            changed = action(f"if {_boolean(random, 1)}") + action(f"{name} {random.choice([':=', '='])} 5")
            return action(f"{name} := {value}") + changed + action("end") + action(name)
        case 3:
            variables, body = random.choice([("", "."), ("$v := ", "$v"), ("$k, $v := ", "print $k $v")])
            labels = random.choice(["$labels", "$externalLabels"])
            return action(f"range {variables}{labels}") + action(body) + " " + action("end")
        case 4:
            return random.choice(["{{/* a }} b */}} ", " {{- /* a\nb */ -}} "])
    return action(value[1:-1] if value.endswith(")") else value)


def _any(random, depth):
    return random.choice([_string, _string, _string, _number, _boolean, _mixed])(random, depth)


def _call(random, function, *arguments):
    if random.random() < 0.5:
        return f"({' '.join([function, *arguments])})"
    return f"({arguments[-1]} | {' '.join([function, *arguments[:-1]])})"


def _number(random, _depth):
    return random.choice(random.choice([_FLOATS, _FLOATS, _INTEGERS]))


def _mixed(random, depth):
    if not depth:
        return random.choice(["$labels", "$externalLabels", "$.Labels", "$"])
    return _call(random, random.choice(["and", "or"]), *(_any(random, depth - 1) for _ in range(random.randint(1, 3))))


def _boolean(random, depth):
    if not depth:
        return random.choice(["true", "false"])
    kind = random.choice([_number, _number, _string, _any])
    return random.choice([
        _call(random, "not", _any(random, depth - 1)),
        _call(random, "match", random.choice(_PATTERNS), _string(random, depth - 1)),
        _call(random, random.choice(["eq", "ne", "lt", "le", "gt", "ge"]), kind(random, 0), kind(random, 0)),
        _call(random, "eq", *(kind(random, 0) for _ in range(3))),
    ])  # fmt: skip


def _string(random, depth):
    if not depth:
        return random.choice(_STRINGS)
    some = [_any(random, depth - 1) for _ in range(random.randint(1, 3))]
    return random.choice([
        _call(random, random.choice(_HUMANIZE), random.choice([_number(random, 0), "$value", "$labels.size", some[0]])),
        _call(random, random.choice(_OF_STRINGS), random.choice([_string(random, depth - 1)] * 5 + some)),
        _call(random, "reReplaceAll", random.choice(_PATTERNS), random.choice(_REPLACEMENTS), _string(random, 0)),
        _call(random, random.choice(["print", "println"]), *some),
        _call(random, "printf", f'"{" ".join(_directive(random, "vsdftg") for _ in range(2))}"', *some),
        _call(random, "printf", f'"{_directive(random, "eEfFgGv")}{random.choice(["", "%%", "%"])}"', "$value"),
        _call(random, "printf", f'"{_directive(random, "svqxX")}"', _string(random, 0)),
        _call(random, "printf", f'"{_directive(random, "dvoxX")}"', random.choice(_INTEGERS)),
    ])  # fmt: skip


def _directive(random, verbs):
    flags = "".join(flag for flag in "-+ 0" if random.random() < 0.12)
    width, precision = random.choice(["", "", "8"]), random.choice(["", "", ".", ".2", ".4", ".10"])
    return f"%{flags}{width}{precision}{random.choice(verbs)}"
