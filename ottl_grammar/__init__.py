"""OTTL, the OpenTelemetry Transformation Language: parsed and compiled once, at load.

Start at `groups`, which turns a config's statements into steps. `parse` makes a syntax tree of each, and `compiler`
turns that into closures, with paths from `contexts`, calls to `functions`, and values and operators from `runtime`.
"""
