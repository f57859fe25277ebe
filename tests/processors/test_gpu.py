import asyncio
import math
from importlib import import_module
from typing import NamedTuple

import pytest

from examples.demo import dcgm
from pipeline.data.view import ResourceView
from tests.reference.harness import request_of
from tests.support.peers import Sink, eventually, free_port, http_server, labels, page, send_otlp
from tests.support.rig import logged, own_metrics, pipeline, receiving, running, scraping

BLANK = 9223372036854775794
MIB = 2**20
STALE = "stale"
GKE = {"gke_metrics": True}
UTIL, ENGINE = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
USED, FREE, RESERVED, TOTAL = (f"DCGM_FI_DEV_FB_{part}" for part in ("USED", "FREE", "RESERVED", "TOTAL"))
ENERGY = "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"
CARD = {"gpu": "0", "UUID": "GPU-a", "modelName": "Tesla T4"}
IDLE = {"make": "nvidia", "accelerator_id": "GPU-a", "model": "Tesla T4"}
LLAMA = {"namespace": "inference", "pod": "llama-1", "container": "server"}
EMBED = LLAMA | {"pod": "embed-1"}
OLD_LLAMA = {"pod_namespace": "inference", "pod_name": "llama-1", "container_name": "server"}
EXPORTER = {"namespace": "gpu-operator", "pod": "dcgm-exporter-x7", "container": "exporter"}

both_ways = pytest.mark.parametrize("memoize", [True, False], ids=["memoized", "plain"])


class Point(NamedTuple):
    name: str
    labels: dict
    value: object


def text(*rows):
    """A row is a name, labels and a value."""
    lines = []
    for name in dict.fromkeys(row[0] for row in rows):
        lines.append(f"# TYPE {name} {'counter' if name == ENERGY else 'gauge'}")
        for _, given, value in (row for row in rows if row[0] == name):
            lines.append(name + "{" + ",".join(f'{key}="{label}"' for key, label in given.items()) + f"}} {value}")
    return "\n".join(lines) + "\n"


def card(given, util=40, used=1000, free=14000, reserved=360):
    readings = {UTIL: util, USED: used, FREE: free, RESERVED: reserved}
    return [(name, given, value) for name, value in readings.items() if value is not None]


def metrics_of(request):
    return [m for resource in request.resource_metrics for scope in resource.scope_metrics for m in scope.metrics]


def points_of(request):
    return [
        Point(metric.name, labels(point), STALE if point.flags else getattr(point, point.WhichOneof("value")))
        for metric in metrics_of(request)
        for point in getattr(metric, metric.WhichOneof("data")).data_points
    ]


def derived(request, name):
    return [(point.labels, point.value) for point in points_of(request) if point.name == f"accelerator/{name}"]


def all_derived(request):
    return [derived(request, name) for name in ("duty_cycle", "memory_total", "memory_used")]


async def scraped(*pages, settings=GKE, memoize=True, target=None, before=None, after=None, **job):
    """The request that each page leads to, and our own metrics. None is a failed scrape."""
    waiting = list(pages)

    async def serve(_):
        if not waiting:
            await asyncio.Future()
        body = waiting.pop(0)
        return page("", status=500) if body is None else page(body)

    async with Sink() as sink, http_server(serve) as port:
        targets = [{"targets": [f"127.0.0.1:{port}"], "labels": target or {}}]
        processors = {**(before or {}), "gpu": settings, **(after or {})}
        config = pipeline(scraping(static_configs=targets, **job), sink, processors, sending_queue={"num_consumers": 1})
        async with running(config, memoize=memoize) as service:
            await eventually(lambda: len(sink.requests) >= len(pages))
            return sink.requests[: len(pages)], own_metrics(service)


async def sent(*resources, settings=GKE):
    port = free_port()
    async with Sink() as sink, running(pipeline(receiving(port), sink, {"gpu": settings})):
        assert await send_otlp(port, request_of(list(resources))) == "OK"
    return sink.requests


def resource_with(attributes=None, **points):
    metrics = [{"name": name, "gauge": {"dataPoints": given}} for name, given in points.items()]
    return {"resource": {"attributes": attributes or {}}, "scopeMetrics": [{"metrics": metrics}]}


@both_ways
async def test_blank_readings_are_dropped_and_counted(memoize):
    blanks = [BLANK, BLANK - 2, 2147483632, 2147483634, 140737488355328, 140737488355330]
    real = [0, 100, 2147483631, 3e9]
    rows = [(UTIL, {"gpu": gpu}, value) for gpu, value in enumerate(["NaN", *blanks, *real])]
    body = text(*rows, ("DCGM_FI_DEV_MEMORY_TEMP", CARD, BLANK), ("queue_limit", {}, BLANK))

    (request,), counts = await scraped(body, settings={}, memoize=memoize)

    first, *others = [point.value for point in points_of(request) if point.name == UTIL]
    assert math.isnan(first)
    assert others == real
    names = [metric.name for metric in metrics_of(request)]
    assert [name for name in names if not name.startswith("scrape_")] == [UTIL, "queue_limit", "up"]
    assert counts["processor_gpu_blank_readings", "gpu"] == 7
    items = [counts[f"processor_{way}_items", "gpu", "metrics"] for way in ("incoming", "outgoing")]
    assert items[0] - items[1] == 7


async def test_an_energy_counter_grows_through_the_32_bit_blanks():
    body = text(*[(ENERGY, {"gpu": gpu}, value) for gpu, value in enumerate([2147483634, 9e12, BLANK])])

    (request,), _ = await scraped(body, settings={})

    assert [point.value for point in points_of(request) if point.name == ENERGY] == [2147483634, 9e12]


@both_ways
async def test_blanks_may_move_between_scrapes(memoize):
    readings = [(1, BLANK), (2, BLANK), (BLANK, 3), (4, 5)]
    pages = [text((UTIL, {"gpu": 0}, first), (UTIL, {"gpu": 1}, second)) for first, second in readings]

    requests, _ = await scraped(*pages, settings={}, memoize=memoize)

    seen = [{p.labels["gpu"]: p.value for p in points_of(request) if p.name == UTIL} for request in requests]
    assert seen == [{"0": 1}, {"0": 2}, {"1": 3}, {"0": 4, "1": 5}]


async def test_a_staleness_marker_passes_whatever_value_it_holds():
    points = [{"asInt": BLANK}, {"asInt": BLANK, "flags": 1}, {"flags": 1}, {"asInt": 7}]

    (request,) = await sent(resource_with(**{UTIL: points}), resource_with(**{USED: points[:1]}), settings={})

    assert [point.value for point in points_of(request)] == [STALE, STALE, 7]
    assert len(request.resource_metrics) == 1


LAYOUT_RECORDER = """
layouts = []

class it(Processor):
    class Settings(Settings): ...
    def __init__(self, settings, context): super().__init__(context)
    async def process(self, batch):
        layouts.extend(chunk.layout for chunk in batch.chunks)
        return batch
"""


@pytest.mark.parametrize("settings", [{}, GKE], ids=["dropping", "deriving"])
@pytest.mark.parametrize("temperature", [60, BLANK], ids=["no blank", "the same blanks"])
async def test_a_steady_page_keeps_its_layout_and_builds_no_view(settings, temperature, install, monkeypatch):
    install("processors", "layout_recorder", LAYOUT_RECORDER)
    monkeypatch.delattr(ResourceView, "__init__")  # A view only costs CPU, so no output would reveal one.
    fixed = {"DCGM_FI_DEV_MEMORY_TEMP": temperature, ENERGY: 9e12}
    pages = [dcgm.page("node", ["llama-1", None], lambda name, _, n=n: fixed.get(name, n)) for n in range(3)]

    await scraped(*pages, settings=settings, after={"layout_recorder": {}})

    layouts = import_module("acme").layouts
    assert layouts[0] is layouts[1] is layouts[2]


@both_ways
async def test_gkes_metrics_have_their_units_integers_and_labels(memoize):
    pages = [text(*card(CARD | LLAMA, util=util)) for util in (40, 66.6)]

    (request, later), _ = await scraped(*pages, memoize=memoize)

    assert all_derived(request) == [[(IDLE | LLAMA, value)] for value in (40, 15360 * MIB, 1000 * MIB)]
    assert derived(later, "duty_cycle") == [(IDLE | LLAMA, 67)]
    source, *_ = metrics = metrics_of(request)
    made = [metric for metric in metrics if metric.name.startswith("accelerator/")]
    assert [metric.unit for metric in made] == ["%", "By", "By"]
    for (point,) in (metric.gauge.data_points for metric in made):
        assert point.WhichOneof("value") == "as_int"
        assert point.time_unix_nano == source.gauge.data_points[0].time_unix_nano


@pytest.mark.parametrize("written", [LLAMA, OLD_LLAMA], ids=["pod", "pod_name"])
@pytest.mark.parametrize("honor_labels", [False, True])
@pytest.mark.parametrize(
    "target",
    [{}, EXPORTER, EXPORTER | {"namespace": "inference"}, {"namespace": "gpu-operator"}, {"pod_name": "dcgm-x7"}],
    ids=["direct", "service monitor", "same namespace", "namespace only", "pod_name"],
)
async def test_the_workload_is_found_and_is_never_the_exporter(written, honor_labels, target):
    body = text((UTIL, CARD | written, 40), (UTIL, CARD | {"UUID": "GPU-b"}, 0))

    (request,), _ = await scraped(body, target=target, honor_labels=honor_labels)

    assert derived(request, "duty_cycle") == [(IDLE | LLAMA, 40), (IDLE | {"accelerator_id": "GPU-b"}, 0)]


async def test_a_wholly_idle_node_has_no_workload():
    (request,), _ = await scraped(text((UTIL, CARD, 0)), target=EXPORTER)

    assert derived(request, "duty_cycle") == [(IDLE, 0)]


async def test_without_up_the_exporter_is_known_from_the_resource_or_another_row():
    idle = {"attributes": CARD | EXPORTER, "asInt": 0}
    exported = {f"exported_{key}": value for key, value in LLAMA.items()}
    busy = {"attributes": CARD | EXPORTER | exported | {"UUID": "GPU-b"}, "asInt": 9}

    (request,) = await sent(
        resource_with({"k8s.pod.name": EXPORTER["pod"]}, **{UTIL: [idle]}), resource_with(**{UTIL: [idle, busy]})
    )

    assert derived(request, "duty_cycle") == [(IDLE, 0), (IDLE, 0), (IDLE | LLAMA | {"accelerator_id": "GPU-b"}, 9)]


@pytest.mark.parametrize("uuid", ["UUID", "uuid"])
async def test_version_2_has_no_model_no_reserved_memory_and_empty_pods(uuid):
    given = {"gpu": "0", uuid: "GPU-a", "container": "", "namespace": "", "pod": ""}

    (request,), _ = await scraped(text(*card(given, reserved=None)).replace('",', '", '), target=EXPORTER)

    series = {"make": "nvidia", "accelerator_id": "GPU-a"}
    assert all_derived(request) == [[(series, value)] for value in (40, 15000 * MIB, 1000 * MIB)]


async def test_fb_total_is_used_where_it_is_exported():
    (request,), _ = await scraped(text(*card(CARD, reserved=None), (TOTAL, CARD, 15360)))

    assert derived(request, "memory_total") == [(IDLE, 15360 * MIB)]


async def test_each_mig_instance_is_a_series():
    small, large = {"GPU_I_ID": "7", "GPU_I_PROFILE": "1g.10gb"}, {"GPU_I_ID": "2", "GPU_I_PROFILE": "3g.40gb"}
    body = text(
        *card(CARD | small | LLAMA, util=None, used=100, free=9000, reserved=0),
        *card(CARD | large | LLAMA, util=None, used=200, free=39000, reserved=0),
        (ENGINE, CARD | small | LLAMA, 0.29),
        (ENGINE, CARD | large | LLAMA, 1),
    )

    (request,), _ = await scraped(body)

    assert all_derived(request) == [
        [(IDLE | small | LLAMA, first), (IDLE | large | LLAMA, second)]
        for first, second in [(29, 100), (9100 * MIB, 39200 * MIB), (100 * MIB, 200 * MIB)]
    ]


async def test_pods_that_share_a_gpu_have_their_own_use_and_the_whole_cards_total():
    body = text(
        *card(CARD | LLAMA | {"vgpu": "0"}, util=30, used=700),
        *card(CARD | LLAMA | {"vgpu": "1"}, util=30, used=700),
        *card(CARD | EMBED | {"vgpu": "2"}, util=10, used=300),
        *card(CARD, util=40, used=1000, free=None, reserved=None),
    )

    (request,), _ = await scraped(body)

    assert all_derived(request) == [
        list(zip([IDLE | LLAMA, IDLE | EMBED, IDLE], values, strict=True))
        for values in [(30, 10, 40), [15360 * MIB] * 3, (700 * MIB, 300 * MIB, 1000 * MIB)]
    ]


async def test_a_pods_part_does_not_stand_in_for_a_blank_reading_of_the_whole_card():
    (request,), _ = await scraped(text(*card(CARD | LLAMA, used=700), (USED, CARD, BLANK)))

    assert derived(request, "memory_total") == []
    assert derived(request, "memory_used") == [(IDLE | LLAMA, 700 * MIB)]


@both_ways
@pytest.mark.parametrize("unusable", [BLANK, 2147483634, "NaN", "+Inf", -1e6, 1e18])
async def test_an_unusable_operand_costs_only_the_points_that_need_it(unusable, memoize):
    pages = [text(*card(CARD, **{field: unusable})) for field in ("used", "free", "reserved")]

    requests, counts = await scraped(*pages, text(*card(CARD)), memoize=memoize)

    assert [[len(points) for points in all_derived(request)] for request in requests] == [
        [1, 0, 0],
        [1, 0, 1],
        [1, 0, 1],
        [1, 1, 1],
    ]
    assert counts["processor_gpu_blank_readings", "gpu"] == (3 if unusable in (BLANK, 2147483634) else 0)


@both_ways
async def test_a_derived_series_ends_with_its_pod_or_its_exporter(memoize):
    pages = [text(*card(CARD)), text(*card(CARD | LLAMA)), text(*card(CARD | EMBED)), None]

    requests, _ = await scraped(*pages, memoize=memoize, target=EXPORTER)

    for name, value in {"duty_cycle": 40, "memory_total": 15360 * MIB, "memory_used": 1000 * MIB}.items():
        assert [derived(request, name) for request in requests] == [
            [(IDLE, value)],
            [(IDLE | LLAMA, value), (IDLE, STALE)],
            [(IDLE | EMBED, value), (IDLE | LLAMA, STALE)],
            [(IDLE | EMBED, STALE)],
        ]


@both_ways
async def test_a_series_goes_on_when_only_a_label_that_gke_lacks_has_changed(memoize):
    pages = [text(*card(CARD | {"hpc_job": first}), *card(CARD | {"hpc_job": first + 1})) for first in (1, 3)]

    requests, _ = await scraped(*pages, memoize=memoize)

    assert STALE in [point.value for point in points_of(requests[1]) if point.name == UTIL]
    for request in requests:
        assert all_derived(request) == [[(IDLE, value)] for value in (40, 15360 * MIB, 1000 * MIB)]


async def test_the_total_ends_when_an_operand_leaves_the_page():
    requests, _ = await scraped(text(*card(CARD)), *[text(*card(CARD, free=None))] * 2)

    assert [derived(request, "memory_total") for request in requests] == [[(IDLE, 15360 * MIB)], [(IDLE, STALE)], []]


async def test_a_derived_point_has_the_time_of_its_own_reading():
    points = [{"attributes": {"UUID": f"GPU-{time}"}, "timeUnixNano": time, "asInt": 1} for time in (10, 20)]

    (request,) = await sent(resource_with(**{UTIL: points}))

    assert [point.time_unix_nano for point in metrics_of(request)[-1].gauge.data_points] == [10, 20]
    assert len(derived(request, "duty_cycle")) == 2


async def test_a_second_gpu_processor_derives_nothing_twice():
    (request,), _ = await scraped(text(*card(CARD)), before={"gpu/agent": GKE})

    assert [len(points) for points in all_derived(request)] == [1, 1, 1]


async def test_a_reading_that_names_no_gpu_is_logged(caplog):
    (request,), _ = await scraped(text((UTIL, {"gpu": "0"}, 40)))

    assert derived(request, "duty_cycle") == []
    assert logged(caplog, "GKE's metrics cannot be derived from a reading that has no UUID label")
