"""The failures of other people's code, told without our own frames."""

from asyncio import CancelledError
from collections.abc import Iterable
from pathlib import Path
from traceback import FrameSummary, TracebackException, extract_tb, format_list

# All that plain code may raise, but for Ctrl-C.
FAILURES = (Exception, SystemExit, GeneratorExit, CancelledError, BaseExceptionGroup)

_OURS = [Path(__file__).parents[2] / package for package in ("pipeline", "processors", "ottl_grammar")]


def failure(error: BaseException) -> str:
    """Its type and message."""
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def place(error: BaseException) -> str:
    """The file and line of the innermost frame that is not ours, or nothing."""
    return innermost(extract_tb(error.__traceback__))


def innermost(stack: Iterable[FrameSummary]) -> str:
    frames = list(filter(_is_foreign, stack))
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else ""


def failure_and_place(error: BaseException) -> str:
    where = place(error)
    return f"{failure(error)} (at {where})" if where else failure(error)


def own_traceback(error: BaseException) -> str:
    try:
        return "".join(_without_our_frames(TracebackException.from_exception(error)).format())
    except Exception:  # Its own __getattr__ may raise when it is asked for notes.
        return "".join(format_list([frame for frame in extract_tb(error.__traceback__) if _is_foreign(frame)]))


def _without_our_frames(told: TracebackException) -> TracebackException:
    told.stack[:] = filter(_is_foreign, told.stack)
    for inner in (told.__cause__, told.__context__, *(told.exceptions or ())):
        if inner:
            _without_our_frames(inner)
    return told


def _is_foreign(frame: FrameSummary) -> bool:
    path = Path(frame.filename)
    is_import_system = frame.filename.startswith("<frozen importlib") or "importlib" in path.parts[-3:-1]
    return not is_import_system and not any(map(path.is_relative_to, _OURS))
