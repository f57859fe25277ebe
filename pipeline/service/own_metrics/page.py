"""The collector's own metrics as a Prometheus page."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from pipeline.prometheus import write
from pipeline.service.telemetry_settings import PageSettings
from pipeline.telemetry.meters import Labels, Meter, Meters
from pipeline.version import COMMAND, __version__

if TYPE_CHECKING:
    from aiohttp.web_request import BaseRequest
    from aiohttp.web_response import Response


class OwnMetricsPage:
    def __init__(self, meters: Meters, resource: Mapping[str, str], settings: PageSettings) -> None:
        self._meters, self._settings = meters, settings
        self._target = {write.legacy_name(key): value for key, value in resource.items()}
        scope = {"otel_scope_name": COMMAND, "otel_scope_version": __version__}
        self._scope = {} if settings.without_scope_info else scope

    async def serve(self, request: "BaseRequest") -> "Response":
        from aiohttp.web_response import Response  # The server loads aiohttp at its first connection.

        if request.path != "/metrics":
            return Response(status=404, text="404 page not found\n")
        return Response(body="".join(self._lines()).encode(), headers={"Content-Type": write.CONTENT_TYPE})

    def _lines(self) -> Iterator[str]:
        for meter in sorted([*self._meters.readings, *self._meters.distributions], key=lambda meter: meter.name):
            name = self._exposed_name(meter)
            if samples := list(self._samples(name, meter)):
                yield write.family(name, meter.kind, meter.description)
                yield from samples
        yield write.family("target_info", "gauge", "Target metadata")
        yield write.sample("target_info", self._target, 1)

    def _samples(self, name: str, meter: Meter) -> Iterator[str]:
        # Iterate over copies, because another thread may add entries.
        for labels, read in self._meters.readings.get(meter, {}).copy().items():
            yield write.sample(name, self._with_scope(labels), read())
        for labels, one in self._meters.distributions.get(meter, {}).copy().items():
            scoped = self._with_scope(labels)
            yield from write.histogram(name, scoped, meter.bounds, one.counts, one.total, sum(one.counts))

    def _with_scope(self, labels: Labels) -> dict[str, str]:
        return dict(sorted((dict(labels) | self._scope).items()))

    def _exposed_name(self, meter: Meter) -> str:
        name, settings = meter.full_name, self._settings
        if not settings.without_units and meter.unit and not name.endswith(meter.unit):
            name += f"_{meter.unit}"
        return f"{name}_total" if meter.kind == "counter" and not settings.without_type_suffix else name
