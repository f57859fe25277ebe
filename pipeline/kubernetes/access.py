"""The API server's address and our credentials. Components with an equal Access share their watches."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from pipeline.errors import StartError, describe
from pipeline.net.http.client import HeaderList, HttpError
from pipeline.net.proxy import Proxy
from pipeline.net.tls import Pem, Tls
from pipeline.runtime.clock import Clock

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Signer(Protocol):
    async def headers(self) -> HeaderList:
        """The authentication headers for one request. Raises HttpError."""

    async def close(self) -> None: ...


class Credentials(Protocol):
    """A hashable value. State and sockets belong in its signer."""

    def signer(self, clock: Clock) -> Signer: ...


@dataclass(frozen=True)
class Token:
    """A bearer token, or none. A file is read for each request, as the kubelet rotates it."""

    text: str = field(default="", repr=False)
    file: str = ""

    def signer(self, clock: Clock) -> Signer:
        return self

    async def headers(self) -> HeaderList:
        try:
            token = _read(Path(self.file)) if self.file else self.text
        except StartError as error:
            raise HttpError(str(error)) from None
        return [("Authorization", f"Bearer {token}")] if token else []

    async def close(self) -> None:
        pass


class Access(NamedTuple):
    server: str  # A URL, which may have a path.
    tls: Tls = Tls()
    credentials: Credentials = Token()
    proxy: Proxy = Proxy()


def in_cluster() -> Access:
    """Access with the pod's ServiceAccount. Raises StartError."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port):
        raise StartError("not in a Kubernetes pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set")
    token = SERVICE_ACCOUNT / "token"
    try:
        _read(token)
    except StartError as error:
        raise StartError(f"{error}; the pod needs automountServiceAccountToken: true") from None
    return Access(
        f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        Tls(ca=Pem(str(SERVICE_ACCOUNT / "ca.crt"))),
        Token(file=str(token)),
        Proxy(from_environment=True),
    )


def own_namespace() -> str:
    """The namespace of this pod. Raises StartError."""
    path = SERVICE_ACCOUNT / "namespace"
    if namespace := _read(path):
        return namespace
    raise StartError(f"{path} is empty")  # An empty name would mean all namespaces.


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise StartError(f"cannot read {describe(error)}") from None
    except ValueError:
        raise StartError(f"cannot read {path}: it is not UTF-8 text") from None
