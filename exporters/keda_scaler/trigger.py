"""The metadata of a ScaledObject's trigger, with kedify's keys."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from exporters.keda_scaler.evaluation.over_time import OPERATIONS
from pipeline.errors import suggestion
from pipeline.promql.errors import QueryError

_NUMBER_KEYS = ("clampMin", "clampMax", "activationThreshold", "activationTargetValue", "valueIfNotFound")
_KEDA_KEYS = ("scalerAddress", "enableTLS", "unsafeSsl", "tlsCertFile", "caCert", "tlsClientCert", "tlsClientKey")
_KNOWN_KEYS = ("metricQuery", "operationOverTime", "targetValue", *_NUMBER_KEYS, *_KEDA_KEYS)
_MAX_QUOTED = 50
_MAX_UNKNOWN_KEYS = 10


class Trigger(NamedTuple):
    query: str
    operation: str = ""  # Empty means last_one, or rate for a quantile.
    clamp_min: float = -math.inf
    clamp_max: float = math.inf
    activation: float = 0.0
    if_empty: float | None = None
    namespace: str = ""
    name: str = ""
    ignored: tuple[str, ...] = ()  # Warnings about mistakes that kedify tolerates, so we do too.
    is_promql: bool = False  # Whether it comes from KEDA's `prometheus` trigger, and so has no short forms.


def read_trigger(namespace: str, name: str, metadata: Mapping[str, str]) -> Trigger:
    ignored = []
    operation = metadata.get("operationOverTime", "").strip()
    if operation and operation not in OPERATIONS:
        ignored.append(f"last_one is used, as {unknown_operation(operation)}")
        operation = ""
    numbers = {}
    for key in _NUMBER_KEYS:
        if (number := _number(metadata.get(key, ""))) is not None:
            numbers[key] = number
        elif metadata.get(key):
            ignored.append(f'{key} is ignored, as "{metadata[key][:_MAX_QUOTED]}" is not a number')
    unknown = sorted(key for key in metadata if key not in _KNOWN_KEYS and not key.endswith("FromEnv"))
    for key in (key[:_MAX_QUOTED] for key in unknown[:_MAX_UNKNOWN_KEYS]):
        ignored.append(f'the trigger\'s key "{key}" is unknown, and ignored{suggestion(key, _KNOWN_KEYS)}')
    activation = numbers.get("activationThreshold", numbers.get("activationTargetValue", 0.0))
    if activation != numbers.get("activationTargetValue", activation):
        ignored.append("activationTargetValue is ignored, as the trigger has an activationThreshold too")
    return Trigger(
        metadata.get("metricQuery", ""),
        operation,
        numbers.get("clampMin", -math.inf),
        numbers.get("clampMax", math.inf),
        activation,
        numbers.get("valueIfNotFound"),
        namespace,
        name,
        tuple(ignored),
    )


def unknown_operation(word: str) -> str:
    word = word[:_MAX_QUOTED]
    return f'the operationOverTime "{word}" is not one of {", ".join(OPERATIONS)}{suggestion(word, OPERATIONS)}'


def target_value(metadata: Mapping[str, str]) -> float:
    if "targetValue" not in metadata:
        raise QueryError("the trigger has no targetValue")
    target = _number(metadata["targetValue"])
    if target is None or target <= 0:
        raise QueryError(f'targetValue must be a number above 0, not "{metadata["targetValue"][:_MAX_QUOTED]}"')
    return target


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
