"""`sending_queue::batch`: collects queued entries, apart for each metadata, until there are enough or they are due."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pipeline.data.metadata import Metadata
from pipeline.delivery.settings import QueueBatchSettings

_Entry = TypeVar("_Entry")


@dataclass(slots=True)
class _Partition(Generic[_Entry]):
    deadline: float
    size: int = 0
    entries: list[_Entry] = field(default_factory=list)


class Partitions(Generic[_Entry]):
    """A partition exists only while it holds entries, so the queue's size bounds their number."""

    def __init__(self, settings: QueueBatchSettings) -> None:
        self._settings = settings
        self._open: dict[Metadata, _Partition[_Entry]] = {}  # The oldest first.

    def __bool__(self) -> bool:
        return bool(self._open)

    @property
    def next_deadline(self) -> float:
        return next(iter(self._open.values())).deadline

    def add(self, entry: _Entry, metadata: Metadata, size: int, now: float) -> list[_Entry]:
        """Returns the entries of this partition if it has reached min_size, and otherwise none."""
        partition = self._open.setdefault(metadata, _Partition(now + self._settings.flush_timeout))
        partition.entries.append(entry)
        partition.size += size
        return self._open.pop(metadata).entries if partition.size >= self._settings.min_size else []

    def pop_oldest(self) -> list[_Entry]:
        return self._open.pop(next(iter(self._open))).entries

    def pop_all_but_oldest(self) -> list[_Entry]:
        return [entry for metadata in list(self._open)[1:] for entry in self._open.pop(metadata).entries]
