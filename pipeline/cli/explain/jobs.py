"""Chooses the scrape job that a page belongs to."""

import re
from collections.abc import Collection, Sequence

from pipeline.cli.explain.input import ExplainInput
from pipeline.errors import PipelineError
from pipeline.simulation import Simulation
from pipeline.simulation.targets import SimulatedJob

_FIRST_WORD = re.compile(rb"^[a-zA-Z]+", re.MULTILINE)
_OWN_PORT = ":8888"


def all_jobs(simulation: Simulation) -> list[SimulatedJob]:
    """Return the config's jobs, and one placeholder job for each target allocator."""
    return [*simulation.jobs, *(simulation.job("allocated", receiver) for receiver in simulation.allocated_receivers)]


def choose_job(
    simulation: Simulation, source: ExplainInput, name: str | None, receivers: Collection[str]
) -> SimulatedJob:
    jobs = [job for job in all_jobs(simulation) if job.receiver in receivers]
    if not jobs:
        raise PipelineError("a page needs a pipeline with a prometheus receiver; any other takes OTLP JSON as --input")
    if name:
        candidates = [job for job in jobs if job.name == name] or [job for job in jobs if job.is_allocated] or jobs
        return simulation.job(name, candidates[0].receiver)
    if len(likely := _likely(jobs, source)) == 1:
        return likely[0]
    names = [job.name for job in jobs if not job.is_allocated]
    names += ["any other name for a job of the target allocator"] if len(names) < len(jobs) else []
    raise PipelineError(f"which job scrapes {source.name}? Choose with --job: {', '.join(names)}")


def _likely(jobs: Sequence[SimulatedJob], source: ExplainInput) -> Sequence[SimulatedJob]:
    if scraping := [job for job in jobs if source.address in job.static_targets]:
        return scraping
    words = {word.decode().lower() for word in _FIRST_WORD.findall(source.page.body)} if source.page else set()
    is_own_page = "otelcol" in words or (source.address or "").endswith(_OWN_PORT)
    jobs = [job for job in jobs if _scrapes_the_collector(job) == is_own_page] or jobs
    # Prefer a job whose name has a metric's prefix: dcgm-exporter for DCGM_FI_DEV_GPU_UTIL.
    return [job for job in jobs if words.intersection(re.findall("[a-z]+", job.name.lower()))] or jobs


def _scrapes_the_collector(job: SimulatedJob) -> bool:
    return bool(job.static_targets) and all(address.endswith(_OWN_PORT) for address in job.static_targets)
