"""OTTL's functions, by topic. Importing a module here declares its functions."""

from ottl_grammar.functions import (
    containers,
    editors,
    encodings,
    formats,
    map_editors,
    metric_conditions,
    records,
    replacing,
    scalars,
    strings,
    times,
)
from ottl_grammar.functions.declare import FUNCTIONS

__all__ = [
    "FUNCTIONS",
    "containers",
    "editors",
    "encodings",
    "formats",
    "map_editors",
    "metric_conditions",
    "records",
    "replacing",
    "scalars",
    "strings",
    "times",
]
