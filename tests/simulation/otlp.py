"""Reports as the batches that the otlp receiver would pass on, shaped as the Go Collector and the SDKs send them."""

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Batch, Chunk, compact
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout, Temporality
from pipeline.data.points import NO_RECORDED_VALUE
from tests.simulation.collectors import Report
from tests.simulation.labels import JOB, row_labels, target_labels
from tests.simulation.world import COUNTER, Row, Setup, Target

_RECEIVER = "github.com/open-telemetry/opentelemetry-collector-contrib/receiver/prometheusreceiver"


class Encoder:
    def __init__(self, setup: Setup, zero_ns: int) -> None:
        """zero_ns is the wall clock at the start of the history."""
        self._setup, self._zero_ns = setup, zero_ns
        self._layouts: dict[object, Layout] = {}

    def batch(self, report: Report) -> Batch:
        setup, taken = self._setup, report.taken
        rows, markers = report.rows + report.stale, [None] * len(report.stale)
        values = [float(row.pod.load(taken)) if row.pod else 0.0 for row in report.rows] + markers
        starts, counted = [0] * len(values), () if setup.labels == "svc" else rows
        for row in report.rows if counted else ():
            since = row.pod.counting_since(taken) if row.pod else taken
            since = max(since, taken - report.target.interval) if setup.is_delta else since
            work = row.pod.work(since, taken) if row.pod else 0.0
            if setup.is_delta and not work:  # An SDK leaves out a delta counter that was not added to.
                counted = ()
                continue
            values.append(work)
            starts.append(self._stamp(report, since) if setup.kind == "sdk" else 0)
        values += markers if counted else []
        if setup.keeps_up:
            values.append({"up": 1.0, "down": 0.0, "gone": None}[report.status])
        starts += [0] * (len(values) - len(starts))
        flags = [NO_RECORDED_VALUE if value is None else 0 for value in values]
        if (key := (report.target, rows, counted)) not in self._layouts:
            self._layouts[key] = self._layout(*key)
        chunk = Chunk(self._layouts[key], values, self._stamp(report, taken), compact(starts), compact(flags))
        return Batch([chunk], "metrics", sender=report.process.address)

    def _stamp(self, report: Report, at: float) -> int:
        return self._zero_ns + round((at + report.process.skew) * 1000) * 10**6

    def _layout(self, target: Target, rows: tuple[Row, ...], counted: tuple[Row, ...]) -> Layout:
        setup, attached = self._setup, target_labels(self._setup, target)
        points = tuple(Attributes(row_labels(setup, row, is_filtered=True) | attached) for row in rows)
        temporality = Temporality.DELTA if setup.is_delta else Temporality.CUMULATIVE
        metrics = [MetricLayout(Descriptor(setup.gauge, MetricType.GAUGE), points)] if rows else []
        if counted:
            counter = Descriptor(COUNTER, MetricType.SUM, temporality=temporality, is_monotonic=True)
            metrics.append(MetricLayout(counter, points))
        if setup.keeps_up:
            metrics.append(MetricLayout(Descriptor("up", MetricType.GAUGE), (Attributes(attached),)))
        resource, scope = self._sender(target)
        return Layout(Resource(Attributes(resource)), (ScopeLayout(Scope(scope), tuple(metrics)),))

    def _sender(self, target: Target) -> tuple[dict[str, str], str]:
        """The resource's attributes, and the scope's name."""
        setup, resource = self._setup, {"service.name": JOB}
        if setup.kind == "sdk":
            if setup.labels == "scope":
                return resource, target.pod.name
            return resource | {setup.labels: target.pod.name}, "server"
        address = "localhost:8080" if setup.kind == "sidecar" else target.address
        host, port = address.split(":")
        resource |= {"service.instance.id": address, "server.port": port, "url.scheme": "http"}
        if setup.kind != "sidecar":
            resource["server.address"] = host
        if setup.labels == "resource":
            resource |= {"k8s.pod.name": target.pod.name, "svc": target.pod.service}
        return resource, _RECEIVER
