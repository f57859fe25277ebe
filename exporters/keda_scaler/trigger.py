"""The metadata of a ScaledObject's trigger, with kedify's keys."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from exporters.keda_scaler.over_time import OPERATIONS
from exporters.keda_scaler.query import QueryError
from pipeline.errors import suggestion


class Trigger(NamedTuple):
    query: str
    operation: str = "last_one"
    lowest: float = -math.inf
    highest: float = math.inf
    namespace: str = ""
    name: str = ""
    ignored: tuple[str, ...] = ()  # Mistakes that kedify runs with, and so must we.


def read_trigger(namespace: str, name: str, metadata: Mapping[str, str]) -> Trigger:
    if not metadata.get("metricQuery", "").strip():
        raise QueryError("the trigger has no metricQuery")
    ignored = []
    operation = metadata.get("operationOverTime", "").strip() or "last_one"
    if operation not in OPERATIONS:
        ignored.append(f"last_one is used, as {unknown_operation(operation)}")
        operation = "last_one"
    clamps = []
    for key, default in (("clampMin", -math.inf), ("clampMax", math.inf)):
        number = _number(metadata.get(key, ""))
        if number is None and metadata.get(key):
            ignored.append(f'{key} is ignored, as "{metadata[key][:50]}" is not a number')
        clamps.append(default if number is None else number)
    return Trigger(metadata["metricQuery"], operation, clamps[0], clamps[1], namespace, name, tuple(ignored))


def unknown_operation(word: str) -> str:
    word = word[:50]
    return f'the operationOverTime "{word}" is not one of {", ".join(OPERATIONS)}{suggestion(word, OPERATIONS)}'


def target_value(metadata: Mapping[str, str]) -> float:
    if "targetValue" not in metadata:
        raise QueryError("the trigger has no targetValue")
    target = _number(metadata["targetValue"])
    if target is None or target <= 0:
        raise QueryError(f'targetValue must be a number above 0, not "{metadata["targetValue"][:50]}"')
    return target


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
