"""Prometheus's relabel rules. An empty value and a missing label are the same thing."""

import copy
import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Annotated, Literal, TypeAlias

from pipeline import gocompat
from pipeline.config.settings import ANY_CASE, Settings, Size, require
from pipeline.errors import within
from pipeline.gocompat.regex import Regex, compile_regex
from pipeline.rule_stats.names import Name, NameKind, WantedName, as_dropped, wanted_by_regex
from pipeline.rule_stats.registry import UNCOUNTED, RuleLocation
from pipeline.rule_stats.rule import Advice, ItemSnapshot, Rule, RuleKind
from pipeline.rule_stats.seen import ObservedTarget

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
_DEFAULT_REGEX = "(.*)"
_DROPS_IF = {"keep": False, "keepequal": False, "drop": True, "dropequal": True}  # Whether a match drops the item.


class RelabelSettings(Settings):
    source_labels: tuple[str, ...] = ()
    separator: str = ";"
    regex: str = _DEFAULT_REGEX  # The target allocator writes an empty pattern as null.
    modulus: Size = 0
    target_label: str = ""
    replacement: str = "$1"
    action: Annotated[_Action, ANY_CASE] = "replace"

    def __post_init__(self) -> None:
        """Check values, not the presence of keys, because the target allocator writes out every default."""
        action = self.action
        with within("regex"):
            self.pattern()
        if action not in {"keep", "drop", "labelmap", "labeldrop", "labelkeep"}:
            require(self.target_label, f"is required for the action {action}", "target_label")
        require(self.replacement or action != "labelmap", "is required for the action labelmap", "replacement")
        require(self.modulus or action != "hashmod", "is required for the action hashmod", "modulus")
        is_set = {
            "source_labels": self.source_labels,
            "separator": self.separator != ";",
            "regex": self.regex not in (_DEFAULT_REGEX, ""),
            "modulus": self.modulus,
            "target_label": self.target_label,
            "replacement": self.replacement != "$1",
        }
        for key in _IGNORED_KEYS.get(action, ()):
            require(not is_set[key], f"has no meaning for the action {action}", key)

    def pattern(self) -> Regex:
        return compile_regex(f"^(?s:{self.regex})$")

    def text(self) -> str:
        """Return the rule as one line, without its defaults."""
        parts = [f"action: {self.action}"]
        parts += [f"source_labels: [{', '.join(self.source_labels)}]"] if self.source_labels else []
        defaults = {"separator": ";", "regex": _DEFAULT_REGEX, "modulus": 0, "target_label": "", "replacement": "$1"}
        parts += [f"{key}: {getattr(self, key)}" for key, default in defaults.items() if getattr(self, key) != default]
        return ", ".join(parts)

    def wants(self) -> list[WantedName]:
        regex = "" if self.regex == _DEFAULT_REGEX else self.regex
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


_IGNORED_KEYS = {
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
        self._rules = [(rule, rule.pattern(), *self._register(index, rule)) for index, rule in enumerate(rules)]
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
        """Relabel in place. Return whether the item is kept, and the hits to add to the rule counters.

        `added` names the labels that did not come from the scraped page.
        """
        new_names = dict.fromkeys(added) if self._maps_labels else {}
        rule_group, hits = self.rule_group, 0
        is_traced = rule_group and rule_group.tracer
        if rule_group and rule_group.seen.missing:
            rule_group.seen.add_labels(labels, origin)
        for rule, pattern, drop_if, entry, if_missed, if_matched in self._rules:
            before = self._item(labels) if is_traced else None
            matched = self._apply(rule, pattern, labels, new_names)
            hits += if_matched if matched else if_missed
            if before and entry:
                entry.group.trace(entry, before, None if matched is drop_if else self._item(labels))
            if matched is drop_if:
                return False, hits
        return True, hits

    def _register(self, index: int, rule: RelabelSettings) -> tuple[bool | None, Rule | None, int, int]:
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

    def _apply(self, rule: RelabelSettings, pattern: Regex, labels: Labels, new_names: dict[str, None]) -> bool:
        """Apply one rule, and return whether it matched."""
        text = rule.separator.join([labels.get(name, "") for name in rule.source_labels])
        match rule.action:
            case "keep" | "drop":
                return pattern.matches(text)
            case "keepequal" | "dropequal":
                return text == labels.get(rule.target_label, "")
            case "replace":
                groups = (text, text) if rule.regex == _DEFAULT_REGEX else pattern.search(text)
                if groups and self._is_valid_name(name := pattern.expand(rule.target_label, groups)):
                    _write(labels, new_names, name, pattern.expand(rule.replacement, groups))
                return bool(groups)
            case "lowercase" | "uppercase":
                recase = gocompat.lower if rule.action == "lowercase" else gocompat.upper
                _write(labels, new_names, rule.target_label, recase(text))
            case "hashmod":
                digest = hashlib.md5(text.encode(), usedforsecurity=False).digest()
                _write(labels, new_names, rule.target_label, str(int.from_bytes(digest[8:]) % rule.modulus))
            case "labelmap":
                # If two labels map to one name, the later wins. Prometheus visits new labels last.
                names = [*sorted(labels.keys() - new_names), *(name for name in new_names if name in labels)]
                found = [(groups, labels[name]) for name in names if (groups := pattern.search(name))]
                for groups, value in found:
                    _write(labels, new_names, pattern.expand(rule.replacement, groups), value)
                return bool(found)
            case _:
                names = [name for name in labels if pattern.matches(name) == (rule.action == "labeldrop")]
                for name in names:
                    del labels[name]
                return bool(names if rule.action == "labeldrop" else labels)
        return True


def _write(labels: Labels, new_names: dict[str, None], name: str, value: str) -> None:
    if name not in labels:
        new_names.pop(name, None)
    new_names[name] = None
    if value:
        labels[name] = value
    else:
        labels.pop(name, None)
