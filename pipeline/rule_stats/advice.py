"""Warnings for a rule whose name never occurs in the data while a similar one does. When in doubt, say nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pipeline.gocompat.regex import compile_regex
from pipeline.rule_stats.names import ANY_NAME, Name, NameKind, WantedName
from pipeline.rule_stats.rule import Advice, Rule
from pipeline.rule_stats.seen import EXPORTED, SeenNames
from pipeline.rule_stats.similarity import HISTOGRAM_SUFFIXES, is_respelling, is_typo, names_in_other_releases

_MAX_NEAR_MISSES = 8
_ALSO_IN = {NameKind.POINT: NameKind.RESOURCE, NameKind.RESOURCE: NameKind.POINT}
_RECORDS = {"logs": ("log record", "log"), "traces": ("span", "span")}  # The noun, and the OTTL context.
_MOVED_TO_THE_RESOURCE = {"job": "service.name", "instance": "service.instance.id"}
# A label that a metric relabel rule sets is a point attribute in the processors.
_KIND_AFTER_SCRAPE = {NameKind.LABEL: NameKind.POINT, NameKind.SERIES: NameKind.METRIC}


def advice_for(rules: Sequence[Rule]) -> Iterator[Advice | None]:
    """Yield the advice, or None, for each rule. The rules must be in the order in which data flows."""
    peers: dict[object, list[Rule]] = defaultdict(list)
    for rule in rules:
        for key in _peer_keys(rule):
            peers[key].append(rule)
    set_earlier: set[Name] = set()
    for rule in rules:
        if rule.owner.is_generated:
            yield None
        else:
            others = [other for key in _peer_keys(rule) for other in peers[key]] if rule.group.seen.missing else []
            misses = (_near_miss(rule, want, others, set_earlier) for want in _names_to_check(rule))
            yield rule.config_problem or rule.runtime_problem or next(filter(None, misses), None)
        if rule.kind != "relabel":
            set_earlier.update(Name(_KIND_AFTER_SCRAPE.get(kind, kind), text) for kind, text in rule.sets)


def _peer_keys(rule: Rule) -> list[object]:
    """Rules are alternatives to each other if they are in one list, or set the same name in one pipeline."""
    owner = rule.owner
    outputs = [(owner.pipeline, name) for name in rule.sets if owner.pipeline and name.text != ANY_NAME]
    return [rule.group if owner.job else (owner.section, owner.component, owner.pipeline), *outputs]


def _names_to_check(rule: Rule) -> list[WantedName]:
    """Until a metric that the rule names has arrived, skip its attributes: those of other metrics prove nothing."""
    metrics = [want for want in rule.wants if want.kind is NameKind.METRIC]
    is_metric_missing = metrics and all(want in rule.group.seen.missing for want in metrics) and not rule.matched
    return metrics if is_metric_missing else rule.wants


def _near_miss(rule: Rule, want: WantedName, peers: Sequence[Rule], set_earlier: set[Name]) -> Advice | None:
    if want.is_seen:
        return None
    seen = rule.group.seen
    _compare_with_new_names(want, seen)
    if not want.near_misses:
        return None
    if rule.owner.job:
        set_earlier = {name for other in peers[: peers.index(rule)] for name in other.sets}
    # Names are recorded at the group's input, so they lack what its earlier statements set.
    earlier = rule.group.rules[: rule.group.rules.index(rule)]
    if Name(want.kind, want.text) in set_earlier or want.is_among({name for other in earlier for name in other.sets}):
        return None
    signal = rule.owner.signal
    for name in want.near_misses:
        if name in set_earlier or name in rule.sets or any(_wants(other, name) for other in peers):
            continue
        if want.text == EXPORTED + name.text and (name.text in seen.shadowed or name.text not in seen.exposed):
            continue
        if signal in _RECORDS and not _is_mistake_in_records(want, name):
            continue
        return _advice(want, name, seen, signal)
    return None


def _is_mistake_in_records(want: WantedName, name: Name) -> bool:
    """Logs and spans have no `exported_` labels, and many rare attributes: `token` may still follow `tokens`."""
    if name.kind is not want.kind:
        return name.text == want.text
    return not _is_other_form(want, name.text) and want.text.removesuffix("s") != name.text.removesuffix("s")


def _wants(rule: Rule, name: Name) -> bool:
    """A list that has both spellings means both, so neither is a mistake."""
    return any(
        want.kind is name.kind
        and (want.text == name.text or bool(want.text and want.pattern and want.matches(name.text)))
        for want in rule.wants
    )


def _compare_with_new_names(want: WantedName, seen: SeenNames) -> None:
    for kind in filter(None, (want.kind, _ALSO_IN.get(want.kind))):
        done = want.compared.get(kind, 0)
        if len(seen.names[kind]) == done or len(want.near_misses) >= _MAX_NEAR_MISSES:
            continue
        new = list(seen.names[kind])[done:]
        want.compared[kind] = done + len(new)
        is_similar = _is_similar if kind is want.kind else _is_misplaced
        want.near_misses += [Name(kind, text) for text in new if is_similar(want, text, seen)][:_MAX_NEAR_MISSES]


def _is_misplaced(want: WantedName, text: str, _: SeenNames) -> bool:
    return text == want.text or (want.kind is NameKind.POINT and _MOVED_TO_THE_RESOURCE.get(want.text) == text)


def _is_similar(want: WantedName, text: str, seen: SeenNames) -> bool:
    wanted = want.text
    if text.startswith("__") != wanted.startswith("__"):
        return False  # `name` is not a typo of `__name__`.
    if wanted != text and (is_respelling(wanted, text) or is_typo(wanted, text)):
        return True
    if want.pattern and compile_regex(f"(?i){want.pattern}").matches(text) and _is_specific(want):
        return True
    if (want.kind is NameKind.SERIES and text == f"{wanted}_bucket") or _names_a_histogram_series(want, text, seen):
        return True
    # A rule that drops an old name or a duplicate is meant to keep its replacement.
    return not want.is_dropped and _is_other_form(want, text)


def _is_other_form(want: WantedName, text: str) -> bool:
    wanted = want.text
    if want.kind not in (NameKind.METRIC, NameKind.SERIES):
        return wanted == EXPORTED + text or text == EXPORTED + wanted
    return wanted == f"{text}_total" or text == f"{wanted}_total" or _is_renamed(want, text)


def _is_renamed(want: WantedName, text: str) -> bool:
    return any(want.matches(other) for other in names_in_other_releases(text))


def _is_specific(want: WantedName) -> bool:
    """When case is ignored, a short pattern such as `up` matches many unrelated names."""
    return "_" in want.text or ":" in want.text


def _names_a_histogram_series(want: WantedName, text: str, seen: SeenNames) -> bool:
    """A pattern for any name that ends in _sum or _count does not count: it may be meant for gauges."""
    return (
        want.kind is NameKind.METRIC
        and text in seen.families
        and any(
            want.matches(text + suffix) and (suffix == "_bucket" or not want.matches(f"x{suffix}"))
            for suffix in HISTOGRAM_SUFFIXES
        )
    )


def _advice(want: WantedName, name: Name, seen: SeenNames, signal: str) -> Advice:
    wanted, text = want.text, name.text
    item, prefix = _RECORDS.get(signal, ("point", "datapoint"))
    missing = f'no {want.kind.value.replace("point", item)} {"matches" if want.pattern else "is named"} "{wanted}"'
    if name.kind is NameKind.RESOURCE and want.kind is NameKind.POINT:
        fix = f'the resource has "{text}"; write resource.attributes["{text}"]'
    elif name.kind is not want.kind:
        fix = f'{item}s have it; read {prefix}.attributes["{text}"]'
        fix += "" if signal in _RECORDS else ", or move it to the resource with groupbyattrs"
    elif wanted == EXPORTED + text:
        fix = f'"{text}" was seen, and gets the prefix only if it clashes with a label of the target; write "{text}"'
    elif want.kind is NameKind.SERIES and text == f"{wanted}_bucket":
        fix = f'"{text}" was seen: at this stage a histogram is several series; write "{wanted}_(bucket|sum|count)"'
    elif _names_a_histogram_series(want, text, seen):
        fix = f'the _bucket, _sum and _count lines of a page become one metric; write "{text}"'
    elif _is_renamed(want, text):
        fix = f'this release of vLLM calls it "{text}"; write that, or both'
    else:
        return Advice(f'{missing}; did you mean "{text}", which was seen?', wanted)
    return Advice(f"{missing}, but {fix}", wanted)
