"""Takes our own secrets out of what a peer says, as some repeat the token or the URL that they refuse."""

import base64
from collections.abc import Iterable
from urllib.parse import unquote_plus

from yarl import URL

from pipeline.net.address import PUBLIC_PARAMETERS

_SHORTEST_SECRET = 8  # Shorter values would blot out ordinary words.


def scrub(said: bytes, url: URL, headers: Iterable[tuple[str, str]]) -> bytes:
    """The length stays, so that a protobuf message is still one."""
    secrets = [value.rpartition(" ")[2] for _, value in headers]
    for name, _, value in (pair.partition("=") for pair in url.raw_query_string.split("&")):
        if name not in PUBLIC_PARAMETERS:
            secrets += [value or name, unquote_plus(value or name)]
    if url.user or url.password:
        pair = f"{url.user or ''}:{url.password or ''}"
        secrets += [url.password or url.user or "", base64.b64encode(pair.encode()).decode()]
    for secret in sorted((one.encode(errors="replace") for one in secrets), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            said = said.replace(secret, b"x" * len(secret))
    return said
