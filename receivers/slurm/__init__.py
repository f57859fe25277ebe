"""Polls Slurm clusters for their nodes, CPUs, GPUs and jobs."""

from pipeline.component import Context, Intake, Source
from pipeline.runtime.tasks import Tasks
from receivers.slurm.commands import CommandClient
from receivers.slurm.poller import Poller
from receivers.slurm.records import SlurmClient
from receivers.slurm.rest import RestClient
from receivers.slurm.settings import SlurmSettings


class SlurmReceiver(Source):
    Settings = SlurmSettings

    def __init__(self, settings: SlurmSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._tasks = Tasks(context.log)
        self._connections: list[SlurmClient] = []
        self._pollers: list[Poller] = []

    async def start(self) -> None:
        for cluster in self._settings.clusters:
            connection = (
                RestClient(cluster, self.context)
                if cluster.endpoint
                else CommandClient(cluster, self._settings.job_labels, self.context.log)
            )
            self._connections.append(connection)
            intake = Intake(self, "http" if cluster.endpoint else "command")
            self._pollers.append(Poller(cluster.name, connection, self._settings, intake, self.context))
        for poller in self._pollers:
            poller.start(self._tasks)

    async def shutdown(self) -> None:
        for poller in self._pollers:
            poller.stop()
        await self._tasks.wait()
        for connection in self._connections:
            await connection.close()
