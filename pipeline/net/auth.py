"""The contract of authenticator extensions, and the lookup of the one that `auth::authenticator` names."""

import base64
from collections.abc import Mapping

from pipeline.component import Component, Context
from pipeline.errors import SettingError
from pipeline.net.settings import AuthSettings


class Authenticator(Component):
    serves_clients = serves_servers = True
    takes_password = False  # Whether a browser should prompt for a user name and a password.

    def header(self) -> tuple[str, str]:
        """Return the name and value of the header that a client sends."""
        raise NotImplementedError

    async def authenticate(self, headers: Mapping[str, str]) -> bool:
        """Return whether a server should accept the request. Look up `headers` by lower-case names."""
        raise NotImplementedError

    def attributes(self, headers: Mapping[str, str]) -> Mapping[str, str]:
        """Returns what `from_context: auth.NAME` can read of a request that `authenticate` has accepted."""
        return {}


def find_authenticator(
    settings: AuthSettings | None, context: Context, *at: str | int, server: bool
) -> Authenticator | None:
    if settings is None or not context.is_used:
        return None
    name, at = settings.authenticator, (*at, "auth", "authenticator")
    found = context.extension(name, *at)
    if not (isinstance(found, Authenticator) and (found.serves_servers if server else found.serves_clients)):
        raise SettingError(f'"{name}" is not an authenticator for a {"server" if server else "client"}', *at)
    return found


def basic_credentials(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
