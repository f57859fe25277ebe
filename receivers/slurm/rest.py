"""Polls a cluster through slurmrestd."""

from collections.abc import Collection

from yarl import URL

from pipeline.component import BYTES_PER_POINT, Context
from pipeline.component.polling import PollError
from pipeline.net.http.client import HttpClient, HttpError, Response
from pipeline.net.proxy import Proxy
from pipeline.net.rotating import SecretFile
from receivers.slurm import rest_responses
from receivers.slurm.records import Job, Node, Responses
from receivers.slurm.scraper import ClusterScraper
from receivers.slurm.settings import ClusterSettings

_HEADERS = (("Accept", "application/json"), ("Accept-Encoding", "gzip"))


class RestScraper(ClusterScraper):
    transport = "http"

    def __init__(self, cluster: ClusterSettings, job_labels: Collection[str], context: Context) -> None:
        super().__init__(cluster.name, job_labels)
        self._cluster, self._context = cluster, context
        self._log = context.log.bind({"cluster": cluster.name})
        self._token = None
        if cluster.token or cluster.token_file:  # Optional, because a proxy in front of slurmrestd may add it.
            self._token = SecretFile(cluster.token_file, cluster.token, _read_token, self._log)
            self._token.current()
        self._client = HttpClient(cluster.tls.tls(), Proxy(from_environment=True), follow_redirects=True, log=self._log)
        self._client.check_tls()
        self._version = ""
        self._is_version_confirmed = False

    async def fetch(self) -> Responses:
        # Any failure may be due to an upgrade, so look up the API version again after one.
        was_confirmed, self._is_version_confirmed = self._is_version_confirmed, False
        if not was_confirmed:
            await self._discover()
        nodes = await self._get("slurm", self._version, "nodes")
        if nodes.status == 404 and was_confirmed:
            return await self.fetch()
        responses = Responses(_body(nodes, "nodes"), _body(await self._get("slurm", self._version, "jobs"), "jobs"))
        self._is_version_confirmed = True
        return responses

    def parse(self, responses: Responses) -> tuple[list[Node], list[Job]]:
        return rest_responses.nodes(responses.nodes), rest_responses.jobs(responses.jobs)

    async def close(self) -> None:
        await self._client.close()

    async def _discover(self) -> None:
        body = _body(await self._get("openapi", "v3"), "the list of API versions")
        version = await self._context.compute(len(body) // BYTES_PER_POINT, rest_responses.best_version, body)
        if version != self._version:
            self._version = version
            self._log.unsampled().info("Using Slurm's REST API", version=version)

    async def _get(self, *path: str) -> Response:
        credentials = [("X-SLURM-USER-NAME", self._cluster.user)] if self._cluster.user else []
        if self._token:
            credentials.append(("X-SLURM-USER-TOKEN", self._token.current()))
        try:
            url = URL(self._cluster.endpoint).joinpath(*path)
            return await self._client.request(url, _HEADERS, secret_headers=credentials, timeout=None)
        except HttpError as error:
            raise PollError(str(error)) from None


def _body(response: Response, subject: str) -> bytes:
    if response.status != 200:
        causes = rest_responses.causes(response.body)
        if "Unspecified error" in causes:  # Slurm 22.05 gives no more detail for either cause.
            causes += "; the token may be wrong or expired, or slurmctld down"
        raise PollError(f"asked for {subject}, slurmrestd answered with HTTP status {response.status}{causes}")
    return response.body


def _read_token(text: str) -> str:
    token = text.strip().removeprefix("SLURM_JWT=")  # As `scontrol token` prints it.
    if not (token and token.isascii() and token.isprintable()):
        raise ValueError("expected a token on one line")
    return token
