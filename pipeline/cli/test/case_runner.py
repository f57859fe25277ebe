"""Feeds one test's input to a simulation, and checks each expectation at its time."""

import logging
from collections.abc import Callable, Iterator
from enum import IntEnum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pipeline.cli.test.checks import Mismatch, check, line_text, time_text
from pipeline.cli.test.settings import Case, Expectation, Input, PageInput, TargetInput
from pipeline.config.node import KeyPath
from pipeline.config.settings import require
from pipeline.errors import ConsumeError, SettingError, describe, within
from pipeline.simulation import Simulation
from pipeline.simulation.pages import JSON, ScrapeResponse, read_saved
from pipeline.simulation.targets import TARGET_DOWN, SimulatedTarget

_FAILED_SCRAPE = "Failed to scrape"
_MAX_LINES_SHOWN = 10
_STALENESS_DELAY = 1.1  # Intervals from a removed target's first missed scrape to its staleness markers.
_EPSILON = 1e-6


class _Phase(IntEnum):
    """Orders the events that have the same time."""

    CHANGE = auto()  # Before the scrapes that are due.
    FEED = auto()
    CHECK = auto()


class _Event(NamedTuple):
    at: int
    phase: _Phase
    act: Callable[[], None]


class CaseRunner:
    """Raises SettingError, with a path that is relative to the test."""

    def __init__(self, simulation: Simulation, case: Case, folder: Path) -> None:
        self._simulation, self._case, self._folder = simulation, case, folder
        self._events: list[_Event] = []
        self._end = 0  # When the last input has been taken in.
        self._jobs: set[tuple[str, str]] = set()
        self._hints: list[str] = []
        self._mismatches: list[tuple[KeyPath, Mismatch]] = []
        for index, target in enumerate(case.targets):
            with within("targets", index):
                self._add_target(target)
        for index, request in enumerate(case.otlp):
            with within("otlp", index):
                send = partial(self._send, index, self._read(request).body)
            self._events.append(_Event(request.at, _Phase.FEED, send))
        for index, expected in enumerate(case.expect):
            with within("expect", index):
                self._add_expectation(index, expected)

    def run(self) -> list[tuple[KeyPath, Mismatch]]:
        for event in sorted(self._events, key=lambda event: event[:2]):
            self._advance_to(event.at / 1000 - (_EPSILON if event.phase is _Phase.CHANGE else 0))
            if event.phase is _Phase.CHECK:
                self._simulation.run_due_rules()
            event.act()
        self._advance_to(self._end / 1000)
        self._simulation.drain()
        self._simulation.run_each_rule()
        for index, expected in enumerate(self._case.expect):
            if expected.at is None:
                self._check(index)
        self._mismatches[:0] = self._unexpected_errors()
        return self._mismatches

    def hints(self) -> list[str]:
        """Return notes that may explain a failure."""
        shown = {line for _, mismatch in self._mismatches for line in mismatch.actual}
        warnings = self._simulation.service.warnings()
        logged = [text for text in dict.fromkeys(map(line_text, warnings)) if text not in shown]
        return [*dict.fromkeys(self._hints), *(f"the log says: {text}" for text in logged[:_MAX_LINES_SHOWN])]

    def _add_target(self, given: TargetInput) -> None:
        job, labels = self._simulation.job(given.job, given.receiver), dict(given.labels)
        is_first = (job.receiver, job.name) not in self._jobs
        require(is_first or given.address, "needs an address, as the job has another target")
        self._jobs.add((job.receiver, job.name))
        if given.scrape_interval:
            timeout = min(given.scrape_interval, round(job.job.settings.scrape_timeout * 1000))
            labels |= {"__scrape_interval__": f"{given.scrape_interval}ms", "__scrape_timeout__": f"{timeout}ms"}
        target = self._simulation.target(job, labels, given.address)
        if job.is_allocated:
            self._hints.append(f'the job "{job.name}" is not in the config, so it is taken as the target allocator\'s')
        if job.discovery and not given.labels:
            self._hints.append(
                f"in production, {' and '.join(job.discovery)} would give the target labels such as pod;"
                " add them under `labels` before you change a rule"
            )
        if target.target is None:
            self._hints.append(f"relabel_configs drop the target {target.address}")
        for index, page in enumerate(given.pages):
            with within("pages", index):
                self._events.append(_Event(page.at, _Phase.CHANGE, self._change(target, page)))
        self._events.append(_Event(given.pages[0].at, _Phase.FEED, target.keep_scraping))
        if target.target:
            if given.pages[0].at < target.target.interval * 1000:  # As in production, where first scrapes are spread.
                target.discover()
            self._extend_end_for(given.pages, round(target.target.interval * 1000))

    def _change(self, target: SimulatedTarget, given: PageInput) -> Callable[[], None]:
        if given.state == "gone":
            return target.remove
        answer = None if given.state == "down" else self._read(given)
        require(answer is None or answer.content_type != JSON, "this is JSON; OTLP goes under `otlp`")
        return partial(setattr, target, "answer", answer)

    def _extend_end_for(self, pages: tuple[PageInput, ...], interval: int) -> None:
        scrape_times = [page.at + (pages[0].at - page.at) % interval for page in pages]
        for index, (scrape_time, following) in enumerate(zip(scrape_times, pages[1:], strict=False)):
            message = f"no scrape would see this, as the target is scraped every {time_text(interval / 1000)}"
            require(scrape_time < following.at, message, "pages", index)
        until_stale = int(interval * _STALENESS_DELAY) + 1 if pages[-1].state == "gone" else 0
        self._end = max(self._end, scrape_times[-1] + until_stale)

    def _add_expectation(self, index: int, expected: Expectation) -> None:
        if expected.query is not None:
            self._simulation.scaler(expected.exporter)  # Create the scaler now, so that it gets all the input.
        if expected.at is not None:
            self._events.append(_Event(expected.at, _Phase.CHECK, partial(self._check, index)))

    def _read(self, given: Input) -> ScrapeResponse:
        if given.text is not None:
            return read_saved(given.text.encode()).page
        with within("file"):
            try:
                saved = read_saved((self._folder / given.file).read_bytes())
            except (OSError, ValueError) as error:
                raise SettingError(f"cannot read {describe(error)}") from None
        if saved.undone:
            self._simulation.notes.append(f"{given.file} has {' and '.join(saved.undone)}; it is read as if it had not")
        return saved.page

    def _send(self, index: int, body: bytes) -> None:
        with within("otlp", index):
            try:
                self._simulation.send(body, self._case.otlp[index].receiver)
            except ConsumeError as error:
                self._simulation.service.log.error("The pipeline refused a request", error=str(error))

    def _check(self, index: int) -> None:
        with within("expect", index):
            if mismatch := check(self._case.expect[index], self._simulation):
                self._mismatches.append((("expect", index), mismatch))

    def _unexpected_errors(self) -> Iterator[tuple[KeyPath, Mismatch]]:
        """Fail on errors in the log: input that is lost by accident would satisfy every `count: 0`."""
        awaited = [each.warning for each in self._case.expect if each.warning is not None and each.count != 0]
        errors = (
            line_text(line)
            for line in self._simulation.log
            if line.level >= logging.ERROR
            or (line.message.startswith(_FAILED_SCRAPE) and line.fields["error"] != TARGET_DOWN)
        )
        for text in list(dict.fromkeys(errors))[:_MAX_LINES_SHOWN]:
            if not any(words in text for words in awaited):
                yield (), Mismatch("all input to be taken, or a `warning` that expects otherwise", [text])

    def _advance_to(self, seconds: float) -> None:
        self._simulation.advance(seconds - self._simulation.clock.monotonic())
