"""Plays a history to the real scaler, with the real scraper in front of it where it runs in process."""

import json
from collections.abc import Callable, Iterator
from functools import cache, partial

from pipeline.service.config import CollectorConfig, load
from pipeline.simulation import Simulation
from pipeline.simulation.pages import ScrapeResponse
from tests.simulation.collectors import Report, first_turn
from tests.simulation.labels import JOB, row_labels, target_labels
from tests.simulation.otlp import Encoder
from tests.simulation.promql import text_of
from tests.simulation.world import COUNTER, SERVICE, Answer, History, Query, Span, Target


def play(history: History, scaler: Span, reports: list[Report]) -> list[Answer]:
    """One run of the scaler. In process the real scraper makes its own reports, at the times that `reports` have."""
    setup, answers = history.setup, []
    collector_config = _collector_config(setup.in_process, setup.keeps_up, setup.labels == "svc", setup.max_series)
    with Simulation(collector_config) as simulation:
        ask = simulation.scaler().ask

        def poll(at: float, query: Query) -> None:
            metric = COUNTER if query.operation == "rate" else setup.gauge
            if query.form:
                answer = ask(text_of(query, f'{metric}{{svc="{SERVICE}"}}'))
            else:
                answer = ask(f"{query.aggregate}({metric}{{svc={SERVICE}}})", query.operation)
            answers.append(Answer(at, query, answer.value, answer.cause))

        polls = [at for at in history.polls if scaler.start < at < scaler.end]
        steps = [(at + query.offset, partial(poll, at, query)) for at in polls for query in history.queries]
        if setup.in_process:
            steps += _discovery(history, scaler, simulation)
        else:
            simulation.loop.spawn(_send(history, scaler, reports, simulation))
        for at, step in sorted(steps, key=lambda step: step[0]):
            if at < scaler.end:
                simulation.advance(at - scaler.start - simulation.clock.monotonic())
                step()
        # The collector survives an internal error and only logs it.
        if faults := [line for line in simulation.log if line.message.startswith("Internal error")]:
            raise RuntimeError(f"seed {history.seed}: {faults[0].fields}")
    return sorted(answers, key=lambda answer: answer.at)


async def _send(history: History, scaler: Span, reports: list[Report], simulation: Simulation) -> None:
    clock, receiver = simulation.clock, simulation.service.receivers["otlp"]
    encoder = Encoder(history.setup, clock.time_ns() - round(scaler.start * 1000) * 10**6)
    for report in reports:
        await clock.sleep(report.arrived - scaler.start - clock.monotonic())
        await receiver.downstream.consume(encoder.batch(report))


def _discovery(history: History, scaler: Span, simulation: Simulation) -> Iterator[tuple[float, Callable[[], None]]]:
    job = simulation.job(JOB)
    for assignment in history.assignments:
        if (target := assignment.target).end < scaler.start:
            continue
        labels = target_labels(history.setup, target) | {"__scrape_interval__": f"{target.interval}s"}
        scraped = simulation.target(job, labels, target.address)

        async def get(*request, target=target, scraped=scraped, respond=scraped.get):
            scraped.answer = _page(history, target, scaler.start + simulation.clock.monotonic())
            return await respond(*request)

        scraped.get = get
        yield max(scaler.start, target.start), scraped.discover
        yield first_turn(assignment, scaler.start), scraped.keep_scraping
        yield target.end, scraped.remove


def _page(history: History, target: Target, at: float) -> ScrapeResponse | None:
    if (rows := history.page(target, at)) is None:
        return None
    setup = history.setup
    gauges, counters = [f"# TYPE {setup.gauge} gauge\n"], [f"# TYPE {COUNTER} counter\n"]
    for row in rows:
        labels = ",".join(f'{name}="{value}"' for name, value in row_labels(setup, row, is_filtered=False).items())
        pod = row.pod
        gauges.append(f"{setup.gauge}{{{labels}}} {pod.load(at) if pod else 0}\n")
        counters.append(f"{COUNTER}{{{labels}}} {pod.work(pod.counting_since(at), at) if pod else 0}\n")
    return ScrapeResponse("".join(gauges if setup.labels == "svc" else gauges + counters).encode())


@cache
def _collector_config(
    in_process: bool, keeps_up: bool, keeps_only_svc: bool, max_series: int | None
) -> CollectorConfig:
    receivers, processors = {"otlp": {"protocols": {"grpc": {"endpoint": "localhost:4317"}}}}, {}
    if in_process:
        job = {"job_name": JOB, "scrape_timeout": "1s", "static_configs": [{"targets": ["unused:80"]}]}
        receivers = {"prometheus": {"config": {"scrape_configs": [job]}}}
        if not keeps_up:
            exclude = {"match_type": "regexp", "metric_names": ["^up$", "^scrape_"]}
            processors["filter"] = {"metrics": {"exclude": exclude}}
        if keeps_only_svc:
            processors["transform"] = {"metric_statements": ['keep_keys(datapoint.attributes, ["svc"])']}
    scaler = {"endpoint": "localhost:4318"} | ({"max_series": max_series} if max_series else {})
    pipeline = {"receivers": list(receivers), "processors": list(processors), "exporters": ["keda_scaler"]}
    config = {
        "receivers": receivers,
        "processors": processors,
        "exporters": {"keda_scaler": scaler},
        "service": {"pipelines": {"metrics": pipeline}},
    }
    return load([f"yaml:{json.dumps(config)}"])
