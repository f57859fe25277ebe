"""Our tree and Prometheus's, as nested lists that can be compared. A query that is refused has the shape None."""

import math
import re

from pipeline.promql import ast
from pipeline.promql.parser import ParseError, parse


def our_shape(query, **options):
    try:
        return _ours(parse(query, **options))
    except ParseError:
        return None


def _text(text):
    return re.sub("[\ud800-\udfff]", "\ufffd", text)  # As Go's JSON gives a byte that is not UTF-8.


def _ours(node):
    children = [_ours(child) for child in node.children]
    match node:
        case ast.NumberLiteral():
            return repr(node.value)
        case ast.StringLiteral():
            return ["string", _text(node.value)]
        case ast.VectorSelector():
            operators = {(False, False): "=", (True, False): "!=", (False, True): "=~", (True, True): "!~"}
            matchers = [[m.key, operators[m.is_negated, bool(m.regex)], m.text] for m in node.matchers]
            matchers += [["__name__", "=", node.name]] if node.name else []
            return ["selector", sorted(list(map(_text, matcher)) for matcher in matchers), node.offset, node.at]
        case ast.MatrixSelector():
            return ["range", node.range, *children]
        case ast.Subquery():
            return ["subquery", node.range, node.step, node.offset, node.at, *children]
        case ast.Call():
            return [node.function, *children]
        case ast.Aggregation():
            return [node.operator, list(node.grouping), node.without, *children]
        case ast.Negation():
            return ["-", *children]
    matching = [list(node.matching.labels), node.matching.on, node.matching.group, list(node.matching.include)]
    return [node.operator, node.returns_bool, matching, *children]


def their_shape(node):
    """`node` is the data of `/api/v1/parse_query`."""
    at = node.get("startOrEnd") or node.get("timestamp")
    match node["type"]:
        case "numberLiteral":
            return repr(float(node["val"]))
        case "stringLiteral":
            return ["string", node["val"]]
        case "vectorSelector":
            matchers = sorted([matcher["name"], matcher["type"], matcher["value"]] for matcher in node["matchers"])
            return ["selector", matchers, _milliseconds(node, "offset"), at]
        case "matrixSelector":
            return ["range", _milliseconds(node, "range"), their_shape(node | {"type": "vectorSelector"})]
        case "subquery":
            lengths = [_milliseconds(node, key) for key in ("range", "step", "offset")]
            return ["subquery", *lengths, at, their_shape(node["expr"])]
        case "call":
            return [node["func"]["name"], *map(their_shape, node["args"])]
        case "aggregation":
            children = [their_shape(node[key]) for key in ("param", "expr") if node[key]]
            return [node["op"], node["grouping"], node["without"], *children]
        case "parenExpr" | "unaryExpr":
            inner = their_shape(node["expr"])
            if node.get("op") != "-":
                return inner
            return repr(-float(inner)) if isinstance(inner, str) else ["-", inner]
    matching = [[], False, "", []]
    if given := node["matching"]:
        group = {"many-to-one": "left", "one-to-many": "right"}.get(given["card"], "")
        matching = [given["labels"], given["on"], group, given["include"]]
    return [node["op"], node["bool"], matching, their_shape(node["lhs"]), their_shape(node["rhs"])]


def _milliseconds(node, key):
    return int(_seconds(node[f"{key}Expr"]) * 1000) if node[f"{key}Expr"] else node[key]


def _seconds(node):
    """Prometheus gives arithmetic on durations as a tree. A missing operand, step() and range() are 0."""
    if not node:
        return 0.0
    if node["type"] == "numberLiteral":
        return float(node["val"])
    left, right = _seconds(node["lhs"]), _seconds(node["rhs"])
    if node["op"] in ("/", "%"):
        return left / right if node["op"] == "/" else math.fmod(left, right)
    if node["op"] == "^":
        try:
            return math.pow(left, right)
        except (OverflowError, ValueError):
            return math.inf
    results = {"+": left + right, "-": left - right, "*": left * right}
    return (results | {"min_of": min(left, right), "max_of": max(left, right), "step": 0.0, "range": 0.0})[node["op"]]
