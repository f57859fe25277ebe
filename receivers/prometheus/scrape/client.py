"""Fetches pages with a job's credentials."""

from yarl import URL

from pipeline.net.http.client import MAX_BODY_SIZE, BodyTooLargeError, HeaderList, HttpClient, Response
from pipeline.net.http.client.signer import RequestSigner
from pipeline.net.http.prometheus_settings import HttpClientConfig
from pipeline.runtime.clock import Clock
from pipeline.telemetry.log import Log


class ScrapeClient:
    def __init__(self, settings: HttpClientConfig, clock: Clock, log: Log) -> None:
        self._http = HttpClient(
            settings.tls_config.tls(), settings.proxy(), follow_redirects=settings.follow_redirects, log=log
        )
        self._signer = RequestSigner(settings, clock, log)

    async def get(self, url: URL, headers: HeaderList, timeout: float, limit: int = 0) -> Response:
        """Raises HttpError, also for any status but 200."""
        if (secret_headers := self._signer.fixed) is None:
            secret_headers = await self._signer.headers(timeout)
        try:
            response = await self._http.request(
                url, headers, secret_headers=secret_headers, timeout=timeout, limit=limit or MAX_BODY_SIZE
            )
        except BodyTooLargeError as error:
            raise BodyTooLargeError(f"{error}; body_size_limit sets it" if limit else str(error)) from None
        return response.require_ok()

    async def close(self) -> None:
        await self._http.close()
        await self._signer.close()
