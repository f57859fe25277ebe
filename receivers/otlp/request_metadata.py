"""Builds a request's metadata from its headers and from what its authenticator knows of the client."""

from collections.abc import Iterable

from pipeline.data.metadata import AUTH_PREFIX, NO_METADATA, Metadata
from pipeline.net.auth import Authenticator


def request_metadata(
    headers: Iterable[tuple[str, str | bytes]], authenticator: Authenticator | None, *, include_headers: bool
) -> Metadata:
    """Call it only after the authenticator has accepted the request. gRPC gives `-bin` values as bytes."""
    pairs = [
        (name.lower(), value if isinstance(value, str) else value.decode(errors="surrogateescape"))
        for name, value in headers
        if not name.startswith(":")  # A client must not be able to forge a key with AUTH_PREFIX.
    ]
    # Reversed, because the first of several `authorization` headers is the one that was authenticated.
    attributes = authenticator.attributes(dict(reversed(pairs))) if authenticator else {}
    kept = [*(pairs if include_headers else ()), *((AUTH_PREFIX + name, value) for name, value in attributes.items())]
    return Metadata(kept) if kept else NO_METADATA
