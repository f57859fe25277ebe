"""Passes each batch to a Python function that the user supplies."""

import importlib
import importlib.machinery
import importlib.util
import inspect
import math
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from ottl_grammar.groups import ErrorMode
from pipeline.component import Context
from pipeline.config.node import Node, RedactedKey
from pipeline.config.settings import Codec, Settings, require
from pipeline.data.batch import Batch
from pipeline.data.batch_view import BatchView, DataError
from pipeline.data.signals import ALL_SIGNALS
from pipeline.errors import ConsumeError, SettingError, suggestion, within
from pipeline.processing.processor import Processor
from pipeline.runtime import user_code
from pipeline.runtime.user_code_thread import UserCodeThread
from pipeline.telemetry.redaction import REDACTED

_NAME = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
_LOG_INTERVAL = 60.0  # Within this many seconds of a logged failure, similar ones are only counted.

_Function = Callable[..., object]


def _read_function(node: Node) -> str | _Function:
    """Refuses a remote value. Settings are decoded before any component is built, so nothing is imported yet."""
    require(not node.is_remote, "a value that comes from http: or https: may not name a Python function")
    value: Any = node.value
    is_valid = _NAME.fullmatch(value) if isinstance(value, str) else callable(value)
    require(is_valid, "expected module:function, as in my_rules:drop_idle, with no .py and no folder")
    return value  # type: ignore[no-any-return]


def _read_options(node: Node) -> Mapping[str, Any]:
    _refuse_remote(node)  # An option may be a path, a command or a query.
    require(isinstance(node.value, dict | None), "expected a map")
    return node.plain() or {}


def _refuse_remote(node: Node, *path: str | int) -> None:
    if isinstance(node.value, dict | list):
        for key, child in node.value.items() if isinstance(node.value, dict) else enumerate(node.value):
            _refuse_remote(child, *path, key)
    require(not node.is_remote, "a value that comes from http: or https: may not be given to a Python function", *path)


def _redacted(options: Mapping[str, Any]) -> dict[str, str]:
    """Redact every option, as any of them may be a secret."""
    return {_printable_key(key, options): REDACTED for key in options}


def _printable_key(key: str, options: Mapping[str, Any]) -> str:
    """In a YAML flow mapping, a missing space or a comma turns part of a secret into a key with no value."""
    return "..." if options[key] is None else key


_Options = Annotated[
    Mapping[str, Any], Codec(Node, _read_options, _redacted, is_secret=True, name="map: anything, secret")
]


def _name_of(function: str | _Function) -> str:
    if isinstance(function, str):
        return function
    named: Any = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


class PythonSettings(Settings):
    function: Annotated[str | _Function, Codec(Node, _read_function, _name_of, name="module:function")]
    options: _Options = field(default_factory=dict)
    error_mode: ErrorMode = "propagate"  # Otherwise a failure would leak data that the function should remove.


class _Failure(NamedTuple):
    kind: tuple[type, str]  # The exception's type and location. Its message may differ for each batch.
    error: BaseException


class PythonProcessor(Processor):
    Settings = PythonSettings
    SIGNALS = ALL_SIGNALS
    RUNS_USER_CODE = True

    def __init__(self, settings: PythonSettings, context: Context) -> None:
        super().__init__(context)
        self._settings, self._name = settings, _name_of(settings.function)
        with within("function"):
            self._function = _import(settings.function) if isinstance(settings.function, str) else settings.function
        _check_call(self._function, self._name, settings.options)
        # Use a dedicated thread, so that a slow function blocks no other pipeline. A simulation has no threads.
        has_threads = isinstance(context.worker, ThreadPoolExecutor)
        self._thread = UserCodeThread[Batch | _Failure]("pipeline-python", self._log_stuck) if has_threads else None
        self._next_log_time: dict[tuple[type, str], float] = {}
        self._unlogged: Counter[tuple[type, str]] = Counter()

    async def start(self) -> None:
        if self._thread:
            self._thread.start()

    async def process(self, batch: Batch) -> Batch:
        result = await self._thread.run(partial(self._run, batch)) if self._thread else self._run(batch)
        if result is None:
            raise ConsumeError(f"the function {self._name} did not return in time for its processor to stop")
        if isinstance(result, _Failure):
            self._handle_failure(result)
            return batch
        return result

    def stopping(self) -> None:
        if self._thread:
            self._thread.stopping()

    async def shutdown(self) -> None:
        if self._thread:
            await self._thread.close()

    def _run(self, batch: Batch) -> Batch | _Failure:
        try:
            view = BatchView(batch)
            returned = self._function(view, **self._settings.options)
            if returned is not None and returned is not view:
                if inspect.iscoroutine(returned):
                    returned.close()
                raise DataError(f"it returned a {type(returned).__name__}; it must change the batch in place")
            return view.freeze()
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise  # Ctrl-C in a simulation.
            return _Failure((type(error), user_code.location(error)), error)

    def _log_stuck(self, place: str) -> None:
        message = "The function is still running and its processor must stop, so the waiting batches are refused"
        self.context.log.error(message, function=self._name, at=place)

    def _handle_failure(self, failure: _Failure) -> None:
        mode = self._settings.error_mode
        if mode != "silent":
            self.rule_errors.value += 1
            self._log_failure(failure, "refused" if mode == "propagate" else "passed on unchanged")
        if mode == "propagate":
            # Do not give the sender the exception's message, which may hold sensitive data.
            raise ConsumeError(f"the function {self._name} failed with {type(failure.error).__name__}")

    def _log_failure(self, failure: _Failure, outcome: str) -> None:
        (kind, error), now = failure, self.context.clock.monotonic()
        self._unlogged[kind] += 1
        if now < self._next_log_time.get(kind, -math.inf):
            return
        fields = {"function": self._name, "error": user_code.failure(error), "times": self._unlogged.pop(kind)}
        if kind not in self._next_log_time and kind[1]:
            fields["traceback"] = user_code.user_traceback(error)
        if fields["error"] == "ValueError: cannot convert float NaN to integer":
            fields["hint"] = "the value of a point that ends its series is NaN; see point.stale"
        self._next_log_time[kind] = now + _LOG_INTERVAL
        self.context.log.warning(f"The function failed, so the batch is {outcome}", **fields)


def _import(name: str) -> Any:
    module_name, _, path = name.partition(":")
    _add_working_directory_to_path(module_name.partition(".")[0])
    try:
        found: Any = importlib.import_module(module_name)
    except user_code.FAILURES as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise SettingError(f'there is no module "{module_name}" in {Path.cwd()} or on Python\'s path') from None
        raise SettingError(f'"{module_name}" cannot be imported: {user_code.failure_and_location(error)}') from None
    location = getattr(found, "__file__", None) or module_name
    for part in path.split("."):
        require(hasattr(found, part), f'{location} has no "{path}"{suggestion(part, dir(found))}')
        found = getattr(found, part)
    return found


def _add_working_directory_to_path(package: str) -> None:
    """`python -m` adds it to the path, but an installed command does not. Append it, so that it shadows nothing."""
    importlib.invalidate_caches()
    here = str(Path.cwd())
    if (local := importlib.machinery.PathFinder.find_spec(package, [here])) is None:
        return
    if here not in sys.path and "" not in sys.path:
        sys.path.append(here)
    loaded = sys.modules.get(package)
    found = getattr(loaded, "__spec__", None) if package in sys.modules else importlib.util.find_spec(package)
    if local.origin and found and found.origin and Path(found.origin).resolve() != Path(local.origin).resolve():
        raise SettingError(f'{local.origin} is hidden by another module "{package}" ({found.origin}); rename it')


def _check_call(function: Any, name: str, options: Mapping[str, Any]) -> None:
    with within("function"):
        require(callable(function) and not isinstance(function, type), f"{name} is not a function")
        bodies = function, type(function).__call__
        is_async = any(inspect.iscoroutinefunction(one) or inspect.isasyncgenfunction(one) for one in bodies)
        require(not is_async, f"{name} is `async def`; write a plain `def`, which has a thread of its own and may wait")
        require(not any(map(inspect.isgeneratorfunction, bodies)), f"{name} yields; it must change the batch in place")
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except ValueError:  # Compiled functions may have no signature.
        return
    try:
        signature.bind_partial(None)
    except TypeError:
        raise SettingError(f"{name} must take the batch as its first argument", "function") from None
    for key in options:
        try:
            signature.bind_partial(None, **{key: None})
        except TypeError:
            hint = suggestion(key, list(signature.parameters)[1:])
            printable = RedactedKey(key, _printable_key(key, options))
            raise SettingError(f"{name} has no such parameter{hint}", "options", printable) from None
    try:
        signature.bind(None, **options)
    except TypeError as error:
        raise SettingError(f"{name} is {error}", "options") from None
