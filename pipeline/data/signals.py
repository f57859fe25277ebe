"""The kinds of telemetry that a pipeline can carry."""

from typing import Literal, TypeAlias, get_args

Signal: TypeAlias = Literal["metrics", "logs", "traces"]
ALL_SIGNALS: tuple[Signal, ...] = get_args(Signal)
