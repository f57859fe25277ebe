"""The HTTP client of an exporter. It adds the configured headers and credentials to each request."""

from yarl import URL

from pipeline.component import Context
from pipeline.errors import ConsumeError
from pipeline.net.auth import find_authenticator
from pipeline.net.http.client import HeaderList, HttpClient, HttpError, Response
from pipeline.net.proxy import Proxy
from pipeline.net.settings import HttpClientSettings


class ExportClient:
    def __init__(self, settings: HttpClientSettings, context: Context) -> None:
        self._settings = settings
        self._authenticator = find_authenticator(settings.auth, context, server=False)
        proxy = Proxy(settings.proxy_url, from_environment=True)
        self._client = HttpClient(settings.tls.tls(), proxy, follow_redirects=True, log=context.log)

    async def start(self) -> None:
        self._client.check_tls()

    async def post(self, url: str, body: bytes, headers: HeaderList) -> Response:
        """Returns the response, whatever its status. Raises ConsumeError if there is none."""
        auth = [self._authenticator.header()] if self._authenticator else []
        configured = {header[0].lower(): header for header in [*(self._settings.headers or {}).items(), *auth]}
        others = [header for header in headers if header[0].lower() not in configured]
        secrets, timeout = [*configured.values()], self._settings.timeout or None
        try:
            return await self._client.request(URL(url), others, secret_headers=secrets, body=body, timeout=timeout)
        except HttpError as error:
            raise ConsumeError(str(error)) from None

    async def close(self) -> None:
        await self._client.close()
