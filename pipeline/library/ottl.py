"""The `transform` and `filter` processors as callables: OTTL that is compiled once and applied to many batches."""

import logging
import threading
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, get_args

from ottl_grammar.groups import Group, condition_steps, level_of, statement_step
from pipeline.config.decode import Decoder
from pipeline.config.node import Node
from pipeline.config.settings import require
from pipeline.data.batch_view import BatchView
from pipeline.data.checks import DataError
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import ConfigError, ConsumeError, SettingError
from pipeline.library.otlp import frozen
from pipeline.processing.memoize import runner_for
from pipeline.processing.step import ProblemCounts, Step
from pipeline.telemetry.log import to_python_logging

_ErrorMode: TypeAlias = Literal["propagate", "ignore", "silent"]
_ERROR_MODES = get_args(_ErrorMode)


class _CompiledOttl:
    def __init__(
        self,
        rules: str | Iterable[str],
        /,
        *,
        signal: Signal = "metrics",
        context: str = "",
        error_mode: _ErrorMode = "propagate",
    ) -> None:
        """Raises ConfigError. Without `context`, each path needs its prefix, as in `datapoint.attributes`."""
        sources: list[Any] = list(rules) if isinstance(rules, Iterable) and not isinstance(rules, str) else [rules]
        self._signal, self._lock = signal, threading.Lock()
        try:
            require(all(isinstance(one, str) for one in sources), "expected OTTL as text, or a list of such")
            require(isinstance(context, str), "expected text", "context")
            require(signal in ALL_SIGNALS, f"signal must be one of {', '.join(ALL_SIGNALS)}")
            require(error_mode in _ERROR_MODES, f"error_mode must be one of {', '.join(_ERROR_MODES)}")
            group = Decoder(warn=lambda *_: None).block(Group, Node.of({"context": context}, ""), ())
            level_of(group, signal)
            steps = self._compile(sources, group, error_mode) if sources else []
        except SettingError as error:
            raise ConfigError(f"context: {error}" if error.at == ("context",) else str(error)) from None
        self._runners = [runner_for(step, memoize=True) for step in steps]

    def __call__(self, batch: BatchView, /) -> BatchView:
        """Return a new batch, and leave the given one unchanged. Raises DataError."""
        data = frozen(batch)
        if (signal := data.signal) != self._signal:
            raise DataError(f'this is for {self._signal}, and the batch holds {signal}: pass signal="{signal}"')
        chunks, problems = list(data.chunks), ProblemCounts()
        try:
            with self._lock:  # A runner's memoized results are not thread-safe.
                for run in self._runners:
                    chunks = [result for chunk in chunks if (result := run(chunk, problems, data.sender))]
        except ConsumeError as error:
            raise DataError(str(error)) from None
        for problem, times in problems.items():
            to_python_logging(logging.WARNING, problem.message, {**dict(problem.fields), "times": times})
        return BatchView(data.with_chunks(chunks))

    def _compile(self, sources: Sequence[str], group: Group, error_mode: str) -> list[Step]:
        raise NotImplementedError


class Transform(_CompiledOttl):
    """OTTL statements. Call it with a batch to get the transformed batch."""

    def _compile(self, sources: Sequence[str], group: Group, error_mode: str) -> list[Step]:
        return [statement_step(group, sources, error_mode, signal=self._signal)]


class Filter(_CompiledOttl):
    """OTTL conditions. Call it with a batch to get one without the items that match any condition."""

    def _compile(self, sources: Sequence[str], group: Group, error_mode: str) -> list[Step]:
        return list(condition_steps(sources, group.context, error_mode, signal=self._signal))
