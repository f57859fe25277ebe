"""Tracks recently written series, to mark them stale later and to detect collisions."""

from typing import Generic, TypeVar

from exporters.prometheus_remote_write.labels import EncodedLayout

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_KEPT_FOR = 600.0  # The minimum. Prometheus itself treats a series as stale after half of this.


class _ExpiringMap(Generic[_Key, _Value]):
    """A map in two generations: an entry survives one call of `age`, but not two."""

    def __init__(self) -> None:
        self.current: dict[_Key, _Value] = {}
        self._older: dict[_Key, _Value] = {}

    def get(self, key: _Key) -> _Value | None:
        return self.current.get(key) or self._older.get(key)

    def age(self) -> None:
        self.current, self._older = {}, self.current


class WriteHistory:
    def __init__(self) -> None:
        # The series of each histogram's or summary's last point, keyed by its count's labels. A marker may lack them.
        self.parts: _ExpiringMap[bytes, list[bytes]] = _ExpiringMap()
        # Keyed by the labels that a resource adds: its last layout, and the series that it shared with the one before.
        self._writers: _ExpiringMap[int, tuple[EncodedLayout, set[bytes]]] = _ExpiringMap()
        self._ages_at = 0.0

    def expire(self, now: float) -> None:
        if now >= self._ages_at:
            self._ages_at = now + _KEPT_FOR
            self.parts.age()
            self._writers.age()

    def collisions(self, layout: EncodedLayout) -> set[bytes]:
        """Return the series that different resources write in turn. One change of resource may be just a rename."""
        last, shared_before = self._writers.get(layout.target) or (layout, set())
        shared = set(layout.series()).intersection(last.series()) if last.resource != layout.resource else set()
        self._writers.current[layout.target] = layout, shared
        return shared & shared_before
