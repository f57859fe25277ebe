"""grpcio has one list of TLS 1.2 cipher suites for the whole process, which it reads from the environment once.

It has no setting for the lowest version. But with no suite that two peers can agree on, only TLS 1.3 is left.
"""

import os
from collections.abc import Iterable

from pipeline.net.tls import Tls

_VARIABLE = "GRPC_SSL_CIPHER_SUITES"
_DEFAULT = [f"ECDHE-{key}-AES{cipher}" for key in ("ECDSA", "RSA") for cipher in ("128-GCM-SHA256", "256-GCM-SHA384")]
_UNUSABLE = "ECDHE-PSK-CHACHA20-POLY1305"  # It needs a pre-shared key. grpcio refuses a list with no suite it knows.


def restrict(blocks: Iterable[Tls]) -> list[str] | None:
    """Call it before gRPC starts. Gives the suites that all blocks allow, or None if no block names any."""
    lists = [allowed for tls in blocks if (allowed := _allowed_by(tls)) is not None]
    if not lists:
        return None
    if os.environ.get(_VARIABLE):
        lists.append(_in_force())
    common = [suite for suite in lists[0] if all(suite in other for other in lists)]
    os.environ[_VARIABLE] = _spelt(common)
    return common


def check(tls: Tls) -> None:
    """Raises OSError if gRPC would agree to what tls forbids."""
    allowed = _allowed_by(tls)
    if allowed is not None and not set(_in_force()) <= set(allowed):
        key = "min_version" if tls.min_version == "1.3" else "cipher_suites"
        raise OSError(
            f"gRPC can take up this {key} only as the process starts. Restart the collector, or, if it is embedded, "
            f"start its program with {_VARIABLE}={_spelt(allowed)}"
        )


def suites_for(tls: Tls) -> list[str]:
    allowed = _allowed_by(tls)
    return _DEFAULT if allowed is None else allowed


def _allowed_by(tls: Tls) -> list[str] | None:
    if tls.min_version == "1.3":
        return []
    return None if tls.cipher_suites is None else list(tls.cipher_suites)


def _in_force() -> list[str]:
    written = os.environ.get(_VARIABLE)
    if not written:
        return _DEFAULT
    return [suite for suite in written.split(":") if suite != _UNUSABLE and not suite.startswith("TLS_")]


def _spelt(suites: list[str]) -> str:
    return ":".join([*suites, _UNUSABLE])
