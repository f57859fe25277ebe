"""Builds an Access from kubeconfig files."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from yarl import URL

from pipeline.errors import StartError, describe, suggestion
from pipeline.kubernetes.access import Access, Token
from pipeline.net.proxy import Proxy
from pipeline.net.tls import Pem, Tls

_ADVICE = "give the user a token, a tokenFile or a client certificate"
_UNSUPPORTED = {
    **dict.fromkeys(("exec", "auth-provider"), f"credential plug-ins are not run; {_ADVICE}"),
    "username": f"Kubernetes no longer takes passwords; {_ADVICE}",
    **dict.fromkeys(("as", "as-uid", "as-groups", "as-user-extra"), "impersonation is not supported"),
}


def from_kubeconfig(path: str = "", context: str = "") -> Access:
    """Without a path, read the files in $KUBECONFIG, or else ~/.kube/config. Raises StartError."""
    files = [_Section.of_file(one) for one in ([Path(path)] if path else _default_paths())]
    context = context or next(filter(None, (file.text("current-context") for file in files)), "")
    if not context:
        raise files[0].error("current-context is not set")
    selected = _find(files, "context", context)
    cluster = _find(files, "cluster", selected.text("cluster"))
    user = _find(files, "user", selected.text("user")) if selected.text("user") else _Section(selected.path, "", {})
    for key, reason in _UNSUPPORTED.items():
        if user.fields.get(key):
            raise user.error(f"{key}: {reason}")
    tls = Tls(
        ca=cluster.pem("certificate-authority"),
        certificate=user.pem("client-certificate"),
        key=user.pem("client-key"),
        verify=cluster.fields.get("insecure-skip-tls-verify") is not True,
        server_name=cluster.text("tls-server-name"),
    )
    if any(tls.certificate) != any(tls.key):
        raise user.error("needs both a client certificate and its key")
    server = _server(cluster, is_secure=tls != Tls())
    # As with kubectl, a token never travels in the clear.
    token = Token(user.text("token").strip(), user.file("tokenFile")) if server.scheme == "https" else Token()
    return Access(str(server), tls, token, Proxy(cluster.text("proxy-url"), from_environment=True))


class _Section:
    """A mapping in a file. Its errors never quote a value, as that may be a secret."""

    def __init__(self, path: Path, prefix: str, fields: Any) -> None:
        self.path, self._prefix = path, prefix
        if not isinstance(fields, dict | None):
            raise self.error("expected a mapping")
        self.fields: dict[str, Any] = fields or {}

    @classmethod
    def of_file(cls, path: Path) -> "_Section":
        try:
            return cls(path, "", yaml.load(path.read_bytes(), yaml.CSafeLoader))
        except OSError as error:
            raise StartError(f"cannot read the kubeconfig {describe(error)}") from None
        except (yaml.YAMLError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            line = f" at line {mark.line + 1}" if mark else ""
            raise StartError(f"kubeconfig {path}: not valid YAML{line}") from None

    def error(self, message: str) -> StartError:
        return StartError(f"kubeconfig {self.path}: {self._prefix}{message}")

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        if not isinstance(value, str | None):
            raise self.error(f"{key}: expected a string")
        return value or ""

    def file(self, key: str) -> str:
        return str(self.path.absolute().parent / name) if (name := self.text(key)) else ""

    def pem(self, key: str) -> Pem:
        try:
            text = base64.b64decode("".join(self.text(f"{key}-data").split()), validate=True).decode()
        except ValueError:
            raise self.error(f"{key}-data: expected PEM data in base64") from None
        return Pem(text=text) if text else Pem(self.file(key))


def _default_paths() -> list[Path]:
    named = [Path(one) for one in os.environ.get("KUBECONFIG", "").split(os.pathsep) if one]
    return [one for one in named if one.exists()] or named or [Path(os.environ.get("HOME", "/")) / ".kube" / "config"]


def _find(files: Sequence[_Section], kind: str, name: str) -> _Section:
    """The first file that has the name wins."""
    known = []
    for file in files:
        entries = file.fields.get(f"{kind}s") or []
        if not isinstance(entries, list):
            raise file.error(f"{kind}s: expected a list")
        for entry in (_Section(file.path, f"{kind}s: ", one) for one in entries):
            if entry.text("name") == name:
                return _Section(file.path, f'{kind} "{name}": ', entry.fields.get(kind))
            known.append(entry.text("name"))
    raise files[0].error(f'no {kind} is named "{name}"{suggestion(name, known)}')


def _server(cluster: _Section, *, is_secure: bool) -> URL:
    server = cluster.text("server")
    try:
        url = URL(server if "://" in server else f"{'https' if is_secure else 'http'}://{server}")
    except ValueError:
        url = URL()
    if not url.host or url.scheme not in {"http", "https"}:
        raise cluster.error("server: expected an http or https URL")
    return url
