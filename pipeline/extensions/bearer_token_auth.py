"""Bearer token authentication, for clients and servers."""

import hmac
from collections.abc import Mapping

from pipeline.component import Context
from pipeline.config.settings import Secret, Settings, at_most_one, require
from pipeline.errors import StartError
from pipeline.net.auth import Authenticator
from pipeline.net.rotating import SecretFile
from pipeline.net.settings import check_header


class BearerTokenSettings(Settings):
    header: str = "Authorization"
    scheme: str = "Bearer"
    token: Secret = ""
    tokens: tuple[Secret, ...] = ()  # A client sends the first; a server accepts any.
    filename: str = ""  # One token per line. It overrides `token` and `tokens`.

    def __post_init__(self) -> None:
        require(self.token or self.tokens or self.filename, "needs token, tokens or filename")
        at_most_one(self, "token", "tokens")
        check_header(self.header, self.scheme, "header")


class BearerTokenAuthExtension(Authenticator):
    Settings = BearerTokenSettings

    def __init__(self, settings: BearerTokenSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._values = SecretFile(
            settings.filename, "\n".join([settings.token, *settings.tokens]), self._header_values, context.log
        )

    async def start(self) -> None:
        if not self._values.current():
            raise StartError("there is no token")

    def header(self) -> tuple[str, str]:
        return self._settings.header, next(iter(self._values.current()), self._settings.scheme)

    async def authenticate(self, headers: Mapping[str, str]) -> bool:
        given = headers.get(self._settings.header.lower(), "").encode(errors="replace")
        return any(hmac.compare_digest(given, value.encode()) for value in self._values.current())

    def _header_values(self, text: str) -> list[str]:
        tokens = [line.strip() for line in text.splitlines() if line.strip()]
        if self._settings.filename:  # In a file, the rest of a token's line is a comment.
            tokens = [line.split()[0] for line in tokens if not line.startswith("#")]
        # An empty file is not an error: it revokes all tokens.
        if not all(token.isascii() and token.isprintable() for token in tokens):
            raise ValueError("expected a token of printable ASCII")
        return [f"{self._settings.scheme} {token}".lstrip() for token in tokens]
