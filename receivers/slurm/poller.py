"""Polls one cluster at its own pace, so that no other waits for it."""

import asyncio
from collections.abc import Mapping

from pipeline.component import BYTES_PER_POINT, Consumer, Context
from pipeline.errors import ConsumeError
from pipeline.runtime.tasks import Tasks, log_fault
from receivers.slurm.counts import CountKey, count
from receivers.slurm.metrics import Reporter
from receivers.slurm.records import PollError, Responses, SlurmClient
from receivers.slurm.settings import SlurmSettings

_REPEAT_FAILURE_AFTER = 300.0


class Poller:
    def __init__(
        self, cluster: str, connection: SlurmClient, settings: SlurmSettings, intake: Consumer, context: Context
    ) -> None:
        self._connection, self._settings, self._intake, self._context = connection, settings, intake, context
        self._log = context.log.bind({"cluster": cluster}).unsampled()
        self._reporter = Reporter(cluster)
        self._task: asyncio.Task[None] | None = None
        self._is_delivering = self._is_stopping = False
        self._failure: tuple[str, float] | None = None

    def start(self, tasks: Tasks) -> None:
        self._task = tasks.spawn(self._run(), "slurm poller")

    def stop(self) -> None:
        """A batch that is on its way is let through."""
        self._is_stopping = True
        if self._task and not self._is_delivering:
            self._task.cancel()

    async def _run(self) -> None:
        clock, interval = self._context.clock, self._settings.collection_interval
        due = clock.monotonic() + self._settings.initial_delay
        while not self._is_stopping:
            await clock.sleep(max(0.0, due - clock.monotonic()))
            counts = await self._poll()
            self._is_delivering = True
            await self._deliver(counts)
            self._is_delivering = False
            due = max(due + interval, clock.monotonic())  # Turns that were missed are not made up for.

    async def _poll(self) -> Mapping[CountKey, int] | None:
        patience = self._settings.timeout or self._settings.collection_interval
        try:
            async with asyncio.timeout(patience):
                responses = await self._connection.fetch()
            counts = await self._context.compute(sum(map(len, responses)) // BYTES_PER_POINT, self._count, responses)
        except TimeoutError:
            self._complain(f"no complete answer within {patience:g}s")
        except PollError as error:
            self._complain(str(error))
        except Exception as error:  # One answer must not end the polling of its cluster.
            log_fault(self._log, error)
        else:
            if self._failure:
                self._failure = None
                self._log.info("Polling the Slurm cluster works again")
            return counts
        return None

    def _count(self, responses: Responses) -> Mapping[CountKey, int]:
        return count(self._connection.nodes(responses), self._connection.jobs(responses), self._settings.job_labels)

    async def _deliver(self, counts: Mapping[CountKey, int] | None) -> None:
        batch = self._reporter.batch(counts, self._context.clock.time_ns())
        try:
            await self._intake.consume(batch)
        except ConsumeError as error:
            self._context.log.error("The pipeline refused a Slurm poll", error=str(error), dropped_items=batch.size)
        except Exception as error:
            log_fault(self._log, error)

    def _complain(self, cause: str) -> None:
        now = self._context.clock.monotonic()
        if self._failure is None or self._failure[0] != cause or now >= self._failure[1]:
            self._failure = cause, now + _REPEAT_FAILURE_AFTER
            self._log.warning("Failed to poll the Slurm cluster", error=cause)
