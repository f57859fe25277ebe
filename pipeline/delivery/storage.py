"""The interface of storage extensions, which `sending_queue::storage` refers to."""

from pathlib import Path

from pipeline.component import Component, Context
from pipeline.errors import SettingError


class Storage(Component):
    syncs = False  # Whether each write must be followed by an fsync.

    def claim(self, name: str) -> Path:
        """Returns the path of a file for the caller's exclusive use."""
        raise NotImplementedError


def find_storage(name: str, context: Context, *at: str) -> Storage | None:
    found = context.extension(name, *at) if name else None
    if found is not None and not isinstance(found, Storage):
        raise SettingError(f'"{name}" is not a storage extension', *at)
    return found
