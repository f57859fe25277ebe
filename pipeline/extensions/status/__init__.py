"""A read-only page about the running collector, with its data as JSON.

`summary` builds /api/status, `lists` builds the other routes, and page/ holds the files for the browser.
"""

import json
from collections.abc import Iterable
from importlib.resources import files

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response, json_response

from pipeline.component import Component, Context, Listener
from pipeline.config.settings import Settings
from pipeline.extensions.status import lists, summary
from pipeline.extensions.status.paging import BadRequestError, Json
from pipeline.extensions.status.recent_problems import RecentLosses
from pipeline.gocompat import is_local, is_loopback, split_host_port
from pipeline.net.auth import find_authenticator
from pipeline.net.http.server import HttpServer
from pipeline.net.settings import AuthSettings, HttpServerSettings, ServerTlsSettings

_LISTS = {
    "/api/targets": lists.targets,
    "/api/rules": lists.rules,
    "/api/queries": lists.queries,
    "/api/series": lists.series,
    "/api/evaluations": lists.evaluations,
    "/api/alerts": lists.alerts,
}
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_BASIC_CHALLENGE = {"WWW-Authenticate": 'Basic realm="status"'}  # Makes a browser prompt for a password.


class StatusSettings(Settings):
    endpoint: str = "localhost:13134"
    tls: ServerTlsSettings | None = None
    auth: AuthSettings | None = None


class StatusExtension(Component):
    Settings = StatusSettings

    def __init__(self, settings: StatusSettings, context: Context) -> None:
        super().__init__(context)
        self._settings, self._recent_losses = settings, RecentLosses()
        authenticator = find_authenticator(settings.auth, context, server=True)
        headers = _HEADERS | (_BASIC_CHALLENGE if authenticator and authenticator.takes_password else {})
        self._server = HttpServer(self._handle, HttpServerSettings(**vars(settings), response_headers=headers), context)
        self._is_loopback = is_loopback(self._server.listener.host)
        self._files = {f"/{file.name}": file for file in (files(__package__) / "page").iterdir()}
        self._files["/"] = self._files.pop("/index.html")

    def listeners(self) -> Iterable[Listener]:
        return [self._server.listener]

    async def start(self) -> None:
        await self._server.start()
        scheme = "https" if self._settings.tls else "http"
        self.context.log.info("Serving the status page", url=f"{scheme}://{self._settings.endpoint}/")

    async def shutdown(self) -> None:
        await self._server.stop()

    async def _handle(self, request: BaseRequest) -> Response:
        # Prevent DNS rebinding: a web site could point its own name at 127.0.0.1, and then read this page.
        if self._is_loopback and not _is_local_host(request.headers.get("Host", "localhost")):
            return _json({"error": "this page listens on loopback; ask for it as localhost or by its address"}, 403)
        if request.method not in {"GET", "HEAD"}:
            return _json({"error": "the status page is read-only"}, 405, Allow="GET, HEAD")
        if file := self._files.get(request.path):
            media_type = _MEDIA_TYPES.get(file.name.rpartition(".")[2], "text/plain")
            return Response(body=file.read_bytes(), content_type=media_type, charset="utf-8")
        if request.path == "/api/status":
            return _json(self.context.redactor().data(await summary.status(self.context, self._recent_losses)))
        if request.path not in _LISTS:
            return _json({"error": f"there are only /, /api/status, {', '.join(_LISTS)}"}, 404)
        try:
            return _json(self.context.redactor().data(await _LISTS[request.path](self.context, request.query)))
        except BadRequestError as error:
            return _json({"error": str(error)}, 400)


def _is_local_host(header: str) -> bool:
    host, _ = split_host_port(header) or (header.strip("[]"), "")
    return is_local(host.lower())


def _json(body: Json, status: int = 200, **headers: str) -> Response:
    return json_response(text=json.dumps(body, allow_nan=False), status=status, headers=headers)
