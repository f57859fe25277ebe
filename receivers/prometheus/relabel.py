"""Relabelling. An empty value and a missing label are the same thing."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Literal, TypeAlias

from pipeline import golang
from pipeline.config.settings import ANY_CASE, Settings, Size, require
from pipeline.errors import within
from pipeline.regex import Regex, compile_regex

Labels: TypeAlias = dict[str, str]
_Action: TypeAlias = Literal[
    "replace",
    "keep",
    "drop",
    "keepequal",
    "dropequal",
    "hashmod",
    "lowercase",
    "uppercase",
    "labelmap",
    "labeldrop",
    "labelkeep",
]

LEGACY_LABEL = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
_LEGACY_TEMPLATE = re.compile(r"(?![0-9])(?:\$?\w|\$\{\w+\})+", re.ASCII)
_EVERYTHING = "(.*)"


class RelabelSettings(Settings):
    source_labels: tuple[str, ...] = ()
    separator: str = ";"
    regex: str | None = None
    modulus: Size = 0
    target_label: str = ""
    replacement: str = "$1"
    action: Annotated[_Action, ANY_CASE] = "replace"

    def __post_init__(self) -> None:
        """Keys are judged by their values, as an allocator writes out every default."""
        action = self.action
        with within("regex"):
            self.pattern()
        if action not in {"keep", "drop", "labelmap", "labeldrop", "labelkeep"}:
            require(self.target_label, f"is required for the action {action}", "target_label")
        require(self.replacement or action != "labelmap", "is required for the action labelmap", "replacement")
        require(self.modulus or action != "hashmod", "is required for the action hashmod", "modulus")
        written = {
            "source_labels": self.source_labels,
            "separator": self.separator != ";",
            "regex": self.regex is not None,
            "modulus": self.modulus,
            "target_label": self.target_label,
            "replacement": self.replacement != "$1",
        }
        for key in _MEANINGLESS_KEYS.get(action, ()):
            require(not written[key], f"has no meaning for the action {action}", key)

    def pattern(self) -> Regex:
        return compile_regex(f"^(?s:{_EVERYTHING if self.regex is None else self.regex})$")


_MEANINGLESS_KEYS = {
    **dict.fromkeys(("lowercase", "uppercase"), ("replacement",)),
    **dict.fromkeys(("keepequal", "dropequal"), ("regex", "modulus", "separator", "replacement")),
    **dict.fromkeys(
        ("labeldrop", "labelkeep"), ("source_labels", "target_label", "modulus", "separator", "replacement")
    ),
}


class Rules:
    def __init__(self, rules: Sequence[RelabelSettings], *, legacy_names: bool) -> None:
        self._rules = [(rule, rule.pattern()) for rule in rules]
        self._maps_labels = any(rule.action == "labelmap" for rule in rules)
        self._is_valid_name: Callable[[str], object] = LEGACY_LABEL.fullmatch if legacy_names else bool
        for index, rule in enumerate(rules if legacy_names else ()):
            key = "replacement" if rule.action == "labelmap" else "target_label"
            name = getattr(rule, key)
            is_template = "$" in name and rule.action in ("replace", "labelmap")
            valid = not name or (_LEGACY_TEMPLATE if is_template else LEGACY_LABEL).fullmatch(name)
            require(valid, f'"{name}" is not a label name under legacy validation', index, key)

    def __bool__(self) -> bool:
        return bool(self._rules)

    def apply(self, labels: Labels, added: Iterable[str] = ()) -> bool:
        """Changes labels in place. False if they are dropped. added names those that the page did not bring."""
        late = dict.fromkeys(added) if self._maps_labels else {}
        return all(self._apply(rule, pattern, labels, late) for rule, pattern in self._rules)

    def _apply(self, rule: RelabelSettings, pattern: Regex, labels: Labels, late: dict[str, None]) -> bool:
        text = rule.separator.join([labels.get(name, "") for name in rule.source_labels])
        match rule.action:
            case "keep" | "drop":
                return pattern.matches(text) == (rule.action == "keep")
            case "keepequal" | "dropequal":
                return (text == labels.get(rule.target_label, "")) == (rule.action == "keepequal")
            case "replace":
                groups = (text, text) if rule.regex is None else pattern.search(text)
                if groups and self._is_valid_name(name := pattern.expand(rule.target_label, groups)):
                    _write(labels, late, name, pattern.expand(rule.replacement, groups))
            case "lowercase" | "uppercase":
                recase = golang.lower if rule.action == "lowercase" else golang.upper
                _write(labels, late, rule.target_label, recase(text))
            case "hashmod":
                digest = hashlib.md5(text.encode(), usedforsecurity=False).digest()
                _write(labels, late, rule.target_label, str(int.from_bytes(digest[8:]) % rule.modulus))
            case "labelmap":
                # Where two map to one name the later wins, and Prometheus takes what was written last.
                names = [*sorted(labels.keys() - late), *(name for name in late if name in labels)]
                for name, value in [(name, labels[name]) for name in names]:
                    if groups := pattern.search(name):
                        _write(labels, late, pattern.expand(rule.replacement, groups), value)
            case _:
                for name in [name for name in labels if pattern.matches(name) == (rule.action == "labeldrop")]:
                    del labels[name]
        return True


def _write(labels: Labels, late: dict[str, None], name: str, value: str) -> None:
    if name not in labels:
        late.pop(name, None)
    late[name] = None
    if value:
        labels[name] = value
    else:
        labels.pop(name, None)
