"""Advice for rules that ask for a name that never came, while a close one did. False advice is worse than none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pipeline.gocompat.regex import compile_regex
from pipeline.rules.rule import ANY_NAME, Advice, Name, Rule, Space, Want
from pipeline.rules.seen import EXPORTED, Seen
from pipeline.rules.similarity import PARTS, is_respelling, is_typo, other_names

_MAX_CLOSE = 8
_ALSO_IN = {Space.POINT: Space.RESOURCE, Space.RESOURCE: Space.POINT}
_RECORDS = {"logs": ("log record", "log"), "traces": ("span", "span")}  # In words, and in OTTL.
_MOVED_TO_THE_RESOURCE = {"job": "service.name", "instance": "service.instance.id"}
# A label that a metric relabel rule sets is a point's attribute further on.
_LATER = {Space.LABEL: Space.POINT, Space.SERIES: Space.METRIC}


def advice_for(rules: Sequence[Rule]) -> Iterator[Advice | None]:
    """For each of the rules, which are in the order in which data meets them."""
    neighbours: dict[object, list[Rule]] = defaultdict(list)
    for rule in rules:
        for key in (_list_of(rule), *_aims_of(rule)):
            neighbours[key].append(rule)
    set_earlier: set[Name] = set()
    for rule in rules:
        if rule.is_generated:
            yield None
        else:
            near = (
                [one for key in (_list_of(rule), *_aims_of(rule)) for one in neighbours[key]]
                if rule.counters.seen.unmet
                else []
            )
            misses = (_near_miss(rule, want, near, set_earlier) for want in _in_question(rule))
            yield rule.flaw or rule.finding or next(filter(None, misses), None)
        if rule.kind != "relabel":
            set_earlier.update(Name(_LATER.get(space, space), text) for space, text in rule.sets)


def _list_of(rule: Rule) -> object:
    return rule.counters if rule.job else rule.counters.location.component_rules


def _aims_of(rule: Rule) -> list[object]:
    """Statements of one pipeline that set the same name are alternatives, whichever processors they are in."""
    return [(rule.pipeline, name) for name in rule.sets if rule.pipeline and name.text != ANY_NAME]


def _in_question(rule: Rule) -> list[Want]:
    """Until a metric that the rule is for has come, the attributes of other metrics say nothing."""
    metrics = [want for want in rule.wants if want.space is Space.METRIC]
    is_awaited = metrics and all(want in rule.counters.seen.unmet for want in metrics) and not rule.matched
    return metrics if is_awaited else rule.wants


def _near_miss(rule: Rule, want: Want, neighbours: Sequence[Rule], set_earlier: set[Name]) -> Advice | None:
    if want.is_met:
        return None
    seen = rule.counters.seen
    _compare_with_new_names(want, seen)
    if not want.close:
        return None
    if rule.job:
        set_earlier = {name for one in neighbours[: neighbours.index(rule)] for name in one.sets}
    # What an earlier processor made of the data has been seen. What an earlier statement of the group did has not.
    earlier = rule.counters.rules[: rule.counters.rules.index(rule)]
    if Name(want.space, want.text) in set_earlier or want.is_among({name for one in earlier for name in one.sets}):
        return None
    for name in want.close:
        if name in set_earlier or name in rule.sets or any(_asks_for(one, name) for one in neighbours):
            continue
        if want.text == EXPORTED + name.text and (name.text in seen.shadowed or name.text not in seen.brought):
            continue
        if rule.signal in _RECORDS and not _is_slip_among_records(want, name):
            continue
        return _advice(want, name, seen, rule.signal)
    return None


def _is_slip_among_records(want: Want, name: Name) -> bool:
    """Nothing was scraped. And many attributes are rare, so `token` may yet come where only `tokens` has."""
    if name.space is not want.space:
        return name.text == want.text
    return not _stands_for(want, name.text) and want.text.removesuffix("s") != name.text.removesuffix("s")


def _asks_for(rule: Rule, name: Name) -> bool:
    """A list that has both spellings is meant for both."""
    return any(
        want.space is name.space
        and (want.text == name.text or bool(want.text and want.pattern and _fits(want, name.text)))
        for want in rule.wants
    )


def _fits(want: Want, text: str) -> bool:
    return compile_regex(want.pattern).matches(text) if want.pattern else want.text == text


def _compare_with_new_names(want: Want, seen: Seen) -> None:
    for space in filter(None, (want.space, _ALSO_IN.get(want.space))):
        done = want.compared.get(space, 0)
        if len(seen.names[space]) == done or len(want.close) >= _MAX_CLOSE:
            continue
        new = list(seen.names[space])[done:]
        want.compared[space] = done + len(new)
        is_close = _is_close if space is want.space else _is_misplaced
        want.close += [Name(space, text) for text in new if is_close(want, text, seen)][:_MAX_CLOSE]


def _is_misplaced(want: Want, text: str, _: Seen) -> bool:
    return text == want.text or (want.space is Space.POINT and _MOVED_TO_THE_RESOURCE.get(want.text) == text)


def _is_close(want: Want, text: str, seen: Seen) -> bool:
    wanted = want.text
    if text.startswith("__") != wanted.startswith("__"):
        return False  # `name` is no slip for `__name__`.
    if wanted != text and (is_respelling(wanted, text) or is_typo(wanted, text)):
        return True
    if want.pattern and compile_regex(f"(?i){want.pattern}").matches(text) and _is_specific(want):
        return True
    if (want.space is Space.SERIES and text == f"{wanted}_bucket") or _names_a_part(want, text, seen):
        return True
    # Whoever drops an old name, or a duplicate, means to keep the one that has taken its place.
    return not want.is_dropped and _stands_for(want, text)


def _stands_for(want: Want, text: str) -> bool:
    wanted = want.text
    if want.space not in (Space.METRIC, Space.SERIES):
        return wanted == EXPORTED + text or text == EXPORTED + wanted
    return wanted == f"{text}_total" or text == f"{wanted}_total" or _is_renamed(want, text)


def _is_renamed(want: Want, text: str) -> bool:
    return any(_fits(want, other) for other in other_names(text))


def _is_specific(want: Want) -> bool:
    """In another case, a scrap such as `up` is found in many names that have nothing to do with it."""
    return "_" in want.text or ":" in want.text


def _names_a_part(want: Want, text: str, seen: Seen) -> bool:
    """A pattern for whatever ends in _sum or _count may well be meant for gauges."""
    return (
        want.space is Space.METRIC
        and text in seen.families
        and any(_fits(want, text + part) and (part == "_bucket" or not _fits(want, f"x{part}")) for part in PARTS)
    )


def _advice(want: Want, name: Name, seen: Seen, signal: str) -> Advice:
    wanted, text = want.text, name.text
    item, prefix = _RECORDS.get(signal, ("point", "datapoint"))
    missing = f'no {want.space.value.replace("point", item)} {"matches" if want.pattern else "is named"} "{wanted}"'
    if name.space is Space.RESOURCE and want.space is Space.POINT:
        fix = f'the resource has "{text}"; write resource.attributes["{text}"]'
    elif name.space is not want.space:
        fix = f'{item}s have it; read {prefix}.attributes["{text}"]'
        fix += "" if signal in _RECORDS else ", or move it to the resource with groupbyattrs"
    elif wanted == EXPORTED + text:
        fix = f'"{text}" was seen, and gets the prefix only if it clashes with a label of the target; write "{text}"'
    elif want.space is Space.SERIES and text == f"{wanted}_bucket":
        fix = f'"{text}" was seen: at this stage a histogram is several series; write "{wanted}_(bucket|sum|count)"'
    elif _names_a_part(want, text, seen):
        fix = f'the _bucket, _sum and _count lines of a page become one metric; write "{text}"'
    elif _is_renamed(want, text):
        fix = f'this release of vLLM calls it "{text}"; write that, or both'
    else:
        return Advice(f'{missing}; did you mean "{text}", which was seen?', wanted, text)
    return Advice(f"{missing}, but {fix}", wanted, text)
