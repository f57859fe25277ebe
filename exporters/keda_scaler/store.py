"""Recent samples, by metric. It reads no clock: each call is told the time."""

import math
import threading
from collections.abc import Iterable, Iterator
from itertools import count, takewhile
from typing import NamedTuple

from exporters.keda_scaler.labels import Labels, Matcher
from exporters.keda_scaler.series import Family, Limits, Origin, Series, State, Target

_MOST_KEYS = 1_000
_MOST_SELECTIONS = 2_000
_SERIES_PER_SLICE = 500


class MetricKey(NamedTuple):
    name: str
    holds_buckets: bool = False


class _FairLock:
    """A plain lock goes straight back to the thread that has just let go of it, for as long as that has work."""

    def __init__(self) -> None:
        self._next, self._inside = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._next:
            self._inside.acquire()

    def __exit__(self, *_: object) -> None:
        self._inside.release()


class _Selection:
    """The series that some matchers admit, kept so that only new series have to be tried."""

    def __init__(self) -> None:
        self.series: list[tuple[Series, int]] = []  # Each with the serial number under which it was admitted.
        self.last_serial = -1
        self.asked = 0.0


class Metric:
    def __init__(self, key: MetricKey) -> None:
        self.key = key
        self.series: dict[Series, int] = {}  # Each with a serial number, in their order.
        self.label_keys: set[str] = set()  # Those of empty attributes too.
        self.interval = 0.0  # Of some series, for those that are too new to have one.
        self.refused = float("-inf")  # When a series last found no room.
        self._serials = count()
        self._selections: dict[tuple[Matcher, ...], _Selection] = {}
        self._last_live: Series | None = None

    def enrol(self, series: Series) -> None:
        """Also after its labels have changed."""
        self.series.pop(series, None)
        self.series[series] = next(self._serials)

    def note_keys(self, keys: Iterable[str]) -> None:
        if len(self.label_keys) < _MOST_KEYS:
            self.label_keys.update(keys)

    def lacks_label(self, key: str) -> bool:
        return key not in self.label_keys and len(self.label_keys) < _MOST_KEYS

    def select(self, matchers: tuple[Matcher, ...], now: float, *, if_missing: bool) -> list[Series]:
        selection = self._selections.get(matchers)
        if selection is None:
            if len(self._selections) >= _MOST_SELECTIONS:
                self._selections.clear()
            selection = self._selections[matchers] = _Selection()
        selection.asked, serials = now, self.series
        admitted = list(takewhile(lambda pair: pair[1] > selection.last_serial, reversed(serials.items())))
        if admitted:
            selection.last_serial = admitted[0][1]
        for matcher in matchers:
            values = [series.label(matcher.key) for series, _ in admitted]
            good = {value for value in set(values) if matcher.admits(value, if_missing=if_missing)}
            admitted = [pair for pair, value in zip(admitted, values, strict=True) if value in good]
        selection.series = [pair for pair in selection.series if serials.get(pair[0]) == pair[1]] + admitted[::-1]
        return [series for series, _ in selection.series]

    def is_live(self, now: float, limits: Limits) -> bool:
        def is_live(series: Series) -> bool:
            return series.state(now, limits, self.interval) is State.LIVE

        if not (self._last_live and is_live(self._last_live)):
            self._last_live = next(filter(is_live, reversed(self.series)), None)
        return self._last_live is not None

    def forget_selections(self, asked_before: float) -> None:
        self._selections = {key: one for key, one in self._selections.items() if one.asked >= asked_before}


class Store:
    def __init__(self, limits: Limits, max_series: int) -> None:
        self.limits, self._max_series = limits, max_series
        self.metrics: dict[MetricKey, Metric] = {}
        self.targets: dict[Origin, Target] = {}
        self.size = 0
        self.lock = _FairLock()  # The main loop writes. Questions come on another thread.

    def take_over(self, other: "Store") -> None:
        self.metrics, self.targets, self.size = other.metrics, other.targets, other.size
        for metric in self.metrics.values():
            metric.forget_selections(math.inf)  # They may have been made by other rules.

    def family(self, key: MetricKey, origin: Origin) -> Family | None:
        target, metric = self.targets.get(origin), self.metrics.get(key)
        return target.families.get(metric) if target else None

    def create(self, key: MetricKey, origin: Origin, labels: Labels, resource: Labels, now: float) -> Series | None:
        """None if there is no room."""
        if self.size >= self._max_series:
            if key in self.metrics:
                self.metrics[key].refused = now
            return None
        metric = self.metrics.get(key) or self.metrics.setdefault(key, Metric(key))
        target = self.targets.get(origin) or self.targets.setdefault(origin, Target(origin))
        family = target.families.get(metric) or target.families.setdefault(metric, Family(target))
        series = family.series[labels] = Series(family, labels, resource, holds_numbers=not key.holds_buckets)
        metric.enrol(series)
        self.size += 1
        return series

    def sweep(self, now: float) -> Iterator[None]:
        """Lets go of expired series and, when room is short, of ended ones. Others may use the store at each yield."""
        useless = {State.EXPIRED, State.ENDED} if self.size >= self._max_series else {State.EXPIRED}
        for metric in list(self.metrics.values()):
            with self.lock:
                metric.forget_selections(now - self.limits.retention)
            series = list(metric.series)
            for start in range(0, len(series), _SERIES_PER_SLICE):
                some = series[start : start + _SERIES_PER_SLICE]
                gone = [one for one in some if one.state(now, self.limits, metric.interval) in useless]
                with self.lock:
                    for one in gone:
                        self._remove(metric, one)
                yield

    def _remove(self, metric: Metric, series: Series) -> None:
        family, target = series.family, series.family.target
        del metric.series[series], family.series[series.labels]
        self.size -= 1
        if not family.series:
            del target.families[metric]
        if not target.families:
            del self.targets[target.key]
        if not metric.series:
            del self.metrics[metric.key]
