"""Detects a target in the collector's own pod, which stops when the collector does."""

import asyncio
import os
from contextlib import suppress

from yarl import URL

from pipeline.gocompat import is_local

_CONNECT_TIMEOUT = 0.5


async def stops_with_collector(url: str) -> bool:
    """Outside Kubernetes a collector is often restarted alone, so there the target must already be down."""
    try:
        address = URL(url, encoded=True)
        host, port = address.host or "", address.port
    except ValueError:
        return False
    if not is_local(host):
        return False
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        return True
    with suppress(TimeoutError):
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            try:
                transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, host, port or 0)
            except OSError:
                return True
            transport.close()
    return False
