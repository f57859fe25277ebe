"""Read, merge and expand the sources that make up one config."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from pipeline.config import manifest
from pipeline.config.expand import expand
from pipeline.config.inline import Inline
from pipeline.config.node import Node, first_word, merge, nest
from pipeline.config.providers import LOCAL_SCHEMES, retrieve, source_name
from pipeline.config.yaml_reader import read_documents
from pipeline.errors import ConfigError, SettingError
from pipeline.telemetry.redaction import Redactor

# One letter before the colon is a Windows drive.
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(.*)", re.DOTALL)


def resolve(locations: Iterable[str | Inline]) -> tuple[Node, list[str]]:
    """Return the root of the config, and warnings about it."""
    warnings: list[str] = []
    secrets: set[str] = set()
    merged = merge(*[_read(location, warnings) for location in locations])
    try:
        root = expand(merged, lambda path, message: warnings.append(merged.locate(path, message)), secrets)
    except SettingError as error:
        raise merged.error(error) from None
    return replace(root, redactor=Redactor(secrets)), warnings


def location_for_override(assignment: str) -> str:
    """Return the `yaml:` location that is equivalent to `--set a.b=c`."""
    key, equals, value = assignment.partition("=")
    if not equals:
        raise ConfigError(f"--set {first_word(assignment)}: expected key=value")
    return f"yaml:{key.strip().replace('.', '::')}: {value.strip()}"


def _read(location: str | Inline, warnings: list[str]) -> Node:
    if isinstance(location, Inline):
        return _config_in(location.documents, location.source, warnings)
    match = _SCHEME.fullmatch(location)
    scheme, rest = match.groups() if match else ("file", location)
    # Inline YAML may hold a secret, so it is not repeated in messages.
    source = {"file": rest, "yaml": "<command line>"}.get(scheme, source_name(location))
    try:
        text = retrieve(scheme, rest)
    except SettingError as error:
        raise ConfigError(str(error)) from None
    if text is None:
        warnings.append(f"{source}: the environment variable is not set")
    config = _config_in(read_documents(text or "", source), source, warnings)
    return config if scheme in LOCAL_SCHEMES else config.as_remote()


def _config_in(written: Iterable[Node], source: str, warnings: list[str]) -> Node:
    documents = (document for document in written if document.value is not None)
    first = next(documents, Node({}, source, 0))
    if manifest.is_kubernetes_object(first):
        first = manifest.config_of(chain([first], documents), source, warnings.append)
    elif _has_more(documents):
        warnings.append(f"{source}: only the first YAML document is read")
    if not isinstance(first.value, dict):
        raise ConfigError(first.locate((), "a config must be a map with keys such as receivers and service"))
    return nest(first)


def _has_more(documents: Iterable[Node]) -> bool:
    try:
        return any(documents)
    except ConfigError:
        return True
