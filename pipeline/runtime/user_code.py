"""Describes exceptions from user code and plug-ins, without our own stack frames."""

from asyncio import CancelledError
from collections.abc import Iterable
from pathlib import Path
from traceback import FrameSummary, TracebackException, extract_tb, format_list

# Everything that user code may raise, except KeyboardInterrupt.
FAILURES = (Exception, SystemExit, GeneratorExit, CancelledError, BaseExceptionGroup)

_OUR_PACKAGES = [Path(__file__).parents[2] / package for package in ("pipeline", "processors", "ottl_grammar")]


def failure(error: BaseException) -> str:
    """Return the exception's type and message."""
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def location(error: BaseException) -> str:
    """Return the file and line of the innermost frame of user code, or ""."""
    return innermost(extract_tb(error.__traceback__))


def innermost(stack: Iterable[FrameSummary]) -> str:
    frames = list(filter(_is_user_frame, stack))
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else ""


def failure_and_location(error: BaseException) -> str:
    where = location(error)
    return f"{failure(error)} (at {where})" if where else failure(error)


def user_traceback(error: BaseException) -> str:
    try:
        return "".join(_without_our_frames(TracebackException.from_exception(error)).format())
    except Exception:  # The exception's __getattr__ may raise when Python looks up its notes.
        return "".join(format_list([frame for frame in extract_tb(error.__traceback__) if _is_user_frame(frame)]))


def _without_our_frames(traceback: TracebackException) -> TracebackException:
    traceback.stack[:] = filter(_is_user_frame, traceback.stack)
    for inner in (traceback.__cause__, traceback.__context__, *(traceback.exceptions or ())):
        if inner:
            _without_our_frames(inner)
    return traceback


def _is_user_frame(frame: FrameSummary) -> bool:
    path = Path(frame.filename)
    is_import_system = frame.filename.startswith("<frozen importlib") or "importlib" in path.parts[-3:-1]
    return not is_import_system and not any(map(path.is_relative_to, _OUR_PACKAGES))
