"""What every server of ours allows its clients."""

import sys

HEADER_TIMEOUT = 60.0  # For a TLS handshake, and then for a request's headers.
BODY_TIMEOUT = 60.0
IDLE_TIMEOUT = 600.0  # Longer than clients keep a spare connection, so that they hang up first.
MAX_HEADER_SIZE = 16 << 10  # Some identity providers' tokens pass 8 KiB.
MAX_HEADERS = 100

_MAX_CONNECTIONS = 10_000
_SHARE_OF_DESCRIPTORS = 4  # A flood on one port must leave some for scrapes, exports and the other ports.


def max_connections() -> int:
    """For one listener."""
    if sys.platform == "win32":
        return _MAX_CONNECTIONS
    import resource

    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return min(_MAX_CONNECTIONS, descriptors // _SHARE_OF_DESCRIPTORS)
