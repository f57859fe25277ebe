"""Finds mistakes in the config. One page is only a sample, so advice that may be wrong in production is withheld."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from logging import ERROR, WARNING

from pipeline.cli.explain.jobs import all_jobs
from pipeline.cli.explain.labels import may_add_label, missing_labels, missing_labels_finding
from pipeline.cli.explain.report import Finding
from pipeline.cli.explain.scrape import ExplainedScrape
from pipeline.cli.explain.tracing import text_of
from pipeline.rule_stats.names import NameKind
from pipeline.rule_stats.rule import Advice, Rule
from pipeline.rule_stats.seen import EXPORTED
from pipeline.simulation import Simulation
from pipeline.simulation.service import LogLine

_LABELS = (NameKind.POINT, NameKind.LABEL)
_IN_A_QUERY = re.compile(r"[{,]\s*([\w.]+)\s*[=!]")
_LABEL_SUGGESTION = re.compile(r'(.* has the label "([^"]*)"); did you mean')


def labels_in(rules: Iterable[Rule]) -> list[str]:
    """Return the labels that the rules set, last rule first, and then those that they read."""
    rules = [rule for rule in rules if rule.kind != "relabel"]
    written = [name.text for rule in reversed(rules) for name in rule.sets if name.kind in _LABELS]
    return list(dict.fromkeys(written + [want.text for rule in rules for want in rule.wants if want.kind in _LABELS]))


class Findings:
    def __init__(
        self,
        simulation: Simulation,
        scrape: ExplainedScrape | None,
        rules: Sequence[Rule],
        queries: Iterable[str],
        labelled: bool,
    ) -> None:
        self._simulation, self._scrape, self._rules, self._labelled = simulation, scrape, rules, labelled
        self._read = labels_in(rules) + [name for query in queries for name in _IN_A_QUERY.findall(query)]
        self._present: Collection[str] = scrape.target.labels if scrape and scrape.target else ()
        self._missing = missing_labels(scrape.job, scrape.unknowns, self._present, self._read) if scrape else []

    def all(self, log: Iterable[LogLine]) -> Iterator[Finding]:
        scrape = self._scrape
        if scrape and not scrape.target:
            yield Finding("error", "relabel_configs drop this target, so it is never scraped.")
            return
        by_text = {rule.text: rule for rule in reversed(self._rules)}
        logged = list({repr(finding): finding for finding in map(_logged, log) if finding}.values())
        for entry in logged:
            named = by_text.get(entry.rule)
            yield replace(entry, place=named.place, rule=text_of(named)) if named else entry
        if any(finding.kind == "error" for finding in logged):
            return  # The rules have seen only part of the input.
        self._simulation.service.rules.update_warnings()
        for rule in self._rules:
            if rule.warning and (finding := self._about(rule, rule.warning)):
                yield finding
        if scrape and (self._missing or (scrape.unknowns.may_have_others and not self._labelled)):
            yield missing_labels_finding(scrape.job, self._missing, self._read)

    def lacks_labels(self) -> bool:
        """Whether a rule reads a label that the target has in production, but not here."""
        return any(map(self._is_missing, labels_in(self._rules)))

    def query_note(self, text: str) -> str:
        """Return the scaler's warning about a query, without its suggestion if the label may exist in production."""
        found = _LABEL_SUGGESTION.match(text)
        return found[1] if found and (self._is_missing(found[2]) or self._other_jobs_with(found[2])) else text

    def _about(self, rule: Rule, advice: Advice) -> Finding | None:
        scrape, wrong = self._scrape, advice.written
        kinds = {want.kind for want in rule.wants if want.text == wrong}
        message = advice.message[0].upper() + advice.message[1:] + ("" if advice.message.endswith("?") else ".")
        if NameKind.RESOURCE in kinds and self._simulation.notes:
            return None  # A processor that is not simulated may add it.
        reads_discovery = rule.kind == "relabel" or (NameKind.RESOURCE in kinds and wrong.startswith("k8s."))
        if scrape and scrape.job.discovery and wrong and reads_discovery:
            return None
        if scrape and not kinds.isdisjoint(_LABELS):
            if self._is_missing(wrong):
                return None
            if others := self._other_jobs_with(wrong, rule.owner.job):
                message = f'Nothing here has "{wrong}", but targets of {others} may.'
                return Finding("warning", message, rule.place, text_of(rule))
            if scrape.unknowns.may_have_others:
                message += f' Leave the rule as it is if the target adds "{wrong}" in production.'
        return Finding("rule", message, rule.place, text_of(rule))

    def _is_missing(self, label: str) -> bool:
        return label in self._missing or label.removeprefix(EXPORTED) in self._missing

    def _other_jobs_with(self, label: str, only_job: str | None = None) -> str:
        if not self._scrape:
            return ""
        own = self._scrape.job
        jobs = [job for job in all_jobs(self._simulation) if only_job in (None, job.name) and may_add_label(job, label)]
        # Skip this target's own job, unless its other targets may have other labels.
        is_alone = len(own.static_targets) < 2 or label.removeprefix(EXPORTED) in self._present
        if is_alone:
            jobs = [job for job in jobs if job.job is not own.job and not (job.is_allocated and own.is_allocated)]
        return ", ".join("the target allocator" if job.is_allocated else f"the job {job.name}" for job in jobs)


def _logged(line: LogLine) -> Finding | None:
    if line.level < WARNING:
        return None
    fields = {key: value for key, value in line.fields.items() if not key.startswith("otelcol.")}
    if line.message == "Failed to scrape Prometheus endpoint":
        return Finding("error", f"The scrape fails, so nothing of this page is sent: {fields['error']}")
    if line.message == "Scrape commit failed":
        return Finding("error", f"The pipeline refuses the whole scrape: {fields['error']}")
    rule = str(fields.pop("statement", "") or fields.pop("condition", ""))
    cause = fields.pop("cause", "") or fields.pop("error", "")
    rest = ", ".join(f"{key}: {value}" for key, value in fields.items() if key not in ("job", "target"))
    message = line.message[0].upper() + line.message[1:] + (f": {cause}" if cause else "")
    return Finding("error" if line.level >= ERROR else "warning", message + (f" ({rest})" if rest else ""), rule=rule)
