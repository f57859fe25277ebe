"""The credentials of Prometheus's HTTP client settings. Secret files are read for each request, so they can rotate."""

import asyncio
import json
import math
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from yarl import URL

from pipeline.errors import describe
from pipeline.net.auth import basic_credentials
from pipeline.net.http.client import HeaderList, HttpClient, HttpError, Response
from pipeline.net.http.prometheus_settings import HttpClientConfig, OAuth2
from pipeline.runtime.clock import Clock
from pipeline.telemetry.log import Log
from pipeline.telemetry.redaction import Redactor

_TOKEN_MARGIN = 10.0  # A token is renewed this long before it expires.
_TOKEN_TIMEOUT = 30.0  # For requests that have no timeout of their own, such as watches.


class RequestSigner:
    """Builds the authorization header and the other secret headers of each request."""

    def __init__(self, settings: HttpClientConfig, clock: Clock, log: Log) -> None:
        self._settings = settings
        self._tokens = _TokenSource(settings.oauth2, clock, log) if settings.oauth2 else None
        self.fixed: HeaderList | None = None  # The cached headers, if they cannot change.
        self._can_change = bool(self._tokens) or _has_secret_files(settings)

    async def headers(self, timeout: float = _TOKEN_TIMEOUT) -> HeaderList:
        """Raises HttpError."""
        headers = [
            (name, value)
            for name, header in self._settings.http_headers.items()
            for value in (*header.values, *header.secrets, *(_secret("", path) for path in header.files))
        ]
        if authorization := (await self._tokens.current(timeout) if self._tokens else self._authorization()):
            headers.append(("Authorization", authorization))
        if not self._can_change:
            self.fixed = headers
        return headers

    async def close(self) -> None:
        if self._tokens:
            await self._tokens.http.close()

    def _authorization(self) -> str | None:
        settings = self._settings
        if basic := settings.basic_auth:
            return basic_credentials(
                _secret(basic.username, basic.username_file), _secret(basic.password, basic.password_file)
            )
        if given := settings.authorization:
            return f"{given.type.strip() or 'Bearer'} {_secret(given.credentials, given.credentials_file)}"
        if settings.bearer_token or settings.bearer_token_file:
            return f"Bearer {_secret(settings.bearer_token, settings.bearer_token_file)}"
        return None


class _TokenSource:
    """OAuth 2.0's client credentials grant."""

    def __init__(self, settings: OAuth2, clock: Clock, log: Log) -> None:
        self._settings, self._clock = settings, clock
        self.http = HttpClient(settings.tls_config.tls(), settings.proxy(), follow_redirects=False, log=log)
        self._renewing = asyncio.Lock()
        self._header, self._renew_at = "", -math.inf

    async def current(self, timeout: float) -> str:
        try:
            async with asyncio.timeout(timeout), self._renewing:
                if self._clock.monotonic() >= self._renew_at:
                    token = json.loads((await self._request()).require_ok().body)
                    self._header = f"Bearer {token['access_token']}"
                    lifetime = float(token.get("expires_in") or math.inf)
                    self._renew_at = self._clock.monotonic() + lifetime - _TOKEN_MARGIN
        except (HttpError, TimeoutError) as error:
            raise HttpError(f"cannot get an OAuth2 token: {describe(error)}") from None
        except (ValueError, KeyError, TypeError):
            raise HttpError("cannot get an OAuth2 token: the answer is not JSON with an access_token") from None
        return self._header

    async def _request(self) -> Response:
        """Send the client secret in a header, and then in the form, because servers differ in which they accept."""
        settings = self._settings
        secret = _secret(settings.client_secret, settings.client_secret_file)
        form = {"grant_type": "client_credentials", **settings.endpoint_params}
        if settings.scopes:
            form["scope"] = " ".join(settings.scopes)
        credentials = basic_credentials(quote_plus(settings.client_id), quote_plus(secret))
        if (response := await self._post(form, ("Authorization", credentials))).status == 200:
            return response
        return await self._post(form | {"client_id": settings.client_id, "client_secret": secret})

    async def _post(self, form: dict[str, str], *extra: tuple[str, str]) -> Response:
        headers = [("Content-Type", "application/x-www-form-urlencoded"), *extra]
        response = await self.http.request(
            URL(self._settings.token_url), headers, body=urlencode(form).encode(), timeout=None
        )
        sent = [*self._settings.endpoint_params.values(), form.get("client_secret", "")]
        return response._replace(reason=Redactor([*sent, *map(quote_plus, sent)]).mask(response.reason))


def _has_secret_files(settings: HttpClientConfig) -> bool:
    basic, given = settings.basic_auth, settings.authorization
    return bool(
        settings.bearer_token_file
        or (basic and (basic.username_file or basic.password_file))
        or (given and given.credentials_file)
        or any(header.files for header in settings.http_headers.values())
    )


def _secret(inline: str, path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig").strip() if path else inline
    except OSError as error:
        raise HttpError(f"cannot read {describe(error)}") from None
    except ValueError:
        raise HttpError(f"cannot read {path}: it is not UTF-8 text") from None
