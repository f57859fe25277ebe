"""HTTP basic authentication: a name and a password for a client, or an htpasswd list for a server."""

import asyncio
import base64
import hashlib
import hmac
import re
from collections.abc import Mapping

import bcrypt

from pipeline.component import Context
from pipeline.config.settings import Secret, Settings, at_most_one, require
from pipeline.net.auth import Authenticator, basic_credentials
from pipeline.net.rotating import SecretFile

_BCRYPT = re.compile(r"\$2[aby]\$(0[4-9]|[12][0-9]|3[01])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")
# Unsupported hashes and locked-account markers, which must not be mistaken for plain-text passwords.
_OTHER_HASH = re.compile(r"\$\w+\$|\{(?!SHA\}|PLAIN\})[-\w]+\}|[!*]+$")
_MAX_BCRYPT_BYTES = 72


class HtpasswdSettings(Settings):
    file: str = ""
    inline: Secret = ""


class ClientSettings(Settings):
    username: str = ""
    username_file: str = ""
    password: Secret = ""
    password_file: str = ""

    def __post_init__(self) -> None:
        require(":" not in self.username, "may not hold a colon", "username")


class BasicAuthSettings(Settings):
    htpasswd: HtpasswdSettings | None = None
    client_auth: ClientSettings | None = None

    def __post_init__(self) -> None:
        require(self.htpasswd or self.client_auth, "needs htpasswd or client_auth")
        at_most_one(self, "htpasswd", "client_auth")


class BasicAuthExtension(Authenticator):
    Settings = BasicAuthSettings
    takes_password = True

    def __init__(self, settings: BasicAuthSettings, context: Context) -> None:
        super().__init__(context)
        self.serves_clients, self.serves_servers = bool(settings.client_auth), bool(settings.htpasswd)
        client, server = settings.client_auth or ClientSettings(), settings.htpasswd or HtpasswdSettings()
        log = context.log
        self._username = SecretFile(client.username_file, client.username, lambda text: text.rstrip("\r\n"), log)
        self._password = SecretFile(client.password_file, client.password, lambda text: text.rstrip("\r\n"), log)
        self._inline_users = SecretFile("", server.inline, _read_htpasswd, log)
        self._file_users = SecretFile(server.file, "", _read_htpasswd, log)
        self._verified: dict[str, bytes] = {}  # Password digests by bcrypt hash. bcrypt is too slow for each request.

    async def start(self) -> None:
        self.header()
        self._inline_users.current()
        self._file_users.current()

    def header(self) -> tuple[str, str]:
        return "Authorization", basic_credentials(self._username.current(), self._password.current())

    async def authenticate(self, headers: Mapping[str, str]) -> bool:
        scheme, _, encoded = headers.get("authorization", "").partition(" ")
        try:
            name, _, password = base64.b64decode(encoded, validate=True).partition(b":")
        except ValueError:
            return False
        stored = self._inline_users.current().get(name) or self._file_users.current().get(name)
        if scheme.lower() != "basic" or not stored:
            return False
        if _BCRYPT.fullmatch(stored):
            return await self._verify_bcrypt(password, stored)
        if stored.startswith("{SHA}"):
            return hmac.compare_digest(b"{SHA}" + base64.b64encode(hashlib.sha1(password).digest()), stored.encode())
        return hmac.compare_digest(password, stored.removeprefix("{PLAIN}").encode())

    def attributes(self, headers: Mapping[str, str]) -> Mapping[str, str]:
        encoded = headers["authorization"].partition(" ")[2]
        name = base64.b64decode(encoded).partition(b":")[0]
        return {"username": name.decode(errors="surrogateescape"), "raw": encoded}

    async def _verify_bcrypt(self, password: bytes, stored: str) -> bool:
        digest = hashlib.sha256(password).digest()
        if stored not in self._verified and await asyncio.to_thread(
            bcrypt.checkpw, password[:_MAX_BCRYPT_BYTES], stored.encode()
        ):
            self._verified[stored] = digest
        return hmac.compare_digest(digest, self._verified.get(stored, b""))


def _read_htpasswd(text: str) -> dict[bytes, str]:
    users = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            name, colon, stored = line.partition(":")
            if not colon:
                raise ValueError(f"htpasswd line {number} is not of the form name:password")
            if _OTHER_HASH.match(stored) and not _BCRYPT.fullmatch(stored):
                raise ValueError(f"the hash on htpasswd line {number} is not supported; use bcrypt (htpasswd -B)")
            users[name.encode()] = stored
    return users
