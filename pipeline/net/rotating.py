"""Reloads certificates and credentials when their files are rotated."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from pipeline.errors import StartError, describe
from pipeline.telemetry.log import Log

_Built = TypeVar("_Built")


class Rotating(Generic[_Built]):
    """Caches the result of `build`, and calls it again when one of the files changes. Empty paths are ignored."""

    def __init__(self, paths: Iterable[str], build: Callable[[], _Built], what: str, log: Log | None) -> None:
        self._files, self._build = [Path(path) for path in paths if path], build
        self._what, self._log = what, log
        self._built: tuple[object, _Built] | None = None
        self._is_failing = False

    def current(self) -> _Built:
        """Raises OSError only if no build has succeeded yet. A half-finished rotation keeps the previous result."""
        try:
            stats = map(Path.stat, self._files)
            stamps = [(stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size) for stat in stats]
            if self._built is None or self._built[0] != stamps:
                self._built = stamps, self._build()
            self._is_failing = False
        except OSError as error:
            if self._built is None:
                raise
            if self._log:
                message = f"Failed to reload {self._what}; keeping the previous ones"
                self._log.unsampled().once(is_new=not self._is_failing).warning(message, error=describe(error))
            self._is_failing = True
        return self._built[1]


class SecretFile(Rotating[_Built]):
    """Credentials from a file or, without a path, from inline text. `parse` may raise ValueError."""

    def __init__(self, path: str, inline: str, parse: Callable[[str], _Built], log: Log) -> None:
        def read() -> _Built:
            try:
                return parse(Path(path).read_text(encoding="utf-8-sig") if path else inline)
            except UnicodeError:
                raise OSError(f"{path}: this is not UTF-8 text") from None
            except ValueError as error:
                raise OSError(f"{path or 'the config'}: {error}") from None

        super().__init__([path], read, "credentials", log)

    def current(self) -> _Built:
        """Call this in the component's `start`, because only the first call can fail."""
        try:
            return super().current()
        except OSError as error:
            raise StartError(f"cannot use {describe(error)}") from None
