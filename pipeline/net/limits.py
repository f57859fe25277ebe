"""The limits that all HTTP and gRPC servers put on their clients."""

import sys

HEADER_TIMEOUT = 60.0  # For a TLS handshake, and then for a request's headers.
BODY_TIMEOUT = 60.0
IDLE_TIMEOUT = 600.0  # Longer than clients' own idle timeouts, so that the client closes first.
MAX_HEADER_SIZE = 16 << 10  # Some identity providers' tokens exceed 8 KiB.
MAX_HEADERS = 100

_MAX_CONNECTIONS = 10_000
_DESCRIPTOR_SHARE = 0.25  # A flood on one port must leave file descriptors for scrapes, exports and other ports.


def max_connections() -> int:
    """Return the connection limit of one listener."""
    if sys.platform == "win32":
        return _MAX_CONNECTIONS
    import resource

    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return min(_MAX_CONNECTIONS, int(descriptors * _DESCRIPTOR_SHARE))
