"""What has been written lately, as far as later batches need to know."""

from typing import Generic, TypeVar

from exporters.prometheus_remote_write.labels import EncodedLayout

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_KEPT_FOR = 600.0  # At least. After half of this, Prometheus ends a silent series by itself.


class Recent(Generic[_Key, _Value]):
    """An entry of `current` lasts until the second `age` from now."""

    def __init__(self) -> None:
        self.current: dict[_Key, _Value] = {}
        self._older: dict[_Key, _Value] = {}

    def get(self, key: _Key) -> _Value | None:
        return self.current.get(key) or self._older.get(key)

    def age(self) -> None:
        self.current, self._older = {}, self.current


class WriteHistory:
    def __init__(self) -> None:
        # By the labels of a histogram's or a summary's count: the series of its last point, which a marker may lack.
        self.parts: Recent[bytes, list[bytes]] = Recent()
        # By the labels that a resource gives its series: the last plan, and the series it shared with the one before.
        self._writers: Recent[int, tuple[EncodedLayout, set[bytes]]] = Recent()
        self._ages_at = 0.0

    def expire(self, now: float) -> None:
        if now >= self._ages_at:
            self._ages_at = now + _KEPT_FOR
            self.parts.age()
            self._writers.age()

    def contested(self, plan: EncodedLayout) -> set[bytes]:
        """The series that different resources write by turns. After one change, it may be the same under a new name."""
        last, shared_before = self._writers.get(plan.target) or (plan, set())
        shared = set(plan.series()).intersection(last.series()) if last.resource != plan.resource else set()
        self._writers.current[plan.target] = plan, shared
        return shared & shared_before
