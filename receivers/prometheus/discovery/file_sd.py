"""Finds targets in files.

It polls the files instead of using inotify, which misses changes on a network file system and to a symlink's
target, as in a Kubernetes ConfigMap.
"""

import asyncio
import glob
import math
import os
import stat
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from pipeline.component import Context
from pipeline.config.providers import read_file
from pipeline.config.settings import require
from pipeline.config.yaml_reader import read_documents
from pipeline.errors import PipelineError, SettingError
from receivers.prometheus.config.discovery_settings import FileSdSettings
from receivers.prometheus.discovery.group_parser import read_groups, read_json
from receivers.prometheus.discovery.refresh import cause_of, refresh_loop
from receivers.prometheus.target_groups import Publish, TargetGroup

_SCAN_INTERVAL = 2.0
_MAX_SETTLE_TIME = 10.0  # How long to wait for a file that keeps changing, or looks half written.
_FAILED = "Failed to discover targets in a file"

_FileVersion: TypeAlias = tuple[int, ...] | None  # From stat. Empty for a broken symlink, None if it is gone.
_Changes: TypeAlias = dict[Hashable, list[TargetGroup] | None]


@dataclass
class _File:
    version: _FileVersion = None  # As of the last scan.
    changed_at: float | None = None  # When an unread change was first seen.
    read_at: float = -math.inf
    text_hash: int | None = None
    error: str = ""  # Why the last read failed.


class FileDiscoverer:
    def __init__(self, settings: FileSdSettings, context: Context) -> None:
        self._settings, self._clock, self._log = settings, context.clock, context.log
        self._files: dict[str, _File] = {}
        self._is_first_scan, self._has_matched = True, False

    async def run(self, publish: Publish) -> None:
        interval = min(_SCAN_INTERVAL, self._settings.refresh_interval)
        await refresh_loop(partial(self._poll, publish), interval, self._clock, self._log, _FAILED)

    async def _poll(self, publish: Publish) -> None:
        changes, failures = await asyncio.to_thread(self._scan, self._clock.monotonic())
        for path, file in self._files.items():
            if file.error:
                self._log.once(is_new=path in failures).warning(_FAILED, path=path, error=file.error)
        self._has_matched = self._has_matched or bool(changes)
        if not self._has_matched:
            log = self._log.once(is_new=self._is_first_scan)
            log.warning("No file matches file_sd_configs yet", files=self._settings.files)
        if changes or self._is_first_scan:
            publish(changes)
        self._is_first_scan = False

    def _scan(self, now: float) -> tuple[_Changes, set[str]]:
        versions = {path: _file_version(path) for pattern in self._settings.files for path in _matches(pattern)}
        changes: _Changes = {}
        failures = set()
        for path in versions | self._files:
            file = self._files.setdefault(path, _File())
            if not self._is_due(file, versions.get(path), now):
                continue
            if file.version is None:
                del self._files[path]
                changes[path] = []
                continue
            try:
                changes |= self._read(path, file, now)
                file.error = ""
            except PipelineError as error:
                changes[path], file.error = None, cause_of(error)
                failures.add(path)
        return changes, failures

    def _is_due(self, file: _File, version: _FileVersion, now: float) -> bool:
        """Return whether to read the file. A changed file is read once it is the same in two scans in a row."""
        is_unchanged, file.version = version == file.version or self._is_first_scan, version
        if not is_unchanged and file.changed_at is None:
            file.changed_at = now
        if file.changed_at is None:
            return now >= file.read_at + self._settings.refresh_interval
        return is_unchanged or now >= file.changed_at + _MAX_SETTLE_TIME

    def _read(self, path: str, file: _File, now: float) -> _Changes:
        changed_at, file.changed_at, file.read_at = file.changed_at, None, now
        require(not file.version or stat.S_ISREG(file.version[0]), "it is not a regular file")
        text, is_json = read_file(path), path.lower().endswith(".json")
        # A half-written JSON file fails to parse, but a half-written or empty YAML file is often valid.
        if not (is_json or text.endswith("\n")) and changed_at is not None and now < changed_at + _MAX_SETTLE_TIME:
            file.changed_at = changed_at
            return {}
        if hash(text) == file.text_hash:
            return {}
        groups = read_groups(read_json(text) if is_json else _read_yaml(text, path), {"__meta_filepath": path})
        file.text_hash = hash(text)
        return {path: groups}


def _matches(pattern: str) -> list[str]:
    """Return the paths that Go's filepath.Glob would return."""
    paths = sorted(glob.glob(pattern.replace("[^", "[!"), include_hidden=True))  # noqa: PTH207  It may be absolute.
    return [path if path == pattern else os.path.normpath(path) for path in paths]


def _file_version(path: str) -> _FileVersion:
    try:
        status = Path(path).stat()
    except OSError:
        return ()
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _TextLoader(yaml.CSafeLoader):
    """Reads scalars as strings, so that 007 does not become 7, nor 1.10 become 1.1."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _read_yaml(text: str, path: str) -> Any:
    next(read_documents(text, path), None)  # For its errors: it also rejects duplicate keys and deep nesting.
    try:
        return next(yaml.load_all(text, _TextLoader), None)
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise SettingError(f"not valid YAML: {str(error).splitlines()[0]}") from None
