"""Compiles a connector's groups, and finds which rules read the results of which."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable

from pipeline.config.node import KeyPath
from pipeline.connectors.rules.alerting import AlertingRule, External
from pipeline.connectors.rules.files import documents_in, read_files
from pipeline.connectors.rules.results import selects_name
from pipeline.connectors.rules.rule import Group, RecordingRule, Rule
from pipeline.connectors.rules.settings import GroupSettings, RuleFile, RulesSettings
from pipeline.connectors.rules.short_history import misled_conditions
from pipeline.errors import ConfigError, SettingError, within
from pipeline.prometheus.durations import interval_text

_PlaceOf = Callable[[KeyPath], str]


class RuleSet:
    """The constructor reads the files, and raises SettingError."""

    def __init__(self, settings: RulesSettings, place_of: _PlaceOf, now: int) -> None:
        self._settings, self._now = settings, now
        self.warnings: list[str] = []
        self.groups: list[Group] = []
        self.files = read_files(settings.rule_files, self.warnings)
        for file in self.files:
            try:
                for source, root, at, content in documents_in(file, self.warnings):
                    try:
                        self._add(content, source, at, root.place_of)
                    except SettingError as error:
                        raise root.error(error) from None
            except ConfigError as error:
                raise SettingError(str(error), "rule_files", file.entry) from None
        self._add(settings, "", (), place_of)
        self.rules = [rule for group in self.groups for rule in group.rules]
        self.writers: dict[str, list[Rule]] = {}  # By metric.
        for rule in self.rules:
            self.writers.setdefault(rule.metric, []).append(rule)
        self.history: dict[str, int] = {}  # How far back rules read each of those metrics.
        self._link()
        for rule in (rule for rule in self.rules if isinstance(rule, AlertingRule)):
            rule.misled_conditions = misled_conditions(rule)

    def inherit(self, old: "RuleSet", now: int) -> list[Rule]:
        """Take over the state of the rules and groups that are still there. Return the rules that are not."""
        due = {(group.source, group.name): group.due_at for group in old.groups}
        for group in self.groups:
            if (due_at := due.get((group.source, group.name))) is not None:
                group.due_at = min(due_at, now + group.interval)
        removed, added = dict.fromkeys(old.rules), dict.fromkeys(self.rules)
        for rank in range(Rule.IDENTITIES):
            candidates: dict[Hashable, deque[Rule]] = {}
            for rule in removed:
                candidates.setdefault(rule.identities()[rank], deque()).append(rule)
            for rule in list(added):
                if same := candidates.get(rule.identities()[rank]):
                    rule.inherit(same[0])
                    del added[rule], removed[same.popleft()]
        return list(removed)

    def follow_clock(self, step: int) -> None:
        for group in self.groups:
            group.due_at = None
        for rule in self.rules:
            rule.follow_clock(step)

    def longest_history(self, rule: Rule) -> int:
        """Return how long a new process may take until the rule, and those that it reads, have all their history."""
        return self._reach(rule) + max(map(self._reach, _upstream_of(rule)), default=0)

    def _reach(self, rule: Rule) -> int:
        return max((back for _, back in rule.all_history(self._now)), default=0)

    def _add(self, content: RuleFile, source: str, at: KeyPath, place_of: _PlaceOf) -> None:
        for index, written in enumerate(content.groups):
            self.groups.append(self._group(written, source, (*at, "groups", index), place_of))

    def _group(self, written: GroupSettings, source: str, at: KeyPath, place_of: _PlaceOf) -> Group:
        settings = self._settings
        interval = written.interval or settings.evaluation_interval
        offset = settings.rule_query_offset if written.query_offset is None else written.query_offset
        group = Group(written.name, source, round(interval * 1000), round(offset * 1000), written.limit)
        external = External(settings.external_labels, settings.external_url)
        for index, one in enumerate(written.rules):
            path = *at, "rules", index
            arguments = one, {**written.labels, **one.labels}, group, place_of(path)
            with within(*path):
                rule = AlertingRule(*arguments, external) if one.alert else RecordingRule(*arguments)
                self._check_history(rule)
            group.rules.append(rule)
        return group

    def _check_history(self, rule: Rule) -> None:
        needed, limit = self._reach(rule) / 1000, self._settings.max_history
        if needed > limit:
            message = f"it reads {interval_text(needed)} back, and max_history is {interval_text(limit)}"
            raise SettingError(f"{message}; shorten its ranges, or raise max_history", "expr")

    def _link(self) -> None:
        for rule in self.rules:
            for selector, back in rule.all_history(self._now):
                names = [selector.name] if selector.name else self.writers
                for name in (name for name in names if name in self.writers and selects_name(selector, name)):
                    if selector in rule.selectors:
                        rule.inputs.setdefault(selector, []).extend(self.writers[name])
                    self.history[name] = max(self.history.get(name, 0), back + rule.group.interval)
        # Rules that read each other's results, or their own, must not wait for each other.
        upstream = {rule: _upstream_of(rule) for rule in self.rules}
        for rule in self.rules:
            for writers in rule.inputs.values():
                writers[:] = [writer for writer in writers if rule not in upstream[writer]]


def _upstream_of(rule: Rule) -> set[Rule]:
    found, pending = set[Rule](), [rule]
    while pending:
        inputs: Iterable[list[Rule]] = pending.pop().inputs.values()
        new = {writer for writers in inputs for writer in writers} - found
        found |= new
        pending += new
    return found
