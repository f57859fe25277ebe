"""Our parsers on made-up input. Each subject is a module with `run(data)`, `seeds()` and `WORDS`.

`run` returns if the input works or is refused with the subject's own error. Anything that it raises is a finding.
"""

import importlib

SUBJECTS = ("exposition", "ottl", "promql", "query", "config", "otlp")


def subject_named(name):
    return importlib.import_module(f"tests.fuzz.{name}")
