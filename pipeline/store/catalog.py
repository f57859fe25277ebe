"""Finds the stored metrics behind the names that queries use."""

from collections.abc import Iterable, Mapping

from pipeline.promql.matcher import Matcher
from pipeline.store.kinds import Naming
from pipeline.store.labels import escaped
from pipeline.store.selector import MetricKey
from pipeline.store.series import StoredMetric


class Catalog:
    """A metric is stored under kedify's name. Prometheus may have another for it, or several."""

    def __init__(self, metrics: Mapping[MetricKey, StoredMetric]) -> None:
        self._metrics = metrics
        self.by_name: dict[str, tuple[StoredMetric, ...]] = {}  # By Prometheus's name.

    def add(self, metric: StoredMetric, naming: Naming) -> None:
        if naming.name and metric.namings.get(naming.name) is not naming:
            if naming.name not in metric.namings:
                self.by_name[naming.name] = (*self.by_name.get(naming.name, ()), metric)
            if naming.help or naming.name not in metric.namings:
                metric.namings[naming.name] = naming

    def remove(self, metric: StoredMetric) -> None:
        for name in metric.namings:
            if others := tuple(one for one in self.by_name.pop(name) if one is not metric):
                self.by_name[name] = others

    def metrics_for(self, name: str | Iterable[Matcher]) -> list[StoredMetric]:
        """Take a name in either form, or matchers on Prometheus's names."""
        if not isinstance(name, str):
            found = (some for known, some in self.by_name.items() if all(one.admits(known) for one in name))
            return list({metric: None for some in found for metric in some})
        stored = escaped(name)
        keys = MetricKey(stored), MetricKey(stored, True), MetricKey(stored.removesuffix("_bucket"), True)
        # An explicit histogram has no series under its bare name, but the scaler's queries use that.
        shown = (*self.by_name.get(name, ()), *self.by_name.get(f"{name}_bucket", ()))
        shown = tuple(one for one in shown if name in one.namings or one.key.holds_buckets)
        return list(dict.fromkeys([*filter(None, map(self._metrics.get, keys)), *shown]))
