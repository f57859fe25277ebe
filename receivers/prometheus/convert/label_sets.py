"""The final labels of a target's series. Each set is kept once, as bytes, until a point needs its attributes."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import TypeAlias

from pipeline.data.attributes import Attributes
from pipeline.data.interning import interned
from pipeline.data.layout import MetricType
from pipeline.gocompat import parse_float
from pipeline.prometheus.relabel import Labels
from pipeline.runtime.cache import BoundedCache
from receivers.prometheus.target import Target

SCOPE_PREFIX = "otel_scope_"
BOUND_LABELS = {MetricType.HISTOGRAM: "le", MetricType.SUMMARY: "quantile"}

_SEPARATOR = "\udcff"  # Encodes to the byte 0xff, which never occurs in UTF-8.
_KEY_SEPARATOR = b"\xff"
_SPARE_LABEL_SETS = 4
# Most strings of a target with few label sets are names and constants, which other targets have too.
_FEW_LABEL_SETS, _MAX_SHARED_LENGTH = 32, 2048
_shared_strings = BoundedCache[str, str](1 << 15)  # In characters.

ScopeKey: TypeAlias = tuple[str, str, tuple[tuple[str, str], ...]]  # The job, the instance and the scope's labels.


class LabelSet:
    """A series' final labels, without its name. Series with the same labels share one object."""

    __slots__ = ("_attributes", "_bound", "_bound_label", "_table", "_without_bound", "key", "scope_key")

    def __init__(self, key: bytes, scope_key: ScopeKey, table: "LabelSetCache") -> None:
        self.key, self.scope_key, self._table = key, scope_key, table
        self._attributes: Attributes | None = None
        self._bound_label: str | None = None  # `split_bound` keeps its result for this label in the next two.
        self._without_bound: LabelSet | None = None  # None if it has no such label.
        self._bound: float | None = None

    def to_dict(self) -> Labels:
        return _pairs(self._table.intern(self._texts()))

    def _texts(self) -> list[str]:
        return self.key.decode(errors="surrogateescape").split(_SEPARATOR) if self.key else []

    @property
    def attributes(self) -> Attributes:
        if self._attributes is None:
            own = self.to_dict()
            own.pop("job", None)
            own.pop("instance", None)
            for name, _ in self.scope_key[2]:
                del own[name]
            self._attributes = Attributes(own)
        return self._attributes

    def split_bound(self, label: str | None) -> tuple["LabelSet", float | None]:
        """Return the set without `le` or `quantile`, and that label's value as a number."""
        if self._bound_label != label:
            if label is None or (at := self._find(label)) is None:
                if self._without_bound is None:
                    self._bound_label = label
                return self, None
            parts = self.key.split(_KEY_SEPARATOR)
            self._bound_label, self._bound = label, _parse_bound(parts[at])
            del parts[at - 1 : at + 1]
            self._without_bound = self._table.with_key(_KEY_SEPARATOR.join(parts), self.scope_key)
        return self._without_bound or self, self._bound

    def _find(self, label: str) -> int | None:
        """Return the index of the label's value among the parts of the key."""
        name = label.encode()
        if name + _KEY_SEPARATOR in self.key and name in (names := self.key.split(_KEY_SEPARATOR)[0::2]):
            return 2 * names.index(name) + 1
        return None

    def siblings(self, label: str) -> Callable[[str], "LabelSet"]:
        """Return a function that gives this set with another value of `le` or `quantile`, which it must have."""
        parts, without = self.key.split(_KEY_SEPARATOR), self.split_bound(label)[0]
        at = self._find(label) or 0
        before, after = _KEY_SEPARATOR.join([*parts[:at], b""]), _KEY_SEPARATOR.join([b"", *parts[at + 1 :]])

        def sibling(bound: str) -> LabelSet:
            text = bound.encode(errors="surrogateescape")
            made = self._table.with_key(before + text + after, self.scope_key)
            made._bound_label, made._without_bound, made._bound = label, without, _parse_bound(text)
            return made

        return sibling


@interned
def _parse_bound(text: bytes) -> float | None:
    return parse_float(text.decode(errors="surrogateescape"))


def attributes_of(label_sets: list[LabelSet]) -> tuple[Attributes, ...]:
    # Reading the slot takes a quarter of the time of the property.
    return tuple([one.attributes if (known := one._attributes) is None else known for one in label_sets])


def _pairs(texts: list[str]) -> Labels:
    return dict(zip(texts[0::2], texts[1::2], strict=True))


class LabelSetCache:
    """Interns the label sets and strings of one target."""

    def __init__(self, target: Target) -> None:
        self._job, self._instance = target.labels.get("job", ""), target.labels.get("instance", "")
        self._sets: dict[bytes, LabelSet] = {}
        self._strings: dict[str, str] = {}
        self._scopes: dict[ScopeKey, ScopeKey] = {}
        self._max_sets = 0

    def label_set(self, labels: Labels) -> LabelSet:
        if "job" not in labels or "instance" not in labels:  # A missing job or instance means the target's.
            defaults = ("job", self._job), ("instance", self._instance)
            labels = {name: value for name, value in defaults if value} | labels
        pairs = sorted(labels.items())
        text = _SEPARATOR.join(chain.from_iterable(pairs))
        if (known := self._sets.get(key := text.encode(errors="surrogateescape"))) is None:
            scope = tuple([pair for pair in pairs if pair[0].startswith(SCOPE_PREFIX)]) if SCOPE_PREFIX in text else ()
            scope_key = labels.get("job") or self._job, labels.get("instance") or self._instance, scope
            known = self._sets[key] = LabelSet(key, self._scopes.setdefault(scope_key, scope_key), self)
        return known

    def count_scopes(self) -> int:
        return len(self._scopes)

    def with_key(self, key: bytes, scope_key: ScopeKey) -> LabelSet:
        return self._sets.get(key) or self._sets.setdefault(key, LabelSet(key, scope_key, self))

    def intern(self, texts: list[str]) -> list[str]:
        if len(self._sets) > _FEW_LABEL_SETS or sum(map(len, texts)) > _MAX_SHARED_LENGTH:
            return list(map(self._strings.setdefault, texts, texts))
        return [_shared_strings.get(text) or _shared_strings.put(text, text, len(text) + 1) for text in texts]

    def trim(self, live: Iterable[LabelSet], *, is_smaller: bool) -> None:
        """Evict the sets that no live series uses, once there are many."""
        if len(self._sets) > self._max_sets or is_smaller:
            kept = {one.key: one for one in live}
            self._max_sets = len(kept) + len(kept) // 2 + _SPARE_LABEL_SETS
            if len(self._sets) > self._max_sets:
                self._sets, self._strings, self._scopes = kept, {}, {}
