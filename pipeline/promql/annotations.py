"""The warnings and infos that come with a result. Their wording is Prometheus's, since clients match on it."""

from datetime import UTC, datetime
from typing import NamedTuple

from pipeline.gocompat import to_bytes
from pipeline.gocompat.floats import float_text
from pipeline.promql.ast import METRIC_NAME, Node
from pipeline.promql.labels import Labels

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\a": r"\a", "\b": r"\b", "\f": r"\f", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
_NOT_MONOTONIC = (
    "PromQL info: input to histogram_quantile needed to be fixed for monotonicity "
    "(see https://prometheus.io/docs/prometheus/latest/querying/functions/#histogram_quantile)"
)
_LAST_SECOND = 253_402_300_799  # Of the year 9999, where `datetime` ends.


def quoted(text: str) -> str:
    """Quote as Go does. A byte that is not UTF-8 is held as a surrogate."""

    def escaped(character: str) -> str:
        if character in _ESCAPES or character.isprintable():
            return _ESCAPES.get(character, character)
        code = ord(character)
        if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
            return f"\\x{code & 0xFF:02x}"
        return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"

    is_plain = text.isprintable() and '"' not in text and "\\" not in text
    return f'"{text if is_plain else "".join(map(escaped, text))}"'


def name_of(labels: Labels) -> str:
    return quoted(labels.get(METRIC_NAME, ""))


def for_metric(labels: Labels) -> str:
    return f" for metric name {name_of(labels)}" if METRIC_NAME in labels else ""


class Repair(NamedTuple):
    """The buckets of classic histograms whose counts had to be raised, and when."""

    lowest: float
    highest: float
    largest: float
    first: int
    last: int
    samples: int = 1

    def __str__(self) -> str:
        first, last = (
            f"{datetime.fromtimestamp(min(max(time // 1000, 0), _LAST_SECOND), UTC):%Y-%m-%dT%H:%M:%SZ}"
            for time in (self.first, self.last)
        )
        return (
            f"from buckets {float_text(self.lowest)} to {float_text(self.highest)}, "
            f"with a max diff of {self.largest:.2g}, over {self.samples} samples from {first} to {last}"
        )


class Annotations:
    """Each text is kept once, and ends with the position of the node that it is about."""

    def __init__(self) -> None:
        self.query = ""  # Without the query's text, every position is on line 1.
        self._warnings: dict[str, Node | None] = {}
        self._infos: dict[str, Node | None] = {}
        self._repair: tuple[Repair, Node] | None = None

    @property
    def warnings(self) -> list[str]:
        return [self._placed(text, node) for text, node in self._warnings.items()]

    @property
    def infos(self) -> list[str]:
        repairs = [(f"{_NOT_MONOTONIC}, {self._repair[0]}", self._repair[1])] if self._repair else []
        return [self._placed(text, node) for text, node in (*self._infos.items(), *repairs)]

    def warn(self, text: str, node: Node | None = None) -> None:
        """Without a node, the text is not PromQL's, and stays as it is."""
        self._warnings[f"PromQL warning: {text}" if node else text] = node

    def inform(self, text: str, node: Node | None = None) -> None:
        self._infos[f"PromQL info: {text}" if node else text] = node

    def check_quantile(self, quantile: float, node: Node) -> None:
        if not 0 <= quantile <= 1:
            self.warn(f"quantile value should be between 0 and 1, got {float_text(quantile)}", node)

    def mixed_samples(self, labels: Labels, node: Node) -> None:
        self.warn(f"encountered a mix of histograms and floats for metric name {name_of(labels)}", node)

    def mixed_schemas(self, labels: Labels, node: Node) -> None:
        schemas = "exponential and custom buckets schemas"
        self.warn(f"vector contains a mix of histograms with {schemas} for metric name {name_of(labels)}", node)

    def reconciled_bounds(self, operation: str, node: Node) -> None:
        self.inform(f"mismatched custom buckets were reconciled during {operation}", node)

    def repaired(self, repair: Repair, node: Node) -> None:
        if self._repair:
            known = self._repair[0]
            repair = Repair(
                min(known.lowest, repair.lowest),
                max(known.highest, repair.highest),
                max(known.largest, repair.largest),
                min(known.first, repair.first),
                max(known.last, repair.last),
                known.samples + 1,
            )
        self._repair = repair, node

    def _placed(self, text: str, node: Node | None) -> str:
        if node is None:
            return text
        lines = self.query[: node.span.start].ljust(node.span.start).split("\n")
        return f"{text} ({len(lines)}:{len(to_bytes(lines[-1])) + 1})"
