"""Reads the groups of Prometheus's rule files, of PrometheusRule manifests, and of the connector's own settings."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pipeline.config.decode import Decoder
from pipeline.config.manifest import is_kubernetes_object, objects_in
from pipeline.config.node import KeyPath, Node
from pipeline.config.settings import require
from pipeline.config.yaml_reader import decode_text, read_documents
from pipeline.connectors.rules.settings import RuleFile
from pipeline.errors import ConfigError, SettingError, describe

_KIND = "PrometheusRule"
_MAX_FILE_SIZE = 16 << 20


class SavedFile(NamedTuple):
    entry: int  # Its place in `rule_files`.
    path: Path
    content: bytes


class Document(NamedTuple):
    """One list of groups in a file."""

    name: str  # The file, and the manifest in it.
    root: Node
    at: KeyPath  # Of `content` in `root`.
    content: RuleFile


def read_files(patterns: tuple[str, ...], warnings: list[str]) -> list[SavedFile]:
    """A file that several patterns match is read once. Raises SettingError."""
    files: dict[Path, SavedFile] = {}
    for entry, pattern in enumerate(patterns):
        names = [pattern]
        if glob.has_magic(pattern):
            found = glob.glob(pattern.replace("[^", "[!"))  # noqa: PTH207  It may be absolute.
            names = sorted(name for name in found if not Path(name).is_dir())
            warnings += [] if names else [f"no file matches {pattern}{_where(pattern)}"]
        for path in map(Path, names):
            try:
                with path.open("rb") as file:
                    content = file.read(_MAX_FILE_SIZE + 1)
            except IsADirectoryError:
                raise SettingError(f"{path} is a folder; write {path / '*.yaml'}", "rule_files", entry) from None
            except (OSError, ValueError) as error:
                raise SettingError(f"cannot read {describe(error)}{_where(pattern)}", "rule_files", entry) from None
            require(len(content) <= _MAX_FILE_SIZE, f"{path} is over {_MAX_FILE_SIZE >> 20} MiB", "rule_files", entry)
            files.setdefault(path.resolve(), SavedFile(entry, path, content))
    return list(files.values())


def _where(pattern: str) -> str:
    """Prometheus looks beside its config, so a user may expect that."""
    return "" if Path(pattern).is_absolute() else "; the path is relative to the working folder, not to the config"


def documents_in(file: SavedFile, warnings: list[str]) -> Iterator[Document]:
    """Raises ConfigError. `${}` is not expanded, because `$` belongs to the templates and to label_replace."""
    source, other_kinds, has_rules = str(file.path), list[str](), False
    for root in read_documents(decode_text(file.content, source), source, keeps_text=True):
        if not is_kubernetes_object(root):
            has_rules |= root.value is not None
            yield _decoded(source, root, (), warnings)
            continue
        for one in objects_in(root):
            kind, namespace, name = (
                str(node.value) if (node := one.find(*path)) else ""
                for path in (["kind"], ["metadata", "namespace"], ["metadata", "name"])
            )
            if kind == _KIND:
                has_rules = True
                yield _decoded(f"{source} {namespace}/{name}", one, ("spec",), warnings)
            else:
                other_kinds.append(kind)
    if other_kinds and not has_rules:
        hint = "; mount a ConfigMap, so that each entry is a file" if "ConfigMap" in other_kinds else ""
        raise ConfigError(f"{source}: it has no {_KIND}, only {', '.join(dict.fromkeys(other_kinds))}{hint}")


def _decoded(name: str, root: Node, at: KeyPath, warnings: list[str]) -> Document:
    decoder = Decoder(warn=lambda path, message: warnings.append(root.locate(path, message)))
    try:
        if (node := root.find(*at)) is None:
            raise SettingError("is required", *at)
        return Document(name, root, at, decoder.block(RuleFile, node, at))
    except SettingError as error:
        raise root.error(error) from None
