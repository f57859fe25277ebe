"""What collectors scrape, by Prometheus's rules of staleness, and when it reaches the scaler."""

from collections.abc import Iterator
from math import ceil
from random import Random
from typing import Literal, NamedTuple

from tests.simulation.world import Assignment, Collector, History, Process, Row, Span, Target

MARKER_DELAY = 1.1  # Intervals from the first missed scrape of a dropped target to its markers.


class Report(NamedTuple):
    """One scrape, or one export of an SDK."""

    target: Target
    process: Process
    status: Literal["up", "down", "gone"]
    taken: float
    rows: tuple[Row, ...]
    stale: tuple[Row, ...]
    arrived: float


def first_turn(assignment: Assignment, since: float) -> float:
    interval, since = assignment.target.interval, max(since, assignment.start, assignment.target.start)
    return assignment.phase + ceil((since - assignment.phase) / interval) * interval


def reports_to(history: History, scaler: Span) -> list[Report]:
    """All that one run of the scaler gets, in order of arrival."""
    random, reports = Random(f"{history.seed} {scaler.start}"), []
    for assignment in history.assignments:
        for process in assignment.collector.runs:
            if history.setup.in_process:
                reports += _scrapes(history, assignment, process, scaler)
                continue
            # A collector was scraping before this scaler started, and may have a queue from then.
            cuts = [cut.start for cut in assignment.collector.cuts if cut.end > scaler.start]
            since = max(process.start, min([scaler.start, *cuts]) - 3 * assignment.target.interval)
            for report in _scrapes(history, assignment, process, Span(since, min(process.end, scaler.end))):
                if history.setup.keeps_up or report.rows or report.stale:
                    reports += _deliveries(history, assignment.collector, report, random)
    reports = [report for report in reports if scaler.start <= report.arrived < scaler.end]
    return sorted(reports, key=lambda report: (report.arrived, report.taken))


def _scrapes(history: History, assignment: Assignment, process: Process, span: Span) -> Iterator[Report]:
    """`arrived` is when it is sent."""
    target, dropped = assignment.target, min(assignment.end, assignment.target.end)
    turn, before = first_turn(assignment, span.start), None
    while turn < min(span.end, dropped):
        page = history.page(target, turn)
        rows = page or ()
        stale = tuple(row for row in before if row not in rows) if before and before != rows else ()
        yield Report(target, process, "up" if page else "down", turn, rows, stale, turn)
        turn, before = turn + target.interval, rows
    if before is None:
        return
    if process.sends_markers_at_end:
        yield Report(target, process, "gone", process.end, (), before, process.end)
    elif (sent := turn + MARKER_DELAY * target.interval) < span.end:
        yield Report(target, process, "gone", turn, (), before, sent)


def _deliveries(history: History, collector: Collector, report: Report, random: Random) -> Iterator[Report]:
    setup, sent = history.setup, report.arrived
    for cut in sorted(collector.cuts):
        if cut.start <= sent < cut.end:
            if not collector.has_queue or report.process.end < cut.end:
                return
            sent = cut.end
    if sent > report.arrived:
        yield report._replace(arrived=sent)
        return
    arrived, chance = sent + round(random.uniform(0.01, setup.delay), 2), random.random()
    if chance >= setup.late_share:
        yield report._replace(arrived=arrived)
    if chance < 2 * setup.late_share:  # A retry, after a request that either failed or lost its response.
        yield report._replace(arrived=arrived + round(random.uniform(0.1, min(30, 3 * report.target.interval)), 2))
