"""Relabelling. An empty value and a missing label are the same thing."""

import copy
import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Annotated, Literal, TypeAlias

from pipeline import gocompat
from pipeline.config.settings import ANY_CASE, Settings, Size, require
from pipeline.errors import within
from pipeline.gocompat.regex import Regex, compile_regex
from pipeline.rules.names import Name, NameKind, WantedName, as_dropped, wanted_by_regex
from pipeline.rules.registry import UNCOUNTED, RuleLocation
from pipeline.rules.rule import Advice, Rule, RuleKind
from pipeline.rules.seen import ObservedTarget
from pipeline.rules.trace import ItemSnapshot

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
_DROPS_IF = {"keep": False, "keepequal": False, "drop": True, "dropequal": True}  # The rule matches.


class RelabelSettings(Settings):
    source_labels: tuple[str, ...] = ()
    separator: str = ";"
    regex: str = _EVERYTHING  # null is the empty pattern, which is how an allocator writes that.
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
            "regex": self.regex not in (_EVERYTHING, ""),
            "modulus": self.modulus,
            "target_label": self.target_label,
            "replacement": self.replacement != "$1",
        }
        for key in _MEANINGLESS_KEYS.get(action, ()):
            require(not written[key], f"has no meaning for the action {action}", key)

    def pattern(self) -> Regex:
        return compile_regex(f"^(?s:{self.regex})$")

    def text(self) -> str:
        """On one line, without the defaults."""
        parts = [f"action: {self.action}"]
        parts += [f"source_labels: [{', '.join(self.source_labels)}]"] if self.source_labels else []
        defaults = {"separator": ";", "regex": _EVERYTHING, "modulus": 0, "target_label": "", "replacement": "$1"}
        parts += [f"{key}: {getattr(self, key)}" for key, default in defaults.items() if getattr(self, key) != default]
        return ", ".join(parts)

    def wants(self) -> list[WantedName]:
        regex = "" if self.regex == _EVERYTHING else self.regex
        if self.source_labels == ("__name__",) and regex:
            wants = wanted_by_regex(NameKind.SERIES, regex, anchored=True)
        elif self.action in ("labelmap", "labeldrop", "labelkeep"):
            wants = wanted_by_regex(NameKind.LABEL, regex, anchored=True)
        else:
            return [WantedName(NameKind.LABEL, name) for name in self.source_labels]
        return as_dropped(wants) if self.action in ("drop", "labeldrop") else wants

    def sets(self) -> list[Name]:
        if self.target_label == "__name__":
            return [Name(NameKind.SERIES, self.replacement)]
        return [Name(NameKind.LABEL, self.target_label)] if self.target_label else []


_MEANINGLESS_KEYS = {
    **dict.fromkeys(("lowercase", "uppercase"), ("replacement",)),
    **dict.fromkeys(("keepequal", "dropequal"), ("regex", "modulus", "separator", "replacement")),
    **dict.fromkeys(
        ("labeldrop", "labelkeep"), ("source_labels", "target_label", "modulus", "separator", "replacement")
    ),
}


class RelabelRules:
    def __init__(
        self,
        rules: Sequence[RelabelSettings],
        location: RuleLocation = UNCOUNTED,
        *,
        legacy_names: bool,
        of_targets: bool = False,
    ) -> None:
        self.rule_group = location.new_group() if rules else None
        self._of_targets = of_targets
        self._rules = [(rule, rule.pattern(), *self._enter(index, rule)) for index, rule in enumerate(rules)]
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

    def without(self, indices: Collection[int]) -> "RelabelRules":
        rest = copy.copy(self)
        rest._rules = [rule for index, rule in enumerate(self._rules) if index not in indices]
        return rest

    def apply(
        self, labels: Labels, added: Iterable[str] = (), origin: ObservedTarget | None = None
    ) -> tuple[bool, int]:
        """Changes labels in place. Gives whether they are kept, and the hits for the caller to add to the ledger.

        added names the labels that the page did not bring.
        """
        late = dict.fromkeys(added) if self._maps_labels else {}
        rule_group, hits = self.rule_group, 0
        is_traced = rule_group and rule_group.tracer
        if rule_group and rule_group.seen.missing:
            rule_group.seen.add_labels(labels, origin)
        for rule, pattern, drop_if, entry, if_missed, if_matched in self._rules:
            before = self._item(labels) if is_traced else None
            matched = self._apply(rule, pattern, labels, late)
            hits += if_matched if matched else if_missed
            if before and entry:
                entry.group.trace(entry, before, None if matched is drop_if else self._item(labels))
            if matched is drop_if:
                return False, hits
        return True, hits

    def _enter(self, index: int, rule: RelabelSettings) -> tuple[bool | None, Rule | None, int, int]:
        drop_if = _DROPS_IF.get(rule.action)
        if self.rule_group is None:
            return drop_if, None, 0, 0
        wants = [want for want in rule.wants() if not (self._of_targets and want.kind is NameKind.SERIES)]
        kind: RuleKind = "relabel" if self._of_targets else "metric_relabel"
        entry = self.rule_group.add(kind, rule.text(), (index,), wants, rule.sets())
        if self._of_targets and "__name__" in rule.source_labels:
            entry.config_problem = Advice("a target has no __name__; move this rule to metric_relabel_configs")
        return drop_if, entry, entry.hits_if_missed, entry.hits_if_matched

    def _item(self, labels: Labels) -> ItemSnapshot:
        if self._of_targets:
            return ItemSnapshot("target", labels.get("__address__", ""), dict(labels))
        return ItemSnapshot("series", labels.get("__name__", ""), {k: v for k, v in labels.items() if k != "__name__"})

    def _apply(self, rule: RelabelSettings, pattern: Regex, labels: Labels, late: dict[str, None]) -> bool:
        """Whether it matches."""
        text = rule.separator.join([labels.get(name, "") for name in rule.source_labels])
        match rule.action:
            case "keep" | "drop":
                return pattern.matches(text)
            case "keepequal" | "dropequal":
                return text == labels.get(rule.target_label, "")
            case "replace":
                groups = (text, text) if rule.regex == _EVERYTHING else pattern.search(text)
                if groups and self._is_valid_name(name := pattern.expand(rule.target_label, groups)):
                    _write(labels, late, name, pattern.expand(rule.replacement, groups))
                return bool(groups)
            case "lowercase" | "uppercase":
                recase = gocompat.lower if rule.action == "lowercase" else gocompat.upper
                _write(labels, late, rule.target_label, recase(text))
            case "hashmod":
                digest = hashlib.md5(text.encode(), usedforsecurity=False).digest()
                _write(labels, late, rule.target_label, str(int.from_bytes(digest[8:]) % rule.modulus))
            case "labelmap":
                # Where two map to one name the later wins, and Prometheus takes what was written last.
                names = [*sorted(labels.keys() - late), *(name for name in late if name in labels)]
                found = [(groups, labels[name]) for name in names if (groups := pattern.search(name))]
                for groups, value in found:
                    _write(labels, late, pattern.expand(rule.replacement, groups), value)
                return bool(found)
            case _:
                names = [name for name in labels if pattern.matches(name) == (rule.action == "labeldrop")]
                for name in names:
                    del labels[name]
                return bool(names if rule.action == "labeldrop" else labels)
        return True


def _write(labels: Labels, late: dict[str, None], name: str, value: str) -> None:
    if name not in labels:
        late.pop(name, None)
    late[name] = None
    if value:
        labels[name] = value
    else:
        labels.pop(name, None)
