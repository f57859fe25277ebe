"""The async side of a queue file. It recovers from damage, and loses only the batches that cannot be read."""

import asyncio
from collections.abc import Callable, Iterable
from typing import TypeVar

from google.protobuf.message import DecodeError

from pipeline.component import Context
from pipeline.data.batch import Batch
from pipeline.data.metadata import Metadata
from pipeline.delivery.queue_file import DamageError, QueueFile, StoredBatch
from pipeline.delivery.storage import Storage
from pipeline.errors import ConsumeError, StartError, describe
from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.runtime.threads import ThreadPool

_Result = TypeVar("_Result")


class PersistentQueue:
    def __init__(self, storage: Storage, context: Context) -> None:
        self._context = context
        kind, _, name = context.id.partition("/")
        self._file = QueueFile(storage.claim(f"exporter_{kind}_{name}_{context.signal}"), syncs=storage.syncs)
        self.path = self._file.path
        self._thread = ThreadPool(1, "pipeline-disk")
        self._decoder = CachingDecoder()
        self._next_id = 0
        self._ids: set[int] = set()  # The batches in the file. Only the disk thread uses this.
        self._undeleted: list[int] = []
        self._has_failed_to_add = False

    async def open(self) -> list[StoredBatch]:
        try:
            stored = await self._on_thread(self._open)
        except (OSError, DamageError) as error:
            raise StartError(f"cannot use the queue {self.path}: {describe(error)}") from error
        self._next_id = stored[-1].id + 1 if stored else 0
        return stored

    async def close(self) -> None:
        await self.delete(())
        await self._on_thread(self._file.close)
        self._thread.shutdown()

    async def add(self, points: int, body: bytes, metadata: Metadata) -> int:
        """Stores a batch so that it survives a crash of the process, and returns its id. Raises ConsumeError."""
        id_, self._next_id = self._next_id, self._next_id + 1

        def add() -> None:
            self._with_recovery(lambda: self._file.add(id_, points, body, metadata))
            self._ids.add(id_)

        try:
            await self._on_thread(add)
        except (OSError, DamageError) as error:
            self._has_failed_to_add = True
            raise ConsumeError(f"cannot write to the queue {self.path}: {describe(error)}") from error
        self._has_failed_to_add = False
        return id_

    def is_unwritable(self) -> bool:
        return self._has_failed_to_add

    async def read(self, id_: int, points: int) -> Batch | None:
        """Returns None if the batch is damaged. Raises OSError if a later attempt may succeed."""
        try:
            body = await self._on_thread(
                lambda: self._with_recovery(lambda: self._file.read(id_) if id_ in self._ids else None)
            )
            if body is None:
                return None
            return await self._context.compute(points, self._decoder.decode, body, self._context.signal)
        except (DamageError, DecodeError):
            return None

    async def delete(self, ids: Iterable[int]) -> None:
        """The next call retries a deletion that fails. At worst, the batch is sent twice."""
        due, self._undeleted = [*self._undeleted, *ids], []

        def delete() -> None:
            self._with_recovery(lambda: self._file.delete(due))
            self._ids.difference_update(due)

        try:
            if due:
                await self._on_thread(delete)
        except (OSError, DamageError) as error:
            self._undeleted += due
            message = "Failed to delete sent data from the queue"
            self._context.log.warning(message, file=str(self.path), error=str(error))

    def clear_cache(self) -> None:
        """Clears the decoder's cache. Call it once the queue is empty."""
        self._decoder = CachingDecoder()

    def _open(self) -> list[StoredBatch]:
        try:
            stored = self._file.open()
        except DamageError as error:
            return self._set_aside(error)
        self._ids = {one.id for one in stored}
        return stored

    def _with_recovery(self, work: Callable[[], _Result]) -> _Result:
        try:
            return work()
        except DamageError as error:
            self._set_aside(error)
            return work()

    def _set_aside(self, cause: DamageError) -> list[StoredBatch]:
        aside, saved = self._file.set_aside()
        self._ids = {one.id for one in saved}
        self._context.log.unsampled().error(
            "The queue's file is damaged. It was set aside, and what could be read is sent.",
            error=str(cause),
            kept_as=str(aside),
            points_saved=sum(one.points for one in saved),
        )
        return saved

    async def _on_thread(self, work: Callable[[], _Result]) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
