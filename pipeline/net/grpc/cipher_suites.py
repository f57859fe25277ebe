"""grpcio has one list of TLS 1.2 cipher suites for the whole process, which it reads from the environment once.

It has no setting for the minimum TLS version, so we enforce TLS 1.3 by leaving no usable TLS 1.2 suite.
"""

import os
from collections.abc import Iterable

from pipeline.net.tls import Tls

_VARIABLE = "GRPC_SSL_CIPHER_SUITES"
_DEFAULT = [f"ECDHE-{key}-AES{cipher}" for key in ("ECDSA", "RSA") for cipher in ("128-GCM-SHA256", "256-GCM-SHA384")]
_UNUSABLE = "ECDHE-PSK-CHACHA20-POLY1305"  # It needs a pre-shared key. grpcio refuses a list with no suite it knows.


def restrict(blocks: Iterable[Tls]) -> list[str] | None:
    """Allow only the suites that all `tls` blocks share, and return them, or None. Call this before gRPC starts."""
    lists = [allowed for tls in blocks if (allowed := _allowed_by(tls)) is not None]
    if not lists:
        return None
    if os.environ.get(_VARIABLE):
        lists.append(_current_suites())
    common = [suite for suite in lists[0] if all(suite in other for other in lists)]
    os.environ[_VARIABLE] = _variable_value(common)
    return common


def check(tls: Tls) -> None:
    """Raises OSError if gRPC would negotiate a suite or version that `tls` forbids."""
    allowed = _allowed_by(tls)
    if allowed is not None and not set(_current_suites()) <= set(allowed):
        key = "min_version" if tls.min_version == "1.3" else "cipher_suites"
        raise OSError(
            f"gRPC can take up this {key} only as the process starts. Restart the collector, or, if it is embedded, "
            f"start its program with {_VARIABLE}={_variable_value(allowed)}"
        )


def suites_for(tls: Tls) -> list[str]:
    allowed = _allowed_by(tls)
    return _DEFAULT if allowed is None else allowed


def _allowed_by(tls: Tls) -> list[str] | None:
    if tls.min_version == "1.3":
        return []
    return None if tls.cipher_suites is None else list(tls.cipher_suites)


def _current_suites() -> list[str]:
    suites = value.split(":") if (value := os.environ.get(_VARIABLE)) else _DEFAULT
    return [suite for suite in suites if suite != _UNUSABLE and not suite.startswith("TLS_")]


def _variable_value(suites: list[str]) -> str:
    return ":".join([*suites, _UNUSABLE])
