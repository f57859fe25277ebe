"""The schema of a test file."""

import math
from collections.abc import Mapping
from dataclasses import field
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeAlias

from exporters.keda_scaler.evaluation.over_time import OPERATIONS
from exporters.keda_scaler.trigger import unknown_operation
from pipeline import gocompat
from pipeline.config.settings import Codec, Settings, at_most_one, require
from pipeline.errors import SettingError

UNAVAILABLE = "UNAVAILABLE"

_MAX_TIME = 24 * 3600 * 10**9
# For each kind of expectation, the keys that it takes beside `at`.
_KEYS = {
    "metric": ("attributes", "resource", "value", "tolerance", "count", "exporter"),
    "query": ("operationOverTime", "value", "tolerance", "exporter"),
    "alert": ("state", "labels", "annotations", "value", "tolerance", "count"),
    "warning": ("count",),
}


def _read_time(written: Any) -> int:
    """Return milliseconds. A bare number is refused: in a config it means nanoseconds, which nobody wants here."""
    nanoseconds = gocompat.parse_duration(str(written))
    if nanoseconds is None or not 0 <= nanoseconds <= _MAX_TIME or nanoseconds % 10**6:
        raise SettingError("expected a time with its unit, such as 200ms, 30s or 5m, and at most 24h")
    return nanoseconds // 10**6


def _read_value(written: Any) -> float | str:
    if type(written) in (int, float) or written == UNAVAILABLE:
        value: float | str = written
        return value
    raise SettingError(f"expected a number, or {UNAVAILABLE}")


def _read_count(written: Any) -> int:
    require(type(written) is int and written >= 0, "expected a whole number, 0 or more")
    return int(written)


def _read_pairs(written: Mapping[str, str | None] | None) -> Mapping[str, str | None] | None:
    require(written, "is empty; list what the series should have, or leave the key out")
    return written


# None means that the key is absent. A key with no value is an error, since it would weaken the test unnoticed.
_Milliseconds: TypeAlias = Annotated[int, Codec(Any, _read_time)]
_MaybeMilliseconds: TypeAlias = Annotated[int | None, Codec(Any, _read_time)]
_Pairs: TypeAlias = Annotated[Mapping[str, str | None] | None, Codec(Mapping[str, str | None] | None, _read_pairs)]
_Texts: TypeAlias = Annotated[
    tuple[str, ...], Codec(str | tuple[str, ...], lambda given: (given,) if isinstance(given, str) else given)
]


class Input(Settings):
    at: _Milliseconds = 0
    text: str | None = None
    file: str = ""

    def __post_init__(self) -> None:
        at_most_one(self, "text", "file")


class PageInput(Input):
    state: Literal["up", "down", "gone"] = "up"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.state == "up":
            require(self.text is not None or self.file, "needs text, file, or a state of down or gone")
        else:
            require(self.text is None and not self.file, f"a target that is {self.state} has no page", "state")


class OtlpInput(Input):
    receiver: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.text or self.file, "needs text or file")


class TargetInput(Settings):
    job: str | None = None
    receiver: str | None = None
    address: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    scrape_interval: _MaybeMilliseconds = None
    pages: tuple[PageInput, ...]

    def __post_init__(self) -> None:
        require(self.pages, "needs at least one page", "pages")
        require(self.pages[0].state != "gone", "a target cannot be gone before it was there", "pages", 0)
        require(self.scrape_interval != 0, "must be greater than 0", "scrape_interval")
        for index, (earlier, later) in enumerate(pairwise(self.pages), 1):
            require(later.at > earlier.at, "needs an `at` that is later than that of the page before", "pages", index)
            require(earlier.state != "gone", "the target is gone; list it again for its return", "pages", index)


class Expectation(Settings):
    at: _MaybeMilliseconds = None  # None means at the end of the test.
    metric: str | None = None
    query: str | None = None
    alert: str | None = None
    warning: str | None = None
    state: Literal["pending", "firing"] | None = None
    labels: _Pairs = None
    annotations: _Pairs = None
    attributes: _Pairs = None
    resource: _Pairs = None
    operationOverTime: str | None = None  # noqa: N815  As a ScaledObject spells it.
    value: Annotated[float | str | None, Codec(Any, _read_value)] = None
    tolerance: float | None = None
    count: Annotated[int | None, Codec(Any, _read_count)] = None
    exporter: str | None = None

    def __post_init__(self) -> None:
        given = [key for key, value in vars(self).items() if value is not None and key != "at"]
        kind = next((key for key in given if key in _KEYS), None)
        if kind is None:
            raise SettingError("needs metric, query, alert or warning")
        for key in given:
            require(key == kind or key in _KEYS[kind], f"does not go with {kind}", key)
        require(self.metric != "", "is empty", "metric")
        require("{" not in (self.metric or ""), "is a name alone; labels go under `attributes`", "metric")
        require(kind != "query" or self.value is not None, "a query needs the value that it should have")
        require(kind == "query" or self.value != UNAVAILABLE, "is for a query; `count: 0` expects no point", "value")
        require(self.count != 0 or self.value is None, "does not go with a count of 0", "value")
        if self.tolerance is not None:
            require(isinstance(self.value, int | float), "needs a number in value", "tolerance")
            require(0 <= self.tolerance < math.inf, "must be a finite number, 0 or more", "tolerance")
        if (operation := self.operationOverTime) is not None:
            require(operation in OPERATIONS, unknown_operation(operation), "operationOverTime")


class _Setup(Settings):
    set: _Texts = ()
    env: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for index, assignment in enumerate(self.set):
            require("=" in assignment, "expected key=value, as after --set", "set", index)
        for name, value in self.env.items():
            require(name and "=" not in name and "\0" not in name + value, "has an invalid name or value", "env", name)


class Case(_Setup):
    name: str
    targets: tuple[TargetInput, ...] = ()
    otlp: tuple[OtlpInput, ...] = ()
    expect: tuple[Expectation, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.name.strip(), "is empty", "name")
        require(self.expect, "this test expects nothing, so it could never fail; list what should be under expect")
        require(self.targets or self.otlp, "this test has no input; give it targets or otlp")


class Suite(_Setup):
    config: _Texts
    tests: tuple[Case, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.config and all(self.config), "is empty", "config")
        require(self.tests, "there is no test", "tests")
        names = [case.name for case in self.tests]
        for index, name in enumerate(names):
            require(names.index(name) == index, "another test has this name", "tests", index, "name")
