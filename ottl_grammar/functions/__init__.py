"""OTTL's functions, by topic. Importing a module here declares its functions."""

from ottl_grammar.functions import (  # noqa: F401
    containers,
    derived_metrics,
    editors,
    encodings,
    formats,
    map_editors,
    metrics,
    records,
    replacing,
    scalars,
    strings,
    times,
)
from ottl_grammar.functions.declare import FUNCTIONS

__all__ = ["FUNCTIONS"]
