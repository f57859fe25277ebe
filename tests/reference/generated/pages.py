"""A target's pages over a few scrapes: series come and go, are spelt oddly, and are sometimes broken."""

from dataclasses import dataclass

from tests.reference.generated.scrape_differences import until_comparable

_NAMES = ("a", "b", "http_requests", "wait_seconds", "size_bytes", "gpu:util", "A_b", "c_ratio", "rate_per_second")
_ODD_NAMES = ("a_total", "a_count", "b_sum", "b_bucket", "a_info", "a_created", "_x", "my.metric", "größe", "target")
_LABELS = ("gpu", "pod", "code", "node")
_ODD_LABELS = ("job", "instance", "exported_job", "le", "quantile", "__x", "a.b", "zone", "otel_scope_name", "Gpu")
_VALUES = ("0", "1", "200", "llama-6c9f-k2x7p", "rack7-n12", "x")
_ODD_VALUES = ("", " ", "a b", r"q\"q", r"b\\s", r"n\nn", r"t\tt", "Straße", "日本", "{a=1},", "# 1", "1e3", "İǅ")
_NUMBERS = ("0", "1", "7", "42.5", "1e3", "0.001", "-3", "123456789012")
_ODD_NUMBERS = (
    "NaN",
    "+Inf",
    "-Inf",
    "inf",
    "nan",
    "Infinity",
    "-0",
    "+1",
    "1.",
    ".5",
    "1E+2",
    "007",
    "1e-400",
    "2e19",
)
_BAD_NUMBERS = ("", "x", "0x10", "1_0", "1e999", "1,5", "--1", "+NaN", "1p3", "١")
_BOUNDS = (("0.5", "1", "+Inf"), ("1.0", "+Inf"), ("+Inf",), ("-1", "0", "1e3", "Inf"), ("1e-05", "1000000"), ())
_QUANTILES = (("0.5", "0.99"), ("0", "1"), ("0.50",), ())
_HELP = ("Plain.", "", r"Two\nlines \\ \"q\" \t", " padded ", "größe # 1")
_TYPES = {
    False: ("counter", "gauge", "gauge", "histogram", "summary", "untyped", None),
    True: ("counter", "gauge", "histogram", "summary", "unknown", "info", "stateset", "gaugehistogram", None),
}
_EXEMPLARS = (
    "{} 1",
    '{who="me"} 0.5 1600000000.25',
    '{trace_id="0123456789abcdef0123456789abcdef",span_id="0123456789abcdef"} 2',
    '{trace_id="abc",span_id=""} NaN',
)
_STRAY_LINES = ("", " ", "#", "# note", "#TYPE a gauge", "# TYPE a", "# TYPE a Gauge", "# HELP a", "# EOF", "a", "{} 1")
_SETTINGS = (
    {"honor_labels": True},
    {"honor_timestamps": False},
    {"track_timestamps_staleness": True},
    {"sample_limit": 5},
    {"label_limit": 5},
    {"label_value_length_limit": 14},
    {"label_name_length_limit": 8},
    {"extra_scrape_metrics": True},
    {"metric_name_validation_scheme": "legacy"},
)


@until_comparable
def text_case(rng):
    return scrape_case(rng, openmetrics=False)


@until_comparable
def openmetrics_case(rng):
    return scrape_case(rng, openmetrics=True)


def scrape_case(rng, *, openmetrics, oddness=None):
    writer = _Writer(rng, openmetrics, rng.choice((0, 0.05, 0.15)) if oddness is None else oddness)
    spec = {
        "format": "openmetrics" if openmetrics else "text",
        "labels": {"instance": "node-1:9400", **({"zone": "eu"} if rng.random() < 0.3 else {})},
        "job": {key: value for setting in _SETTINGS if rng.random() < 0.07 for key, value in setting.items()},
        "pages": writer.pages(),
    }
    if rng.random() < 0.1:
        spec["receiver"] = {"trim_metric_suffixes": True}
    if rng.random() < 0.05:
        spec["global"] = {"external_labels": {rng.choice(("cluster", "gpu", "zone")): "outer"}}
    return spec


@dataclass
class _Family:
    name: str
    type: str | None
    notes: list
    bounds: tuple
    series: list
    is_timed: bool
    has_created: bool


class _Writer:
    def __init__(self, rng, openmetrics, oddness):
        self._rng, self._openmetrics, self._oddness = rng, openmetrics, oddness

    def pages(self):
        rng, pages = self._rng, []
        families = [self._family(name) for name in rng.sample(_NAMES, rng.randint(1, 3))]
        for turn in range(rng.randint(1, 4)):
            if turn and rng.random() < 0.6:
                self._churn(families)
            lines = [line for family in families if rng.random() < 0.93 for line in self._lines(family, turn)]
            lines += ["# EOF"] * self._openmetrics
            while lines and self._is_odd(2):
                self._spoil(lines)
            body = "\n".join(lines) + ("" if self._is_odd() else "\n")
            pages.append(self._answer(body) if self._is_odd() else body)
        return pages

    def _is_odd(self, weight=1):
        return self._rng.random() < self._oddness * weight

    def _pick(self, usual, odd, weight=1):
        return self._rng.choice(odd if self._is_odd(weight) else usual)

    def _answer(self, body):
        odd = ({"status": 500}, {"status": 404}, {"gzip": True}, {"body": ""}, {"format": "text/html"})
        return {"body": body, **self._rng.choice(odd)}

    def _family(self, usual_name):
        rng = self._rng
        name, kind = self._pick([usual_name], _ODD_NAMES, 2), rng.choice(_TYPES[self._openmetrics])
        if kind == "counter" and not self._openmetrics and rng.random() < 0.7:
            name += "_total"
        notes = [("TYPE", kind)] * bool(kind) + [("HELP", self._pick(_HELP[:1], _HELP, 4))] * (rng.random() < 0.4)
        if self._openmetrics and "_" in name and rng.random() < 0.5:
            notes.append(("UNIT", name.partition("_")[2]))
        rng.shuffle(notes)
        bounds = rng.choice(_QUANTILES if kind == "summary" else _BOUNDS)
        series = [self._labels() for _ in range(rng.randint(1, 2))]
        return _Family(name, kind, notes, bounds, series, rng.random() < 0.1, rng.random() < 0.25)

    def _labels(self):
        names = self._rng.sample(_LABELS, self._rng.randint(0, 3))
        return [(self._pick([name], _ODD_LABELS), self._pick(_VALUES, _ODD_VALUES, 2)) for name in names]

    def _churn(self, families):
        rng = self._rng
        family = rng.choice(families)
        match rng.randrange(7):
            case 0 | 1:
                family.series.append(self._labels())
            case 2 | 3:
                family.series = family.series[1:]
            case 4:
                families[families.index(family)] = self._family(family.name)
            case 5:
                family.bounds, family.is_timed = family.bounds[1:], rng.random() < 0.3
            case _:
                families.reverse()

    def _lines(self, family, turn):
        for word, text in family.notes:
            yield f"# {word} {_quoted_if_needed(family.name)} {text}"
        for labels in family.series:
            for suffix, own, value in self._samples(family):
                line = self._series(family.name + suffix, labels + own) + self._gap() + value
                if family.is_timed or self._is_odd(0.1):
                    line += self._gap() + self._time(turn)
                if self._openmetrics and self._rng.random() < 0.08:
                    line += f" # {self._rng.choice(_EXEMPLARS)}"
                yield line

    def _samples(self, family):
        rng, kind = self._rng, family.type
        if kind in ("histogram", "gaugehistogram", "summary"):
            count, mark = 0, "g" * (kind == "gaugehistogram")
            for bound in family.bounds:
                count += rng.randint(0, 4)
                suffix, label = ("", "quantile") if kind == "summary" else ("_bucket", "le")
                yield (
                    suffix,
                    [(label, self._pick([bound], ("x", "NaN", "1", ""), 0.2))],
                    self._number([str(count)], 0.3),
                )
            yield f"_{mark}sum", [], self._number(_NUMBERS)
            yield f"_{mark}count", [], self._number([str(count)], 0.3)
        elif kind == "stateset":
            yield from (("", [("state", state)], str(rng.randint(0, 1))) for state in ("on", "off"))
        else:
            suffix = {"counter": "_total", "info": "_info"}.get(kind, "") * self._openmetrics
            yield suffix, [], self._number(_NUMBERS)
        if family.has_created and kind in ("counter", "histogram", "summary"):
            yield "_created", [], self._number(("1600000000", "1600000000.5"))

    def _number(self, usual, weight=2):
        return self._rng.choice(_BAD_NUMBERS) if self._is_odd(0.05) else self._pick(usual, _ODD_NUMBERS, weight)

    def _time(self, turn):
        """Far from now, since normalise.py would take a recent one for the clock's."""
        usual = f"160000000{turn}" + ("." if self._openmetrics else "") + "250"
        return self._pick([usual], ("0", "-1", "1", "1.5", "1e3", "9000000000000", "1600000000"))

    def _gap(self, usual=" "):
        return self._pick([usual], (" ", "  ", "\t"), 0.02 if self._openmetrics else 0.5)

    def _series(self, name, labels):
        labels = self._rng.sample(labels, len(labels)) if self._is_odd() else labels
        items = [f'{_quoted_if_needed(key)}{self._gap("")}="{value}"' for key, value in labels]
        if _quoted_if_needed(name) != name or self._is_odd(0.2):
            name, items = "", [f'"{name}"', *items]
        if not items and not self._is_odd():
            return name
        return name + self._gap("") + "{" + f",{self._gap('')}".join(items) + "," * self._is_odd(0.5) + "}"

    def _spoil(self, lines):
        rng = self._rng
        at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
        line = lines[at]
        cut = rng.randint(0, len(line))
        match rng.randrange(8):
            case 0:
                del lines[at]
            case 1:
                lines.insert(other, line)
            case 2 | 3:
                lines.insert(other, lines.pop(at))
            case 4:
                lines.insert(at, rng.choice(_STRAY_LINES))
            case 5:
                lines[at] = line[:cut] + line[cut + 1 :]
            case 6:
                lines[at] = line[:cut] + rng.choice(' \t\r\n"\\{},=#é') + line[cut:]
            case _:
                lines[at] = line[:cut]


def _quoted_if_needed(name):
    return name if name.isascii() and "." not in name else f'"{name}"'
