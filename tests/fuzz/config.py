"""The bytes of a config file, checked as `validate` does, but cut off from files, the network and the environment."""

import contextlib
import dataclasses
import os
import sys
from functools import cache
from unittest import mock

import yaml

from ottl_grammar.parse.parser import parse
from pipeline.config.providers import PROVIDERS
from pipeline.config.yaml_reader import decode_text
from pipeline.errors import ConfigError, SettingError
from pipeline.service import registry
from pipeline.service.config import load
from pipeline.service.service import Service
from tests.fuzz.recorded import specs
from tests.support.configs import VALID, in_manifest
from tests.support.process import ROOT

_NAME = "fuzzed.yaml"
_ENVIRONMENT = {"POD_NAME": "pod-0", "N": "5", "MAP": "{a: [1]}", "LOOP": "${env:LOOP}", "TWICE": "${N}${N}"}
_ON_FILES = ("open", "os.listdir", "os.scandir")
_NEVER = ("socket.", "subprocess.", "urllib.", "sqlite3.", "os.mkdir", "os.remove", "os.rename", "os.system", "os.exec")
_is_cut_off = False


def run(data):
    """The config is valid, or raises ConfigError."""

    def only_this_file(path):
        return decode_text(data, path) if path == _NAME else _turned_off(path)

    with cut_off(file=only_this_file), contextlib.suppress(ConfigError):
        Service(load([_NAME]), embedded=False)


def _turned_off(_):
    raise SettingError("this provider is turned off")


@contextlib.contextmanager
def cut_off(file=_turned_off):
    """Make every file unreadable. Any use of the network or of a subprocess is blocked, and counts as a finding."""
    global _is_cut_off
    _prepare()
    with (
        mock.patch.dict(PROVIDERS, file=file, http=_turned_off, https=_turned_off),
        mock.patch.object(os, "environ", dict(_ENVIRONMENT)),
        mock.patch("pipeline.runtime.memory.limit", lambda: 1 << 30),
    ):
        _is_cut_off = True
        try:
            yield
        finally:
            _is_cut_off = False


@cache
def _prepare():
    parse("true", "condition")  # The grammar is a file.
    sys.addaudithook(_guard)


def _guard(event, arguments):
    if not _is_cut_off:
        return
    if event in _ON_FILES and not isinstance(arguments[0], int) and not _is_importing():
        raise PermissionError(13, "files are turned off", arguments[0])
    assert not event.startswith(_NEVER) or _is_importing(), f"checking a config led to {event}"


def _is_importing():
    frame = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _keys():
    """Of every component, so that all are imported before the first input too."""
    for section, names in registry.COMPONENTS.items():
        for name in names:
            registry.find(section, name)
            yield name
    classes = [registry.find("receivers", "otlp").Settings.__mro__[-2]]
    for one in classes:
        classes += one.__subclasses__()
        yield from (field.name.rstrip("_") for field in dataclasses.fields(one)) if one is not classes[0] else ()


WORDS = (
    *(f"{key}: " for key in sorted(set(_keys()))),
    *("&a ", "*a", "<<: ", "!!str ", "!!binary ", "? ", "- ", "|\n", "---\n", "::", "$$", "null", "[]", "{}", '""'),
    *(f"${{env:{name}}}" for name in _ENVIRONMENT),
    *("${env:X:-", "${yaml:", f"${{file:{_NAME}}}", ".nan", ".inf", "-1", "0x10", "1e308", "18446744073709551615"),
    *("5s", "999999h", "1ns", "10MB", "http://", "https://", "[::1]:", ":65536", "\\0", "\\ud800", "%zz", "²"),
)


def seeds():
    yield from (VALID.encode(), in_manifest().encode())
    for path in sorted((ROOT / "examples").glob("*.yaml")):
        lines = path.read_bytes().splitlines(keepends=True)
        yield b"".join(line for line in lines if not line.lstrip().startswith(b"#"))
    for spec in specs():
        if "config" in spec or "processors" in spec or "job" in spec:
            yield _around(spec)


def _around(spec):
    config = {"receivers": {"otlp": {"protocols": {"grpc": None}}}, "exporters": {"nop": None}}
    if "job" in spec:
        config["receivers"] = {"prometheus": {"config": {"scrape_configs": [{"job_name": "a", **spec["job"]}]}}}
    config["processors"] = spec.get("processors", {})
    config["service"] = {"pipelines": {"metrics": {section: list(ids) for section, ids in config.items()}}}
    with contextlib.suppress(yaml.YAMLError, TypeError, ValueError):
        config = _merged(config, yaml.safe_load(spec.get("config", "")) or {})
    return yaml.safe_dump(config, default_flow_style=None, width=200).encode()


def _merged(earlier, later):
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}
