"""The recorded cases, read once for all subjects."""

from functools import cache

from tests.reference.case import load_cases


@cache
def specs():
    return [case.spec for case in load_cases()]
