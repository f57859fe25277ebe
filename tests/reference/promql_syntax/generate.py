"""Queries that use all of PromQL's syntax. About half have a mistake."""

import random

from pipeline.promql.ast import ARITHMETIC_OPERATORS, COMPARISON_OPERATORS, SET_OPERATORS, ValueType
from pipeline.promql.signatures import AGGREGATORS, EXPERIMENTAL_AGGREGATORS, EXPERIMENTAL_FUNCTIONS, FUNCTIONS

KEYWORDS = (
    *("and", "or", "unless", "atan2", "by", "without", "on", "ignoring", "group_left", "group_right", "bool", "offset"),
    *("start", "end", "step", "range", "min_of", "max_of", "anchored", "smoothed", "fill", "fill_left", "fill_right"),
    *("inf", "nan", *AGGREGATORS, *EXPERIMENTAL_AGGREGATORS),
)
_OPERATORS = (*ARITHMETIC_OPERATORS, *COMPARISON_OPERATORS, *SET_OPERATORS, "</", ">/")
_METRICS = ("x", "y", "up", "a:b", ":a", "_", "e1", "rate", "m", "http_requests_total")
_LABELS = ("a", "b", "le", "_c", "job", "A1")
_NUMBERS = ("1", "2", "3", "10", "0.5", ".5", "5.", "1e3", "1E-2", "0x1F", "010", "1_000", "5m", "1h30m", "250ms")
_ODD_NUMBERS = ("0", "0s", "08", "0x_a", "Inf", "nan", "1.0005", "1.001", "0.0001", "1e10", "1e999", "2y3w4d", "293y")
_TEXTS = ("a", "b", "", ".*", ".+", "a|b", "é", "a b", "#", "{}", "(?i)a", "[a-z]{2}", "k8s.pod", "__name__")
_ESCAPES = (r"\n", r"\\", r"\"", r"\'", r"\x41", r"\101", r"\u00e9", r"\U0001F600", r"\xc3\xa9", r"\d", r"\\d", r"\a")
WORDS = (*KEYWORDS, *_OPERATORS, *_NUMBERS, *_ODD_NUMBERS, *_ESCAPES, *"()[]{},:@=.\"'`#\n$", "=~", "!~", "x", "rate")


def query(seed, index):
    chance = random.Random(f"{seed}/{index}")
    writer = _Writer(chance)
    tokens = writer.expression(chance.choice([ValueType.VECTOR] * 5 + list(ValueType)), chance.randint(0, 4))
    if chance.random() < 0.3:
        at = chance.randrange(len(tokens))
        tokens[at : at + chance.randint(0, 2)] = chance.choices([*WORDS, *tokens], k=chance.randint(0, 2))
    spaces = chance.choice([[" "], [" "], [" ", " ", " ", ""], [" "] * 9 + ["", "\n", "\t", "\r\n", " # a 'note\n"]])
    text = "".join(token + chance.choice(spaces) for token in tokens)
    if chance.random() < 0.15:
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(["", *"0189_.exms:-+\\\"'#( \né\xa0"]) + text[at + chance.randint(0, 1) :]
    return text


class _Writer:
    """Each method returns a list of tokens."""

    def __init__(self, chance):
        self._random, self._one_of = chance.random, chance.choice

    def _pick(self, usual, odd, share=0.1):
        return self._one_of(odd if self._random() < share else usual)

    def _maybe(self, share, tokens):
        return tokens if self._random() < share else []

    def _keyword(self, *words):
        word = self._one_of(words)
        return [self._pick([word], [word.upper(), word.title()])]

    def _list(self, opening, items, closing, trailing=0.1):
        tokens = [token for item in items for token in (*item, ",")]
        return [opening, *(tokens if self._random() < trailing else tokens[:-1]), closing]

    def expression(self, kind, depth):
        kind = self._pick([kind], list(ValueType), 0.02)
        if self._random() < 0.1:
            return ["(", *self.expression(kind, depth - 1), ")"]
        if kind is ValueType.STRING:
            return self._string()
        if kind is ValueType.MATRIX:
            if depth <= 0 or self._random() < 0.6:
                return [*self._selector(), "[", *self._duration(), "]", *self._modifiers()]
            inner, step = self.expression(ValueType.VECTOR, depth - 1), self._maybe(0.5, self._duration())
            inner = self._pick([["(", *inner, ")"]], [inner], 0.4)
            return [*inner, "[", *self._duration(), ":", *step, "]", *self._modifiers()]
        if depth <= 0:
            return self._number() if kind is ValueType.SCALAR else [*self._selector(), *self._modifiers()]
        forms = [self._binary] * 3 + [self._signed, self._call] + [self._aggregation] * (kind is ValueType.VECTOR)
        return self._one_of(forms)(kind, depth - 1)

    def _number(self):
        return [self._pick(_NUMBERS, _ODD_NUMBERS)]

    def _string(self):
        quote = self._one_of('""\'`')
        return [quote + self._one_of(_TEXTS) + self._pick([""], _ESCAPES, 0.15) + quote]

    def _label(self):
        return self._string() if self._random() < 0.15 else [self._pick(_LABELS, (*KEYWORDS, *["__name__", "a:b"] * 5))]

    def _labels(self):
        return self._list("(", [self._label() for _ in range(self._one_of([0, 1, 1, 2]))], ")")

    def _selector(self):
        matchers = [
            [*self._maybe(0.9, [*self._label(), self._one_of(["=", "!=", "=~", "!~"])]), *self._string()]
            for _ in range(self._one_of([0, 1, 1, 2, 3]))
        ]
        name, braces = [self._pick(_METRICS, KEYWORDS)], self._list("{", matchers, "}")
        return self._one_of([name] * 5 + [name + braces] * 2 + [braces])

    def _duration(self, depth=2):
        if depth == 0 or self._random() < 0.65:
            return self._number()
        first, second = self._duration(depth - 1), self._duration(depth - 1)
        return self._one_of(
            [
                *[[*first, self._one_of("++-*/%^"), *second]] * 3,
                ["(", *first, ")"],
                [self._one_of("+-"), *first],
                [*self._keyword("step", "range"), "(", ")", *self._maybe(0.7, ["+", *first])],
                [*self._keyword("min_of", "max_of"), "(", *first, ",", *second, ")"],
            ]
        )

    def _modifiers(self):
        offset = [*self._keyword("offset"), *self._maybe(0.2, ["-"]), *self._duration()]
        edge = [*self._keyword("start", "end"), "(", ")"]
        at = ["@", *self._one_of([edge, [*self._maybe(0.2, [self._one_of("+-")]), *self._number()]])]
        return self._pick([[]], [offset, offset, offset, at, at, offset + at, at + offset, offset * 2], 0.25)

    def _signed(self, kind, depth):
        return [self._one_of("--+"), *self.expression(kind, depth)]

    def _binary(self, kind, depth):
        operator = self._one_of(_OPERATORS if kind is ValueType.VECTOR else (*ARITHMETIC_OPERATORS, "==", "<"))
        sides = [kind, kind]
        if operator not in SET_OPERATORS:
            sides[self._one_of([0, 1])] = self._pick([kind], [ValueType.SCALAR], 0.3)
        group = self._maybe(0.3, [*self._keyword("group_left", "group_right"), *self._maybe(0.6, self._labels())])
        matching = [*self._keyword("on", "ignoring"), *self._labels(), *group]
        return [
            *self.expression(sides[0], depth),
            *self._keyword(operator),
            *self._maybe(0.6 if operator in COMPARISON_OPERATORS else 0.01, self._keyword("bool")),
            *self._maybe(0.03 if ValueType.SCALAR in sides else 0.3, matching),
            *self.expression(sides[1], depth),
        ]

    def _arguments(self, signature, depth):
        kinds = list(signature.arguments)
        if signature.last_is_optional or self._random() < 0.03:
            kinds = self._one_of([kinds, kinds[:-1], kinds + kinds[-1:]])
        return self._list("(", [self.expression(kind, depth) for kind in kinds], ")", 0.01)

    def _call(self, kind, depth):
        name = self._one_of([name for name, signature in FUNCTIONS.items() if signature.returns is kind])
        return [self._pick([name], EXPERIMENTAL_FUNCTIONS, 0.03), *self._arguments(FUNCTIONS[name], depth)]

    def _aggregation(self, _, depth):
        name = self._one_of(list(AGGREGATORS))
        arguments = self._arguments(AGGREGATORS[name], depth)
        grouping = [*self._keyword("by", "without"), *self._labels()]
        return [*self._keyword(name), *self._one_of([arguments, grouping + arguments, arguments + grouping])]
