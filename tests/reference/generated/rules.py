"""Relabel rules, on a target and on the series of its pages."""

from tests.reference.generated.pages import scrape_case
from tests.reference.generated.scrape_differences import until_comparable

_SOURCES = ("__name__", "gpu", "pod", "code", "node", "job", "instance", "zone", "le", "missing", "t")
_TARGETS = ("t", "t", "gpu", "pod", "zone", "job", "instance", "__tmp", "a.b")
_ATOMS = (
    *(".*", ".*", "(.*)", "(.+)", "(.*?)", ".", "", ";", "-", r"(\d+)", r"\w+", "([^-]*)", "[a-m].*", "(?P<n>.)"),
    *("a", "0", "(0|1)", "x?", "(?i)LLAMA.*", "gpu", "pod|node", "^", "$$", r"\b", r"\pL+", "[[:alpha:]]+", "(x)?"),
    *(".{1,3}", ".*_(sum|count)", r"\Qa\E", "(?U)(.+)", r"\S*"),
)
_BAD_REGEXES = ("(", "(?=a)", r"\1", "a**", "[z-a]", "a{1001}", r"\Z", "(?P<1-x>a)")
# The Collector's config turns "$$" into "$".
_PIECES = ("$$1", "$$1", "$${1}", "$$2", "$$0", "$$1x", "$${n}", "$$n", "$$$$", "$$", "$${", "x", "_", "é", "$$01", "")
_ACTIONS = (
    *("replace",) * 6,
    *("keep", "drop", "keepequal", "dropequal", "hashmod", "lowercase", "uppercase"),
    *("labelmap", "labeldrop", "labelkeep"),
)


@until_comparable
def relabel_case(rng):
    spec = scrape_case(rng, openmetrics=rng.random() < 0.3, oddness=0.02)
    spec["pages"] = spec["pages"][:3]
    spec["job"]["metric_relabel_configs"] = [_series_rule(rng) for _ in range(rng.randint(1, 3))]
    if rng.random() < 0.4:
        spec["labels"] |= {"__meta_pod": "Llama-0", "__meta_gpu": "1"}
        spec["job"]["relabel_configs"] = [_target_rule(rng) for _ in range(rng.randint(1, 3))]
    return spec


def _regex(rng):
    return "".join(rng.choices(_ATOMS, k=rng.choice((1, 1, 2, 3))))


def _template(rng):
    return "".join(rng.choices(_PIECES, k=rng.randint(1, 3)))


def _rule(rng, action, sources, targets):
    rule = {"action": action, "source_labels": rng.sample(sources, rng.choice((0, 1, 1, 1, 2, 3)))}
    if action not in ("keep", "drop"):
        rule["target_label"] = rng.choice(targets)
    if action in ("keep", "drop") or (action == "replace" and rng.random() < 0.7):
        rule["regex"] = _regex(rng)
    if action == "replace" and rng.random() < 0.7:
        rule["replacement"] = _template(rng)
    if action == "hashmod":
        rule["modulus"] = rng.choice((1, 2, 7, 1000, 2**40))
    if not action.endswith("equal") and rng.random() < 0.2:
        rule["separator"] = rng.choice(("", "-", "é;"))
    return rule


def _series_rule(rng):
    action = rng.choice(_ACTIONS)
    if action == "labelmap":
        rule = {"action": action, "regex": _regex(rng), "replacement": rng.choice(("m_", "")) + _template(rng)}
    elif action in ("labeldrop", "labelkeep"):
        rule = {"action": action, "regex": rng.choice(("__name__|", "")) * (action == "labelkeep") + _regex(rng)}
    else:
        rule = _rule(rng, action, _SOURCES, (*_TARGETS, "__name__", "le", "made_$$1", "$$1"))
    if rng.random() < 0.01:  # Few, since each that is refused costs a process.
        rule |= rng.choice(
            ({"regex": rng.choice(_BAD_REGEXES)}, {"modulus": 0}, {"target_label": ""}, {"separator": ""})
        )
    return rule


def _target_rule(rng):
    """No name that these write or remove can be __address__ or __scheme__, so a scrape stays on our own server.

    None drops the target either: a scrape that never comes cannot be waited for.
    """
    action = rng.choice([action for action in _ACTIONS if action.removesuffix("equal") not in ("keep", "drop")])
    match action:
        case "labelmap":
            return {"action": action, "regex": "__meta_(.+)", "replacement": rng.choice(("$$1", "m_$$1"))}
        case "labeldrop":
            return {"action": action, "regex": rng.choice(("zone", "t|gpu", "__meta_.*", "instance"))}
        case "labelkeep":
            return {"action": action, "regex": "__.*|job|" + rng.choice(("zone", "instance", "[a-m].*"))}
    targets = [name for name in (*_TARGETS, "made_$$1") if name != "job"]
    return _rule(rng, action, (*_SOURCES, "__meta_pod", "__meta_gpu"), targets)
