"""Config providers: they fetch the text of a `scheme:` location, for both `--config` and `${...}`."""

import base64
import os
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pipeline.config.node import first_word
from pipeline.config.yaml_reader import decode_text
from pipeline.errors import SettingError, describe, suggestion

_VARIABLE = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
_MAX_FILE_SIZE = 64 << 20
_DOWNLOAD_TIMEOUT = 30.0


def read_file(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_FILE_SIZE + 1)
    except (OSError, ValueError) as error:
        raise SettingError(f"cannot read {describe(error)}") from None
    if len(data) > _MAX_FILE_SIZE:
        raise SettingError(f"{path} is larger than {_MAX_FILE_SIZE >> 20} MiB")
    return decode_text(data, path)


def _read_variable(reference: str) -> str | None:
    name, has_default, default = reference.partition(":-")
    if not _VARIABLE.fullmatch(name):
        hint = f'; for a regex group, write "$${{{name}}}"' if name.isdigit() else ""
        raise SettingError(f'"{first_word(name)}" is not a valid name for an environment variable{hint}')
    return os.environ.get(name, default if has_default else None)


def _download(url: str) -> str:
    # Imported here, as few configs need them and they slow every start.
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    shown = source_name(url)
    try:
        parts = urlsplit(url)
        user, _, host = parts.netloc.rpartition("@")
        request = Request(parts._replace(netloc=host).geturl())  # Else urllib would look the password up in DNS.
        if user:
            pair = unquote(user if ":" in user else f"{user}:").encode()
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(pair).decode()}")
        with urlopen(request, timeout=_DOWNLOAD_TIMEOUT) as response:
            status, data = response.status, response.read(_MAX_FILE_SIZE + 1)
            if response.length and len(data) <= _MAX_FILE_SIZE:
                raise SettingError(f"cannot read {shown}: the answer is cut short")
    except (ValueError, HTTPException):
        raise SettingError(f"cannot read {shown}: the URL or the answer is not valid HTTP") from None
    except OSError as error:
        getattr(error, "close", lambda: None)()  # An HTTPError keeps its connection open.
        raise SettingError(f"cannot read {shown}: {error}") from None
    if status != 200 or len(data) > _MAX_FILE_SIZE:
        raise SettingError(f"cannot read {shown}: expected status 200 and at most {_MAX_FILE_SIZE >> 20} MiB")
    return decode_text(data, shown)


def source_name(url: str) -> str:
    """Return the URL without its user, password and query, which may be secret."""
    return re.sub(r"(?<=//)(?:[^/:\[]*:(?!\d+/).*|[^/]*)@", "", url.partition("?")[0])


PROVIDERS: dict[str, Callable[[str], str | None]] = {
    "env": _read_variable,
    "file": read_file,
    "yaml": str,
    "http": lambda rest: _download(f"http:{rest}"),
    "https": lambda rest: _download(f"https:{rest}"),
}
LOCAL_SCHEMES = frozenset({"env", "file", "yaml"})


def retrieve(scheme: str, location: str) -> str | None:
    """Return the text, or None for an environment variable that is not set."""
    if scheme in PROVIDERS:
        return PROVIDERS[scheme](location)
    if location.startswith("-"):
        raise SettingError(f'a default needs the scheme: write "${{env:{scheme}:...}}"')
    raise SettingError(
        f'the scheme "{scheme}:" is not supported (only {", ".join(PROVIDERS)}){suggestion(scheme, PROVIDERS)}'
    )
