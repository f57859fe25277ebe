"""Parses the list of target groups from a file, an HTTP endpoint or the allocator. Raises SettingError."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pipeline.component import BYTES_PER_POINT, Context
from pipeline.config.settings import require
from pipeline.errors import SettingError, suggestion, within
from receivers.prometheus.target_groups import TargetGroup

ACCEPT_JSON = [("Accept", "application/json"), ("Accept-Encoding", "gzip")]

_KEYS = ("targets", "labels")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON escapes can produce one.


class GroupParser:
    """Parses the responses of one URL, and skips a response that equals the last one."""

    def __init__(self, url: str, context: Context) -> None:
        self._labels, self._context = {"__meta_url": url}, context
        self._last: int | None = None

    async def groups_if_new(self, body: bytes) -> list[TargetGroup] | None:
        if hash(body) == self._last:
            return None
        groups = await self._context.compute(
            len(body) // BYTES_PER_POINT, lambda: read_groups(read_json(body), self._labels)
        )
        self._last = hash(body)
        return groups


def read_json(text: bytes | str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SettingError(f"this is not JSON: {error}") from None


def read_groups(listed: Any, added: Mapping[str, str]) -> list[TargetGroup]:
    require(isinstance(listed, list | None), "expected a list of objects with targets and labels")
    groups = []
    for index, entry in enumerate(listed or ()):
        with within(index):
            groups.append(_group(entry, added))
    return groups


def _group(entry: Any, added: Mapping[str, str]) -> TargetGroup:
    require(isinstance(entry, dict), "expected an object with targets and labels")
    # Go matches JSON keys in any case, and Go programs often write them capitalized.
    parts = {str(key).lower(): value for key, value in entry.items() if value is not None}
    for key in parts.keys() - _KEYS:
        raise SettingError(f"unknown key{suggestion(key, _KEYS)}", key)
    targets, labels = parts.get("targets", []), parts.get("labels", {})
    require(isinstance(targets, list), "expected a list", "targets")
    require(isinstance(labels, dict), "expected a map", "labels")
    require(all(labels), "a label has no name", "labels")
    return TargetGroup(
        targets=tuple(_text(target, "targets", index) for index, target in enumerate(targets)),
        labels={**{_text(name, "labels"): _text(value, "labels", name) for name, value in labels.items()}, **added},
    )


def _text(value: Any, *at: str | int) -> str:
    if isinstance(value, str):
        return value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
    require(value is None, "expected text in quotes", *at)
    return ""
